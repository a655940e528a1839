//! `memory-growth`: memory in use that is still rising when the GPU's work ends.
//!
//! It goes by the least that is in use in each stretch of the run, so what is freed again does not count.

use gpusight_model::units::{bytes, duration};
use gpusight_model::{Interval, MemoryKind};

use super::case::Case;
use super::{Finding, Kind};
use crate::memory::{Usage, usage};

const STRETCHES: i64 = 12;
/// It must never fall after some stretch, rise in so many, and still do in one of the last two.
const LEAST_RISES: usize = 4;
/// It must grow by this share of what was in use, and by this much.
const LEAST_SHARE: f64 = 0.01;
const LEAST_BYTES: u64 = 1_000_000;

fn least_in(usage: &Usage, time: Interval) -> u64 {
    let [first, last] = [time.start, time.end].map(|edge| usage.levels.partition_point(|level| level.0 <= edge));
    let before = first.checked_sub(1).map_or(0, |before| usage.levels[before].1);
    usage.levels[first..last].iter().fold(before, |least, level| least.min(level.1))
}

fn growth(case: &Case<'_>, usage: &Usage, run: Interval) -> Option<Finding> {
    let length = Some(run.duration() / STRETCHES).filter(|&length| length > 0)?;
    let stretch = |at| Interval::new(run.start + at * length, run.start + (at + 1) * length - 1);
    // The program frees everything as it ends, so the last stretch is judged by its first half.
    let first_half = |time: Interval| Interval::new(time.start, time.start + length / 2);
    let least = |at| least_in(usage, if at + 1 == STRETCHES { first_half(stretch(at)) } else { stretch(at) });
    let levels: Vec<u64> = (0..STRETCHES).map(least).collect();
    // The first stretch may hold the start-up, so growth is measured from the second at the earliest.
    let end = levels.len() - 1;
    let no_fall = (2..=end).rev().find(|&at| levels[at] < levels[at - 1]).unwrap_or(1);
    let begin = (no_fall..end).find(|&at| levels[at + 1] > levels[at])?;
    let (first, last) = (levels[begin], levels[end]);
    let grown = last - first;
    let rises: Vec<usize> = (begin..end).filter(|&at| levels[at + 1] > levels[at] + grown / 50).collect();
    let keeps_rising = rises.len() >= LEAST_RISES && rises.last() >= Some(&(end - 2));
    if !keeps_rising || grown < LEAST_BYTES || (grown as f64) < LEAST_SHARE * first as f64 {
        return None;
    }
    let [from, to] = [begin, end].map(|at| stretch(at as i64).start);
    let per_ns = grown as f64 / (to - from) as f64;
    let rate = match &case.time.steps {
        Some(steps) => {
            let [before, until] = [from, to].map(|time| steps.all.partition_point(|step| step.time.start <= time));
            format!("{} a step", bytes(grown as f64 / (until - before).max(1) as f64))
        }
        None => format!("{} a second", bytes(per_ns * 1e9)),
    };
    let [from, to] = [from, to].map(duration);
    let mut evidence = vec![format!("From {} at {from} to {} at {to}", bytes(first as f64), bytes(last as f64))];
    if let Some(total) = case.gpu.device.memory_bytes.filter(|&total| usage.kind == MemoryKind::Device && total > last)
    {
        let full = duration(((total - last) as f64 / per_ns) as i64);
        evidence.push(format!("At this rate the GPU's {} would be full {full} after that", bytes(total as f64)));
    }
    let title = format!("The use of {} keeps growing, by about {rate}", usage.kind.phrase());
    let advice =
        "Find what each step allocates and keeps. In PyTorch it is often a tensor that is stored with its history.";
    Some(Finding::new(Kind::MemoryGrowth, title, 0, run, advice).with(evidence).about(usage.kind.phrase()))
}

pub(super) fn rule(case: &mut Case<'_>) -> Vec<Finding> {
    let steady = case.time.steps.as_ref().map(|steps| steps.steady()[0].time.hull(steps.all[steps.all.len() - 1].time));
    let usages = usage(case.job.trace).into_iter().filter(|usage| usage.device == case.gpu.device.id);
    usages.filter_map(|usage| growth(case, &usage, steady.unwrap_or(case.time.span))).collect()
}
