//! A capture on this machine.

mod control;
mod kernel_log;
mod keyboard;
mod probes;
mod sys;
mod system;

use std::time::{Duration, Instant};

use gpusight_model::driver::{DriverLog, Layer, Marker, Trigger};
use rustix::time::ClockId;

pub use self::control::Control;
use self::kernel_log::KernelLog;
use self::keyboard::Keyboards;
use self::probes::Probes;
pub use self::system::{System, readiness};
use crate::{Options, Part, Pipeline, Setting};

/// How often the slots of RPCs are read.
const SWEEP_PERIOD: Duration = Duration::from_millis(100);
/// How often new modules, nodes and keyboards are looked for, and the totals are stored.
const STATE_PERIOD: Duration = Duration::from_millis(500);

/// A call that is still open for so long at the end hangs, or its return was missed.
const OVERDUE_NS: i64 = 1_000_000_000;

/// Why a capture cannot begin, with the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

fn clock(id: ClockId) -> i64 {
    let time = rustix::time::clock_gettime(id);
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

/// The monotonic time and the wall clock's at one moment.
fn both_clocks() -> (i64, i64) {
    let read = |_| [ClockId::Monotonic, ClockId::Realtime, ClockId::Monotonic].map(clock);
    let [before, utc, after] = (0..3).map(read).min_by_key(|times| times[2] - times[0]).unwrap_or_default();
    (before.midpoint(after), utc)
}

/// A layer that works as `detail` says, or why it does not.
pub fn layer(name: &str, state: Result<String, String>) -> Layer {
    Layer { name: name.into(), is_active: state.is_ok(), detail: state.unwrap_or_else(|why| why) }
}

/// Fails unless these are device nodes.
pub fn check_nodes(paths: &[std::path::PathBuf]) -> Result<(), Error> {
    system::nodes_of(paths).map(drop)
}

/// The reason of a layer that the user does not want.
pub const LEFT_OUT: &str = "it is left out by --without";

/// That of one which needs the driver.
pub const NO_DRIVER: &str = "NVIDIA's driver is not loaded";

/// Probes that run, and what has come of them.
pub struct Capture {
    /// What takes its events.
    pub pipeline: Pipeline,
    /// The layers that others record beside it.
    pub more_layers: Vec<Layer>,
    system: System,
    probes: Probes,
    keyboards: Option<Keyboards>,
    kernel_log: Result<KernelLog, String>,
    zero: i64,
    swept: Instant,
    stated: Option<Instant>,
}

impl Capture {
    /// Attaches all that can be had. It fails only if no call at all could be timed.
    pub fn start(system: System, options: &Options) -> Result<Self, Error> {
        let nodes = system::nodes_of(&options.nodes)?;
        let mut probes = Probes::load(&system, options, &nodes)?;
        let keyboards = options.has(Part::Key).then(|| Keyboards::new(options.key.clone()));
        let kernel_log = if options.has(Part::KernelLog) { KernelLog::open() } else { Err(LEFT_OUT.into()) };
        let (zero, zero_utc) = both_clocks();
        probes.attach(&system)?;
        let setting = Setting {
            driver: system.readiness.driver.clone(),
            zero,
            zero_utc,
            own_pid: std::process::id(),
            gpus: system.gpus.len(),
            instances: control::instances(&system),
            nodes: nodes.into_iter().map(|(node, path)| (node as u32, path)).collect(),
        };
        let (pipeline, more_layers) = (Pipeline::new(options, setting), Vec::new());
        let mut capture = Self {
            pipeline,
            more_layers,
            system,
            probes,
            keyboards,
            kernel_log,
            zero,
            swept: Instant::now(),
            stated: None,
        };
        capture.look_around();
        Ok(capture)
    }

    /// The time since it began.
    pub fn now(&self) -> i64 {
        clock(ClockId::Monotonic) - self.zero
    }

    /// nvidia-uvm is loaded when CUDA first runs, and keyboards come and go.
    fn look_around(&mut self) {
        let nodes = self.system.nodes();
        self.pipeline.gpus.of_nodes = nodes.iter().filter_map(|node| Some((node.number as u32, node.gpu?))).collect();
        self.probes.extend(&nodes);
        self.keyboards.iter_mut().for_each(Keyboards::search);
        let (monotonic, utc) = both_clocks();
        self.pipeline.utc_offset = utc - monotonic;
    }

    /// Its layers as they are now.
    pub fn layers(&self, has_ended: bool) -> Vec<Layer> {
        let key = self.keyboards.as_ref().map_or(Err(LEFT_OUT.into()), Keyboards::state);
        let log = self.kernel_log.as_ref().map(|_| "the driver's lines, and Xids".into()).map_err(String::clone);
        let mut layers = self.probes.layers(has_ended && !self.pipeline.has_seen_rpc);
        layers.extend([layer(Part::KernelLog.name(), log), layer(Part::Key.name(), key)]);
        layers.into_iter().chain(self.more_layers.iter().cloned()).collect()
    }

    /// Takes what has happened. Says whether there is more already.
    fn read(&mut self) -> bool {
        let has_more = self.probes.drain(|bytes| self.pipeline.event(bytes));
        for time in self.keyboards.iter_mut().flat_map(Keyboards::double_taps) {
            self.pipeline.mark(Marker { time: time - self.zero, trigger: Trigger::Key });
        }
        let now = self.now();
        for message in self.kernel_log.iter_mut().flat_map(|log| log.read(&self.system, now)) {
            self.pipeline.message(message);
        }
        has_more
    }

    fn with_state(&mut self, duration_ns: i64, has_ended: bool) -> DriverLog {
        let unreturned = if has_ended { self.probes.unreturned(self.zero + duration_ns - OVERDUE_NS) } else { 0 };
        self.pipeline.take_part_with_state(duration_ns, self.probes.lost() + unreturned, self.layers(has_ended))
    }

    /// The next part of the log, and whether there is more already. Ask every 10 ms.
    pub fn next_part(&mut self) -> (DriverLog, bool) {
        if self.swept.elapsed() >= SWEEP_PERIOD {
            self.probes.sweep(false);
            self.swept = Instant::now();
        }
        let has_more = self.read();
        if self.stated.is_some_and(|stated| stated.elapsed() < STATE_PERIOD) {
            return (self.pipeline.take_part(), has_more);
        }
        self.look_around();
        self.stated = Some(Instant::now());
        (self.with_state(self.now(), false), has_more)
    }

    /// Stops the probes, and gives the last part.
    pub fn finish(&mut self) -> DriverLog {
        self.probes.stop();
        let duration_ns = self.now();
        self.probes.sweep(true);
        while self.read() {}
        self.with_state(duration_ns, true)
    }
}
