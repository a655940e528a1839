//! That summary for programs.

use gpusight_analysis::stutter::{Cause, Culprit, Hitch, Poller, Stutter};
use gpusight_model::driver::{Call, DriverLog, Message, Wait};
use serde_json::{Value, json};

use crate::input::Loaded;
use crate::reports;

/// A marker lists so many of each kind of thing, the longest.
const MOST_LISTED: usize = 50;

struct Shapes<'a>(&'a DriverLog);

impl Shapes<'_> {
    fn party(&self, caller: u32, request: Option<u32>) -> Value {
        let (caller, call) = (self.0.caller(caller), request.map(|request| &self.0.request(request).name));
        json!({ "pid": caller.pid, "tid": caller.tid, "process": caller.process, "thread": caller.thread, "own": caller.is_own, "call": call })
    }

    fn call(&self, call: &Call) -> Value {
        let request = self.0.request(call.request);
        json!({
            "name": request.name,
            "module": request.module,
            "start_ns": call.time.start,
            "duration_ns": call.time.duration(),
            "caller": self.party(call.caller, Some(call.request).filter(|_| !request.is_rpc())),
            "gpu": call.gpu,
            "status": request.status,
            "parameters": request.parameters,
        })
    }

    fn wait(&self, wait: &Wait) -> Value {
        json!({
            "start_ns": wait.time.start,
            "duration_ns": wait.time.duration(),
            "lock": if wait.is_gpu_lock { "gpu" } else { "driver" },
            "victim": self.party(wait.caller, wait.request),
            "holder": wait.holder.map(|holder| self.party(holder.caller, holder.request)),
            "held_ns": wait.holder.map(|holder| holder.ns),
        })
    }

    fn cause(&self, cause: &Cause) -> Value {
        json!({
            "kind": cause.kind,
            "title": cause.sentence,
            "start_ns": cause.time.start,
            "duration_ns": cause.time.duration(),
            "victim": cause.stall.map(|stall| self.party(stall.caller, stall.request)),
            "holder": cause.stall.and_then(|stall| stall.holder()).map(|holder| self.party(holder.caller, holder.request)),
        })
    }

    fn culprit(&self, culprit: &Culprit) -> Value {
        json!({
            "cause": self.cause(&culprit.cause),
            "marked_hitches": culprit.hitches,
            "count": culprit.count,
            "total_ns": culprit.total_ns,
            "max_ns": culprit.worst.duration(),
            "chance_percent": culprit.chance_percent,
            "evidence": culprit.evidence(),
            "advice": culprit.cause.advice,
        })
    }

    fn hitch(&self, hitch: &Hitch) -> Value {
        let calls = |calls: &[Call]| Value::from_iter(calls.iter().take(MOST_LISTED).map(|call| self.call(call)));
        let message = |message: &Message| json!({ "time_ns": message.time, "gpu": message.gpu, "xid": message.xid, "text": message.text });
        json!({
            "time_ns": hitch.marker.time,
            "source": hitch.marker.trigger.key(),
            "cause": hitch.cause.as_ref().map(|cause| self.cause(cause)),
            "slow_calls": calls(&hitch.slow_calls),
            "waits": Value::from_iter(hitch.waits.iter().take(MOST_LISTED).map(|wait| self.wait(wait))),
            "rpcs": calls(&hitch.rpcs),
            "states": Value::from_iter(hitch.states.iter().map(|state| json!({ "gpu": state.gpu, "name": state.name, "values": state.values }))),
            "messages": Value::from_iter(hitch.messages.iter().take(MOST_LISTED).map(message)),
        })
    }

    fn poller(&self, poller: &Poller) -> Value {
        json!({
            "caller": self.party(poller.caller, Some(poller.longest.request)),
            "rerun": poller.is_rerun,
            "period_ns": poller.period_ns,
            "rounds": poller.rounds,
            "total_ns": poller.total_ns,
            "blocking_ns": poller.blocking_ns,
        })
    }
}

/// It has the keys of any other `analyze` too, so that a program which reads those does not fail on it.
pub fn of(loaded: &Loaded, log: &DriverLog, stutter: &Stutter) -> Value {
    let (shapes, state) = (Shapes(log), &log.state);
    let layers = state
        .layers
        .iter()
        .map(|layer| json!({ "name": layer.name, "active": layer.is_active, "detail": layer.detail }));
    let gpus = loaded.trace.devices.iter().map(|gpu| json!({ "id": gpu.id, "name": gpu.name, "address": gpu.address }));
    json!({
        "trace": loaded.path.to_string_lossy(),
        "headline": stutter.headline,
        "events": state.events,
        "lost": state.lost,
        "duration_ns": state.duration_ns,
        "min_time_ns": state.min_ns,
        "warn_time_ns": state.warn_ns,
        "conditions": Value::from_iter(loaded.trace.about.conditions.iter().cloned()),
        "gpus": Value::from_iter(gpus),
        "layers": Value::from_iter(layers),
        "calls": reports::driver::table(log, |total| !total.is_rpc()).json(),
        "rpcs": reports::driver::table(log, |total| total.is_rpc()).json(),
        "stalls": Value::from_iter(stutter.culprits.iter().map(|culprit| shapes.culprit(culprit))),
        "markers": Value::from_iter(stutter.hitches.iter().map(|hitch| shapes.hitch(hitch))),
        "pollers": Value::from_iter(stutter.pollers.iter().map(|poller| shapes.poller(poller))),
        "devices": [],
        "startup": null,
        "steps": null,
        "findings": [],
        "ranks": null,
        "warnings": crate::commands::analyze::warnings(loaded),
    })
}
