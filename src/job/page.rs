//! A job for `view` and `report`: the figures of all its ranks, and the events of a few on one timeline.

use std::collections::BTreeMap;

use anyhow::Result;
use gpusight_analysis::findings::Kind;
use gpusight_analysis::ranks;
use gpusight_model::text::{printable, truncate};
use gpusight_model::units::counted;
use gpusight_model::{About, Needs, Trace};
use gpusight_render::web::Picture;
use gpusight_render::{ImageFormat, plots};
use serde_json::{Value, json};

use super::findings::{self, number};
use super::{Job, Wish};
use crate::input::Loaded;

/// The timeline has so many ranks: the stragglers, and the first others.
const MOST_IN_TIMELINE: usize = 8;
const MOST_FINDINGS: usize = 50;

fn text(text: &str) -> String {
    printable(&truncate(text, 1000)).into()
}

/// `device` gives a GPU's number in the timeline.
fn finding(found: &Value, device: &dyn Fn(u32) -> Option<u32>) -> Value {
    let (words, list) = (
        |value: &Value| text(value.as_str().unwrap_or_default()),
        |key: &str| found[key].as_array().into_iter().flatten(),
    );
    json!({
        "kind": words(&found["kind"]),
        "title": words(&found["title"]),
        "cost": Kind::from_key(found["kind"].as_str().unwrap_or_default()).is_none_or(Kind::has_cost).then(|| number(&found["cost_ns"])),
        "share": 0,
        "devices": Value::from_iter(list("devices").filter_map(|own| device(number(&own["id"]) as u32))),
        "window": [number(&found["start_ns"]), number(&found["end_ns"])],
        "evidence": Value::from_iter(list("evidence").map(words)),
        "advice": words(&found["advice"]),
        "includes": Value::from_iter(list("includes").map(|inner| finding(inner, device))),
    })
}

impl Job {
    /// What pictures call it.
    pub fn name(&self) -> String {
        counted(self.traces.len(), "rank")
    }

    pub fn picture(&self, format: ImageFormat) -> Result<Option<Vec<u8>>> {
        Ok(plots::ranks(&self.ranks, &self.name()).map(|scene| format.encode(&scene)).transpose()?)
    }

    /// The merged trace, with what the page says of the job.
    pub fn page(&self, wish: &Wish<'_>) -> Result<Loaded> {
        let late = self.ranks.stragglers.iter().map(|straggler| self.ranks.members[straggler.member].rank);
        let mut chosen = Vec::new();
        for at in late.chain(0..self.traces.len()).filter(|&at| !self.traces[at].summary.was_stored) {
            chosen.extend((chosen.len() < MOST_IN_TIMELINE && !chosen.contains(&at)).then_some(at));
        }
        chosen.sort_unstable();
        let (mut merged, mut devices) = (Trace::default(), BTreeMap::new());
        for &at in &chosen {
            let mut own = wish.read.load_for_page(&self.traces[at].path, Needs::ALL)?.trace;
            own.shift(self.ranks.clocks[at].offset_ns);
            devices.insert(at, merged.absorb(&own, &format!("rank {}", self.traces[at].rank)));
            merged.window = merged.window.or(own.window);
            merged.about = About {
                duration_ns: None,
                is_merged: true,
                has_telemetry: merged.about.has_telemetry || own.about.has_telemetry,
                ..own.about
            };
        }
        merged.sort();

        let shared = findings::of(self).into_iter().take(MOST_FINDINGS).map(|found| {
            let mut own = finding(&found.json, &|id| devices.get(&found.trace)?.get(&id).copied());
            own["where"] = ranks::phrase(&found.ranks).into();
            own
        });
        let mut members = Vec::from_iter(&self.ranks.members);
        members.sort_by_key(|member| -member.late_ns);
        let members = members.into_iter().map(|member| {
            let trace = &self.traces[member.rank];
            let device = &trace.summary.list("devices")[member.gpu];
            let place = if trace.summary.timing.gpus.len() > 1 { format!(", GPU {}", number(&device["id"])) } else { String::new() };
            let [compute, idle, span] = ["compute_ns", "idle_ns", "span_ns"].map(|key| number(&device[key]));
            let [late, wait, transfer] = [member.late_ns, member.wait_ns, member.transfer_ns].map(|ns| (member.matched > 0).then_some(ns));
            json!({ "rank": trace.rank, "label": text(&(trace.summary.name.clone() + &place)), "late": late, "wait": wait, "transfer": transfer, "compute": compute, "idle": idle, "span": span })
        });
        let exchanges = self.ranks.exchanges.iter().map(|one| json!({ "name": text(&one.name), "count": one.count, "wait": one.wait_ns, "transfer": one.transfer_ns }));
        let shown = match chosen.len() {
            0 => "none, since summaries have no events".into(),
            _ => ranks::phrase(&Vec::from_iter(chosen.iter().map(|&at| self.traces[at].rank))),
        };
        let facts = [
            ("Clocks", Some(self.clock_phrase())),
            ("Collectives", self.collectives_phrase()),
            ("Timeline", Some(shown).filter(|_| chosen.len() < self.traces.len())),
        ];
        // A page is passed on, and must not show a home folder.
        let paths = self.traces.iter().map(|trace| &trace.path).chain(self.left_out.iter().map(|file| &file.path));
        let folders = std::collections::BTreeSet::from_iter(paths.filter_map(|path| {
            Some(format!("{}/", path.parent()?.to_str().filter(|folder| folder.starts_with('/') && folder.len() > 1)?))
        }));
        let warnings = self
            .warnings()
            .into_iter()
            .map(|warning| text(&folders.iter().rev().fold(warning, |warning, folder| warning.replace(folder, ""))));
        let job = json!({
            "headline": text(&self.headline()),
            "facts": Value::from_iter(facts.into_iter().filter_map(|(name, fact)| Some(json!([name, fact?])))),
            "warnings": Value::from_iter(warnings),
            "picture": self.picture(ImageFormat::Png)?.map(|png| Picture { title: "ranks".into(), png }.json()),
            "findings": Value::from_iter(shared),
            "members": Value::from_iter(members),
            "collectives": Value::from_iter(exchanges),
            "hasEvents": !chosen.is_empty(),
        });
        Ok(Loaded {
            path: self.traces[0].path.clone(),
            trace: merged,
            filter: wish.read.filters.filter(),
            coverage: None,
            job: Some((self.name(), job)),
        })
    }
}
