//! What the kernel tells of an open DRM file in `/proc/PID/fdinfo`; its `drm-usage-stats` document has the keys.

use std::collections::BTreeMap;

/// What one engine, or one class of them, has done for a client so far.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Engine {
    ns: Option<u64>,
    cycles: Option<u64>,
    total_cycles: Option<u64>,
    max_hertz: Option<u64>,
    capacity: Option<u64>,
}

impl Engine {
    /// A counter may step back for a while, so the highest value counts.
    pub fn not_below(self, before: Self) -> Self {
        Self { ns: self.ns.max(before.ns), cycles: self.cycles.max(before.cycles), ..self }
    }

    /// The percentage of `elapsed_ns` since `before` in which it was busy.
    pub fn busy(self, before: Self, elapsed_ns: i64) -> Option<f64> {
        let grown = |now: Option<u64>, before: Option<u64>| Some(now?.saturating_sub(before.unwrap_or(0)) as f64);
        let (used, possible) = match (grown(self.ns, before.ns), self.total_cycles) {
            (Some(ns), _) => (ns, elapsed_ns as f64),
            (None, Some(total)) => {
                (grown(self.cycles, before.cycles)?, total.checked_sub(before.total_cycles?)? as f64)
            }
            (None, None) => (grown(self.cycles, before.cycles)?, self.max_hertz? as f64 * elapsed_ns as f64 / 1e9),
        };
        (possible > 0.0).then(|| (100.0 * used / possible / self.capacity.unwrap_or(1).max(1) as f64).min(100.0))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct FdInfo {
    pub driver: String,
    pub address: Option<String>,
    pub client: Option<u64>,
    pub engines: BTreeMap<String, Engine>,
    /// What it has in the GPU's own memory, or in any memory if the GPU has none.
    pub memory_bytes: Option<u64>,
}

/// A number with any of the units that the keys have.
fn amount(value: &str) -> Option<u64> {
    let (number, unit) = value.split_once(char::is_whitespace).unwrap_or((value, ""));
    let factor = match unit.trim() {
        "" | "ns" | "Hz" => 1,
        "KiB" | "kB" => 1 << 10,
        "MiB" => 1 << 20,
        "GiB" => 1 << 30,
        "KHz" | "kHz" => 1_000,
        "MHz" => 1_000_000,
        _ => return None,
    };
    number.parse::<u64>().ok()?.checked_mul(factor)
}

type Field = fn(&mut Engine) -> &mut Option<u64>;

/// The keys of engines. Where one begins with another, the longer is first.
const ENGINE_KEYS: [(&str, Field); 5] = [
    ("engine-capacity-", |engine| &mut engine.capacity),
    ("engine-", |engine| &mut engine.ns),
    ("cycles-", |engine| &mut engine.cycles),
    ("total-cycles-", |engine| &mut engine.total_cycles),
    ("maxfreq-", |engine| &mut engine.max_hertz),
];
/// The keys of a region of memory, the best first. amdgpu's `memory` repeats `resident`.
const REGION_KEYS: [&str; 3] = ["resident-", "memory-", "total-"];

impl FdInfo {
    /// `None` unless the driver tells anything of the client's use.
    pub fn parse(text: &str) -> Option<Self> {
        let (mut info, mut regions) = (Self::default(), BTreeMap::new());
        for (key, value) in text.lines().filter_map(|line| line.strip_prefix("drm-")?.split_once(':')) {
            let value = value.trim();
            let of_engine = ENGINE_KEYS.iter().find_map(|(prefix, field)| Some((key.strip_prefix(prefix)?, field)));
            let of_region = (0..).zip(REGION_KEYS).find_map(|(rank, prefix)| Some((key.strip_prefix(prefix)?, rank)));
            match (key, of_engine, of_region.zip(amount(value))) {
                ("driver", ..) => info.driver = value.into(),
                ("pdev", ..) => info.address = Some(value.into()),
                ("client-id", ..) => info.client = value.parse().ok(),
                (_, Some((name, field)), _) => *field(info.engines.entry(name.into()).or_default()) = amount(value),
                (_, _, Some(((region, rank), bytes))) => {
                    let best = regions.entry(region).or_insert((rank, bytes));
                    *best = (rank, bytes).min(*best);
                }
                _ => {}
            }
        }
        let is_own = |region: &str| region.starts_with("vram") || region.starts_with("local");
        let has_own = regions.keys().any(|region| is_own(region));
        let counted = regions.iter().filter(|(region, _)| is_own(region) || !has_own);
        info.memory_bytes = counted.map(|(_, (_, bytes))| *bytes).reduce(u64::saturating_add);
        Some(info).filter(|info| !info.driver.is_empty() && (info.memory_bytes.is_some() || !info.engines.is_empty()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The load of an engine between two texts that are 1,000 ns apart.
    fn busy(before: &str, after: &str) -> Option<f64> {
        let engine = |lines: &str| FdInfo::parse(&format!("drm-driver: d\n{lines}")).unwrap().engines["a-b"];
        engine(after).not_below(engine(before)).busy(engine(before), 1000)
    }

    #[test]
    fn time_counts_against_the_capacity_and_never_backwards() {
        assert_eq!(busy("drm-engine-a-b:\t100 ns", "drm-engine-a-b: 600 ns\ndrm-engine-capacity-a-b: 2"), Some(25.0));
        assert_eq!(busy("drm-engine-a-b: 100 ns", "drm-engine-a-b: 40 ns"), Some(0.0));
    }

    #[test]
    fn cycles_count_against_all_cycles_or_the_top_clock() {
        let xe = |cycles, total| format!("drm-cycles-a-b: {cycles}\ndrm-total-cycles-a-b: {total}");
        assert_eq!(busy(&xe(5, 100), &xe(35, 300)), Some(15.0));
        assert_eq!(busy(&xe(5, 100), &xe(5, 100)), None);
        assert_eq!(busy("drm-cycles-a-b: 0", "drm-cycles-a-b: 200\ndrm-maxfreq-a-b: 500 MHz"), Some(40.0));
    }
}
