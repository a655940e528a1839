//! A simulated GPU: it trains a model, stops to save it every twenty seconds, and gets hot.

use gpusight_model::live::{Basic, Client, Gpu, Throttle};

use crate::oa;
use crate::sensor::{Ask, BasicSet, Found, Measured, NOT_REPORTED, Sensor};

const GIBIBYTE: f64 = (1u64 << 30) as f64;
const MEMORY_BYTES: f64 = 24.0 * GIBIBYTE;
const LIMIT_WATTS: f64 = 300.0;
const TOP_MEGAHERTZ: f64 = 2400.0;
/// After so long at work it is hot enough to lower its clock.
const HOT_AFTER_S: f64 = 11.0;
const IDLE_LOAD: f64 = 0.2;
/// No real process has so high an id.
const FIRST_PID: u32 = 5_000_001;

/// The share of the time in which it is busy, at this time.
pub(crate) fn load(seconds: f64) -> f64 {
    let ripple = 0.05 * (2.3 * seconds).sin() + 0.03 * (7.1 * seconds).sin() + 0.01 * (41.0 * seconds).sin();
    if seconds % 20.0 < 16.0 { 0.88 + ripple } else { 0.07 + ripple / 3.0 }
}

/// Its clock at this time, which sinks towards the end of each stretch of work, as it gets hot.
pub(crate) fn megahertz(seconds: f64) -> f64 {
    if load(seconds) < IDLE_LOAD { 600.0 } else { TOP_MEGAHERTZ - 40.0 * (seconds % 20.0 - HOT_AFTER_S).max(0.0) }
}

struct Fake {
    basic: BasicSet,
    oa: oa::Sampler,
    celsius: f64,
}

pub(crate) fn found() -> Found {
    use Basic::*;
    let has = |basic| matches!(basic, MemoryBusy | MemoryClock | PowerLimit | FanSpeed | PState | ThrottleReasons);
    let basic = BasicSet::new(has, |basic, metric| match basic {
        MemoryUsed => metric.max = Some(MEMORY_BYTES),
        Power => metric.max = Some(LIMIT_WATTS),
        CoreClock => metric.max = Some(TOP_MEGAHERTZ),
        _ => {}
    });
    let (name, driver, address) = ("Simulated GPU".into(), "fake".into(), "fake".into());
    let mut gpu = Gpu { name, driver, address, sets: vec![basic.set.clone()], ..Gpu::default() };
    let oa = oa::fake::sampler(&mut gpu);
    Found::new(gpu, Some(Box::new(Fake { basic, oa, celsius: 58.0 })))
}

impl Sensor for Fake {
    fn read(&mut self, ask: &Ask) -> Measured {
        let (seconds, elapsed) = (ask.time_ns.max(0) as f64 / 1e9, (ask.time_ns - ask.since_ns) as f64 / 1e9);
        let load = load(seconds);
        self.celsius += (42.0 + 46.0 * load - self.celsius) * (1.0 - (-elapsed / 6.0).exp());
        let (is_idle, clock) = (load < IDLE_LOAD, megahertz(seconds));
        let held =
            [(14.0 + (seconds % 20.0).min(16.0) / 4.0) * GIBIBYTE, 0.75 * GIBIBYTE, 0.25 * GIBIBYTE].map(f64::round);
        let tenths = |value: f64| (value * 10.0).round() / 10.0;
        let readings = self.basic.read(|basic| {
            Ok(match basic {
                Basic::GpuBusy => tenths(100.0 * load),
                Basic::MemoryUsed => held.iter().sum(),
                Basic::MemoryTotal => MEMORY_BYTES,
                Basic::Power => tenths(30.0 + 270.0 * load * clock / TOP_MEGAHERTZ),
                Basic::Temperature => tenths(self.celsius),
                Basic::CoreClock => clock.round(),
                Basic::MemoryBusy => tenths(62.0 * load * load),
                Basic::MemoryClock => {
                    if is_idle {
                        810.0
                    } else {
                        9500.0
                    }
                }
                Basic::PowerLimit => LIMIT_WATTS,
                Basic::FanSpeed => (40.0 * self.celsius - 900.0).round(),
                Basic::PState => {
                    if is_idle {
                        5.0
                    } else {
                        0.0
                    }
                }
                Basic::ThrottleReasons if is_idle => Throttle::IDLE as f64,
                Basic::ThrottleReasons => {
                    if clock < TOP_MEGAHERTZ {
                        Throttle::THERMAL as f64
                    } else {
                        0.0
                    }
                }
                _ => return Err(NOT_REPORTED),
            })
        });
        let users = [
            ("simulated-train", "compute", 100.0 * load - 3.0),
            ("simulated-video", "compute", 2.0),
            ("simulated-desk", "compute", 1.0),
        ];
        let client = |(pid, ((name, engine, busy), bytes)): (u32, ((&str, &str, f64), f64))| Client {
            pid,
            name: Some(name.into()),
            busy: Some(tenths(busy)),
            engine: Some(engine.into()),
            memory_bytes: Some(bytes as u64),
            followed: false,
        };
        let processes = (FIRST_PID..).zip(users.into_iter().zip(held)).map(client).collect();
        let mut measured = Measured { processes: Some(Ok(processes)), ..readings.into() };
        self.oa.read(ask, &mut measured);
        measured
    }
}
