//! Plays a made-up GPU program into a trace, for the demo and for tests.
//!
//! The host has one clock, which calls advance. Work starts once its call has returned and its stream is free.

use std::collections::BTreeMap;

use crate::{
    Device, Direction, Event, HostMemory, Interval, Label, LaunchShape, MemoryEvent, MemoryKind, Op, Process,
    RangeStyle, Stream, Thread, ThreadId, Trace, WorkKind,
};

const LAUNCH_NS: i64 = 4_000;
/// From the return of a launch to the start of its work, on an idle stream.
const LATENCY_NS: i64 = 2_000;
/// Between queued pieces of work.
const HANDOVER_NS: i64 = 1_000;
const PID: u32 = 4242;

/// A made-up program, part of the way through its run.
pub struct Script {
    trace: Trace,
    now: i64,
    thread: ThreadId,
    stream: Stream,
    free_at: BTreeMap<(u32, u32), i64>,
    correlation: u32,
    random: u64,
}

impl Script {
    /// Begins a program on GPU 0. Scripts with one `seed` have the same jitter.
    pub fn new(seed: u64) -> Self {
        let mut trace = Trace::default();
        trace.about.made_up = true;
        trace.processes.push(Process { pid: PID, name: Some("made-up-program".into()) });
        let thread = trace.threads.intern(Thread { pid: PID, tid: PID });
        let stream = Stream { device: 0, ordinal: 0, pid: PID, number: 7 };
        Self { trace, now: 0, thread, stream, free_at: BTreeMap::new(), correlation: 0, random: seed }
    }

    /// `ns`, give or take up to `percent`.
    pub fn jitter(&mut self, ns: i64, percent: f64) -> i64 {
        let mut uniform = || {
            // Knuth's MMIX generator; its high bits are good enough for this.
            self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (self.random >> 40) as f64 / f64::from(1 << 24)
        };
        ns + (ns as f64 * percent / 100.0 * (uniform() + uniform() - 1.0)) as i64
    }

    /// Sends further work to this stream of this GPU.
    pub fn use_stream(&mut self, device: u32, number: u32) {
        self.stream = Stream { device, ordinal: device, pid: PID, number };
    }

    /// Spends time in host code that is not traced, and returns that time.
    pub fn spend(&mut self, ns: i64) -> Interval {
        self.now += ns;
        Interval::new(self.now - ns, self.now)
    }

    /// Makes an API call that gives the GPU no work.
    pub fn call(&mut self, name: &str, ns: i64) {
        self.correlation += 1;
        let (time, what) = (self.spend(ns), self.trace.names.intern(name));
        self.trace.api_calls.push(Event { time, what, place: self.thread, correlation: self.correlation });
    }

    /// Calls the operating system.
    pub fn os_call(&mut self, name: &str, ns: i64) {
        let (time, what) = (self.spend(ns), self.trace.names.intern(name));
        self.trace.os_calls.push(Event { time, what, place: self.thread, correlation: 0 });
    }

    /// Plays `body` inside a range.
    pub fn range(&mut self, name: &str, body: impl FnOnce(&mut Self)) {
        let start = self.spend(100).start;
        body(self);
        let label = Label { domain: None, name: self.trace.names.intern(name), style: RangeStyle::PushPop };
        let (time, what) = (Interval::new(start, self.spend(100).end), self.trace.labels.intern(label));
        self.trace.ranges.push(Event { time, what, place: self.thread, correlation: 0 });
    }

    /// Launches a kernel of so many blocks.
    pub fn kernel(&mut self, name: &str, blocks: u32, ns: i64) {
        let shape = LaunchShape { grid: [blocks, 1, 1], block: [256, 1, 1] };
        self.launch("cudaLaunchKernel_v7000", name, WorkKind::Kernel(Some(shape)), ns, false);
    }

    /// Launches a graph that is traced as a whole.
    pub fn graph(&mut self, ns: i64) {
        self.launch("cudaGraphLaunch_v10000", "[CUDA graph 1]", WorkKind::Graph, ns, false);
    }

    /// Copies to or from the host. A pageable copy holds the thread until it is done.
    pub fn copy(&mut self, direction: Direction, host: HostMemory, bytes: u64, ns: i64) {
        let name = if direction == Direction::HostToDevice {
            "[CUDA memcpy Host-to-Device]"
        } else {
            "[CUDA memcpy Device-to-Host]"
        };
        let blocks = host == HostMemory::Pageable;
        let call = if blocks { "cudaMemcpy_v3020" } else { "cudaMemcpyAsync_v3020" };
        self.launch(call, name, WorkKind::Copy { direction, host: Some(host), prefetch: false, bytes }, ns, blocks);
    }

    /// Migrates unified memory to the GPU during the last `ns` of the stream's work so far.
    pub fn migrate(&mut self, bytes: u64, ns: i64, prefetch: bool) {
        let end = self.free_at.get(&(self.stream.device, self.stream.number)).copied().unwrap_or(self.now);
        let name = self.trace.names.intern("[CUDA memcpy Unified Host-to-Device]");
        let kind = WorkKind::Copy { direction: Direction::UnifiedHostToDevice, host: None, prefetch, bytes };
        let (what, place) = (self.trace.ops.intern(Op { name, kind }), self.trace.streams.intern(self.stream));
        self.trace.work.push(Event { time: Interval::new(end - ns, end), what, place, correlation: 0 });
    }

    /// Fills device memory.
    pub fn memset(&mut self, bytes: u64, ns: i64) {
        self.launch("cudaMemsetAsync_v3020", "[CUDA memset]", WorkKind::Memset { bytes }, ns, false);
    }

    fn launch(&mut self, call: &str, name: &str, kind: WorkKind, ns: i64, blocks: bool) {
        let free_at = self.free_at.entry((self.stream.device, self.stream.number)).or_default();
        let start = (self.now + LAUNCH_NS + LATENCY_NS).max(*free_at + HANDOVER_NS);
        *free_at = start + ns;
        self.call(call, if blocks { start + ns + LATENCY_NS - self.now } else { LAUNCH_NS });
        let op = Op { name: self.trace.names.intern(name), kind };
        let (what, place) = (self.trace.ops.intern(op), self.trace.streams.intern(self.stream));
        self.trace.work.push(Event {
            time: Interval::new(start, start + ns),
            what,
            place,
            correlation: self.correlation,
        });
    }

    /// Waits for all work so far.
    pub fn synchronise(&mut self) {
        let done = self.free_at.values().fold(self.now, |done, &free_at| done.max(free_at));
        self.call("cudaDeviceSynchronize_v3020", done + LATENCY_NS - self.now);
    }

    /// Allocates memory in a call of `ns`.
    pub fn allocate(&mut self, kind: MemoryKind, bytes: u64, ns: i64) -> MemoryEvent {
        self.call(if kind == MemoryKind::Pinned { "cudaMallocHost_v3020" } else { "cudaMalloc_v3020" }, ns);
        let (device, address) = (self.stream.device, u64::from(self.correlation) << 36);
        let event = MemoryEvent { time: self.now, device, pid: PID, address, bytes, kind, freed: false };
        self.trace.memory.push(event);
        event
    }

    /// Releases an allocation in a call of `ns`.
    pub fn free(&mut self, allocation: MemoryEvent, ns: i64) {
        self.call(if allocation.kind == MemoryKind::Pinned { "cudaFreeHost_v3020" } else { "cudaFree_v3020" }, ns);
        self.trace.memory.push(MemoryEvent { time: self.now, freed: true, ..allocation });
    }

    /// Waits for the GPU, and ends the program.
    pub fn finish(mut self) -> Trace {
        self.synchronise();
        let mut trace = self.trace;
        let mut ids = trace.streams.map(|stream| stream.device);
        ids.sort();
        ids.dedup();
        let device = |id| Device {
            id,
            name: Some("Made-up GPU".into()),
            multiprocessors: Some(64),
            memory_bytes: Some(8_000_000_000),
            address: None,
        };
        trace.devices = ids.into_iter().map(device).collect();
        trace.about.duration_ns = Some(self.now + 1_000);
        trace.sort();
        trace
    }
}
