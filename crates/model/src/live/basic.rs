//! The metrics that mean the same on every GPU and machine. Their names and units are a promise to users' scripts.

use super::{Kind, Labels, Metric, MetricSet};
use crate::Unit;

/// The name of the set that every GPU has.
pub const BASIC: &str = "Basic";
/// The name of the machine's own set.
pub const HOST: &str = "Host";

macro_rules! metrics {
    ($(#[$doc:meta])* $list:ident { $($name:ident $unit:ident $meaning:literal)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $list { $(#[doc = $meaning] $name),* }

        impl $list {
            /// All of them, in the order in which they show.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// Its name.
            pub fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name)),* }
            }

            fn level(self) -> Metric {
                match self { $(Self::$name => Metric::new(self.name(), Unit::$unit, $meaning)),* }
            }
        }
    };
}

metrics! {
    /// A metric of the set `Basic`.
    Basic {
        GpuBusy Percent "The share of time in which the GPU had work. It does not say how much of the GPU that work used."
        MemoryUsed Bytes "The GPU's memory that is allocated."
        MemoryTotal Bytes "The size of the GPU's memory."
        Power Watts "The power that the GPU draws."
        Temperature Celsius "The temperature of the GPU's chip."
        CoreClock Megahertz "The clock of the cores that run shaders and kernels."
        MemoryBusy Percent "The share of time in which the GPU's memory was read or written. It is not how full it is."
        MemoryClock Megahertz "The clock of the GPU's memory."
        SharedMemoryUsed Bytes "The host's memory that is mapped for the GPU."
        GpuAwake Percent "The share of time in which the GPU was not in its sleep state. It is at least the time that it was busy."
        PowerLimit Watts "The power above which the GPU lowers its clocks."
        GraphicsPower Watts "The part of the power that the graphics cores draw, without the CPU on the same chip."
        BoardPower Watts "The power that the whole board draws."
        HotspotTemperature Celsius "The temperature of the hottest point of the chip."
        MemoryTemperature Celsius "The temperature of the GPU's memory."
        FanSpeed Rpm "The speed of the fastest fan."
        FanDuty Percent "The speed at which the fan is told to run."
        Voltage Volts "The voltage of the cores."
        EncoderBusy Percent "The share of time in which the video encoder had work."
        DecoderBusy Percent "The share of time in which the video decoder had work."
        VideoBusy Percent "The share of time in which the video engine had work."
        PState None "The performance state, from P0, the fastest, to P15."
        PowerMode None "The power mode that `nvpmodel` has set."
        ThrottleReasons None "Why the clocks are below their highest."
        Bar1Free Bytes "What is free of the window through which the host maps the GPU's memory."
    }
}

metrics! {
    /// A metric of the machine itself.
    Host {
        CpuBusy Percent "The load of the host's CPUs, as a share of all of them."
        CpuBusiest Percent "The load of the busiest CPU. Near 100%, one thread may be what holds the GPU back."
        HostMemoryUsed Bytes "The host's memory that is not available to new programs."
    }
}

impl Basic {
    /// The first so many are in every GPU's set, even where they cannot be read.
    const REQUIRED: usize = 6;

    /// Those of them that change, which show where there is little room.
    pub const MAIN: [Self; 5] = [Self::GpuBusy, Self::MemoryUsed, Self::Power, Self::Temperature, Self::CoreClock];

    /// Its description.
    pub fn metric(self) -> Metric {
        let (kind, labels) = match self {
            Self::PState => (Kind::State, (0..16).map(|state| (state, format!("P{state}"))).collect()),
            Self::PowerMode => (Kind::State, Vec::new()),
            Self::ThrottleReasons => (Kind::Flags, Throttle::NAMES.map(|(bit, name)| (bit, name.into())).into()),
            _ => (Kind::Level, Vec::new()),
        };
        Metric { kind, labels: Labels::of(kind, labels), ..self.level() }
    }

    /// Those that every GPU's set has, and those that `has` picks.
    pub fn chosen(mut has: impl FnMut(Self) -> bool) -> Vec<Self> {
        Self::ALL.iter().copied().filter(|&basic| (basic as usize) < Self::REQUIRED || has(basic)).collect()
    }

    /// The set `Basic` of these, each as `adjust` leaves it.
    pub fn set(chosen: &[Self], mut adjust: impl FnMut(Self, &mut Metric)) -> MetricSet {
        let describe = |&basic: &Self| {
            let mut metric = basic.metric();
            adjust(basic, &mut metric);
            metric
        };
        let (meaning, metrics) = ("Load, memory, power, heat and clocks".into(), chosen.iter().map(describe).collect());
        MetricSet { name: BASIC.into(), meaning, metrics, ..MetricSet::default() }
    }
}

impl Host {
    /// The machine's set of these.
    pub fn set(chosen: &[Self]) -> MetricSet {
        let metrics = chosen.iter().map(|host| host.level()).collect();
        MetricSet {
            name: HOST.into(),
            meaning: "The machine that the GPUs are in".into(),
            metrics,
            ..MetricSet::default()
        }
    }
}

/// The bits of [`Basic::ThrottleReasons`]. The low 32 are NVML's, and other vendors' reasons are mapped onto them.
pub struct Throttle;

impl Throttle {
    /// There is no work.
    pub const IDLE: u64 = 0x1;
    /// The power limit is reached.
    pub const POWER_CAP: u64 = 0x4;
    /// It is too hot.
    pub const THERMAL: u64 = 0x20;
    /// It is so hot that the hardware itself steps in.
    pub const HARDWARE_THERMAL: u64 = 0x40;
    /// The voltage regulator's current limit is reached.
    pub const CURRENT_LIMIT: u64 = 1 << 32;
    /// For a reason that has no bit.
    pub const OTHER: u64 = 1 << 33;

    /// Those for which the GPU slows against its user's wish.
    pub const FORCED: u64 = Self::POWER_CAP | 0x8 | Self::THERMAL | Self::HARDWARE_THERMAL | 0x80 | Self::CURRENT_LIMIT;

    const NAMES: [(u64, &str); 11] = [
        (Self::IDLE, "idle"),
        (0x2, "application-clocks"),
        (Self::POWER_CAP, "power-cap"),
        (0x8, "hardware-slowdown"),
        (0x10, "sync-boost"),
        (Self::THERMAL, "thermal"),
        (Self::HARDWARE_THERMAL, "hardware-thermal"),
        (0x80, "power-brake"),
        (0x100, "display-clock"),
        (Self::CURRENT_LIMIT, "current-limit"),
        (Self::OTHER, "other"),
    ];
}
