//! What a source can measure.

use std::sync::Arc;

use crate::Unit;

/// How the readings of several periods make one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// A level, a share or a rate: their mean over time.
    #[default]
    Level,
    /// An amount in each period: their sum.
    Total,
    /// The number of a state: the last.
    State,
    /// Bits: all that were set in any.
    Flags,
}

impl Kind {
    /// A fixed word for scripts and recordings.
    pub fn key(self) -> &'static str {
        match self {
            Self::Level => "level",
            Self::Total => "total",
            Self::State => "state",
            Self::Flags => "flags",
        }
    }

    /// The kind with this key.
    pub fn from_key(key: &str) -> Option<Self> {
        [Self::Level, Self::Total, Self::State, Self::Flags].into_iter().find(|kind| kind.key() == key)
    }
}

/// The names of states, or of flags.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Labels {
    /// The values are amounts.
    #[default]
    None,
    /// Each value with its name.
    States(Vec<(u64, String)>),
    /// Each bit's value with its name.
    Flags(Vec<(u64, String)>),
}

impl Labels {
    /// The labels of a metric of this kind.
    pub fn of(kind: Kind, names: Vec<(u64, String)>) -> Self {
        match kind {
            Kind::Level | Kind::Total => Self::None,
            Kind::State => Self::States(names),
            Kind::Flags => Self::Flags(names),
        }
    }

    /// Each value or bit with its name.
    pub fn names(&self) -> &[(u64, String)] {
        match self {
            Self::None => &[],
            Self::States(names) | Self::Flags(names) => names,
        }
    }

    /// A value in words, unless it is an amount. What has no name shows as a number.
    pub fn show(&self, value: f64) -> Option<String> {
        let name = |value: u64| self.names().iter().find(|label| label.0 == value).map(|label| label.1.clone());
        match (self, value as u64) {
            (Self::None, _) => None,
            (Self::States(_), state) => Some(name(state).unwrap_or_else(|| state.to_string())),
            (Self::Flags(_), 0) => Some("none".into()),
            (Self::Flags(_), flags) => {
                let bits = (0..64).map(|bit| flags & 1 << bit).filter(|&bit| bit != 0);
                Some(bits.map(|bit| name(bit).unwrap_or_else(|| format!("{bit:#x}"))).collect::<Vec<_>>().join("+"))
            }
        }
    }
}

/// One thing that is measured. Users know it as a counter.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metric {
    /// Its name, which is unique in its set.
    pub name: String,
    /// Its unit.
    pub unit: Unit,
    /// How its readings add up.
    pub kind: Kind,
    /// What it tells, in a sentence or two.
    pub meaning: String,
    /// The most that it can be; for a total, in a second.
    pub max: Option<f64>,
    /// What its states or flags are called.
    pub labels: Labels,
}

impl Metric {
    /// A level.
    pub fn new(name: &str, unit: Unit, meaning: &str) -> Self {
        let max = (unit == Unit::Percent).then_some(100.0);
        Self { name: name.into(), unit, meaning: meaning.into(), max, ..Self::default() }
    }

    /// A reading for people.
    pub fn show(&self, value: f64) -> String {
        self.labels.show(value).unwrap_or_else(|| self.unit.show(value))
    }

    /// The most that a reading over so long can be.
    pub fn max_in(&self, duration_ns: i64) -> Option<f64> {
        self.max.map(|max| if self.kind == Kind::Total { max * duration_ns as f64 / 1e9 } else { max })
    }

    /// Its unit for people, which tells a total from a rate.
    pub fn unit_label(&self) -> String {
        match self.kind {
            Kind::Total => format!("{} per period", self.unit.symbol()).trim_start().into(),
            Kind::Level => self.unit.symbol().into(),
            Kind::State | Kind::Flags => self.kind.key().into(),
        }
    }
}

/// Metrics that are sampled together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MetricSet {
    /// The name by which users choose it.
    pub name: String,
    /// What it is for.
    pub meaning: String,
    /// Whether it occupies the GPU's counter hardware, and so is sampled only while someone asks for it.
    pub on_request: bool,
    /// The id of its hardware configuration.
    pub guid: Option<String>,
    /// Its metrics.
    pub metrics: Vec<Metric>,
}

/// For each slice, for each of its subslices, whether each execution unit is there.
pub type Topology = Vec<Vec<Vec<bool>>>;

/// A GPU that is watched.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gpu {
    /// The number by which users choose it. It stays while the source runs.
    pub id: u32,
    /// The product name.
    pub name: String,
    /// Its kernel driver, such as `amdgpu`.
    pub driver: String,
    /// Its PCI address, or what else tells it from others.
    pub address: String,
    /// The id of the GPU that it is a part of, as a MIG instance is.
    pub parent: Option<u32>,
    /// Other things to know, each with its name.
    pub facts: Vec<(String, String)>,
    /// Its sets. The first is `Basic`.
    pub sets: Vec<Arc<MetricSet>>,
    /// Why it lacks sets that it could have, and how to get them.
    pub missing_sets: Option<String>,
    /// Empty where it is not known.
    pub topology: Topology,
}

impl Gpu {
    /// Such as `GPU 0: Tesla T4`.
    pub fn title(&self) -> String {
        format!("GPU {}: {}", self.id, self.name)
    }

    /// The set with this name.
    pub fn set(&self, name: &str) -> Option<&Arc<MetricSet>> {
        self.sets.iter().find(|set| set.name == name)
    }

    /// The first of `wanted` that it has, and samples only on request.
    pub fn choose(&self, wanted: &[String]) -> Option<&Arc<MetricSet>> {
        wanted.iter().filter_map(|name| self.set(name)).find(|set| set.on_request)
    }
}

/// Where readings come from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// Whether they are made up.
    pub simulated: bool,
    /// The name of the file that they are read from.
    pub replay: Option<String>,
    /// The set that this file was recorded for, if that is not `Basic`.
    pub set: Option<String>,
}

/// Everything that a source can measure.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalog {
    /// Where the readings come from.
    pub origin: Origin,
    /// Things to know of the machine, each with its name.
    pub facts: Vec<(String, String)>,
    /// What is measured of the machine itself.
    pub host: Arc<MetricSet>,
    /// The GPUs, by id.
    pub gpus: Vec<Arc<Gpu>>,
}
