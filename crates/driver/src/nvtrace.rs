//! Makes a log of ours from one of nvtrace's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use gpusight_formats::Error;
use gpusight_formats::nvtrace::{Line, read};
use gpusight_model::driver::{Call, Caller, DriverLog, Layer, Marker, Request, Total, Trigger};
use gpusight_model::live::Basic;
use gpusight_model::units::counted;
use gpusight_model::{About, Counter, Device, Diagnostic, Interval, Severity, Trace};
use rustc_hash::FxHashMap;

use crate::Options;
use crate::decode::{of_escape, of_rpc};
use crate::layouts::{ALLOC, CONTROL};
use crate::names::Names;

/// nvtrace knows the drivers from 555 to 570, and does not note which it ran on.
const DRIVER: [u32; 3] = [565, 77, 0];
/// It reads the status of these from the wrong place.
const WRONG_STATUS: [u32; 2] = [ALLOC, 0x58];
const GSP_RM_CONTROL: u32 = 76;
/// So many pairs of an RPC and a call are tried to tie the two clocks.
const MOST_PAIRS: usize = 4_000_000;

#[derive(Default)]
struct Import {
    log: DriverLog,
    callers: FxHashMap<(u32, String), u32>,
    requests: FxHashMap<(String, u32, String), u32>,
    /// The last call, until its fields have come.
    open: Option<(Interval, u32, String, u32)>,
    /// The calls of each control command.
    controls: FxHashMap<u64, Vec<usize>>,
    /// Each dump repeats most of the last.
    rpcs: BTreeSet<(Interval, u32, [u64; 2])>,
    counters: BTreeMap<Basic, Counter>,
    table: Vec<Total>,
    /// The end of the last call, which is the time of the lines that have none.
    now: Option<i64>,
    broken: usize,
}

impl Import {
    fn close(&mut self, names: &Names, fields: &[(&str, u64)]) {
        let Some((time, caller, name, escape)) = self.open.take() else { return };
        let is_sound = |field: &(&str, u64)| match field.0.as_bytes() {
            [b'p', b'A'..=b'Z', ..] | b"params" => false,
            _ => field.0 != "status" || !WRONG_STATUS.contains(&escape),
        };
        let fields = Vec::from_iter(fields.iter().copied().filter(is_sound));
        let request = match name.strip_prefix("nvidia_") {
            Some(entry) => {
                Request { module: "nvidia".into(), entry: entry.into(), name: name.clone(), ..Request::default() }
            }
            None => of_escape(names, escape, &fields),
        };
        if let Some(command) = fields.iter().find(|field| escape == CONTROL && field.0 == "cmd") {
            self.controls.entry(command.1).or_default().push(self.log.calls.len());
        }
        let request = *self.requests.entry((name, escape, request.parameters.clone())).or_insert_with(|| {
            self.log.requests.push(request);
            self.log.requests.len() as u32 - 1
        });
        self.log.calls.push(Call { time, caller, request, gpu: None });
    }

    fn reading(&mut self, field: &str, value: u64) {
        let (basic, value) = match field.rsplit('.').next().unwrap_or_default() {
            "currentPstate" if value.is_power_of_two() => (Basic::PState, value.trailing_zeros().into()),
            "reasonMask" => (Basic::ThrottleReasons, value as u32 as f64),
            "gpuPercentBusy" => (Basic::GpuBusy, value as f64),
            "memoryPercentBusy" => (Basic::MemoryBusy, value as f64),
            "bar1AvailSize" => (Basic::Bar1Free, value as f64),
            _ => return,
        };
        let metric = basic.metric();
        let empty = Counter {
            name: metric.name,
            unit: metric.unit,
            device: Some(0),
            labels: metric.labels,
            ..Counter::default()
        };
        let counter = self.counters.entry(basic).or_insert(empty);
        counter.times.push(self.now.unwrap_or(i64::MIN));
        counter.values.push(value);
    }

    fn line(&mut self, names: &Names, line: Line<'_>) {
        if let Line::Fields(fields) = &line {
            return self.close(names, fields);
        }
        if line != Line::Other {
            self.close(names, &[]);
        }
        match line {
            Line::Call { time, comm, pid, name, escape } => {
                let caller = *self.callers.entry((pid, comm.into())).or_insert_with(|| {
                    self.log.callers.push(Caller {
                        pid,
                        tid: pid,
                        process: comm.into(),
                        thread: comm.into(),
                        is_own: false,
                    });
                    self.log.callers.len() as u32 - 1
                });
                (self.open, self.now) = (Some((time, caller, name.into(), escape)), self.now.max(Some(time.end)));
            }
            Line::Rpc { time, function, data } => drop(self.rpcs.insert((time, function, data))),
            Line::Reading { field, value } => self.reading(field, value),
            Line::Marker => self.log.markers.push(Marker { time: self.now.unwrap_or(i64::MIN), trigger: Trigger::Key }),
            Line::Total { name, command, count, total_ns, max_ns } => {
                let escape = (0..256).find(|&escape| names.get("escape", escape) == Some(name));
                let request = escape.map(|escape| {
                    of_escape(names, escape, &[(if escape == ALLOC { "hClass" } else { "cmd" }, command.into())])
                });
                self.table.extend(request.map(|request| Total {
                    count,
                    total_ns,
                    max_ns,
                    ..Total::of(&request, false)
                }));
            }
            Line::Lost(count) => self.log.state.lost = Some(self.log.state.lost.unwrap_or(0).saturating_add(count)),
            Line::Broken => self.broken += 1,
            Line::Fields(_) | Line::Other => {}
        }
    }

    fn calls_of(&self, function: u32, data: [u64; 2]) -> &[usize] {
        self.controls.get(&data[0]).filter(|_| function == GSP_RM_CONTROL).map_or(&[], |calls| calls)
    }

    /// The wall clock less the monotonic one: the offset at which the most RPCs lie within a call of their own control,
    /// if that is three or more, and no other offset comes close.
    fn offset(&self) -> Option<i64> {
        let mut rpcs =
            Vec::from_iter(self.rpcs.iter().map(|&(time, function, data)| (time, self.calls_of(function, data))));
        rpcs.sort_by_key(|rpc| rpc.1.len());
        let pairs =
            rpcs.iter().flat_map(|(rpc, calls)| calls.iter().map(move |&call| (rpc, self.log.calls[call].time)));
        // Each time is cut to whole microseconds.
        let ranges =
            pairs.take(MOST_PAIRS).map(|(rpc, call)| (rpc.end - call.end - 2000, rpc.start - call.start + 2000));
        let mut edges =
            Vec::from_iter(ranges.filter(|range| range.0 <= range.1).flat_map(|range| [(range.0, -1), (range.1, 1)]));
        edges.sort_unstable();
        let mut depth = 0;
        let depths = Vec::from_iter(edges.windows(2).map(|pair| {
            depth -= pair[0].1;
            (depth, pair[0].0.midpoint(pair[1].0))
        }));
        let (most, offset) = depths.iter().copied().max()?;
        let rival =
            depths.iter().filter(|other| other.1.abs_diff(offset) > 2_000_000).map(|other| other.0).max().unwrap_or(0);
        (most >= 3 && most > rival + rival / 10).then_some(offset)
    }

    /// Puts the RPCs among the calls, each on the thread of the call that it is within.
    fn place_rpcs(&mut self, names: &Names, offset: i64, capture: Interval) {
        let unknown = self.log.callers.len() as u32;
        self.log.callers.push(Caller { process: "unknown".into(), thread: "unknown".into(), ..Caller::default() });
        for (time, function, data) in std::mem::take(&mut self.rpcs) {
            let time = Interval::new(time.start - offset, time.end - offset);
            let calls = self.calls_of(function, data);
            let later = calls[calls.partition_point(|&call| self.log.calls[call].time.end + 2000 < time.end)..].first();
            let around = later.map(|&call| self.log.calls[call]).filter(|call| call.time.start - 2000 <= time.start);
            if time.intersection(capture).is_some() {
                let (caller, request) = (around.map_or(unknown, |call| call.caller), self.log.requests.len() as u32);
                let time = around.and_then(|call| call.time.intersection(time)).unwrap_or(time);
                self.log.calls.push(Call { time, caller, request, gpu: None });
                self.log.requests.push(of_rpc(names, function, data));
            }
        }
    }

    /// The table also counts the calls under `MINTIME`, but lacks some rows. It splits no heap functions.
    fn totals(&mut self) {
        let mut totals =
            BTreeMap::from_iter(self.log.kept_totals().into_iter().map(|total| (total.name.clone(), total)));
        for row in std::mem::take(&mut self.table) {
            let parts = format!("{} ", row.name);
            let is_part = |name: &String| *name == row.name || name.starts_with(&parts);
            let kept = Vec::from_iter(
                totals.range(row.name.clone()..).take_while(|entry| is_part(entry.0)).map(|entry| entry.1.clone()),
            );
            if row.count > kept.iter().map(|total| total.count).sum() {
                kept.iter().for_each(|total| drop(totals.remove(&total.name)));
                totals.insert(row.name.clone(), Total { failed: kept.iter().map(|total| total.failed).sum(), ..row });
            }
        }
        self.log.state.totals = totals.into_values().collect();
        self.log.state.events = self.log.state.totals.iter().fold(0, |sum, total| sum.saturating_add(total.count));
    }
}

/// A marker has no time, and is known only to lie between two calls.
fn vague_markers(log: &DriverLog) -> Option<String> {
    let mut ends = Vec::from_iter(log.calls.iter().map(|call| call.time.end));
    ends.sort_unstable();
    let gap = |marker: &Marker| ends.get(ends.partition_point(|&end| end <= marker.time)).map(|end| end - marker.time);
    let is_vague = |marker: &&Marker| gap(marker).map_or(log.state.min_ns > 0, |ns| ns > marker.window().duration());
    let vague = log.markers.iter().filter(is_vague).count();
    (vague > 0).then(|| {
        format!(
            "nvtrace gives a marker no time, and no call follows {} within a second; the call before it may be blamed wrongly",
            counted(vague, "marker")
        )
    })
}

/// Reads nvtrace's `bpftrace.log`. Time zero is the start of its first call.
pub fn import(path: &Path) -> Result<Trace, Error> {
    let (names, mut import) = (Names::of(Some(DRIVER)), Import::default());
    read(path, |line| import.line(&names, line))?;
    import.close(&names, &[]);
    let capture = import.log.calls.iter().map(|call| call.time).reduce(Interval::hull).unwrap_or(Interval::new(0, 0));
    if import.log.calls.iter().map(|call| i128::from(call.time.duration())).sum::<i128>()
        > i128::from(Interval::LIMIT / 2)
    {
        return Err(Error::Damaged("its calls are impossibly long".into()));
    }
    let (dumped, offset) = (import.rpcs.len(), import.offset());
    offset.into_iter().for_each(|offset| import.place_rpcs(&names, offset, capture));
    import.totals();

    let Import { mut log, counters, broken, .. } = import;
    let shortest =
        log.calls.iter().filter(|call| log.request(call.request).number != 0).map(|call| call.time.duration()).min();
    log.state.min_ns = shortest.filter(|_| log.state.events > log.calls.len() as u64).unwrap_or(0);
    (log.state.duration_ns, log.state.warn_ns) = (capture.duration(), Options::WARN_NS);
    log.state.start_utc_ns = offset.map(|offset| offset + capture.start);
    log.markers.iter_mut().for_each(|marker| marker.time = marker.time.max(capture.start));
    let rpcs = match offset {
        Some(_) => "the last ones before each marker, placed by the calls that they match".into(),
        None if dumped == 0 => "the log has none".into(),
        None => {
            format!("the log has {}, on a clock that could not be tied to that of its calls", counted(dumped, "RPC"))
        }
    };
    let layer = |name: &str, is_active, detail: &str| Layer { name: name.into(), is_active, detail: detail.into() };
    log.state.layers = vec![
        layer("nvidia", true, "as nvtrace logged it"),
        layer("rpcs", offset.is_some(), &rpcs),
        layer("locks", false, "nvtrace does not record them"),
        layer("key", true, "a double tap of ALT, at the time of the call before it"),
    ];
    log.sort();

    let about = About {
        format: "nvtrace log",
        producer: Some("nvtrace".into()),
        counters_only: true,
        start_utc_ns: log.state.start_utc_ns,
        duration_ns: Some(capture.duration()),
        ..About::default()
    };
    let mut trace = Trace { about, counters: counters.into_values().collect(), ..Trace::default() };
    for counter in &mut trace.counters {
        counter.times.iter_mut().for_each(|time| *time = capture.start.max(*time) - capture.start);
        counter.times.push(capture.duration());
        counter.values.push(f64::NAN);
        trace.devices = vec![Device::default()];
    }
    let text = format!(
        "{} cut short or mixed with others, and left out",
        counted(broken, "line") + if broken == 1 { " is" } else { " are" }
    );
    trace.diagnostics.extend((broken > 0).then_some(Diagnostic {
        severity: Severity::GpuDataSuspect,
        text,
        pid: None,
    }));
    trace.diagnostics.extend(vague_markers(&log).map(|text| Diagnostic {
        severity: Severity::GpuDataSuspect,
        text,
        pid: None,
    }));
    log.put_into(&mut trace, -capture.start);
    Ok(trace)
}
