//! Keeps impossible times out of the model, and counts them.

use gpusight_model::units::counted;
use gpusight_model::{Diagnostic, Interval, Severity};

use crate::Error;

/// About 52 days. No capture runs that long; such a duration means that one of its two timestamps was never set.
const MAX_DURATION_NS: i64 = 1 << 52;

#[derive(Default)]
pub(crate) struct Timing {
    skipped: usize,
    total_ns: i64,
}

impl Timing {
    /// The interval, unless it is impossible.
    #[inline]
    pub fn accept(&mut self, start: i64, end: i64) -> Result<Option<Interval>, Error> {
        let time = Interval::new(start, end);
        if start > end || !Interval::ALL.contains(time) || time.duration() > MAX_DURATION_NS {
            self.skipped += 1;
            return Ok(None);
        }
        self.total_ns += time.duration();
        if self.total_ns >= Interval::LIMIT {
            return Err(Error::Damaged("its events last more than a century in all".into()));
        }
        Ok(Some(time))
    }

    pub fn diagnostic(&self) -> Option<Diagnostic> {
        (self.skipped > 0).then(|| Diagnostic {
            severity: Severity::GpuDataSuspect,
            text: format!(
                "left out {} with an impossible duration (negative, or over 52 days)",
                counted(self.skipped, "event")
            ),
            pid: None,
        })
    }
}
