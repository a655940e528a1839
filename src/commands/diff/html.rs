//! A comparison as a page.

use anyhow::Result;
use gpusight_model::text::{printable, truncate};
use gpusight_render::ImageFormat;
use gpusight_render::web::{Picture, comparison_page};
use serde_json::{Value, json};

use super::Outcome;
use super::summary::Summary;

/// The kernels that changed most get a row, and texts are cut, so that the page stays small.
const MOST_KERNELS: usize = 1000;
const MOST_CHARS: usize = 1000;

fn text(text: &str) -> String {
    printable(&truncate(text, MOST_CHARS)).into()
}

pub fn of(outcome: &Outcome<'_>) -> Result<String> {
    let (summary, main) = (Summary::of(outcome), outcome.diff.comparisons.first());
    let mut rows = Vec::new();
    if let Some(main) = main {
        let (shown, rest) = main.kernels.split_at(main.kernels.len().min(MOST_KERNELS));
        rows.extend(shown.iter().map(|kernel| {
            json!({
                "label": kernel.label,
                "name": text(&kernel.name),
                "time": kernel.usage.map(|usage| usage.ns),
                "perCall": kernel.usage.map(|usage| usage.per_call()),
                "calls": kernel.usage.map(|usage| usage.calls),
                "fromTime": kernel.per_call_ns(),
            })
        }));
        let rest = [0, 1].map(|side| rest.iter().map(|kernel| kernel.usage[side].ns).sum());
        let others = [
            ("other kernels", rest),
            ("idle", main.idle_ns),
            ("copies and memsets", main.copy_ns),
            ("overlap", main.overlap_ns),
        ];
        rows.extend(
            others
                .iter()
                .filter(|part| part.1 != [0.0; 2])
                .map(|(label, time)| json!({ "label": label, "time": time })),
        );
    }
    let comparison = json!({
        "verdict": main.map_or("incomparable", |main| main.verdict.key()),
        "headline": summary.headline,
        "facts": Value::from_iter(summary.facts.iter().map(|(name, fact)| json!([name, text(fact)]))),
        "warnings": Value::from_iter(outcome.diff.warnings.iter().map(|warning| text(warning))),
        "title": summary.title,
        "rows": rows,
    });
    let picture = outcome.picture(ImageFormat::Png)?.map(|png| Picture { title: "before and after".into(), png });
    let names = outcome.loaded.each_ref().map(|loaded| loaded.description());
    Ok(comparison_page(&names.join(" → "), comparison, picture))
}
