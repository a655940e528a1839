//! The names of the conditions that a run is recorded with. They are stored and in JSON, so none may change.

/// A Jetson's module.
pub const MODULE: &str = "module";
/// Its release of Linux for Tegra.
pub const L4T: &str = "l4t";
/// The JetPack of that release.
pub const JETPACK: &str = "jetpack";
/// The name of its `nvpmodel` mode.
pub const POWER_MODE: &str = "power_mode";
/// Whether the GPU's clock is `pinned`, as by `jetson_clocks`, or `free`.
pub const CLOCKS: &str = "clocks";

/// The version of the kernel driver whose calls were captured.
pub const DRIVER: &str = "driver";
/// Whether that is `open` or `closed`.
pub const FLAVOUR: &str = "driver_flavour";
/// Whether the GPUs' GSP firmware is `on` or `off`.
pub const GSP: &str = "gsp";

/// Each, with what comes before its value in a text.
const LEADS: [(&str, &str); 8] = [
    (MODULE, ""),
    (JETPACK, "JetPack "),
    (L4T, "L4T "),
    (POWER_MODE, "power mode "),
    (CLOCKS, "clocks "),
    (DRIVER, "driver "),
    (FLAVOUR, ""),
    (GSP, "GSP "),
];

/// Those of a machine's facts that are conditions.
pub fn among(facts: &[(String, String)]) -> Vec<(String, String)> {
    facts.iter().filter(|fact| LEADS.iter().any(|lead| lead.0 == fact.0)).cloned().collect()
}

/// The value of one of them.
pub fn get<'a>(conditions: &'a [(String, String)], name: &str) -> Option<&'a String> {
    conditions.iter().find(|condition| condition.0 == name).map(|condition| &condition.1)
}

/// All of them in a line, if there are any.
pub fn line(conditions: &[(String, String)]) -> Option<String> {
    let parts = LEADS.iter().filter_map(|(name, lead)| Some(format!("{lead}{}", get(conditions, name)?)));
    parts.reduce(|a, b| format!("{a}, {b}"))
}
