//! That summary for a terminal. The answer comes last, where the eye is when the capture ends.

use gpusight_analysis::stutter::Stutter;
use gpusight_model::Trace;
use gpusight_model::driver::DriverLog;
use gpusight_model::units::{count, counted, duration};

use crate::output::console::{heading, wrapped};
use crate::reports;

const MOST_CALLS: usize = 15;
const MOST_RPCS: usize = 5;
const MOST_MARKED: usize = 20;
const MOST_AUTOMATIC: usize = 5;
const MOST_CULPRITS: usize = 3;

/// Which layers were active, and why the others were not.
pub fn layers(layers: &[gpusight_model::driver::Layer]) -> String {
    let active = layers.iter().filter(|layer| layer.is_active).map(|layer| {
        if layer.detail.contains("system calls") {
            format!("{} ({})", layer.name, layer.detail)
        } else {
            layer.name.clone()
        }
    });
    let mut missing: Vec<(String, &str)> = Vec::new();
    for layer in layers.iter().filter(|layer| !layer.is_active) {
        match missing.iter_mut().find(|known| known.1 == layer.detail) {
            Some(known) => known.0 += &format!(", {}", layer.name),
            None => missing.push((layer.name.clone(), &layer.detail)),
        }
    }
    let missing = missing.iter().map(|(names, why)| wrapped("Without  ", &format!("{names}: {why}")));
    wrapped("Layers   ", &active.collect::<Vec<_>>().join(", ")) + &String::from_iter(missing)
}

pub fn of(trace: &Trace, log: &DriverLog, stutter: &Stutter, all: bool) -> String {
    let (state, most) = (&log.state, |most| if all { usize::MAX } else { most });
    let mut text = String::new();
    for (title, rpcs, shown) in
        [("Calls, by total time", false, MOST_CALLS), ("RPCs to the GPU's firmware", true, MOST_RPCS)]
    {
        let names = state.totals.iter().filter(|total| total.is_rpc() == rpcs).count();
        if names > 0 {
            text +=
                &reports::driver::table(log, |total| total.is_rpc() == rpcs).showing_at_most(most(shown)).text(title);
            text += &if names > most(shown) { format!("  and {} more\n\n", count(names - shown)) } else { "\n".into() };
        }
    }
    let has_marked = stutter.hitches.iter().any(|hitch| hitch.is_marked());
    let hitches = if all {
        stutter.hitches.iter().collect()
    } else {
        stutter.chosen(if has_marked { MOST_MARKED } else { MOST_AUTOMATIC })
    };
    for hitch in &hitches {
        text += &wrapped("", &hitch.title()).lines().map(|line| heading(line) + "\n").collect::<String>();
        hitch.evidence(log).iter().for_each(|line| text += &wrapped("  - ", line));
    }
    if let Some(more @ 1..) = stutter.hitches.len().checked_sub(hitches.len()) {
        text += &format!("`gpusight analyze --all` tells of {}.\n", counted(more, "more marker"));
    }
    text += if hitches.is_empty() { "" } else { "\n" };

    let lost = state.lost.map_or("an unknown number".into(), |lost| count(lost as usize));
    let facts = [gpusight_model::condition::line(&trace.about.conditions), Some(duration(state.duration_ns))];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join("; ");
    text += &wrapped("Capture  ", &format!("{facts}; {}, {lost} lost", counted(state.events as usize, "event")));
    text += &layers(&state.layers);
    stutter
        .pollers
        .iter()
        .take(most(MOST_CULPRITS))
        .for_each(|poller| text += &wrapped("Poller   ", &poller.sentence(log)));
    text += "\n";
    text += &wrapped("", &stutter.headline).lines().map(|line| heading(line) + "\n").collect::<String>();
    for (rank, culprit) in stutter.culprits.iter().take(most(MOST_CULPRITS)).enumerate() {
        if rank > 0 || has_marked && culprit.hitches == 0 {
            let lead = if culprit.hitches > 0 { counted(culprit.hitches, "marked hitch") } else { "Also".into() };
            text += &wrapped("", &format!("{lead}: {}", culprit.cause.sentence));
        }
        culprit.evidence().iter().for_each(|line| text += &wrapped("  - ", line));
        if rank == 0 || all {
            text += &wrapped("  > ", culprit.cause.advice);
        }
    }
    text
}
