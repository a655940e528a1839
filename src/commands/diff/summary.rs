//! A comparison in words and a short table, for a terminal or a pull request.

use gpusight_analysis::diff::{Basis, Comparison, KernelChange, Test, Verdict};
use gpusight_analysis::quoted;
use gpusight_analysis::steps::Source;
use gpusight_model::units::{count, counted, duration, signed_duration};

use super::Outcome;
use crate::output::console;
use crate::output::table::{Cell, Column, Table};

/// The kernels that changed most have a row, and so have the largest, changed or not.
const MOST_CHANGED: usize = 7;
const LARGEST: usize = 2;

pub struct Summary {
    pub headline: String,
    /// A name, and a sentence.
    pub facts: Vec<(&'static str, String)>,
    pub title: String,
    pub headings: Vec<&'static str>,
    pub rows: Vec<Row>,
}

pub struct Row {
    /// Under all headings but the last.
    pub numbers: Vec<String>,
    pub name: String,
    /// Whether the name is from the trace.
    pub is_kernel: bool,
}

fn time(ns: f64) -> String {
    duration(ns.round() as i64)
}

fn change(ns: f64) -> String {
    signed_duration(ns.round() as i64)
}

fn arrow(values: [String; 2]) -> String {
    values.join(" → ")
}

fn headline(main: &Comparison) -> String {
    let what = match main.basis {
        _ if main.of_selected_work => "time of the selected work",
        Basis::Step => "step",
        Basis::Period => "time from one step to the next",
        Basis::Run(_) => "run",
    };
    let statistic = match main.basis {
        Basis::Run(_) => "",
        _ if main.by_median => "median ",
        _ => "mean ",
    };
    let [before, after] = main.samples.map(|sample| time(if main.by_median { sample.median } else { sample.mean }));
    let verdict = match main.verdict {
        Verdict::Same if main.change_percent.abs() >= main.least_percent => "No clear change",
        Verdict::Same => "The same",
        Verdict::Faster => "Faster",
        Verdict::Slower => "Slower",
    };
    format!("{verdict}: the {statistic}{what} goes from {before} to {after} ({:+.1}%)", main.change_percent)
}

fn certainty(main: &Comparison) -> String {
    let Some([low, high]) = main.interval else { return format!("a change of {}% or more counts", main.least_percent) };
    let interval = format!("the mean changed by {low:+.1}% to {high:+.1}%, with 99% confidence");
    match main.verdict {
        Verdict::Same if main.change_percent.abs() < main.least_percent => {
            format!("a change under {}% counts as none; {interval}", main.least_percent)
        }
        Verdict::Same => format!("the steps vary too much to tell, so record more of them; {interval}"),
        _ if main.by_median => {
            format!("a rank test finds the change at the 1% level; odd steps blur the mean: {interval}")
        }
        _ if main.test == Some(Test::Tail) => {
            format!("several steps of one run are far longer than any of the other's; {interval}")
        }
        _ if main.test == Some(Test::Apart) => {
            "the steps are too few for a test, but those of the two runs do not overlap".into()
        }
        _ => interval,
    }
}

fn kernel_row(kernel: &KernelChange) -> Row {
    let calls = kernel.usage.map(|usage| match usage.calls {
        calls if (calls - calls.round()).abs() < 0.005 || calls >= 100.0 => count(calls.round() as usize),
        calls => format!("{calls:.2}"),
    });
    let per_call = kernel.usage.map(|usage| usage.per_call().map_or("–".into(), time));
    let [of_time, of_calls] = [kernel.per_call_ns(), kernel.ns() - kernel.per_call_ns()].map(change);
    let in_run = arrow(kernel.usage.map(|usage| duration(usage.run_ns)));
    let numbers = vec![change(kernel.ns()), of_time, of_calls, arrow(per_call), arrow(calls), in_run];
    Row { numbers, name: kernel.label.clone(), is_kernel: true }
}

fn rows(main: &Comparison) -> Vec<Row> {
    let size = |kernel: &KernelChange| kernel.usage[0].ns.max(kernel.usage[1].ns);
    let mut sizes: Vec<f64> = main.kernels.iter().map(size).collect();
    sizes.sort_by(|a, b| b.total_cmp(a));
    let large = sizes.get(LARGEST - 1).or(sizes.last()).copied().unwrap_or(0.0);
    let is_shown = |&(at, kernel): &(usize, &KernelChange)| {
        size(kernel) >= large || at < MOST_CHANGED && kernel.ns().abs() >= 0.002 * main.samples[0].mean
    };
    let (shown, rest): (Vec<_>, Vec<_>) = main.kernels.iter().enumerate().partition(is_shown);
    let plain = |ns: f64, name: String| Row { numbers: vec![change(ns)], name, is_kernel: false };
    let mut rows: Vec<_> = shown.into_iter().map(|(_, kernel)| (kernel.ns(), kernel_row(kernel))).collect();
    for (name, [before, after]) in
        [("idle", main.idle_ns), ("copies and memsets", main.copy_ns), ("overlap", main.overlap_ns)]
    {
        if (after - before).abs() >= 0.5 {
            rows.push((
                after - before,
                plain(after - before, format!("{name}, {}", arrow([before, after].map(|ns| time(ns.abs()))))),
            ));
        }
    }
    rows.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
    let others = (!rest.is_empty())
        .then(|| plain(rest.iter().map(|kernel| kernel.1.ns()).sum(), counted(rest.len(), "other kernel")));
    let sum = plain(main.samples[1].mean - main.samples[0].mean, "in all".into());
    rows.into_iter().map(|row| row.1).chain(others).chain([sum]).collect()
}

impl Summary {
    pub fn of(outcome: &Outcome<'_>) -> Self {
        let names = outcome.loaded.each_ref().map(|loaded| quoted(&loaded.description()));
        let mut summary = Self {
            headline: "Incomparable: a capture is empty or cut short".into(),
            facts: vec![("Traces", arrow(names))],
            title: String::new(),
            headings: vec!["Change", "From time", "From calls", "Time per call", "Calls", "What"],
            rows: Vec::new(),
        };
        let Some(main) = outcome.diff.comparisons.first() else { return summary };
        let gpu = |comparison: &Comparison, at: usize| &outcome.sides[at].times[comparison.gpus[at]];
        let facts = &mut summary.facts;
        if let Basis::Run(reason) = &main.basis {
            facts.push(("Basis", format!("per run, from the first GPU work to the last, since {reason}")));
        } else {
            let phrase = |at: usize| match &gpu(main, at).steps.as_ref()?.source {
                Source::Sequence(_) => Some("the repeating sequence of kernels".into()),
                source => Some(source.phrase(outcome.sides[at].job)),
            };
            let mut sources = Vec::from_iter((0..2).filter_map(phrase));
            sources.dedup();
            let [before, after] = main.samples.map(|sample| count(sample.count));
            facts.push((
                "Basis",
                format!("per step, {before} against {after}, without warm-up, from {}", sources.join(" and ")),
            ));
            let [medians, means] =
                [main.samples.map(|s| s.median), main.samples.map(|s| s.mean)].map(|pair| arrow(pair.map(time)));
            let spans = arrow([0, 1].map(|at| duration(gpu(main, at).span.duration())));
            facts.push(("Times", format!("median {medians}; mean {means}; whole run {spans}")));
        }
        facts.push(("Certainty", certainty(main)));
        if outcome.diff.comparisons.len() > 1 {
            let each = outcome.diff.comparisons.iter().map(|other| {
                format!("GPU {} {} ({:+.1}%)", gpu(other, 1).device.id, other.verdict.key(), other.change_percent)
            });
            facts.push(("GPUs", format!("{}; the first is shown", each.collect::<Vec<_>>().join(", "))));
        }
        for (name, status) in [("New", "new"), ("Vanished", "vanished")] {
            let kernels: Vec<_> = main.kernels.iter().filter(|kernel| kernel.status() == status).collect();
            let mut list: Vec<_> = kernels.iter().take(3).map(|kernel| quoted(&kernel.label)).collect();
            list.extend((kernels.len() > 3).then(|| format!("and {} more", kernels.len() - 3)));
            facts.extend((!list.is_empty()).then(|| (name, list.join(", "))));
        }
        summary.title =
            format!("Where the change is, per {}", if matches!(main.basis, Basis::Run(_)) { "run" } else { "step" });
        // Totals of runs with different numbers of steps would mislead.
        if main.has_as_many_steps() && !matches!(main.basis, Basis::Run(_)) {
            summary.headings.insert(5, "In the whole run");
        }
        let mut rows = rows(main);
        rows.iter_mut().for_each(|row| row.numbers.resize(summary.headings.len() - 1, String::new()));
        Self { headline: headline(main), rows, ..summary }
    }

    pub fn text(&self) -> String {
        let mut text = console::heading(&self.headline) + "\n";
        self.facts.iter().for_each(|(name, fact)| text += &console::wrapped(&format!("  {name:9}  "), fact));
        if self.rows.is_empty() {
            return text;
        }
        let cells =
            |row: &Row| row.numbers.iter().cloned().map(Cell::Figure).chain([Cell::Text(row.name.clone())]).collect();
        let table =
            Table::new(self.headings.iter().map(|heading| Column::new(heading, heading)), self.rows.iter().map(cells));
        text + "\n" + &table.text(&self.title)
    }
}
