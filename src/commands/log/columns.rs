//! The columns of a log, and their cells.

use std::sync::Arc;

use anyhow::Result;
use gpusight_model::Unit;
use gpusight_model::live::{BASIC, Basic, Catalog, Gpu, GpuSample, Metric, MetricSet, Reading, Reason, Sample};

use crate::live::names;

/// Where a column's cells come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Timestamp,
    Utc,
    Duration,
    Gpu,
    Name,
    Note,
    CommandBusy,
    CommandMemory,
    Contexts,
    /// The names of a set and of its counter.
    Counter {
        set: String,
        name: String,
    },
}

/// The columns that are no counters.
const OWN: [(Origin, &str, Unit, &str); 9] = [
    (Origin::Timestamp, "Timestamp", Unit::Nanoseconds, "The end of the row's period, from the start of the log."),
    (Origin::Utc, "Utc", Unit::None, "The same moment as a date and time, in UTC."),
    (Origin::Duration, "Duration", Unit::Nanoseconds, "The length of the row's period."),
    (Origin::Gpu, "Gpu", Unit::None, "The GPU's number. It is added by itself where there are several."),
    (Origin::Name, "Name", Unit::None, "The GPU's name."),
    (Origin::Note, "Note", Unit::None, "What is amiss with the row, such as that samples were lost."),
    (
        Origin::Contexts,
        "Contexts",
        Unit::None,
        "The GPU's contexts that the hardware set has seen, each with its share of the time.",
    ),
    (Origin::CommandBusy, "CommandBusy", Unit::Percent, "The load that the command's processes put on the GPU."),
    (Origin::CommandMemory, "CommandMemory", Unit::Bytes, "The GPU's memory that the command's processes hold."),
];

#[derive(Clone, Debug)]
pub struct Column {
    /// Under the name that heads the column.
    pub metric: Metric,
    pub origin: Origin,
}

pub enum Cell {
    Whole(i64),
    Text(Option<String>),
    Reading(Reading),
}

fn own() -> impl Iterator<Item = Column> + Clone {
    OWN.into_iter().map(|(origin, name, unit, meaning)| Column { metric: Metric::new(name, unit, meaning), origin })
}

/// What there is to choose from.
pub struct Choices {
    /// The counters of the chosen set, and all others that can stand beside them.
    of_set: Vec<Column>,
    beside: Vec<Column>,
    /// The sets that would have to be asked for.
    elsewhere: Vec<Arc<MetricSet>>,
    has_several_gpus: bool,
    is_basic: bool,
}

impl Choices {
    /// For the set with this name, of these GPUs.
    pub fn new(catalog: &Catalog, gpus: &[Arc<Gpu>], set: &str) -> Self {
        let (mut of_set, mut beside) = (Vec::<Column>::new(), Vec::<Column>::new());
        let always = gpus.iter().flat_map(|gpu| &gpu.sets).filter(|other| !other.on_request).chain([&catalog.host]);
        let sets: Vec<_> = gpus.iter().filter_map(|gpu| gpu.set(set)).chain(always).collect();
        for (metric, from) in sets.iter().flat_map(|from| from.metrics.iter().map(move |metric| (metric, from))) {
            // Within one set, names that are alike are still two counters.
            let is_same = |column: &&mut Column| {
                let is_twin =
                    || from.metrics.iter().any(|own| own.name == column.metric.name) && column.is_of(&from.name);
                column.metric.name == metric.name
                    || names::folded(&column.metric.name) == names::folded(&metric.name) && !is_twin()
            };
            match of_set.iter_mut().chain(&mut beside).find(is_same) {
                Some(known) if known.is_of(&from.name) => {
                    known.metric.max = known.metric.max.zip(metric.max).map(|(a, b)| a.max(b))
                }
                Some(_) => {}
                None => if from.name == set { &mut of_set } else { &mut beside }
                    .push(Column::counter(&from.name, metric.clone())),
            }
        }
        let elsewhere = gpus.iter().flat_map(|gpu| &gpu.sets).filter(|other| other.on_request).cloned().collect();
        Self { of_set, beside, elsewhere, has_several_gpus: gpus.len() > 1, is_basic: set == BASIC }
    }

    pub fn of_set(&self) -> &[Column] {
        &self.of_set
    }

    /// All that are not of the set.
    pub fn others(&self) -> impl Iterator<Item = Column> + Clone {
        self.beside.iter().cloned().chain(own())
    }

    fn named(&self, name: &str) -> Result<Column> {
        // A script that names a basic counter must run on a GPU that lacks it too.
        let lacking = Basic::ALL.iter().map(|basic| Column::counter(BASIC, basic.metric()));
        let all: Vec<_> = self.of_set.iter().cloned().chain(self.others()).chain(lacking).collect();
        let known = all.iter().map(|column| &*column.metric.name);
        // A counter of the set is meant, even where another has the very name.
        let of_set = names::find(name, known.clone().take(self.of_set.len()));
        let found = of_set
            .or_else(|| names::find(name, known.clone()))
            .and_then(|found| all.iter().find(|column| column.metric.name == found));
        let Column { metric, origin } = found.cloned().ok_or_else(|| {
            let has_it =
                |set: &&Arc<MetricSet>| names::find(name, set.metrics.iter().map(|metric| &*metric.name)).is_some();
            match self.elsewhere.iter().find(has_it) {
                Some(set) => anyhow::anyhow!("{name} is a counter of the set {0}; add -m {0}", set.name),
                None => names::unknown("counter", name, known, "`-c list`"),
            }
        })?;
        // It is headed as the user wrote it, so that a script gets the same header from every generation of hardware.
        Ok(Column { metric: Metric { name: name.into(), ..metric }, origin })
    }

    /// The columns with these names. `all` stands for the time and the set's counters.
    pub fn pick(&self, names: &[String], adds_gpu: bool) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for name in names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()) {
            match name {
                "all" => columns.extend([self.named("Timestamp")?].into_iter().chain(self.of_set.iter().cloned())),
                _ => columns.push(self.named(name)?),
            }
        }
        anyhow::ensure!(!columns.is_empty(), "-c names no counter; `-c list` shows what there is");
        if adds_gpu && self.has_several_gpus && columns.iter().all(|column| column.origin != Origin::Gpu) {
            let at =
                columns.iter().take_while(|column| matches!(column.origin, Origin::Timestamp | Origin::Utc)).count();
            columns.insert(at, self.named("Gpu")?);
        }
        Ok(columns)
    }

    /// The columns of a log for which the user names none. For people they are few enough to fit a terminal.
    pub fn usual(&self, has_command: bool, is_for_people: bool) -> Result<Vec<Column>> {
        let when = |wanted: bool, names: &[&str]| {
            names.iter().filter(|_| wanted).map(|&name| name.to_owned()).collect::<Vec<_>>()
        };
        let is_brief = is_for_people && self.is_basic;
        let is_main = |column: &&Column| Basic::MAIN.iter().any(|basic| basic.name() == column.metric.name);
        let counters = self.of_set.iter().filter(|column| !is_brief || is_main(column));
        let of_host = self.beside.iter().filter(|column| column.metric.name == "CpuBusy" && self.is_basic);
        let names = [
            when(true, &["Timestamp"]),
            when(!is_for_people, &["Utc", "Gpu"]),
            counters.chain(of_host).map(|column| column.metric.name.clone()).collect(),
            when(has_command, &["CommandBusy", "CommandMemory"]),
            when(!is_for_people, &["Note"]),
        ];
        self.pick(&names.concat(), true)
    }
}

/// The sum of a figure over the command's processes.
fn of_command(gpu: &GpuSample, figure: impl Fn(&gpusight_model::live::Client) -> Option<f64>) -> Reading {
    let own: Vec<_> = gpu.processes.as_ref().map_err(Reason::clone)?.iter().filter(|client| client.followed).collect();
    let why = if own.is_empty() {
        "no process of the command has this GPU open"
    } else {
        "the driver gives none for the command's processes"
    };
    own.into_iter().filter_map(figure).reduce(|a, b| a + b).ok_or(why.into())
}

impl Column {
    fn counter(set: &str, metric: Metric) -> Self {
        Self { origin: Origin::Counter { set: set.into(), name: metric.name.clone() }, metric }
    }

    fn is_of(&self, own: &str) -> bool {
        matches!(&self.origin, Origin::Counter { set, .. } if set == own)
    }

    /// Its cell in the row of one GPU.
    pub fn cell(&self, sample: &Sample, gpu: &GpuSample) -> Cell {
        match &self.origin {
            Origin::Timestamp => Cell::Whole(sample.time_ns),
            Origin::Duration => Cell::Whole(sample.duration_ns),
            Origin::Gpu => Cell::Whole(gpu.gpu.id.into()),
            Origin::Utc => {
                let time = sample.utc_ns.and_then(|ns| jiff::Timestamp::from_nanosecond(ns.into()).ok());
                Cell::Text(time.map(|time| format!("{time:.6}")))
            }
            Origin::Name => Cell::Text(Some(gpu.gpu.name.clone())),
            Origin::Note => Cell::Text(gpu.note.as_deref().map(String::from)),
            Origin::CommandBusy => Cell::Reading(of_command(gpu, |client| client.busy).map(|busy| busy.min(100.0))),
            Origin::CommandMemory => {
                Cell::Reading(of_command(gpu, |client| client.memory_bytes.map(|bytes| bytes as f64)))
            }
            Origin::Contexts => Cell::Text(
                gpu.contexts
                    .iter()
                    .map(|own| format!("{:#x}={:.1}%", own.id, own.share))
                    .reduce(|a, b| format!("{a} {b}")),
            ),
            Origin::Counter { set, name } => {
                let Some(readings) = gpu.sets.iter().chain([&sample.host]).find(|readings| readings.set.name == *set)
                else {
                    return Cell::Reading(Err("its set is not being sampled".into()));
                };
                let alias =
                    || readings.get(names::find(name, readings.set.metrics.iter().map(|metric| &*metric.name))?);
                let found = readings.get(name).or_else(alias);
                Cell::Reading(found.map_or(Err("this GPU does not report it".into()), |found| found.1.clone()))
            }
        }
    }
}
