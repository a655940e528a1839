//! The simulated GPU's hardware counters: it writes reports as a Gen12 chip would, whose counters wrap as theirs do.

use gpusight_formats::oa::{Definitions, Record};
use gpusight_model::live::{Gpu, Reason};

use super::accumulator::{Accumulator, Period};
use super::layout::Layout;
use super::sampler::{Sampler, Stream};
use super::silicon::{Chip, Silicon};
use crate::fake::{load, megahertz};

const TIMESTAMP_HERTZ: u64 = 20_000_000;
const REPORT_NS: i64 = 1_000_000;
const SUBSLICES: usize = 6;
const EUS_EACH: usize = 16;
/// Its last subslice is fused off.
const EUS: f64 = ((SUBSLICES - 1) * EUS_EACH) as f64;

struct Fake {
    accumulator: Accumulator,
    /// The time of the last report.
    time_ns: Option<i64>,
    /// Each of a report's words, as a counter without a limit.
    counts: [f64; 64],
}

impl Fake {
    fn report(&mut self, time_ns: i64) {
        let seconds = time_ns.max(0) as f64 / 1e9;
        let (load, cycles) = (load(seconds), megahertz(seconds) * 1e6 * REPORT_NS as f64 / 1e9);
        let active = load * (0.62 + 0.12 * (0.9 * seconds).sin());
        let per_cycle = [
            (3, 1.0),
            (4, load),
            (4 + 4, 0.002 * load),
            (4 + 6, 0.004 * load),
            (4 + 7, EUS * active),
            (4 + 8, EUS * (0.9 * load - active)),
            (4 + 21, 0.8 * load),
            (48, 0.4 * load * load),
            (56, 0.3 * load),
        ];
        per_cycle.into_iter().for_each(|(word, rate)| self.counts[word] += rate * cycles);
        self.counts[1] += (TIMESTAMP_HERTZ as i64 * REPORT_NS / 1_000_000_000) as f64;

        let mut report = [0; 256];
        report
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(self.counts)
            .for_each(|(word, count)| *word = (count as u64 as u32).to_le_bytes());
        (0..32).for_each(|at| report[160 + at] = (self.counts[4 + at] as u64 >> 32) as u8);
        // The bits of the timer and of a valid context, and one of two contexts.
        report[2] = 0x09;
        report[8] = if time_ns / REPORT_NS % 10 == 0 { 0x20 } else { 0x10 };
        self.accumulator.add(Record::Report(&report));
        self.time_ns = Some(time_ns);
    }
}

impl Stream for Fake {
    fn take(&mut self, time_ns: i64) -> Result<(Period, Option<Reason>), Reason> {
        let first = self.time_ns.map_or(time_ns, |last| last + REPORT_NS);
        (first..=time_ns).step_by(REPORT_NS as usize).for_each(|time| self.report(time));
        Ok((std::mem::take(&mut self.accumulator.period), None))
    }
}

/// Adds the simulated sets to `gpu`.
pub(crate) fn sampler(gpu: &mut Gpu) -> Sampler {
    let topology = vec![(1..=SUBSLICES).map(|subslice| vec![subslice < SUBSLICES; EUS_EACH]).collect()];
    let hertz = [18.0, 0.0].map(|seconds| Some(megahertz(seconds) as u64 * 1_000_000));
    let silicon = Silicon {
        topology,
        timestamp_hertz: Some(TIMESTAMP_HERTZ),
        hertz,
        ..Silicon::unknown(Chip { name: "fake", generation: 12 })
    };
    let sets = Definitions::parse(include_bytes!("fake.xml")).map(|own| own.sets).unwrap_or_default();
    let own = silicon.clone();
    let open = move |_: &_, _: &_| {
        let accumulator = Accumulator::new(Layout::Gen8, &own, u64::MAX);
        Ok(Box::new(Fake { accumulator, time_ns: None, counts: [0.0; 64] }) as Box<dyn Stream>)
    };
    Sampler::new(sets, &silicon, Box::new(open), gpu)
}
