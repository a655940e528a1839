//! A GPU of any other DRM driver: what hwmon, devfreq and its processes tell of it.

use std::path::Path;

use gpusight_model::live::{Basic, Gpu};

use super::Card;
use super::clients::Stranger;
use crate::hwmon::{Gauge, Hwmon};
use crate::sensor::{Ask, BasicSet, Found, Measured, NOT_REPORTED, Sensor, remark};
use crate::sysfs;

/// What to add to the meaning of a load that is the sum of the processes'.
pub(crate) const SUMMED: &str =
    "It is the sum over the processes, on the busiest engine. Without root, other users' processes are not in it.";

struct Other {
    basic: BasicSet,
    gauges: Vec<(Basic, Gauge)>,
}

impl Other {
    fn new(gauges: Vec<(Basic, Gauge)>) -> Self {
        let has = |basic| gauges.iter().any(|gauge| gauge.0 == basic);
        let basic = BasicSet::new(has, |basic, metric| {
            if basic == Basic::GpuBusy {
                remark(metric, SUMMED);
            }
        });
        Self { basic, gauges }
    }
}

impl Sensor for Other {
    fn read(&mut self, _: &Ask) -> Measured {
        self.basic.read(|basic| self.gauges.iter().find(|gauge| gauge.0 == basic).ok_or(NOT_REPORTED)?.1.read()).into()
    }
}

pub(crate) fn found(root: &Path, card: &Card) -> Found {
    let hwmon = Hwmon::of(&card.device);
    let first = |kind| hwmon.all(kind, "_input").into_iter().next().map(|channel| channel.1);
    let clock =
        sysfs::entries(card.device.join("devfreq")).first().and_then(|folder| Gauge::at(folder.join("cur_freq"), 1e6));
    let gauges = [
        (Basic::Power, first("power")),
        (Basic::Temperature, first("temp")),
        (Basic::CoreClock, clock),
        (Basic::FanSpeed, first("fan")),
    ];
    let sensor = Other::new(gauges.into_iter().filter_map(|(basic, gauge)| Some((basic, gauge?))).collect());
    let gpu = Gpu { sets: vec![sensor.basic.set.clone()], ..card.gpu(root) };
    Found { is_load_summed: true, ..card.found(gpu, sensor) }
}

/// A GPU that sysfs does not show, but that a process uses.
pub(crate) fn of_client(Stranger { driver, address, node }: &Stranger) -> Found {
    let sensor = Other::new(Vec::new());
    let (name, sets) = (format!("{driver} GPU"), vec![sensor.basic.set.clone()]);
    let gpu = Gpu { name, driver: driver.clone(), address: address.clone(), sets, ..Gpu::default() };
    Found { nodes: vec![node.clone()], is_load_summed: true, ..Found::new(gpu, Some(Box::new(sensor))) }
}
