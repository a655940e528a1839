//! Which rank each trace is.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use gpusight_model::Interval;
use regex::Regex;

use super::Rank;

/// For each file, by what its trace says, else by `rank` and a number in its path, else by the number in which the
/// paths differ, else by its place among them.
pub fn numbers(files: &[(Option<u32>, &str)]) -> Vec<u32> {
    static PATTERNS: LazyLock<[Regex; 2]> =
        LazyLock::new(|| [r"(?i)rank[-_=. ]?(\d+)", r"\d+"].map(|text| Regex::new(text).expect("it is valid")));
    let in_path = |path: &str| PATTERNS[0].captures_iter(path).last()?[1].parse::<u32>().ok();
    // One that all share is something else, as in `lora_rank16/`.
    let is_shared = files.len() > 1 && files.iter().all(|file| in_path(file.1) == in_path(files[0].1));
    let named = |path: &str| in_path(path).filter(|_| !is_shared);
    let digits = Vec::from_iter(
        files
            .iter()
            .map(|file| Vec::from_iter(PATTERNS[1].find_iter(file.1).map(|found| found.as_str().parse::<u32>().ok()))),
    );
    // A pid or a time differs too, but is large.
    let from_end = |back: usize| digits.iter().map(|own| *own.iter().rev().nth(back)?).collect::<Option<Vec<u32>>>();
    let is_numbering = |column: &Vec<u32>| {
        BTreeSet::from_iter(column).len() == files.len()
            && column.iter().all(|&number| (number as usize) < 128.max(8 * files.len()))
    };
    let counted = (0..digits.iter().map(Vec::len).min().unwrap_or(0))
        .filter_map(from_end)
        .find(is_numbering)
        .filter(|_| files.len() > 1);
    let known = Vec::from_iter(
        files
            .iter()
            .enumerate()
            .map(|(at, file)| file.0.or_else(|| named(file.1)).or(counted.as_ref().map(|column| column[at]))),
    );
    let taken = BTreeSet::from_iter(known.iter().flatten().copied());
    let mut free = (0..).filter(|number| !taken.contains(number));
    known.iter().map(|number| number.or_else(|| free.next()).unwrap_or(0)).collect()
}

/// The first and last of each run of numbers that are not among these, up to the job's size or the highest.
pub fn missing(numbers: &[u32], world_size: Option<u32>) -> Vec<[u32; 2]> {
    let (mut runs, mut next) = (Vec::new(), 0);
    for number in BTreeSet::from_iter(numbers.iter().copied().chain(world_size)) {
        runs.extend((number > next).then(|| [next, number - 1]));
        next = number.saturating_add(1);
    }
    runs
}

/// Such as `1 to 3, 5`.
pub fn runs(runs: &[[u32; 2]]) -> String {
    const MOST_LISTED: usize = 12;
    let run = |&[first, last]: &[u32; 2]| if first == last { first.to_string() } else { format!("{first} to {last}") };
    let more = (runs.len() > MOST_LISTED).then(|| "and more".to_owned());
    Vec::from_iter(runs.iter().take(MOST_LISTED).map(run).chain(more)).join(", ")
}

/// Such as `rank 3`, or `ranks 0 to 5, 7`.
pub fn phrase(numbers: &[u32]) -> String {
    let sorted = Vec::from_iter(BTreeSet::from_iter(numbers.iter().copied()));
    let all = Vec::from_iter(sorted.chunk_by(|a, b| a + 1 == *b).map(|run| [run[0], run[run.len() - 1]]));
    format!("rank{} {}", if sorted.len() > 1 { "s" } else { "" }, runs(&all))
}

/// A profiler with a schedule writes a trace for each rank and cycle. These are the positions of the traces that are not
/// of the last cycle, in order, as `ranks` are.
pub fn other_cycles(ranks: &[Rank<'_>]) -> Vec<usize> {
    let dated = |rank: &Rank<'_>| {
        let (utc, Interval { start, end }) = (rank.timing.start_utc_ns?, rank.timing.traced);
        Some(Interval::new(start.saturating_add(utc), end.saturating_add(utc)))
    };
    let Some(spans) = ranks.iter().map(dated).collect::<Option<Vec<_>>>() else { return Vec::new() };
    let all = Vec::from_iter(0..ranks.len());
    let of_each = Vec::from_iter(all.chunk_by(|&a, &b| ranks[a].number == ranks[b].number));
    let [first, _, ..] = of_each[..] else { return Vec::new() };
    let last = first.iter().map(|&at| spans[at].start).max().unwrap_or(0);
    let others = |own: &[usize]| {
        let kept = own.iter().map(|&at| spans[at]).min_by_key(|span| span.start.abs_diff(last));
        Vec::from_iter(
            own.iter()
                .copied()
                .filter(|&at| kept.is_some_and(|kept| spans[at] != kept && kept.intersection(spans[at]).is_none())),
        )
    };
    of_each.into_iter().flat_map(others).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_comes_from_the_trace_or_the_name_or_the_order() {
        let of = |names: &[&str]| numbers(&Vec::from_iter(names.iter().map(|&name| (None, name))));
        assert_eq!(of(&["a100-rank4-of8.sqlite", "RANK_0/v2.json"]), [4, 0]);
        assert_eq!(of(&["job77_10.1700000001.json", "job77_2.1700000002.json"]), [10, 2]);
        assert_eq!(of(&["90817_results.json", "90815_results.json"]), [0, 1]);
        assert_eq!(of(&["lora_rank16/gpu2.csv", "lora_rank16/gpu1.csv"]), [2, 1]);
        assert_eq!(numbers(&[(Some(0), "rank5"), (None, "other")]), [0, 1]);
        assert_eq!(missing(&[4, 1, 5], Some(8)), [[0, 0], [2, 3], [6, 7]]);
    }
}
