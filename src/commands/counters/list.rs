//! `gpusight counters list`: every set and counter, with its reading or the reason for none.

use anyhow::{Result, anyhow};
use gpusight_model::live::{Catalog, Control, Gpu, Metric, MetricSet, Reading, SECOND, Sample, Wish};
use gpusight_model::text::printable;
use gpusight_serve::api;

use crate::live::names;
use crate::live::source::ClientArgs;
use crate::output::{Format, console, csv, json};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gpusight counters list\n  gpusight counters list --fake -m Basic --format json")]
pub struct Args {
    /// Only this set
    #[arg(short, long, value_name = "SET")]
    metric: Option<String>,
    /// How to print them
    #[arg(short, long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    source: ClientArgs,
}

/// A set, the GPU that it is of unless it is the host's, and the readings of those metrics that were sampled.
struct Listed<'a> {
    gpu: Option<&'a Gpu>,
    set: &'a MetricSet,
    sample: Option<&'a Sample>,
}

impl Listed<'_> {
    fn reading(&self, metric: &Metric) -> Option<&Reading> {
        let readings = match self.gpu {
            Some(gpu) => self.sample?.gpus.iter().find(|measured| measured.gpu.id == gpu.id)?.set(&self.set.name)?,
            None => &self.sample?.host,
        };
        readings.get(&metric.name).map(|found| found.1)
    }

    fn text(&self) -> String {
        let owner = self.gpu.map_or(String::new(), |gpu| format!(" of {}", gpu.title()));
        let request = if self.set.on_request { format!(" (sampled with -m {})", self.set.name) } else { String::new() };
        let mut text = format!(
            "{}: {}\n",
            console::heading(&format!("{}{owner}", self.set.name)),
            printable(&(self.set.meaning.clone() + &request))
        );
        let now = |metric: &Metric| {
            self.reading(metric).map_or(String::new(), |reading| {
                reading.as_ref().map_or("unavailable".into(), |&value| metric.show(value))
            })
        };
        let cells: Vec<_> = self
            .set
            .metrics
            .iter()
            .map(|metric| {
                [metric.name.clone(), metric.unit_label(), now(metric)].map(|cell| printable(&cell).into_owned())
            })
            .collect();
        let [name, unit, value] =
            [0, 1, 2].map(|at| cells.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
        for (metric, row) in self.set.metrics.iter().zip(&cells) {
            let reason = self.reading(metric).and_then(|reading| reading.as_ref().err());
            let meaning = reason.map_or(metric.meaning.clone(), |reason| format!("{} Here, {reason}.", metric.meaning));
            text += &console::wrapped(&format!("  {:name$}  {:unit$}  {:>value$}  ", row[0], row[1], row[2]), &meaning);
        }
        text
    }

    fn rows(&self) -> impl Iterator<Item = Vec<String>> {
        self.set.metrics.iter().map(|metric| {
            let (number, reading) =
                (|value: Option<f64>| value.map_or(String::new(), csv::number), self.reading(metric));
            let mut row = vec![number(self.gpu.map(|gpu| gpu.id.into()))];
            row.extend(
                [&*self.set.name, &metric.name, metric.unit.symbol(), metric.kind.key(), &metric.meaning]
                    .map(csv::text),
            );
            row.extend([metric.max, reading.and_then(|reading| reading.clone().ok())].map(number));
            row.push(
                reading.and_then(|reading| reading.as_ref().err()).map_or(String::new(), |reason| csv::text(reason)),
            );
            row
        })
    }
}

pub fn run(args: &Args) -> Result<()> {
    let mut source = args.source.open(false)?;
    let only = args.metric.as_ref().map(|name| names::set(&source.catalog().gpus, name)).transpose()?;
    // No set is asked for, which would take the hardware from whoever has it.
    let sample = source
        .next(&Control::new(Wish { period_ns: SECOND / 5, ..Wish::default() }))
        .map_err(|error| anyhow!(error))?;
    sample.iter().flat_map(|sample| &sample.notices).for_each(|notice| console::warning(notice));
    names::say_missing_sets(&source.catalog().gpus);
    let mut catalog = Catalog::clone(&source.catalog());
    for gpu in &mut catalog.gpus {
        std::sync::Arc::make_mut(gpu).sets.retain(|set| only.as_ref().is_none_or(|only| set.name == *only));
    }

    let of_gpus = catalog.gpus.iter().flat_map(|gpu| gpu.sets.iter().map(|set| (Some(&**gpu), &**set)));
    let of_host = Some((None, &*catalog.host)).filter(|host| only.is_none() && !host.1.metrics.is_empty());
    let listed: Vec<_> =
        of_gpus.chain(of_host).map(|(gpu, set)| Listed { gpu, set, sample: sample.as_ref() }).collect();
    match args.format {
        Format::Table => console::print(&listed.iter().map(Listed::text).collect::<Vec<_>>().join("\n")),
        Format::Csv => {
            let header =
                ["gpu", "set", "counter", "unit", "kind", "meaning", "max", "value", "unavailable"].map(String::from);
            console::print(&csv::write([header.into()].into_iter().chain(listed.iter().flat_map(Listed::rows)))?)
        }
        Format::Json => {
            let mut object = api::catalog(&catalog);
            object["sample"] = sample.map(|sample| api::sample(&sample, 1)).into();
            json::print(object)
        }
    }
}
