//! The times at which the driver held a thread up, and why.

use gpusight_model::Interval;
use gpusight_model::driver::{Call, DriverLog, Holder, RPC, Wait};
use gpusight_model::units::duration;
use rustc_hash::FxHashMap;

use crate::quoted;

/// A holder that itself waits is followed so many steps.
const LONGEST_CHAIN: usize = 4;

/// What took half of a stall or more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    /// A lock.
    Blocked {
        /// Who had it; or, if that one waited too, who had the lock at the end of the chain.
        holder: Option<Holder>,
        /// Whether that is inferred.
        is_gpu_lock: bool,
        /// The thread in between.
        through: Option<u32>,
    },
    /// RPCs, of which this request is the longest.
    Firmware(u32),
    /// Neither.
    Call,
}

/// A slow call, or a long wait or RPC outside any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stall {
    /// The call, or where a lock is to blame, the waits in it.
    pub time: Interval,
    /// Who was held up.
    pub caller: u32,
    /// In which call.
    pub request: Option<u32>,
    /// Why.
    pub why: Why,
}

/// Rows of each caller, in the order of their starts.
fn by_caller<'a, T>(rows: impl Iterator<Item = &'a T>, caller: fn(&T) -> u32) -> FxHashMap<u32, Vec<&'a T>> {
    let mut lists: FxHashMap<_, Vec<_>> = FxHashMap::default();
    rows.for_each(|row| lists.entry(caller(row)).or_default().push(row));
    lists
}

/// A caller's rows that begin in this time.
fn within<'a, 'b, T>(
    lists: &'b FxHashMap<u32, Vec<&'a T>>,
    caller: u32,
    time: Interval,
    start: fn(&T) -> i64,
) -> &'b [&'a T] {
    let rows = lists.get(&caller).map_or(&[][..], Vec::as_slice);
    &rows[rows.partition_point(|row| start(row) < time.start)..rows.partition_point(|row| start(row) <= time.end)]
}

fn blocked(wait: &Wait, waits: &FxHashMap<u32, Vec<&Wait>>) -> Why {
    let (mut last, mut through) = (wait, None);
    for _ in 0..LONGEST_CHAIN {
        let Some(holder) = last.holder else { break };
        let earlier = waits
            .get(&holder.caller)
            .map_or(&[][..], |own| &own[..own.partition_point(|other| other.time.start < wait.time.end)]);
        let is_most = |other: &&&Wait| {
            other.time.intersection(wait.time).is_some_and(|both| 2 * both.duration() > wait.time.duration())
        };
        let meanwhile = earlier.iter().rev().take_while(|other| other.time.end > wait.time.start).find(is_most);
        let Some(next) = meanwhile.filter(|next| next.holder.is_some_and(|next| next.caller != wait.caller)) else {
            break;
        };
        (last, through) = (next, through.or(Some(holder.caller)));
    }
    Why::Blocked { holder: last.holder, is_gpu_lock: last.is_gpu_lock, through }
}

/// Those of `least_ns` or more, in the order of their starts. Our own calls and waits by design are none.
pub fn stalls(log: &DriverLog, least_ns: i64) -> Vec<Stall> {
    let is_rpc = |call: &&Call| log.request(call.request).module == RPC;
    let (waits, rpcs) =
        (by_caller(log.waits.iter(), |wait| wait.caller), by_caller(log.calls.iter().filter(is_rpc), |rpc| rpc.caller));
    let counts = |time: Interval, caller| time.duration() >= least_ns && !log.caller(caller).is_own;
    let (mut stalls, mut outer) = (Vec::new(), FxHashMap::<u32, Call>::default());
    for call in log.calls.iter().filter(|call| counts(call.time, call.caller)) {
        let request = log.request(call.request);
        // Within one module calls do not nest: they are of threads that a log cannot tell apart.
        let is_around =
            |outer: &Call| call.time.start < outer.time.end && log.request(outer.request).module != request.module;
        if outer.get(&call.caller).is_some_and(is_around) || request.is_rpc() && request.module != RPC {
            continue;
        }
        outer.insert(call.caller, *call);
        let waited = within(&waits, call.caller, call.time, |wait| wait.time.start);
        let asked = within(&rpcs, call.caller, call.time, |rpc| rpc.time.start);
        let is_most = |ns: i64| ns >= call.time.duration() - ns;
        let longest_wait = waited.iter().max_by_key(|wait| wait.time.duration());
        let longest_rpc = asked.iter().max_by_key(|rpc| rpc.time.duration());
        let (time, why) = match (longest_wait, longest_rpc) {
            _ if request.is_wait => continue,
            (Some(wait), _) if is_most(waited.iter().map(|wait| wait.time.duration()).sum()) => {
                (waited.iter().map(|wait| wait.time).fold(wait.time, Interval::hull), blocked(wait, &waits))
            }
            (_, Some(rpc)) if is_most(asked.iter().map(|rpc| rpc.time.duration()).sum()) => {
                (call.time, Why::Firmware(rpc.request))
            }
            _ => (call.time, Why::Call),
        };
        stalls.push(Stall {
            time,
            caller: call.caller,
            request: Some(call.request).filter(|_| !request.is_rpc()),
            why,
        });
    }
    stalls.sort_by_key(|stall| stall.time.start);
    let of_calls = by_caller(stalls.iter(), |stall| stall.caller);
    let is_told = |wait: &Wait| {
        let earlier =
            within(&of_calls, wait.caller, Interval::new(-Interval::LIMIT, wait.time.start), |stall| stall.time.start);
        earlier.last().is_some_and(|stall| stall.time.end >= wait.time.end)
    };
    let others = log.waits.iter().filter(|wait| counts(wait.time, wait.caller) && !is_told(wait));
    let others = Vec::from_iter(others.map(|wait| Stall {
        time: wait.time,
        caller: wait.caller,
        request: wait.request,
        why: blocked(wait, &waits),
    }));
    stalls.extend(others);
    stalls.sort_by_key(|stall| stall.time.start);
    stalls
}

impl Stall {
    /// Who had the lock.
    pub fn holder(&self) -> Option<Holder> {
        if let Why::Blocked { holder, .. } = self.why { holder } else { None }
    }

    /// A fixed word for scripts.
    pub fn key(&self) -> &'static str {
        match self.why {
            Why::Blocked { .. } => "lock",
            Why::Firmware(_) => "firmware",
            Why::Call => "call",
        }
    }

    /// What happened. Without its length, it is the same for all that are alike.
    pub fn sentence(&self, log: &DriverLog, with_length: bool) -> String {
        let (victim, name) = (log.caller(self.caller), |request| quoted(&log.request(request).name));
        let length = if with_length { format!(" for {}", duration(self.time.duration())) } else { String::new() };
        let who = quoted(&victim.process);
        match self.why {
            Why::Blocked { holder: Some(holder), is_gpu_lock, .. } => {
                let (holder, lock) = (
                    log.caller(holder.caller),
                    if is_gpu_lock { "probably held a GPU's" } else { "held the driver's" },
                );
                let who = if holder.pid == victim.pid && holder.name() == victim.process {
                    "another of its threads".into()
                } else {
                    who
                };
                format!("{} {lock} lock{length} while {who} waited", quoted(&holder.name()))
            }
            Why::Blocked { .. } => format!("{who} waited{length} on a lock of the driver, whose holder is not known"),
            Why::Firmware(rpc) => format!("{who} waited{length} on the GPU's firmware, in {}", name(rpc)),
            Why::Call => format!("{who} was in {}{length}", self.request.map_or("the driver".into(), name)),
        }
    }

    /// Who was in which call.
    pub fn details(&self, log: &DriverLog) -> Vec<String> {
        let who = |caller| format!("{} (pid {})", quoted(&log.caller(caller).name()), log.caller(caller).pid);
        let was_in = |caller, request: Option<u32>| {
            Some(format!("{} was in {}", who(caller), quoted(&log.request(request?).name)))
        };
        let holder = self.holder().and_then(|holder| was_in(holder.caller, holder.request));
        let through = match self.why {
            Why::Blocked { through: Some(through), .. } => {
                Some(format!("{} waited in between, holding another lock", who(through)))
            }
            _ => None,
        };
        let own = was_in(self.caller, self.request).filter(|_| self.why != Why::Call);
        Vec::from_iter([holder, through, own].into_iter().flatten().reduce(|a, b| format!("{a}; {b}")))
    }

    /// What to do.
    pub fn advice(&self, log: &DriverLog) -> &'static str {
        match (self.why, self.holder().map(|holder| log.caller(holder.caller))) {
            (_, Some(holder)) if holder.is_own => {
                "That is gpusight's own reading of the GPU's state. Capture again with `--without nvml`."
            }
            (_, Some(holder)) if holder.pid == log.caller(self.caller).pid => {
                "Both threads are of one program. If the holder is an overlay within it, turn off its GPU statistics; if it \
                 loads data, have it do that earlier."
            }
            (_, Some(_)) => {
                "Close the holder, or have it ask the driver less, and capture again: `gpusight diff` compares the two."
            }
            (Why::Blocked { .. }, _) => {
                "Many short calls, or an interrupt, had the lock. Look in the timeline for who was busy then."
            }
            (Why::Firmware(_), _) => {
                "See whether it goes at a faster p-state (`nvidia-smi --lock-memory-clocks`), or on the closed driver with \
                 `NVreg_EnableGpuFirmware=0`. If so, NVIDIA will want the archive."
            }
            (Why::Call, _) => {
                "A call that allocates or maps belongs before the frames that matter. For any other, NVIDIA will want the archive."
            }
        }
    }
}
