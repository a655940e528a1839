//! What the page shows of a log of the kernel driver.

use gpusight_analysis::stutter::{Culprit, Hitch, Stutter};
use gpusight_model::Interval;
use gpusight_model::driver::Total;
use serde_json::{Value, json};

use super::Viewer;
use super::overview::text;

const MOST_CULPRITS: usize = 20;
const MOST_HITCHES: usize = 200;
const MOST_TOTALS: usize = 500;

impl Viewer<'_> {
    /// The times that a reader will look at, the most telling first.
    pub(super) fn stutter_windows(&self) -> Vec<Interval> {
        let Some(stutter) = &self.stutter else { return Vec::new() };
        let hitches = stutter.chosen(MOST_HITCHES).into_iter().map(place);
        stutter.culprits.iter().take(3).map(|culprit| culprit.worst).chain(hitches).collect()
    }

    pub(super) fn stutter_json(&self) -> Option<Value> {
        let (log, stutter @ Stutter { headline, culprits, pollers, .. }) =
            self.job.trace.driver.as_ref().zip(self.stutter.as_ref())?;
        let texts = |lines: Vec<String>| Value::from_iter(lines.iter().map(|line| text(line)));
        let culprit = |culprit: &Culprit| {
            json!({
                "kind": culprit.cause.kind,
                "title": text(&culprit.cause.sentence),
                "cost": culprit.total_ns,
                "hitches": culprit.hitches,
                "window": self.offsets(culprit.worst),
                "evidence": texts(culprit.evidence()),
                "advice": culprit.cause.advice,
            })
        };
        let hitch = |hitch: &Hitch| json!({ "title": text(&hitch.title()), "window": self.offsets(place(hitch)), "evidence": texts(hitch.evidence(log)) });
        let total = |total: &Total| {
            let Total { name, module, is_own, is_wait, count, failed, total_ns, max_ns } = total;
            json!({ "name": text(name), "module": text(module), "isOwn": is_own, "isWait": is_wait, "count": count, "failed": failed, "total": total_ns, "max": max_ns })
        };
        let totals = |rpcs| {
            Value::from_iter(
                log.state.totals.iter().filter(|total| total.is_rpc() == rpcs).take(MOST_TOTALS).map(total),
            )
        };
        let layers = log.state.layers.iter().map(
            |layer| json!({ "name": text(&layer.name), "active": layer.is_active, "detail": text(&layer.detail) }),
        );
        Some(json!({
            "headline": text(headline),
            "duration": log.state.duration_ns,
            "events": log.state.events,
            "lost": log.state.lost,
            "markers": log.markers.len(),
            "culprits": Value::from_iter(culprits.iter().take(MOST_CULPRITS).map(culprit)),
            "hitches": Value::from_iter(stutter.chosen(MOST_HITCHES).into_iter().map(hitch)),
            "pollers": texts(pollers.iter().take(MOST_CULPRITS).map(|poller| poller.sentence(log)).collect()),
            "calls": totals(false),
            "rpcs": totals(true),
            "layers": Value::from_iter(layers),
        }))
    }
}

fn place(hitch: &Hitch) -> Interval {
    hitch.cause.as_ref().map_or(hitch.marker.window(), |cause| cause.time)
}
