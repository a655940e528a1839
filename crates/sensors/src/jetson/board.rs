//! A Jetson's power rails and thermal zones.

use std::path::Path;

use gpusight_formats::jetson::{basic_of_rail, is_temperature, rail_metric, zone_metric, zone_name};
use gpusight_model::Unit;
use gpusight_model::live::{Basic, Metric, Reading};

use crate::hwmon::{Gauge, Hwmon};
use crate::sysfs;

/// A rail or a zone.
pub(super) struct Channel {
    pub metric: Metric,
    /// The basic metric that it gives, with what to add to that one's meaning.
    pub basic: Option<(Basic, String)>,
    /// The reading is their product.
    factors: Vec<Gauge>,
}

impl Channel {
    pub fn read(&self) -> Reading {
        let value = self.factors.iter().map(Gauge::read).product::<Reading>()?;
        if self.metric.unit == Unit::Celsius && !is_temperature(value) {
            Err("the sensor is off".into())
        } else {
            Ok(value)
        }
    }
}

/// The rails of one power monitor, each with its name.
fn rails(monitor: &Path) -> Vec<(String, Vec<Gauge>)> {
    let mut rails = Vec::new();
    // From JetPack 5 on: a voltage and a current. The channel that sums the others has no voltage.
    for (_, folder) in sysfs::numbered(monitor.join("hwmon"), "hwmon", "") {
        for (number, label) in sysfs::numbered(&folder, "in", "_label") {
            let factors = ["in", "curr"].map(|kind| Gauge::at(folder.join(format!("{kind}{number}_input")), 1e3));
            let name = sysfs::text(label).ok().filter(|name| !name.contains(' '));
            rails.extend(name.zip(factors.into_iter().collect()));
        }
    }
    // JetPack 4: milliwatts.
    for folder in sysfs::entries(monitor).iter().filter(|entry| sysfs::name(entry).starts_with("iio")) {
        for (number, name) in sysfs::numbered(folder, "rail_name_", "") {
            let power = Gauge::at(folder.join(format!("in_power{number}_input")), 1e3);
            rails.extend(sysfs::text(name).ok().zip(power.map(|power| vec![power])));
        }
    }
    rails
}

pub(super) fn channels(root: &Path) -> Vec<Channel> {
    let mut all_rails = Vec::new();
    for monitor in sysfs::entries(root.join("sys/bus/i2c/devices")) {
        match sysfs::text(monitor.join("name")).unwrap_or_default() {
            name if name.contains("ina3221") => all_rails.extend(rails(&monitor)),
            // Thor's input.
            name if name.contains("ina238") => {
                all_rails.extend(
                    Hwmon::of(&monitor)
                        .all("power", "_input")
                        .into_iter()
                        .take(1)
                        .map(|(_, power)| ("VIN".into(), vec![power])),
                );
            }
            _ => {}
        }
    }
    let rail = |(name, factors): (String, _)| {
        Some(Channel { metric: rail_metric(&name)?, basic: basic_of_rail(&name), factors })
    };
    let zone = |(_, folder): (u32, std::path::PathBuf)| {
        let name = zone_name(&sysfs::text(folder.join("type")).ok()?);
        let basic = (name == "gpu").then(|| (Basic::Temperature, String::new()));
        Some(Channel { metric: zone_metric(&name)?, basic, factors: vec![Gauge::at(folder.join("temp"), 1e3)?] })
    };
    let zones = sysfs::numbered(root.join("sys/class/thermal"), "thermal_zone", "").into_iter().filter_map(zone);
    let mut channels: Vec<Channel> = Vec::new();
    for channel in all_rails.into_iter().filter_map(rail).chain(zones) {
        if channels.iter().all(|other| other.metric.name != channel.metric.name) {
            channels.push(channel);
        }
    }
    channels
}
