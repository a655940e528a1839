//! The findings of a whole job, in the form of `analyze`'s JSON: its stragglers, and each finding of its ranks once.

use gpusight_analysis::findings::Kind;
use gpusight_model::Interval;
use serde_json::{Value, json};

use super::Job;

/// A number of a summary, which a file may lack.
pub fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0).clamp(-Interval::LIMIT, Interval::LIMIT)
}

/// A finding, as it is on the rank where it costs most.
pub struct Shared {
    /// With its times on the job's clock, and its ranks.
    pub json: Value,
    /// The position of that rank.
    pub trace: usize,
    /// The numbers of all that have it.
    pub ranks: Vec<u32>,
}

fn moved(finding: &Value, offset_ns: i64) -> Option<Value> {
    let mut own = finding.as_object()?.clone();
    own.extend(
        ["start_ns", "end_ns"].map(|key| (key.into(), Interval::moved(number(&finding[key]), offset_ns).into())),
    );
    let included = finding["includes"].as_array().into_iter().flatten().filter_map(|inner| moved(inner, offset_ns));
    own.insert("includes".into(), included.collect());
    Some(own.into())
}

/// The costliest first.
pub fn of(job: &Job) -> Vec<Shared> {
    let all = job
        .traces
        .iter()
        .enumerate()
        .flat_map(|(at, trace)| trace.summary.list("findings").iter().map(move |finding| (at, finding)));
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|(_, finding)| -number(&finding["cost_ns"]));
    let mut shared: Vec<Shared> = Vec::new();
    for (at, finding) in all {
        let is_same = |other: &&mut Shared| {
            ["kind", "subject"].iter().all(|key| other.json[key] == finding[key]) && (other.trace != at)
        };
        match shared.iter_mut().find(is_same) {
            Some(same) => same.ranks.push(job.traces[at].rank),
            None => shared.extend(moved(finding, job.ranks.clocks[at].offset_ns).map(|json| Shared {
                json,
                trace: at,
                ranks: vec![job.traces[at].rank],
            })),
        }
    }
    // The others' wait shows as their exposed communication, which the straggler explains. So it comes before that.
    for straggler in job.ranks.stragglers.iter().rev() {
        let member = &job.ranks.members[straggler.member];
        let trace = &job.traces[member.rank];
        let json = json!({
            "kind": Kind::Straggler.key(),
            "title": straggler.title,
            "cost_ns": member.late_ns,
            "start_ns": straggler.window.start,
            "end_ns": straggler.window.end,
            "evidence": straggler.evidence,
            "advice": straggler.advice,
            "subject": trace.path.to_string_lossy(),
            "devices": [{ "id": trace.summary.timing.gpus[member.gpu].device, "cost_ns": member.late_ns }],
            "includes": [],
        });
        let ranks = straggler.members().map(|at| job.traces[job.ranks.members[at].rank].rank).collect();
        shared.insert(0, Shared { json, trace: member.rank, ranks });
    }
    let late_ns = job.straggler().map_or(0, |straggler| straggler.1.late_ns);
    for waiting in
        shared.iter_mut().filter(|found| late_ns > 0 && found.json["kind"] == Kind::ExposedCommunication.key())
    {
        let (whole, duration) = (number(&waiting.json["cost_ns"]), gpusight_model::units::duration);
        let part = job
            .ranks
            .members
            .iter()
            .filter(|member| member.rank == waiting.trace)
            .map(|member| member.wait_ns)
            .max()
            .unwrap_or(0)
            .min(late_ns)
            .min(whole);
        waiting.json["cost_ns"] = (whole - part).into();
        let line = format!(
            "Up to {} of it is the wait for the straggler, and counts there; {} is left",
            duration(part),
            duration(whole - part)
        );
        waiting.json["evidence"]
            .as_array_mut()
            .into_iter()
            .filter(|_| part > 0)
            .for_each(|evidence| evidence.insert(0, line.clone().into()));
    }
    shared.sort_by_key(|found| -number(&found.json["cost_ns"]));
    for found in &mut shared {
        found.ranks.sort_unstable();
        found.ranks.dedup();
        (found.json["rank"], found.json["ranks"]) = (job.traces[found.trace].rank.into(), found.ranks.clone().into());
    }
    shared
}
