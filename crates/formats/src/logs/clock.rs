//! Gives each line of a log its time, from stamps that may be coarse, absent or out of order.

use gpusight_model::live::SECOND;
use gpusight_model::units::{counted, duration};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

/// The time that a line gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    /// Since 1970, as if the clock that it was read from showed UTC.
    pub ns: i64,
    /// Whether that clock showed the local time of an unknown zone.
    pub is_local: bool,
}

impl Stamp {
    pub fn local(time: DateTime) -> Option<Self> {
        let ns = i64::try_from(TimeZone::UTC.to_timestamp(time).ok()?.as_nanosecond()).ok()?;
        Self::utc(ns).map(|stamp| Self { is_local: true, ..stamp })
    }

    pub fn utc(ns: i64) -> Option<Self> {
        (0..gpusight_model::Interval::LIMIT).contains(&ns).then_some(Self { ns, is_local: false })
    }

    /// A local time is taken to be this machine's.
    fn utc_ns(self, zone: &TimeZone) -> Option<i64> {
        if !self.is_local {
            return Some(self.ns);
        }
        let shown = TimeZone::UTC.to_datetime(jiff::Timestamp::from_nanosecond(self.ns.into()).ok()?);
        zone.to_timestamp(shown).ok()?.as_nanosecond().try_into().ok()
    }
}

/// Lines that are further apart are of two runs of the logger.
const LONGEST_INTERVAL_NS: i64 = 86_400 * SECOND;

/// The times of a log's samples.
pub(super) struct Clock {
    /// Counted from the first.
    pub times: Vec<i64>,
    /// The usual time between two.
    pub interval_ns: i64,
    /// Each since 1970, where its line tells.
    pub utcs: Vec<Option<i64>>,
    pub warnings: Vec<String>,
    pub notices: Vec<String>,
}

fn median(mut values: Vec<i64>) -> Option<i64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable(middle).1)
}

/// Lines that share a stamp in whole seconds are spread over that second. The first second's are at its end.
fn spread(stamps: &mut [Option<i64>]) {
    let sizes = stamps.chunk_by(|a, b| a == b).map(|group| group.len() as i64).collect::<Vec<_>>();
    let whole_seconds = if sizes.len() > 2 { &sizes[1..sizes.len() - 1] } else { &sizes };
    let usual = if sizes.len() > 2 { median(whole_seconds.into()) } else { sizes.iter().copied().max() }.unwrap_or(1);
    for (at, group) in stamps.chunk_by_mut(|a, b| a == b).enumerate() {
        let size = group.len() as i64;
        let slots = if at == 0 || at + 1 == sizes.len() { size.max(usual) } else { size };
        let first = if at == 0 { slots - size } else { 0 };
        (first..).zip(group).for_each(|(slot, stamp)| *stamp = stamp.map(|ns| ns + slot * SECOND / slots));
    }
}

impl Clock {
    /// `interval_ns` is what the user says lies between lines that have no stamp.
    pub fn of(stamps: &[Option<Stamp>], interval_ns: Option<i64>) -> Self {
        // Times of the two kinds cannot be compared, so the rarer kind is left out.
        let count = |is_local| stamps.iter().flatten().filter(|stamp| stamp.is_local == is_local).count();
        let (is_local, has_times) = (count(true) > count(false), stamps.iter().any(Option::is_some));
        let comparable = |stamp: &Stamp| stamp.is_local == is_local;
        let mut known: Vec<_> = stamps.iter().map(|stamp| stamp.filter(comparable).map(|stamp| stamp.ns)).collect();
        if known.iter().flatten().all(|ns| ns % SECOND == 0) {
            spread(&mut known);
        }
        let steps: Vec<_> = known.windows(2).map(|pair| Some(pair[1]? - pair[0]?)).collect();
        let measured =
            median(steps.iter().flatten().copied().filter(|step| (1..=LONGEST_INTERVAL_NS).contains(step)).collect());
        let usual = measured.or(interval_ns).unwrap_or(SECOND);

        let (mut times, mut time, mut before) = (Vec::with_capacity(known.len()), -usual, None);
        let (mut unstamped, mut backwards) = (0, 0);
        for &stamp in &known {
            let since = stamp.zip(before).map(|(stamp, (earlier, its_time))| its_time + (stamp - earlier) - time);
            unstamped += usize::from(stamp.is_none());
            backwards += usize::from(since.is_some_and(|since: i64| since < 0));
            time = (time + since.filter(|&since| since >= 0).unwrap_or(usual)).min(gpusight_model::Interval::LIMIT / 2);
            before = stamp.map(|stamp| (stamp, time)).or(before);
            times.push(time);
        }

        let (mut warnings, mut notices) = (Vec::new(), Vec::new());
        if unstamped > 0 && stamps.len() > 1 && (measured.is_some() || interval_ns.is_none()) {
            let remedy = if measured.is_none() { "; --interval says otherwise" } else { "" };
            let which = if !has_times {
                "the log's samples have no times".into()
            } else {
                format!("no time is given for {}", counted(unstamped, "sample"))
            };
            warnings.push(format!("{which}, so they are taken to be {} apart{remedy}", duration(usual)));
        }
        if backwards > 0 {
            warnings.push(format!(
                "the log's clock jumps back {}; the samples stay in the order of the lines",
                counted(backwards, "time")
            ));
        }
        if measured.is_some() && interval_ns.is_some() {
            notices.push("the log has its own times, so --interval is not used".into());
        }
        if is_local {
            notices.push(
                "the log names no time zone, so its times are taken to be in this machine's (TZ sets another)".into(),
            );
        }
        let zone = TimeZone::system();
        let utcs = known.into_iter().map(|ns| Stamp { ns: ns?, is_local }.utc_ns(&zone)).collect();
        Self { times, interval_ns: usual, utcs, warnings, notices }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn milliseconds(seconds: &[Option<i64>]) -> Vec<i64> {
        let stamps: Vec<_> = seconds.iter().map(|second| Stamp::utc((*second)? * SECOND)).collect();
        Clock::of(&stamps, None).times.iter().map(|ns| ns / 1_000_000).collect()
    }

    #[test]
    fn lines_within_a_second_are_evenly_apart() {
        let seconds = [7, 8, 8, 8, 8, 9, 9].map(Some);
        assert_eq!(milliseconds(&seconds), [0, 250, 500, 750, 1000, 1250, 1500]);
    }

    #[test]
    fn time_goes_on_where_the_clock_jumps_back_or_a_line_has_none() {
        assert_eq!(
            milliseconds(&[Some(50), Some(52), None, Some(56), Some(3), Some(5)]),
            [0, 2000, 4000, 6000, 8000, 10_000]
        );
    }
}
