//! Intel's GPUs, through the files of i915 and xe in sysfs. Neither has one for the load or the memory.

use std::path::PathBuf;

use gpusight_model::live::{Basic, Gpu, Reading, Throttle};

use crate::drm::{Card, other};
use crate::hwmon::{Gauge, Hwmon};
use crate::sensor::{Ask, BasicSet, Found, Growth, Measured, NOT_REPORTED, Sensor, remark};
use crate::{Search, oa, sysfs};

const REASONS: [(&str, u64); 8] = [
    ("pl1", Throttle::POWER_CAP),
    ("pl2", Throttle::POWER_CAP),
    ("pl4", Throttle::POWER_CAP),
    ("thermal", Throttle::THERMAL),
    ("ratl", Throttle::THERMAL),
    ("vr_thermalert", Throttle::THERMAL),
    ("prochot", Throttle::HARDWARE_THERMAL),
    ("vr_tdc", Throttle::CURRENT_LIMIT),
];

/// The files of the first GT, the one that renders and computes.
struct Gt {
    clock: Option<Gauge>,
    least_clock: Option<Gauge>,
    top_clock: Option<Gauge>,
    asleep_ms: Option<Gauge>,
    /// The file that says whether it is throttled, and the beginning of the names of those beside it that say why.
    throttle: (PathBuf, &'static str),
}

impl Gt {
    fn of(card: &Card) -> Self {
        let (i915, xe) = (card.folder.join("gt/gt0"), card.device.join("tile0/gt0"));
        let first = |paths: [PathBuf; 3]| paths.into_iter().find_map(|path| Gauge::at(path, 1.0));
        Self {
            clock: first([
                xe.join("freq0/act_freq"),
                i915.join("rps_act_freq_mhz"),
                card.folder.join("gt_act_freq_mhz"),
            ]),
            least_clock: first([
                xe.join("freq0/rpn_freq"),
                i915.join("rps_RPn_freq_mhz"),
                card.folder.join("gt_RPn_freq_mhz"),
            ]),
            top_clock: first([
                xe.join("freq0/rp0_freq"),
                i915.join("rps_RP0_freq_mhz"),
                card.folder.join("gt_RP0_freq_mhz"),
            ]),
            asleep_ms: first([
                xe.join("gtidle/idle_residency_ms"),
                i915.join("rc6_residency_ms"),
                card.folder.join("power/rc6_residency_ms"),
            ]),
            throttle: match &*card.driver {
                "xe" => (xe.join("freq0/throttle/status"), "reason_"),
                _ => (i915.join("throttle_reason_status"), "throttle_reason_"),
            },
        }
    }

    fn reasons(&self) -> Reading {
        let (status, prefix) = &self.throttle;
        if sysfs::number(status)? == 0.0 {
            return Ok(0.0);
        }
        let is_set =
            |name: &str| sysfs::number(status.with_file_name(format!("{prefix}{name}"))).is_ok_and(|set| set != 0.0);
        let bits = REASONS.iter().filter(|reason| is_set(reason.0)).map(|reason| reason.1).reduce(|a, b| a | b);
        Ok(bits.unwrap_or(Throttle::OTHER) as f64)
    }
}

struct Intel {
    basic: BasicSet,
    gt: Gt,
    gauges: Vec<(Basic, Gauge)>,
    fans: Vec<Gauge>,
    joules: Option<Gauge>,
    energy: Growth,
    sleep: Growth,
    oa: Option<oa::Sampler>,
}

impl Sensor for Intel {
    fn read(&mut self, ask: &Ask) -> Measured {
        let read = |gauge: Option<&Gauge>| gauge.ok_or(NOT_REPORTED)?.read();
        let readings = self.basic.read(|basic| match basic {
            Basic::CoreClock => read(self.gt.clock.as_ref()),
            Basic::Power => self.energy.per_second(ask, read(self.joules.as_ref())),
            Basic::GpuAwake => {
                let asleep_ms = self.sleep.per_second(ask, read(self.gt.asleep_ms.as_ref()))?;
                Ok((100.0 - asleep_ms / 10.0).max(0.0))
            }
            Basic::FanSpeed => Gauge::highest(&self.fans),
            Basic::ThrottleReasons => self.gt.reasons(),
            _ => read(self.gauges.iter().find(|gauge| gauge.0 == basic).map(|gauge| &gauge.1)),
        });
        let mut measured = readings.into();
        self.oa.iter_mut().for_each(|oa| oa.read(ask, &mut measured));
        measured
    }
}

pub(crate) fn found(search: &Search, card: &Card) -> Found {
    let (hwmon, gt) = (Hwmon::of(&card.device), Gt::of(card));
    let probe = |gauge: Option<&Gauge>| gauge.filter(|_| card.is_awake)?.read().ok().filter(|&value| value > 0.0);
    // Where the whole card's energy is not measured, its counter stays at zero.
    let of_card = hwmon.find("energy", "_input", &["card"]).filter(|card| probe(Some(card)).is_some());
    let (is_whole_card, joules) = (of_card.is_some(), of_card.or_else(|| hwmon.find("energy", "_input", &["pkg", ""])));
    let limit = hwmon
        .find("power", "_max", if is_whole_card { &["card"] } else { &["pkg", ""] })
        .filter(|limit| probe(Some(limit)).is_some());
    let gauges = [
        (Basic::Temperature, hwmon.find("temp", "_input", &["pkg", ""])),
        (Basic::MemoryTemperature, hwmon.find("temp", "_input", &["vram"])),
        (Basic::Voltage, hwmon.find("in", "_input", &["pkg", ""])),
        (Basic::PowerLimit, limit.clone()),
    ];
    let gauges: Vec<_> = gauges.into_iter().filter_map(|(basic, gauge)| Some((basic, gauge?))).collect();
    let fans = hwmon.fans();
    let has = |basic| match basic {
        Basic::GpuAwake => gt.asleep_ms.is_some(),
        Basic::FanSpeed => !fans.is_empty(),
        Basic::ThrottleReasons => gt.throttle.0.exists(),
        _ => gauges.iter().any(|gauge| gauge.0 == basic),
    };
    let basic = BasicSet::new(has, |basic, metric| match basic {
        Basic::GpuBusy => remark(metric, other::SUMMED),
        Basic::CoreClock => {
            metric.max = probe(gt.top_clock.as_ref());
            remark(metric, "It is 0 while they sleep.");
        }
        Basic::Power if joules.is_some() => {
            metric.max = probe(limit.as_ref());
            remark(
                metric,
                if is_whole_card {
                    "It is the whole card's."
                } else {
                    "It is the chip's, without the rest of the card."
                },
            );
        }
        _ => {}
    });
    let mut gpu = Gpu { sets: vec![basic.set.clone()], ..card.gpu(&search.root) };
    let oa = oa::kernel::sampler(
        search,
        card,
        [&gt.least_clock, &gt.top_clock].map(|clock| probe(clock.as_ref())),
        &mut gpu,
    );
    let sensor = Intel { basic, gt, gauges, fans, joules, energy: Growth::default(), sleep: Growth::default(), oa };
    Found { is_load_summed: true, ..card.found(gpu, sensor) }
}
