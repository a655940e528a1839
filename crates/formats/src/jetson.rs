//! What the names of a Jetson's power rails and thermal zones mean, in tegrastats and in sysfs alike.

use gpusight_model::Unit;
use gpusight_model::live::{Basic, Metric, MetricSet};

/// What to add to the meaning of the GPU's memory.
pub const SHARED_MEMORY: &str = "This GPU has none of its own, so it is the RAM of the whole machine.";

/// The rails that feed the GPU, each with what else it feeds.
const GPU_RAILS: [(&str, &str); 7] = [
    ("POM_5V_GPU", ""),
    ("VDD_SYS_GPU", ""),
    ("VDD_GPU", ""),
    ("GPU", ""),
    ("VDD_CPU_GPU_CV", "the CPU and the vision engines"),
    ("VDD_GPU_SOC", "the rest of the chip, but for the CPU"),
    ("VDD_CPU_GPU", "the CPU"),
];
const INPUT_RAILS: [&str; 3] = ["POM_5V_IN", "VDD_IN", "VIN"];

/// The set of all rails and zones, without its metrics.
pub fn board_set() -> MetricSet {
    MetricSet {
        name: "Board".into(),
        meaning: "Each power rail and thermal zone of the module".into(),
        ..MetricSet::default()
    }
}

/// The basic metric that a rail gives, with what to add to its meaning.
pub fn basic_of_rail(rail: &str) -> Option<(Basic, String)> {
    match GPU_RAILS.iter().find(|known| known.0 == rail) {
        Some((_, "")) => Some((Basic::Power, format!("It is the rail {rail}."))),
        Some((_, others)) => Some((Basic::Power, format!("It is the rail {rail}, which also feeds {others}."))),
        None => INPUT_RAILS.contains(&rail).then(|| (Basic::BoardPower, format!("It is the rail {rail}."))),
    }
}

/// The metric of a rail, unless nothing is connected to it.
pub fn rail_metric(rail: &str) -> Option<Metric> {
    (rail != "NC")
        .then(|| Metric::new(&format!("Power_{rail}"), Unit::Watts, &format!("The power on the rail {rail}.")))
}

/// A zone's name without what differs between releases: `gpu` for `GPU-therm`, `gpu-thermal` and `GPU`.
pub fn zone_name(zone: &str) -> String {
    let zone = zone.to_ascii_lowercase();
    ["-thermal", "-therm", "_therm", "_tegra", "-die"]
        .iter()
        .find_map(|ending| zone.strip_suffix(ending))
        .unwrap_or(&zone)
        .into()
}

/// The metric of a zone with such a name. The power chip's has none: it always says 50 or 100 °C.
pub fn zone_metric(zone: &str) -> Option<Metric> {
    let meaning = format!("The temperature of the zone {zone}.");
    (zone != "pmic").then(|| Metric::new(&format!("Temperature_{zone}"), Unit::Celsius, &meaning))
}

/// Whether a zone's sensor was on. One that is off says -256 °C.
pub fn is_temperature(celsius: f64) -> bool {
    celsius > -200.0
}
