//! The lines of Jetson's `tegrastats`. Which fields a line has, and where, depends on the board, the release and
//! the privileges, so it is scanned word by word.

use gpusight_model::live::{Basic, Gpu, Host, Metric};
use gpusight_model::units::parse_time;
use jiff::civil::DateTime;
use rustc_hash::FxHashMap;

use super::clock::Stamp;
use super::table::{Key, Table};
use crate::jetson;

/// Its "MB".
const MEBIBYTE: f64 = 1_048_576.0;

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// What comes before a line's first field, the memory used and its total, and the other fields.
fn split(line: &str) -> Option<(&str, [f64; 2], &str)> {
    let (before, rest) = line.split_once("RAM")?;
    let (memory, fields) = rest.split_once("MB")?;
    let (used, total) = memory.trim_start().split_once('/')?;
    Some((before, [number(used)?, number(total)?], fields))
}

pub(super) fn is_sample(line: &str) -> bool {
    split(line).is_some_and(|(_, _, fields)| fields.contains("CPU") || fields.contains("(lfb"))
}

/// Loggers put seconds since 1970 before tegrastats's own date, which has whole seconds and no zone.
fn stamp(before: &str) -> Option<Stamp> {
    let (epoch, date) = before.split_once("::").unwrap_or((before, before));
    let epoch = parse_time(&format!("{}s", epoch.trim())).and_then(Stamp::utc);
    let date = date.trim_matches(|c: char| !c.is_ascii_digit());
    epoch.or_else(|| Stamp::local(DateTime::strptime("%m-%d-%Y %H:%M:%S", date).or_else(|_| date.parse()).ok()?))
}

/// Reads `p%`, `p%@MHz`, `p%@[MHz,MHz]` and `@[MHz,MHz,MHz]`. Of several clocks, one for each cluster, the highest counts.
fn load_and_clock(word: &str) -> [Option<f64>; 2] {
    let (load, clocks) = word.split_once('@').unwrap_or((word, ""));
    let clocks = clocks.strip_prefix('[').map_or(Some(clocks), |list| list.strip_suffix(']')).unwrap_or_default();
    [load.strip_suffix('%').and_then(number), clocks.split(',').filter_map(number).reduce(f64::max)]
}

/// The watts now in `now/mean` or `nowmW/meanmW/mostmW`.
fn watts(word: &str) -> Option<f64> {
    let mut milliwatts = word.split('/').map(|part| number(part.strip_suffix("mW").unwrap_or(part)));
    let (now, _mean) = (milliwatts.next()??, milliwatts.next()??);
    Some(now / 1000.0)
}

/// A rail's or a zone's basic metric, and its place in the board's set.
type Sensor = (Option<Basic>, Option<usize>);

#[derive(Default)]
struct Reader<'a> {
    table: Table,
    /// By a name as it is written, and whether that is a rail's.
    known: FxHashMap<(&'a str, bool), Sensor>,
    board: Vec<Metric>,
}

impl<'a> Reader<'a> {
    fn basic(&mut self, basic: Basic, value: Option<f64>) {
        value.into_iter().for_each(|value| self.table.put(Key::Basic(0, basic), value, || None));
    }

    fn sensor(&mut self, name: &'a str, is_rail: bool, value: f64) {
        let (basic, place) = *self.known.entry((name, is_rail)).or_insert_with(|| {
            let zone = jetson::zone_name(name);
            let (basic, metric) = match is_rail {
                true => (jetson::basic_of_rail(name), jetson::rail_metric(name)),
                false => ((zone == "gpu").then(|| (Basic::Temperature, String::new())), jetson::zone_metric(&zone)),
            };
            let place = metric.map(|metric| {
                self.board.iter().position(|other| other.name == metric.name).unwrap_or_else(|| {
                    self.board.push(metric);
                    self.board.len() - 1
                })
            });
            self.table.remarks.extend(basic.clone().filter(|remark| !remark.1.is_empty()));
            (basic.map(|basic| basic.0), place)
        });
        basic.into_iter().for_each(|basic| self.basic(basic, Some(value)));
        place
            .into_iter()
            .for_each(|place| self.table.put(Key::Other(0, place), value, || Some(self.board[place].clone())));
    }

    fn cpus(&mut self, list: &str) {
        let loads: Vec<f64> = list.split(',').filter_map(|core| load_and_clock(core)[0]).collect();
        if let Some(busiest) = loads.iter().copied().reduce(f64::max) {
            self.table.put(Key::Host(Host::CpuBusy), loads.iter().sum::<f64>() / loads.len() as f64, || None);
            self.table.put(Key::Host(Host::CpuBusiest), busiest, || None);
        }
    }

    fn fields(&mut self, fields: &'a str) {
        let mut before = "";
        for word in fields.split_whitespace() {
            let heat = word.split_once('@').and_then(|(zone, heat)| Some((zone, number(heat.split_once('C')?.0)?)));
            match (before, heat) {
                (_, Some((zone, celsius))) if jetson::is_temperature(celsius) => self.sensor(zone, false, celsius),
                ("GR3D_FREQ" | "GR3D" | "EMC_FREQ" | "EMC", _) => {
                    let basics = if before.starts_with("GR3D") {
                        [Basic::GpuBusy, Basic::CoreClock]
                    } else {
                        [Basic::MemoryBusy, Basic::MemoryClock]
                    };
                    basics.into_iter().zip(load_and_clock(word)).for_each(|(basic, value)| self.basic(basic, value));
                }
                ("CPU" | "cpu", _) if word.starts_with('[') => {
                    word[1..].split_once(']').into_iter().for_each(|(list, _)| self.cpus(list));
                }
                _ if before.starts_with(|c: char| c.is_ascii_alphabetic()) && !before.contains('@') => {
                    watts(word).into_iter().for_each(|watts| self.sensor(before, true, watts));
                }
                _ => {}
            }
            before = word;
        }
    }
}

pub(super) fn read(text: &str) -> Table {
    let mut reader = Reader::default();
    reader.table.gpus = vec![Gpu { name: "Jetson".into(), driver: "nvgpu".into(), ..Gpu::default() }];
    reader.table.other_set = jetson::board_set();
    reader.table.remarks =
        [Basic::MemoryUsed, Basic::MemoryTotal].map(|basic| (basic, jetson::SHARED_MEMORY.into())).into();
    let mut has_begun = false;
    let mut lines = super::lines(text).filter(|line| !line.1.trim().is_empty()).peekable();
    while let Some((number, line)) = lines.next() {
        let Some((before, [used, total], mut fields)) = split(line) else {
            // Loggers begin with a line of their own, such as the date.
            reader.table.skipped.extend(has_begun.then_some(number));
            continue;
        };
        // A log that was cut may end within a clock, the one field whose end cannot be told.
        if lines.peek().is_none() && !text.ends_with(['\n', '\r']) {
            fields = fields.rsplit_once(' ').filter(|(_, last)| last.contains("%@")).map_or(fields, |(whole, _)| whole);
        }
        has_begun = true;
        reader.table.sample(stamp(before));
        reader.basic(Basic::MemoryUsed, Some(used * MEBIBYTE));
        reader.basic(Basic::MemoryTotal, Some(total * MEBIBYTE));
        reader.fields(fields);
    }
    reader.table
}
