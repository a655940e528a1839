//! rocprofv3's `kernel_trace.csv`, also as a spreadsheet saves it.

use std::io::{BufReader, Read};

use csv::{ByteRecord, ReaderBuilder};
use gpusight_model::text::{decode, truncate};
use gpusight_model::{Diagnostic, Needs, Severity, Trace};

use super::{about, shape_of_threads};
use crate::Error;
use crate::builder::{Builder, Queue};
use crate::stream::failure;

/// The first three must be there.
const COLUMNS: [&str; 13] = [
    "kernel_name",
    "start_timestamp",
    "end_timestamp",
    "agent_id",
    "queue_id",
    "stream_id",
    "correlation_id",
    "grid_size_x",
    "grid_size_y",
    "grid_size_z",
    "workgroup_size_x",
    "workgroup_size_y",
    "workgroup_size_z",
];
/// The longest real names of kernels have 20 kB.
const MOST_ROW_BYTES: u64 = 1 << 24;

struct Header {
    separator: u8,
    width: usize,
    places: [Option<usize>; COLUMNS.len()],
}

fn header(line: &[u8]) -> Option<Header> {
    let line = String::from_utf8_lossy(line).to_lowercase();
    let separator = b";\t|,".iter().copied().max_by_key(|&separator| line.matches(char::from(separator)).count())?;
    let names = Vec::from_iter(
        line.split(char::from(separator))
            .map(|name| name.trim().trim_matches(['"', '\u{feff}']).trim().replace(' ', "_")),
    );
    let width = names.iter().rposition(|name| !name.is_empty())? + 1;
    let places = COLUMNS.map(|column| names.iter().position(|name| name == column));
    // The table of counters has a row for each counter of each kernel.
    let is_trace = places[..3].iter().all(Option::is_some) && names.iter().all(|name| name != "counter_name");
    is_trace.then_some(Header { separator, width, places })
}

/// The header, which may follow blank lines, comments or Excel's `sep=`, and where the rows begin.
fn find_header(head: &[u8]) -> Option<(Header, usize)> {
    let mut end = 0;
    head.split_inclusive(|byte| b"\r\n".contains(byte)).take(40).find_map(|line| {
        end += line.len();
        Some((header(line)?, end))
    })
}

pub(crate) fn is_one(head: &[u8]) -> bool {
    find_header(head).is_some()
}

/// A number, or the one in `Agent 1`.
fn whole(cell: &[u8]) -> Option<i64> {
    let text = str::from_utf8(cell).ok()?.trim().trim_matches('"');
    let digits =
        text.rsplit_once(' ').filter(|parts| parts.0.chars().all(char::is_alphabetic)).map_or(text, |parts| parts.1);
    digits.strip_suffix(".0").unwrap_or(digits).parse().ok()
}

pub(crate) fn read(input: impl Read, needs: Needs) -> Result<Trace, Error> {
    let mut input = BufReader::with_capacity(1 << 16, input);
    let mut head = Vec::new();
    input.by_ref().take(crate::sniff::HEAD_BYTES).read_to_end(&mut head).map_err(failure)?;
    let (Header { separator, width, places }, start) =
        find_header(&head).ok_or(Error::Foreign("this CSV is no kernel trace"))?;
    let rest = (&head[start..]).chain(input).take(MOST_ROW_BYTES);
    let mut rows = ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(rest);
    let (mut builder, mut row) = (Builder::new(needs), ByteRecord::new());
    // A row that cannot be read is an error, unless it is the last.
    let (mut unread, mut count) = (None, 0);
    loop {
        rows.get_mut().set_limit(MOST_ROW_BYTES);
        let has_row = match rows.read_byte_record(&mut row).map_err(csv::Error::into_kind) {
            Err(csv::ErrorKind::Io(error)) if error.kind() != std::io::ErrorKind::UnexpectedEof => {
                return Err(failure(error));
            }
            Err(_) => {
                unread.get_or_insert_default();
                false
            }
            Ok(has_row) => has_row,
        };
        if rows.get_ref().limit() == 0 {
            return Err(Error::Unreadable(format!("row {} has over 16 MiB, which no real one has", count + 1)));
        } else if !has_row {
            break;
        }
        let cell = |column: usize| places[column].and_then(|place| row.get(place)).unwrap_or_default();
        if row.iter().all(|cell| cell.trim_ascii().is_empty())
            || cell(1).trim_ascii().eq_ignore_ascii_case(COLUMNS[1].as_bytes())
        {
            continue;
        } else if let Some(why) = unread {
            return Err(Error::Unreadable(why));
        }
        count += 1;
        let is_as_wide = row.len() >= width && row.iter().skip(width).all(<[u8]>::is_empty);
        let (Some(start), Some(end), true) = (whole(cell(1)), whole(cell(2)), is_as_wide) else {
            let times = [1, 2].map(|column| truncate(&decode(cell(column)), 30).into_owned());
            unread = Some(match is_as_wide {
                true => format!(
                    "row {count} has the times {times:?}, which are no whole nanoseconds; a spreadsheet may have rounded them, so use the file that rocprofv3 wrote"
                ),
                false => format!(
                    "row {count} has {} cells, and the header {width}; use the file that rocprofv3 wrote",
                    row.len()
                ),
            });
            continue;
        };
        if cell(0).trim_ascii().is_empty() {
            return Err(Error::Unreadable(format!("row {count} names no kernel; if it is a total, remove it")));
        }
        let small = |column| whole(cell(column)).unwrap_or(0) as u32;
        let op = builder.kernel(
            decode(cell(0)).trim().trim_end_matches(".kd"),
            shape_of_threads([7, 8, 9].map(small), [10, 11, 12].map(small)),
        );
        let number = if small(5) == 0 { small(4) } else { small(5) };
        builder.work([start, end], op, Queue { device: small(3), pid: 0, number }, small(6));
    }
    if let Some(why) = unread.clone().filter(|why| count == 1 && why.contains("times")) {
        return Err(Error::Unreadable(why));
    }
    let text = "the file is cut short, as by a job that was killed; its whole rows were read".into();
    builder.trace.diagnostics.extend(unread.map(|_| Diagnostic {
        severity: Severity::GpuDataSuspect,
        text,
        pid: None,
    }));
    builder.finish(about("rocprofv3 kernel trace", "rocprofv3", "csv"), |_| None)
}
