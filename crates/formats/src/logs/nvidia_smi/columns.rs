//! What the columns and cells of `nvidia-smi --query-gpu` mean.

use gpusight_model::Unit;
use gpusight_model::live::Basic;

/// The columns that give a basic metric, with the unit that nvidia-smi gives them in. Of two, the first is better.
const BASICS: [(&str, Basic, &str); 20] = [
    ("utilization.gpu", Basic::GpuBusy, "%"),
    ("utilization.memory", Basic::MemoryBusy, "%"),
    ("utilization.encoder", Basic::EncoderBusy, "%"),
    ("utilization.decoder", Basic::DecoderBusy, "%"),
    ("memory.used", Basic::MemoryUsed, "mib"),
    ("memory.total", Basic::MemoryTotal, "mib"),
    ("power.draw", Basic::Power, "w"),
    ("power.draw.average", Basic::Power, "w"),
    ("power.draw.instant", Basic::Power, "w"),
    ("enforced.power.limit", Basic::PowerLimit, "w"),
    ("power.limit", Basic::PowerLimit, "w"),
    ("temperature.gpu", Basic::Temperature, ""),
    ("temperature.memory", Basic::MemoryTemperature, ""),
    ("clocks.current.graphics", Basic::CoreClock, "mhz"),
    ("clocks.current.sm", Basic::CoreClock, "mhz"),
    ("clocks.current.memory", Basic::MemoryClock, "mhz"),
    ("fan.speed", Basic::FanDuty, "%"),
    ("pstate", Basic::PState, ""),
    ("clocks_event_reasons.active", Basic::ThrottleReasons, ""),
    ("clocks_throttle_reasons.active", Basic::ThrottleReasons, ""),
];

/// The short names that a query takes, and that people write into a header of their own.
const ALIASES: [(&str, &str); 6] = [
    ("clocks.gr", "clocks.current.graphics"),
    ("clocks.sm", "clocks.current.sm"),
    ("clocks.mem", "clocks.current.memory"),
    ("gpu_name", "name"),
    ("gpu_uuid", "uuid"),
    ("gpu_bus_id", "pci.bus_id"),
];

/// The columns that say `Active` for one bit of the throttle reasons, in the order of the bits.
const REASONS: [&str; 8] = [
    "gpu_idle",
    "applications_clocks_setting",
    "sw_power_cap",
    "hw_slowdown",
    "sync_boost",
    "sw_thermal_slowdown",
    "hw_thermal_slowdown",
    "hw_power_brake_slowdown",
];

/// Other columns are amounts if they have a unit, or begin so. The rest are ids, versions and settings.
const AMOUNTS: [&str; 6] =
    ["temperature.", "pcie.link.", "encoder.stats.", "ecc.errors.", "retired_pages.", "remapped_rows."];

/// What a column gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Basic(Basic),
    /// This bit of the throttle reasons.
    Reason(u64),
    /// An amount under the column's own name.
    Other(Unit),
    Text,
}

/// A column of the header.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Column {
    /// In lower case, without the unit.
    pub name: String,
    /// In lower case.
    unit: String,
    pub role: Role,
}

fn basic(name: &str) -> Option<(usize, Basic, &'static str)> {
    BASICS.iter().enumerate().find(|(_, known)| known.0 == name).map(|(rank, known)| (rank, known.1, known.2))
}

/// Our unit for one of nvidia-smi's, and how many of ours that is.
fn convert(unit: &str) -> Option<(Unit, f64)> {
    Some(match unit {
        "" => (Unit::None, 1.0),
        "%" => (Unit::Percent, 1.0),
        "mib" => (Unit::Bytes, 1_048_576.0),
        "w" => (Unit::Watts, 1.0),
        "mhz" => (Unit::Megahertz, 1.0),
        "us" => (Unit::Microseconds, 1.0),
        _ => return None,
    })
}

impl Column {
    /// The columns of a header's cells.
    pub fn all<'a>(cells: impl Iterator<Item = &'a str>) -> Vec<Self> {
        let mut columns: Vec<_> = cells.map(Self::of).collect();
        let mut given: Vec<_> =
            columns.iter().enumerate().filter_map(|(at, column)| Some((basic(&column.name)?, at))).collect();
        given.sort_unstable();
        given.dedup_by_key(|given| given.0.1);
        given.into_iter().for_each(|((_, basic, _), at)| columns[at].role = Role::Basic(basic));
        columns
    }

    fn of(cell: &str) -> Self {
        let cell = cell.trim().to_lowercase();
        let (name, unit) =
            cell.split_once('[').map_or((&*cell, ""), |(name, unit)| (name.trim(), unit.trim_end_matches(']')));
        let unit = &*unit.replace(' ', "");
        let name = ALIASES.iter().find(|alias| alias.0 == name).map_or(name, |alias| alias.1);
        let unit = basic(name).filter(|_| unit.is_empty()).map_or(unit, |known| known.2);
        let reason =
            ["clocks_event_reasons.", "clocks_throttle_reasons."].iter().find_map(|prefix| name.strip_prefix(prefix));
        let role = match (REASONS.iter().position(|&known| Some(known) == reason), convert(unit)) {
            (Some(bit), _) => Role::Reason(1 << bit),
            _ if name.starts_with("temperature.") => Role::Other(Unit::Celsius),
            (_, Some((Unit::None, _))) if !AMOUNTS.iter().any(|start| name.starts_with(start)) => Role::Text,
            (_, known) => known.map_or(Role::Text, |(unit, _)| Role::Other(unit)),
        };
        Self { name: name.into(), unit: unit.into(), role }
    }

    /// Whether only `--query-gpu` writes such a column.
    pub fn is_telling(&self) -> bool {
        basic(&self.name).is_some() && self.name != "pstate"
            || matches!(&*self.name, "memory.free" | "pcie.link.gen.current")
            || matches!(self.role, Role::Reason(_))
    }

    /// A cell's value: `Ok(None)` where nvidia-smi had none, and an error for what it never writes.
    pub fn value(&self, cell: &str, has_decimal_commas: bool) -> Result<Option<f64>, ()> {
        let cell = cell.trim().to_ascii_lowercase();
        if cell.starts_with('[') || ["", "-", "n/a", "na", "nan", "null", "none", "err!", "#n/a"].contains(&&*cell) {
            return Ok(None);
        }
        let value = match self.role {
            Role::Text => return Ok(None),
            Role::Reason(bit) => {
                [("active", bit), ("not active", 0)].iter().find(|word| word.0 == cell).map(|word| word.1 as f64)
            }
            Role::Basic(Basic::PState) => cell.trim_start_matches('p').parse::<u8>().ok().map(f64::from),
            Role::Basic(Basic::ThrottleReasons) => match cell.strip_prefix("0x") {
                Some(hex) => u64::from_str_radix(hex, 16).ok().map(|bits| bits as f64),
                None => cell.parse::<u32>().ok().map(f64::from),
            },
            Role::Basic(_) | Role::Other(_) => {
                let digits = cell.strip_suffix(&*self.unit).unwrap_or(&cell).trim_end();
                let digits = if has_decimal_commas { digits.replace(',', ".") } else { digits.into() };
                // nvidia-smi has two decimals at most, so a third tells of a spreadsheet's separator of thousands.
                let is_grouped = digits
                    .split_once('.')
                    .is_some_and(|(_, after)| after.len() == 3 && matches!(&*self.unit, "mib" | "mhz"));
                let number = digits.parse::<f64>().ok().filter(|number| number.is_finite() && !is_grouped);
                number.zip(convert(&self.unit)).map(|(number, (_, factor))| number * factor)
            }
        };
        match self.role {
            Role::Other(_) => Ok(value),
            _ => value.map(Some).ok_or(()),
        }
    }
}
