//! The lines of nvtrace's `bpftrace.log`. They may have colour codes.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::LazyLock;

use gpusight_model::Interval;
use gpusight_model::text::decode;
use regex::Regex;

use crate::Error;

pub(crate) const MARKER: &str = "!!! POINT OF INTEREST !!!";
/// Its longest line has 300 bytes.
const LONGEST_LINE: u64 = 4096;
const MOST_BYTES: u64 = 4_000_000_000;
/// No call takes a week, and no machine is up for 30 years.
const LONGEST_US: u64 = 600_000_000_000;
const LAST_SECOND: u64 = 1_000_000_000;

/// A line. Times are nanoseconds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are named as in the log")]
pub enum Line<'a> {
    /// A call, on the monotonic clock.
    Call { time: Interval, comm: &'a str, pid: u32, name: &'a str, escape: u32 },
    /// The fields of the call before it.
    Fields(Vec<(&'a str, u64)>),
    /// An RPC that has ended, on the wall clock.
    Rpc { time: Interval, function: u32, data: [u64; 2] },
    /// A reading that has changed.
    Reading { field: &'a str, value: u64 },
    /// A double tap.
    Marker,
    /// A row of the table at the end.
    Total { name: &'a str, command: u32, count: u64, total_ns: i64, max_ns: i64 },
    /// One that tells nothing.
    Other,
    /// One that begins as those above do, but is cut short or mixed with another.
    Broken,
    /// bpftrace's count of events that it has dropped.
    Lost(u64),
}

fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |digits| u64::from_str_radix(digits, 16).ok())
}

fn nanoseconds(us: &str) -> Option<i64> {
    number(us).filter(|&us| us < LONGEST_US).map(|us| us as i64 * 1000)
}

fn call(line: &str) -> Option<Line<'_>> {
    let (stamp, rest) = line.strip_prefix('[')?.split_once("][")?;
    // The microseconds are not padded: 12.5 is five of them after second 12.
    let (seconds, micros) = stamp.split_once('.')?;
    let (seconds, micros) =
        (number(seconds).filter(|&s| s < LAST_SECOND)?, number(micros).filter(|&us| us < 1_000_000)?);
    let (who, what) = rest.rsplit_once("] ")?;
    let ((comm, pid), (name, rest)) = (who.rsplit_once(':')?, what.rsplit_once(" (")?);
    let (escape, length) = rest.split_once(") ")?;
    let end = (seconds * 1_000_000 + micros) as i64 * 1000;
    let time = Interval::new(end - nanoseconds(length.strip_suffix("us")?)?, end);
    Some(Line::Call { time, comm, pid: pid.parse().ok()?, name, escape: number(escape)?.try_into().ok()? })
}

fn rpc(line: &str) -> Option<Line<'_>> {
    let [_, function, first, second, start, end, _] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let field = |word: &str, name| number(word.strip_prefix(name)?.trim_end_matches(','));
    let (start, end) = (field(start, "ts_start:")?, field(end, "ts_end:")?);
    if start == 0 || end < start || end - start > LONGEST_US || end > Interval::LIMIT as u64 / 1000 {
        return Some(Line::Other);
    }
    let (time, data) =
        (Interval::new(start as i64 * 1000, end as i64 * 1000), [field(first, "data:")?, number(second)?]);
    Some(Line::Rpc { time, function: field(function, "func:")?.try_into().ok()?, data })
}

fn total(line: &str) -> Option<Line<'_>> {
    let [name, command, count, total, max, ""] = line.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
        return None;
    };
    let (command, count) = (number(command)?.try_into().ok()?, number(count).filter(|&count| count < 1 << 40)?);
    Some(Line::Total { name, command, count, total_ns: nanoseconds(total)?, max_ns: nanoseconds(max)? })
}

fn fields(line: &str) -> Option<Line<'_>> {
    let words = line.split([',', ' ']).filter(|word| !word.is_empty());
    words
        .map(|word| word.split_once('=').and_then(|(name, value)| Some((name, number(value)?))))
        .collect::<Option<_>>()
        .map(Line::Fields)
}

fn parse(line: &str) -> Line<'_> {
    let line = line.trim_start_matches('\u{feff}').trim();
    let reading = |rest: &'_ str| Some((rest.find(" change: ")?, number(rest.rsplit_once(" -> ")?.1)?));
    let known = match line {
        "" => return Line::Other,
        MARKER => return Line::Marker,
        _ if line.starts_with("[RPC:") => rpc(line),
        _ if line.starts_with("[RUSD] ") => {
            reading(&line[7..]).map(|(end, value)| Line::Reading { field: &line[7..7 + end], value })
        }
        _ if line.starts_with("[gpusight] ") => return Line::Other,
        _ if line.starts_with('[') => call(line),
        _ if line.ends_with('|') => return total(line).unwrap_or(Line::Other),
        _ if line.contains("=0x") => fields(line),
        _ => {
            let lost = line.strip_prefix("Lost ").and_then(|rest| number(rest.strip_suffix(" events")?));
            return lost.map_or(Line::Other, Line::Lost);
        }
    };
    known.unwrap_or(Line::Broken)
}

fn without_colours(text: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*m").expect("it is valid"));
    COLOUR.replace_all(text, "")
}

/// Whether a file that begins so is such a log.
pub(crate) fn is_log(head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head);
    let is_telling = |line: &str| line.starts_with("[RPC:") || matches!(parse(line), Line::Call { .. } | Line::Marker);
    // Only bpftrace's own remarks and warnings come before these.
    without_colours(&text).lines().take(200).any(is_telling)
}

/// Gives `each` the lines of a log.
pub fn read(path: &Path, mut each: impl FnMut(Line<'_>)) -> Result<(), Error> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MOST_BYTES {
        return Err(Error::Unreadable("the log has more than 4 GB; cut it into parts".into()));
    }
    let (mut input, mut bytes) = (BufReader::with_capacity(1 << 16, file), Vec::new());
    while input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes)? > 0 {
        let (text, is_whole) = (decode(&bytes), bytes.ends_with(b"\n"));
        let text = without_colours(&text);
        match parse(&text) {
            _ if bytes.len() as u64 == LONGEST_LINE => each(Line::Broken),
            // Their last number may lack digits.
            Line::Fields(_) | Line::Reading { .. } if !is_whole => each(Line::Broken),
            line => each(line),
        }
        if !is_whole {
            input.skip_until(b'\n')?;
        }
        bytes.clear();
    }
    Ok(())
}
