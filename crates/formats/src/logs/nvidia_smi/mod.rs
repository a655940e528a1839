//! The CSV of `nvidia-smi --query-gpu=... --format=csv`, with or without `nounits`. It has a row for each GPU of each
//! sample.

mod columns;

use gpusight_model::live::{Basic, Gpu, Metric};
use gpusight_model::text::truncate;
use gpusight_model::units::parse_time;
use jiff::civil::DateTime;

use self::columns::{Column, Role};
use super::clock::Stamp;
use super::table::{Key, MAX_GPUS, Table};
use crate::Error;

/// The columns that tell GPUs apart, the best first.
const IDENTITIES: [&str; 4] = ["index", "pci.bus_id", "uuid", "serial"];

/// nvidia-smi quotes nothing and puts a space after each comma; a spreadsheet that saved the file may do either.
fn cells(line: &str, separator: u8) -> Vec<String> {
    if !line.contains('"') {
        return line.split(char::from(separator)).map(|cell| cell.trim().into()).collect();
    }
    let tight = line.replace(&format!("{} \"", char::from(separator)), &format!("{}\"", char::from(separator)));
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .delimiter(separator)
        .trim(csv::Trim::All)
        .from_reader(tight.as_bytes());
    reader.records().flatten().next().iter().flatten().map(String::from).collect()
}

fn header(line: &str, separator: u8) -> Option<Vec<Column>> {
    Some(Column::all(cells(line, separator).iter().map(|cell| &**cell)))
        .filter(|columns| columns.iter().any(Column::is_telling))
}

/// What lies between the cells, if this line is a header.
pub(super) fn separator_of_header(line: &str) -> Option<u8> {
    let separator =
        b";\t|,".iter().copied().max_by_key(|&separator| line.bytes().filter(|&byte| byte == separator).count())?;
    header(line, separator).map(|_| separator)
}

fn stamp(cell: &str) -> Option<Stamp> {
    let year_first = cell.replace('/', "-").replace(',', ".");
    let utc = || year_first.parse::<jiff::Timestamp>().ok().and_then(|time| time.as_nanosecond().try_into().ok());
    let epoch = || parse_time(&format!("{cell}s")).filter(|&ns| ns > 1_000_000_000 * gpusight_model::live::SECOND);
    utc().or_else(epoch).map_or_else(|| Stamp::local(year_first.parse::<DateTime>().ok()?), Stamp::utc)
}

/// How a cell ends. One that is cut short has a lesser ending than the whole.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    Decimals(usize),
    Unit,
    Unknown,
}

impl Ending {
    fn of(cell: &str) -> Self {
        match cell.parse::<f64>() {
            Ok(_) => Self::Decimals(cell.split_once('.').map_or(0, |(_, decimals)| decimals.len())),
            Err(_) if cell.starts_with(|c: char| c.is_ascii_digit()) => Self::Unit,
            Err(_) => Self::Unknown,
        }
    }
}

/// A row of readings.
struct Row {
    stamp: Option<Stamp>,
    /// The position of what its cells say of the GPU among all such descriptions.
    gpu: usize,
    /// The position of its header, and a value for each column of that.
    header: usize,
    values: Vec<Option<f64>>,
}

#[derive(Default)]
struct Rows {
    headers: Vec<Vec<Column>>,
    /// Each with what tells it from others, if anything does.
    gpus: Vec<(Option<String>, Gpu)>,
    rows: Vec<Row>,
    /// What nvidia-smi has said in place of readings.
    complaints: Vec<String>,
}

impl Rows {
    fn add(&mut self, number: usize, cells: &[String], separator: u8, table: &mut Table) -> Result<(), Error> {
        let (header, columns) = (self.headers.len() - 1, &self.headers[self.headers.len() - 1]);
        let cell = |name: &str| columns.iter().position(|column| column.name == name).map(|at| &*cells[at]);
        let known = |name: &str| cell(name).filter(|cell| !cell.is_empty() && !cell.starts_with('['));
        let refuse = |cell: &str, wanted: &str| {
            Error::Unreadable(format!(
                "line {number} has \"{}\" for {wanted}; use the file as nvidia-smi wrote it",
                truncate(cell, 40)
            ))
        };
        let value = |(column, cell): (&Column, &String)| {
            column.value(cell, separator != b',').map_err(|()| refuse(cell, &column.name))
        };
        let values = columns.iter().zip(cells).map(value).collect::<Result<_, _>>()?;
        let stamp = known("timestamp")
            .map(|cell| stamp(cell).ok_or_else(|| refuse(cell, "a time such as 2026/07/14 08:12:53.353")));

        let is_usual = |cell: &str| {
            ["N/A", "Not Supported", "deprecated"].iter().any(|word| cell.to_lowercase().contains(&word.to_lowercase()))
        };
        let mut of_basics =
            columns.iter().zip(cells).filter(|(column, _)| matches!(column.role, Role::Basic(_))).map(|pair| pair.1);
        if let Some(cell) = of_basics
            .find(|cell| cell.starts_with('[') && !is_usual(cell) && !self.complaints.contains(cell))
            .filter(|_| self.complaints.len() < 8)
        {
            table
                .warnings
                .push(format!("nvidia-smi says {} in place of a reading, first on line {number}", truncate(cell, 60)));
            self.complaints.push(cell.clone());
        }

        let identity = IDENTITIES.iter().find_map(|name| known(name));
        let name = known("name").unwrap_or("NVIDIA GPU");
        let found = self
            .gpus
            .iter()
            .position(|(other, gpu)| other.as_deref() == identity && (identity.is_some() || gpu.name == name));
        if found.is_none() {
            if self.gpus.len() == MAX_GPUS {
                return Err(Error::Unreadable(format!("by line {number} the log has named more than {MAX_GPUS} GPUs")));
            }
            let id = known("index").and_then(|index| index.parse().ok()).unwrap_or(self.gpus.len() as u32);
            let address = known("pci.bus_id").unwrap_or_default().into();
            self.gpus.push((
                identity.map(String::from),
                Gpu { id, name: name.into(), driver: "nvidia".into(), address, ..Gpu::default() },
            ));
            table.driver_version = known("driver_version").map(String::from);
        }
        self.rows.push(Row { stamp: stamp.transpose()?, gpu: found.unwrap_or(self.gpus.len() - 1), header, values });
        Ok(())
    }

    /// How many rows a sample has, going by their times: those of one sample follow each other at once.
    fn rows_per_sample(&self) -> Option<usize> {
        let times: Vec<_> = self.rows.iter().map(|row| row.stamp.map(|stamp| stamp.ns)).collect::<Option<_>>()?;
        let steps: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let is_fit = |&size: &usize| {
            let samples = steps.chunks_exact(size);
            let is_apart =
                |steps: &&[i64]| steps[..size - 1].iter().all(|&within| within >= 0 && 3 * within < steps[size - 1]);
            samples.len() > 0 && samples.clone().filter(is_apart).count() * 10 >= samples.len() * 9
        };
        // A pause in a single GPU's log looks like the end of a sample, but not again and again.
        let is_quick = |size: usize| steps[..size - 1].iter().all(|&step| step < 100_000_000);
        (2..=16.min(times.len())).find(|size| is_fit(size) && (steps.len() >= 3 * size || is_quick(*size))).or(Some(1))
    }

    /// Without a column that tells GPUs of one name apart, their places in each sample do.
    fn tell_gpus_apart(&mut self, table: &mut Table) {
        if self.gpus.iter().any(|gpu| gpu.0.is_some()) || self.rows.len() == self.gpus.len() {
            return;
        }
        match self.rows_per_sample() {
            None => table.warnings.push(
                "the log has no index, uuid, pci.bus_id or timestamp, so rows of the same name are taken to be of one GPU".into(),
            ),
            Some(size) if size > self.gpus.len() => {
                let at_place = |(id, row): (u32, &Row)| (None, Gpu { id, ..self.gpus[row.gpu].1.clone() });
                self.gpus = (0..).zip(&self.rows[..size]).map(at_place).collect();
                self.rows.iter_mut().enumerate().for_each(|(at, row)| row.gpu = at % size);
                table.warnings.push(format!("the log has no index, uuid or pci.bus_id; by its times, it is of {size} GPUs"));
            }
            Some(_) => {}
        }
    }

    fn into_table(mut self, mut table: Table) -> Table {
        self.tell_gpus_apart(&mut table);
        let mut names: Vec<&str> = Vec::new();
        let mut place = |name| {
            names.iter().position(|&other| other == name).unwrap_or_else(|| {
                names.push(name);
                names.len() - 1
            })
        };
        let places: Vec<Vec<_>> =
            self.headers.iter().map(|columns| columns.iter().map(|column| place(&column.name)).collect()).collect();
        let mut seen = vec![true; self.gpus.len()];
        for row in &self.rows {
            if seen[row.gpu] {
                seen.fill(false);
                table.sample(row.stamp);
            }
            seen[row.gpu] = true;
            let mut reasons = None;
            for ((column, &place), value) in self.headers[row.header].iter().zip(&places[row.header]).zip(&row.values) {
                match (column.role, *value) {
                    (Role::Reason(_) | Role::Basic(Basic::ThrottleReasons), Some(bits)) => {
                        reasons = Some(reasons.unwrap_or(0) | bits as u64)
                    }
                    (Role::Basic(basic), Some(value)) => table.put(Key::Basic(row.gpu, basic), value, || None),
                    (Role::Other(unit), Some(value)) => table.put(Key::Other(row.gpu, place), value, || {
                        Some(Metric::new(
                            &column.name,
                            unit,
                            "A column of the log; `nvidia-smi --help-query-gpu` explains it.",
                        ))
                    }),
                    _ => {}
                }
            }
            reasons
                .into_iter()
                .for_each(|bits| table.put(Key::Basic(row.gpu, Basic::ThrottleReasons), bits as f64, || None));
        }
        (table.other_set.name, table.other_set.meaning) = ("Query".into(), "The log's other columns".into());
        table.gpus = self.gpus.into_iter().map(|gpu| gpu.1).collect();
        table
    }
}

pub(super) fn read(text: &str) -> Result<Table, Error> {
    let (mut rows, mut table, mut separator) = (Rows::default(), Table::default(), b',');
    let (mut header_line, mut last_ending, mut is_uniform) = ("", None, true);
    let mut lines = super::lines(text).filter(|line| line.1.contains(char::is_alphanumeric)).peekable();
    while let Some((number, line)) = lines.next() {
        // Each run that appends to a log writes its header again.
        if line == header_line {
            continue;
        }
        let may_be_header =
            rows.headers.is_empty() || !line.contains(|c: char| c.is_ascii_digit()) || line.contains("[MiB]");
        if let Some(found) = may_be_header.then(|| separator_of_header(line)).flatten() {
            (separator, header_line) = (found, line);
            rows.headers.extend(header(line, separator));
            continue;
        }
        let Some(columns) = rows.headers.last() else { continue };
        let mut cells = cells(line, separator);
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1).max(columns.len()));
        // In a log that was cut, the last cell may have lost its unit or its decimals, and so more digits too.
        let ending = cells.last().map(|cell| Ending::of(cell));
        let may_be_cut = lines.peek().is_none() && !text.ends_with(['\n', '\r']);
        let is_cut =
            may_be_cut && ending.is_some_and(|own| own != Ending::Unknown && Some(own) < last_ending && is_uniform);
        if may_be_cut && !is_cut && ending == Some(Ending::Decimals(0)) && !rows.rows.is_empty() {
            table.warnings.push(format!("line {number} has no end, so its last number may have been cut short"));
        }
        let width = columns.iter().rposition(|column| !column.name.is_empty()).map_or(0, |last| last + 1);
        let known = ending.filter(|&own| own != Ending::Unknown);
        // A spreadsheet drops the zeros at a number's end, after which the decimals tell nothing.
        is_uniform &=
            known.zip(last_ending).is_none_or(|(own, before)| own == before) && known != Some(Ending::Decimals(1));
        last_ending = known.or(last_ending);
        if is_cut || !(width..=columns.len()).contains(&cells.len()) {
            table.skipped.push(number);
            continue;
        }
        cells.resize(columns.len(), String::new());
        match rows.add(number, &cells, separator, &mut table) {
            Err(_) if may_be_cut && !rows.rows.is_empty() => table.skipped.push(number),
            result => result?,
        }
    }
    Ok(rows.into_table(table))
}
