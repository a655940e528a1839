//! Sums the differences between reports, for each context of the GPU.

use gpusight_formats::oa::Record;

use super::layout::{Layout, SLOTS, Sums, TIME};
use super::silicon::Silicon;

/// A period with more contexts than this counts the others as none.
const MOST_CONTEXTS: usize = 256;

/// What was counted in one period.
#[derive(Debug, Default)]
pub(super) struct Period {
    /// For each context, and for the time in none. An interval belongs to the context of its first report.
    pub sums: Vec<(Option<u32>, Sums)>,
    /// The ticks of the timestamp that have passed, also those that nothing is known of.
    pub ticks: u64,
    pub lost_reports: bool,
    pub lost_buffer: bool,
}

impl Period {
    pub fn total(&self) -> Option<Sums> {
        self.sums.iter().map(|own| own.1).reduce(|a, b| std::array::from_fn(|slot| a[slot].wrapping_add(b[slot])))
    }
}

pub(super) struct Accumulator {
    pub layout: Layout,
    generation: u8,
    timestamp_shift: u32,
    /// Over more ticks than this, a counter may have wrapped twice.
    safe_ticks: u64,
    /// The last report, and whether it can be compared with the next.
    last: Vec<u8>,
    is_cut_off: bool,
    pub period: Period,
}

impl Accumulator {
    pub fn new(layout: Layout, silicon: &Silicon, safe_ticks: u64) -> Self {
        let (generation, timestamp_shift) = (silicon.chip.generation, silicon.timestamp_shift);
        Self {
            layout,
            generation,
            timestamp_shift,
            safe_ticks,
            last: Vec::new(),
            is_cut_off: false,
            period: Period::default(),
        }
    }

    /// Returns `false` for a report that has not the size of this layout.
    pub fn add(&mut self, record: Record<'_>) -> bool {
        match record {
            Record::Report(report) if report.len() != self.layout.bytes() => return false,
            Record::Report(report) if self.layout.is_written(report) => self.report(report),
            Record::ReportsLost => self.period.lost_reports = true,
            Record::BufferLost => (self.period.lost_buffer, self.is_cut_off) = (true, true),
            Record::Report(_) | Record::Other(..) => {}
        }
        true
    }

    fn report(&mut self, report: &[u8]) {
        let is_cut_off = std::mem::take(&mut self.is_cut_off);
        if self.last.is_empty() {
            return self.last.extend_from_slice(report);
        }
        let (ticks, period) = (self.layout.ticks(&self.last, report) >> self.timestamp_shift, &mut self.period);
        period.ticks = period.ticks.saturating_add(ticks);
        if is_cut_off || ticks > self.safe_ticks {
            period.lost_buffer = true;
        } else {
            let place = |context| period.sums.iter().position(|own| own.0 == context);
            let context = self
                .layout
                .context(&self.last, self.generation)
                .filter(|&id| period.sums.len() < MOST_CONTEXTS || place(Some(id)).is_some());
            let at = place(context).unwrap_or(period.sums.len());
            if at == period.sums.len() {
                period.sums.push((context, [0; SLOTS]));
            }
            let sums = &mut period.sums[at].1;
            sums[TIME] = sums[TIME].wrapping_add(ticks);
            self.layout.add(&self.last, report, sums);
        }
        self.last.copy_from_slice(report);
    }
}
