//! Samples from a recording of IGT's recorders.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use gpusight_formats::Error;
use gpusight_formats::oa::{Record, Records};
use gpusight_model::Interval;
use gpusight_model::live::{Basic, Catalog, Failure, Gpu, GpuSample, Host, Origin, Readings, Sample};
use gpusight_model::text::truncate;

use super::accumulator::Accumulator;
use super::library::Library;
use super::program::{Program, Underflow};
use super::silicon::{Chip, Silicon, topology};
use crate::product;
use crate::sensor::BasicSet;

pub(crate) struct Recording {
    pub catalog: Arc<Catalog>,
    records: Records,
    accumulator: Accumulator,
    program: Arc<Program>,
    basic: BasicSet,
    hertz: u64,
    /// The ticks from the first report to the end of the last sample.
    ticks: u64,
    notices: Vec<String>,
    /// The counters of which it has been said that they wrapped.
    wrapped: BTreeSet<String>,
    /// Why the file ends before its end, which is told after its last sample.
    failure: Option<Error>,
}

impl Recording {
    pub fn open(path: &Path, name: &str, library: &Library) -> Result<Self, Failure> {
        let (head, records) = Records::open(path)?;
        let chip = Chip::with_id(head.pci_id)
            .ok_or_else(|| format!("no definitions of counters are known for its GPU, 8086:{:04x}", head.pci_id))?;
        let silicon = Silicon {
            topology: topology(&head.topology).ok_or(Error::Damaged("its topology is malformed".into()))?,
            revision: Some(head.revision.into()),
            timestamp_hertz: Some(
                Some(head.timestamp_hertz)
                    .filter(|&hertz| hertz > 0)
                    .ok_or(Error::Damaged("its clock has no rate".into()))?,
            ),
            // As IGT's readers have it.
            timestamp_shift: chip.has_fast_timestamps().into(),
            hertz: head.hertz.map(|hertz| Some(hertz).filter(|&hertz| hertz > 0)),
            ..Silicon::unknown(chip)
        };
        let sets = library.sets(chip, head.driver)?;
        let mut named = sets.iter().filter(|set| set.name == head.set);
        let definition = named.clone().find(|set| set.guid == head.guid).or(named.next());
        let definition = definition
            .ok_or_else(|| format!("its set {} is not defined. {}", truncate(&head.set, 80), library.lacks(chip)))?;
        let program = Arc::new(Program::compile(definition, &silicon, Underflow::Wrapped)?);
        let differs = (!head.guid.is_empty() && definition.guid != head.guid).then(|| {
            format!(
                "it was recorded with the configuration {}, but the definitions are of {}, so counters may be wrong",
                head.guid, definition.guid
            )
        });

        let basic = BasicSet::new(|_| false, |_, _| {});
        let gpu = Gpu {
            name: product::name(Path::new("/"), [0x8086, head.pci_id as u16]),
            driver: head.driver.name().into(),
            facts: silicon.facts(),
            topology: silicon.topology.clone(),
            sets: vec![basic.set.clone(), program.set.clone()],
            ..Gpu::default()
        };
        let origin = Origin { simulated: false, replay: Some(name.into()), set: Some(program.set.name.clone()) };
        let catalog =
            Arc::new(Catalog { origin, facts: Vec::new(), host: Arc::new(Host::set(&[])), gpus: vec![Arc::new(gpu)] });
        let (accumulator, notices) = (Accumulator::new(program.layout, &silicon, u64::MAX), Vec::from_iter(differs));
        Ok(Self {
            catalog,
            records,
            accumulator,
            program,
            basic,
            hertz: head.timestamp_hertz,
            ticks: 0,
            notices,
            wrapped: BTreeSet::new(),
            failure: None,
        })
    }

    fn ns(&self, ticks: u64) -> i64 {
        (u128::from(ticks) * 1_000_000_000 / u128::from(self.hertz)).min(Interval::LIMIT as u128 / 4) as i64
    }

    /// Sums reports up to the one that is nearest to the end of the period under way.
    fn fill(&mut self, period_ns: i64) -> Result<(), Error> {
        let period =
            (u128::from(period_ns.unsigned_abs()) * u128::from(self.hertz) / 1_000_000_000).min(u64::MAX.into()) as u64;
        // Samples end near the multiples of the period, so that they do not drift.
        let wanted =
            (period / 2).saturating_add(period - self.ticks.wrapping_add(period / 2).checked_rem(period).unwrap_or(0));
        while let Some(record) = self.records.read()? {
            let before = self.accumulator.period.ticks;
            if !self.accumulator.add(record) {
                let size = if let Record::Report(report) = record { report.len() } else { 0 };
                return Err(Error::Damaged(format!(
                    "a report has {size} bytes, and those of its set have {}",
                    self.program.layout.bytes()
                )));
            }
            let period = &self.accumulator.period;
            if !period.sums.is_empty() && period.ticks.saturating_add((period.ticks - before) / 2) >= wanted {
                break;
            }
        }
        Ok(())
    }

    /// The next sample of this period. With a period of 0, that is the next pair of reports.
    pub fn next(&mut self, period_ns: i64) -> Option<Result<Sample, Failure>> {
        if self.failure.is_none() {
            self.failure = self.fill(period_ns).err();
        }
        let period = std::mem::take(&mut self.accumulator.period);
        let Some(total) = period.total() else { return self.failure.take().map(|error| Err(error.into())) };
        let fresh: Vec<_> =
            self.program.wrapped(&total).into_iter().filter(|name| self.wrapped.insert((*name).into())).collect();
        if !fresh.is_empty() {
            self.notices.push(format!(
                "in {}, a difference goes below zero and wraps to about 2^64, as it does in IGT's reader",
                fresh.join(", ")
            ));
        }
        let (readings, contexts, note) = self.program.read(&period);
        let basic = self.basic.read(|basic| {
            let clock = || Some(readings.get("AvgGpuCoreFrequency")?.1.clone().ok()? / 1e6);
            let value = match basic {
                Basic::GpuBusy => self.program.busy(&readings.values),
                Basic::CoreClock => clock(),
                _ => None,
            };
            value.ok_or("the recording does not have it".into())
        });
        let start_ns = self.ns(self.ticks);
        self.ticks = self.ticks.saturating_add(period.ticks);
        let (gpu, processes) = (self.catalog.gpus[0].clone(), Err("the recording lists no processes".into()));
        Some(Ok(Sample {
            catalog: self.catalog.clone(),
            time_ns: self.ns(self.ticks),
            utc_ns: None,
            duration_ns: self.ns(self.ticks) - start_ns,
            host: Readings::new(&self.catalog.host, []),
            gpus: vec![GpuSample { gpu, sets: vec![basic, readings], processes, contexts, note }],
            is_gap: false,
            notices: std::mem::take(&mut self.notices),
        }))
    }
}
