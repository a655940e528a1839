//! From the probes' events to the parts of a log.

use std::collections::VecDeque;
use std::hash::Hash;

use gpusight_model::Interval;
use gpusight_model::driver::{Caller, DriverLog, Layer, Marker, Message, Request};
use rustc_hash::FxHashMap;

use crate::blame::{Hold, Holds};
use crate::decode::{self, Gist};
use crate::gpus::{Gpus, Instances};
use crate::keeper::{Keeper, Party, Seen, Shared, shared};
use crate::names::{self, Names};
use crate::raw::{self, Module, Raw, Who, long};
use crate::{CallFilter, Options, Shown};

/// What is remembered of threads and requests starts afresh at so many, since handles never repeat.
const MOST_REMEMBERED: usize = 50_000;
/// A slot whose time is further than this from ours is no RPC, but other memory that was cleared in the same way.
const CLOCKS_AGREE_NS: u64 = 1_000_000_000;
/// An RPC comes before or after the call that it is within, so with a filter so many of either wait for the other.
const MOST_UNPAIRED: usize = 1024;
const LONGEST_RPC_US: u64 = 3_600_000_000;

/// What a pipeline must know of its machine.
pub struct Setting {
    /// The version of the driver.
    pub driver: Option<String>,
    /// The monotonic time at which the capture began.
    pub zero: i64,
    /// The same time since 1970.
    pub zero_utc: i64,
    /// Our own process.
    pub own_pid: u32,
    /// How many GPUs there are.
    pub gpus: usize,
    /// The GPU of a device instance.
    pub instances: Instances,
    /// The user's nodes, by the kernel's device number.
    pub nodes: Vec<(u32, String)>,
}

fn remembered<K: Hash + Eq, V: Clone>(memory: &mut FxHashMap<K, V>, key: K, make: impl FnOnce(&K) -> V) -> V {
    if memory.len() >= MOST_REMEMBERED {
        memory.clear();
    }
    memory.entry(key).or_insert_with_key(make).clone()
}

fn push_bounded<T>(queue: &mut VecDeque<T>, value: T) {
    let is_full = queue.len() >= MOST_UNPAIRED;
    queue.pop_front_if(|_| is_full);
    queue.push_back(value);
}

fn is_within(rpc: &Seen, &(tid, time): &(u32, Interval)) -> bool {
    rpc.caller.value.tid == tid && (time.start..=time.end).contains(&rpc.time.start)
}

/// Decodes events, and keeps what the options ask for.
pub struct Pipeline {
    names: Names,
    zero: i64,
    /// The wall clock less the monotonic one, as it is now.
    pub(crate) utc_offset: i64,
    own_pid: u32,
    nodes: Vec<(u32, String)>,
    filter: CallFilter,
    callers: FxHashMap<Who, Shared<Caller>>,
    /// Each with whether it passes the filter.
    requests: FxHashMap<Gist, (Shared<Request>, bool)>,
    rpcs: FxHashMap<(u32, [u64; 2]), Shared<Request>>,
    /// The threads and times of the calls with RPCs that have passed a filter, and the RPCs that have not yet.
    unpaired: (VecDeque<(u32, Interval)>, VecDeque<Seen>),
    pub(crate) gpus: Gpus,
    holds: Holds<Party>,
    pub(crate) keeper: Keeper,
    pub(crate) has_seen_rpc: bool,
}

impl Pipeline {
    /// For a capture that has just begun.
    pub fn new(options: &Options, setting: Setting) -> Self {
        let version = setting.driver.as_deref().and_then(names::version);
        // The history grew from 8 slots to 128 within the 555 series.
        let ring_bytes = 40 * if version.is_some_and(|version| version[0] >= 560) { 128 } else { 8 };
        let (callers, requests, rpcs, unpaired, holds) = Default::default();
        let mut keeper = Keeper::new(options);
        keeper.state.start_utc_ns = Some(setting.zero_utc);
        Self {
            names: Names::of(version),
            zero: setting.zero,
            utc_offset: setting.zero_utc - setting.zero,
            own_pid: setting.own_pid,
            nodes: setting.nodes,
            filter: options.calls.clone(),
            callers,
            requests,
            rpcs,
            unpaired,
            gpus: Gpus::new(setting.gpus, setting.instances, ring_bytes),
            holds,
            keeper,
            has_seen_rpc: false,
        }
    }

    fn caller(&mut self, raw: Raw<'_>) -> Shared<Caller> {
        remembered(&mut self.callers, raw.who(), |&(pid, tid, names)| {
            shared(Caller {
                pid,
                tid,
                process: raw::name(&names[..16]),
                thread: raw::name(&names[16..]),
                is_own: pid == self.own_pid,
            })
        })
    }

    fn request(&mut self, gist: Gist) -> (Shared<Request>, bool) {
        remembered(&mut self.requests, gist, |gist| {
            let node = self.nodes.iter().find(|node| gist.module == Module::Node && node.0 == gist.node);
            let request = gist.describe(&self.names, node.map_or(gist.module.name(), |node| &node.1));
            let passes = self.filter.passes(&request);
            (shared(request), passes)
        })
    }

    fn rpc(&mut self, raw: Raw<'_>) -> Option<()> {
        let [first, second, start_us, end_us] = [8, 16, 24, 32].map(|offset| long(raw.parameters(), offset));
        let lasted_us = end_us?.checked_sub(start_us?).filter(|&us| us < LONGEST_RPC_US)?;
        let stamped = i64::try_from(start_us?).ok()?.checked_mul(1000)?;
        if stamped.abs_diff(raw.start().saturating_add(self.utc_offset)) > CLOCKS_AGREE_NS {
            return None;
        }
        self.has_seen_rpc = true;
        let request = remembered(&mut self.rpcs, (raw.request(), [first?, second?]), |&(function, data)| {
            shared(decode::of_rpc(&self.names, function, data))
        });
        let start = raw.start() - self.zero;
        let (time, gpu) = (Interval::new(start, start + lasted_us as i64 * 1000), self.gpus.of_slot(raw.address()));
        let rpc = Seen { time, caller: self.caller(raw), request, gpu };
        if !self.filter.is_set() || self.unpaired.0.iter().rev().any(|call| is_within(&rpc, call)) {
            self.keeper.call(rpc);
        } else {
            push_bounded(&mut self.unpaired.1, rpc);
        }
        Some(())
    }

    /// Lets the RPCs of a call through that has passed the filter.
    fn admit_rpcs(&mut self, call: (u32, Interval)) {
        let (own, others): (VecDeque<_>, _) = self.unpaired.1.drain(..).partition(|rpc| is_within(rpc, &call));
        own.into_iter().for_each(|rpc| self.keeper.call(rpc));
        self.unpaired.1 = others;
        push_bounded(&mut self.unpaired.0, call);
    }

    /// Takes one event of the probes.
    pub fn event(&mut self, bytes: &[u8]) {
        let Some(raw) = bytes.first_chunk().map(Raw) else { return };
        let (time, gist) =
            (Interval::new(raw.start() - self.zero, raw.end() - self.zero), Gist::of(raw, raw.kind() == raw::CALL));
        match (raw.kind(), gist) {
            (raw::CALL, Some(gist)) => {
                let (gpu, (request, passes)) = (self.gpus.of_call(raw, &gist), self.request(gist));
                if passes {
                    let caller = self.caller(raw);
                    if raw.address() != 0 && self.filter.is_set() {
                        self.admit_rpcs((caller.value.tid, time));
                    }
                    self.keeper.call(Seen { time, caller, request, gpu });
                }
            }
            (raw::RPC, _) => _ = self.rpc(raw),
            (raw::HOLD | raw::WAIT, _) => {
                let (request, passes) = gist.map(|gist| self.request(gist)).unzip();
                let (party, lock, tid) = ((self.caller(raw), request), raw.address(), raw.who().1);
                if raw.kind() == raw::HOLD {
                    self.holds.add(Hold { lock, time, tid, holder: party }, raw.is_semaphore());
                } else if passes != Some(false) {
                    self.keeper.wait(time, &party, raw.is_semaphore(), self.holds.blame(lock, time, tid));
                }
            }
            _ => {}
        }
    }

    /// Sets a marker.
    pub fn mark(&mut self, marker: Marker) {
        self.keeper.mark(marker);
    }

    /// Adds a line of the kernel's log.
    pub fn message(&mut self, message: Message) {
        self.keeper.message(message);
    }

    /// Whether the recording has room for so many bytes of something else.
    pub fn spend(&mut self, bytes: u64, time: i64) -> bool {
        self.keeper.spend(bytes, time)
    }

    /// What there is to show, up to this time.
    pub fn take_shown(&mut self, time: i64) -> Vec<Shown> {
        self.keeper.tick(time);
        std::mem::take(&mut self.keeper.shown)
    }

    /// What has been kept since the last part.
    pub fn take_part(&mut self) -> DriverLog {
        std::mem::take(&mut self.keeper.part)
    }

    /// The same, with the state of a capture that has run so long, has lost so many events, and has these layers.
    pub fn take_part_with_state(&mut self, duration_ns: i64, lost: u64, layers: Vec<Layer>) -> DriverLog {
        let state =
            gpusight_model::driver::State { duration_ns, lost: Some(lost), layers, ..self.keeper.state.clone() };
        DriverLog { state, ..self.take_part() }
    }
}
