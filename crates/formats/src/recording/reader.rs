//! Reads a recording, also while it is being written.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use gpusight_model::live::{
    Catalog, Client, Context, Gpu, GpuSample, Kind, Labels, Metric, MetricSet, Origin, Readings, Reason, Sample,
};
use gpusight_model::{About, Interval, Unit};
use rusqlite::{Connection, OpenFlags, Params, Row};
use rustc_hash::FxHashMap;
use tempfile::TempDir;

use super::VERSION;
use crate::{Error, Samples, sqlite};

/// Samples are read so many at a time, so that a writer never waits long for the file's lock.
const BATCH: i64 = 512;

/// Where a counter's readings go: the positions of its GPU, of its set and of itself.
type Place = (Option<usize>, usize, usize);

struct Reader {
    connection: Connection,
    _scratch: Option<TempDir>,
    catalog: Arc<Catalog>,
    places: FxHashMap<i64, Place>,
    reasons: FxHashMap<i64, Reason>,
    /// The ids of the last sample that was read, and of the last that there was when the file was opened.
    read_to: i64,
    last: i64,
    time_ns: i64,
}

pub(super) fn each(
    connection: &Connection,
    sql: &str,
    parameters: impl Params,
    mut take: impl FnMut(&Row<'_>) -> rusqlite::Result<()>,
) -> Result<(), Error> {
    let mut statement = connection.prepare_cached(sql).map_err(damaged)?;
    let mut rows = statement.query(parameters)?;
    while let Some(row) = rows.next()? {
        take(row).map_err(damaged)?;
    }
    Ok(())
}

/// A table or a column that is missing, or a value of another type, is damage too.
pub(super) fn damaged(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        None | Some(rusqlite::ErrorCode::Unknown) => Error::Damaged(error.to_string()),
        Some(_) => error.into(),
    }
}

pub(super) fn connect(path: &Path) -> Result<(Connection, Option<TempDir>), Error> {
    let connection = Connection::open_with_flags(std::path::absolute(path)?, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    if connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(())).is_ok() {
        return Ok((connection, None));
    }
    // Its writer died within a commit, which cannot be undone without writing.
    let opened = sqlite::open(path)?;
    Ok((opened.connection, opened.scratch))
}

fn facts(connection: &Connection, gpu: Option<u32>) -> Result<Vec<(String, String)>, Error> {
    let mut facts = Vec::new();
    each(connection, "SELECT name, value FROM facts WHERE gpu IS ? ORDER BY rowid", [gpu], |row| {
        row.try_into().map(|fact| facts.push(fact))
    })?;
    Ok(facts)
}

/// The sets of a GPU or of the host. Tells `place` each counter's id, and the positions of its set and of itself.
fn sets(
    connection: &Connection,
    gpu: Option<u32>,
    mut place: impl FnMut(i64, usize, usize),
) -> Result<Vec<Arc<MetricSet>>, Error> {
    let mut sets = Vec::new();
    each(
        connection,
        "SELECT id, name, meaning, on_request, guid FROM sets WHERE gpu IS ? ORDER BY id",
        [gpu],
        |row| {
            let (id, name, meaning, on_request, guid): (i64, _, _, _, _) = row.try_into()?;
            sets.push((id, MetricSet { name, meaning, on_request, guid, metrics: Vec::new() }));
            Ok(())
        },
    )?;
    for (at, (id, set)) in sets.iter_mut().enumerate() {
        let mut rows: Vec<(i64, String, String, String, String, Option<f64>)> = Vec::new();
        let sql = "SELECT id, name, unit, kind, meaning, max FROM counters WHERE set_id = ? ORDER BY id";
        each(connection, sql, [*id], |row| row.try_into().map(|row| rows.push(row)))?;
        for (id, name, unit, kind, meaning, max) in rows {
            let (kind, mut labels) = (Kind::from_key(&kind).unwrap_or_default(), Vec::new());
            each(connection, "SELECT value, label FROM labels WHERE counter = ? ORDER BY rowid", [id], |row| {
                row.try_into().map(|(value, label): (i64, _)| labels.push((value as u64, label)))
            })?;
            place(id, at, set.metrics.len());
            let unit = Unit::from_symbol(&unit).unwrap_or_default();
            set.metrics.push(Metric { name, unit, kind, meaning, max, labels: Labels::of(kind, labels) });
        }
    }
    Ok(sets.into_iter().map(|set| Arc::new(set.1)).collect())
}

fn catalog(connection: &Connection, origin: Origin) -> Result<(Catalog, FxHashMap<i64, Place>), Error> {
    let (mut gpus, mut places) = (Vec::new(), FxHashMap::default());
    each(connection, "SELECT id, name, driver, address, parent FROM gpus ORDER BY id", [], |row| {
        row.try_into().map(|(id, name, driver, address, parent)| {
            gpus.push(Gpu { id, name, driver, address, parent, ..Gpu::default() })
        })
    })?;
    for (at, gpu) in gpus.iter_mut().enumerate() {
        gpu.facts = facts(connection, Some(gpu.id))?;
        gpu.sets = sets(connection, Some(gpu.id), |id, set, metric| places.extend([(id, (Some(at), set, metric))]))?;
    }
    let host =
        sets(connection, None, |id, set, metric| places.extend((set == 0).then_some((id, (None, set, metric)))))?;
    let set = gpus.iter().flat_map(|gpu| &gpu.sets).find(|set| set.on_request).map(|set| set.name.clone());
    let origin = Origin { set, ..origin };
    let (host, gpus) = (host.into_iter().next().unwrap_or_default(), gpus.into_iter().map(Arc::new).collect());
    Ok((Catalog { origin, facts: facts(connection, None)?, host, gpus }, places))
}

pub(super) fn check_version(connection: &Connection) -> Result<(), Error> {
    match connection.query_row("PRAGMA user_version", [], |row| row.get::<_, i64>(0))? {
        found if found > VERSION.into() => Err(Error::NewerRecording { found, known: VERSION }),
        1.. => Ok(()),
        _ => Err(Error::Damaged("it has no format version".into())),
    }
}

pub(crate) fn read(path: &Path, name: &str) -> Result<Samples, Error> {
    let (connection, scratch) = connect(path)?;
    connection.execute_batch("PRAGMA trusted_schema = OFF; BEGIN")?;
    check_version(&connection)?;
    if connection.table_exists(None, "summary").map_err(damaged)? {
        return Err(Error::OnlySummary);
    }
    let mut about: BTreeMap<String, String> = BTreeMap::new();
    each(&connection, "SELECT key, CAST(value AS TEXT) FROM about WHERE value NOT NULL", [], |row| {
        row.try_into().map(|pair| about.extend::<[(String, String); 1]>([pair]))
    })?;
    let origin = Origin {
        simulated: about.get("simulated").is_some_and(|value| value == "1"),
        replay: Some(name.into()),
        set: None,
    };
    let (catalog, places) = catalog(&connection, origin)?;
    let mut reasons = FxHashMap::default();
    each(&connection, "SELECT id, text FROM reasons", [], |row| {
        row.try_into().map(|(id, text): (i64, String)| reasons.extend([(id, Reason::from(text))]))
    })?;
    let last: i64 =
        connection.query_row("SELECT coalesce(max(id), 0) FROM samples", [], |row| row.get(0)).map_err(damaged)?;
    connection.execute_batch("COMMIT")?;

    let about = About {
        format: "gpusight recording",
        producer: about.remove("producer"),
        producer_version: about.remove("producer_version"),
        schema_version: Some(VERSION.to_string()),
        ..About::default()
    };
    let catalog = Arc::new(catalog);
    let mut reader = Reader {
        connection,
        _scratch: scratch,
        catalog: catalog.clone(),
        places,
        reasons,
        read_to: 0,
        last,
        time_ns: -Interval::LIMIT,
    };
    let batches = std::iter::from_fn(move || match reader.batch() {
        Ok(samples) => (!samples.is_empty()).then(|| samples.into_iter().map(Ok).collect()),
        Err(error) => {
            reader.read_to = reader.last;
            Some(vec![Err(error)])
        }
    });
    Ok(Samples {
        about,
        catalog,
        diagnostics: Vec::new(),
        count: last.unsigned_abs(),
        rest: Box::new(batches.flatten()),
    })
}

impl Reader {
    fn reason(&self, id: Option<i64>) -> Option<Reason> {
        id.map(|id| self.reasons.get(&id).cloned().unwrap_or("the recording gives no reason".into()))
    }

    fn batch(&mut self) -> Result<Vec<Sample>, Error> {
        let (mut samples, absent) = (BTreeMap::new(), Reason::from("it was not recorded then"));
        let sql =
            "SELECT id, time_ns, utc_ns, duration_ns, is_gap FROM samples WHERE id > ? AND id <= ? ORDER BY id LIMIT ?";
        each(&self.connection, sql, [self.read_to, self.last, BATCH], |row| {
            let (id, time_ns, utc_ns, duration_ns, is_gap): (i64, _, _, _, _) = row.try_into()?;
            let gpus = self
                .catalog
                .gpus
                .iter()
                .map(|gpu| GpuSample { note: None, ..GpuSample::missing(gpu, &[], &absent) })
                .collect();
            let (catalog, host) = (self.catalog.clone(), Readings::missing(&self.catalog.host, &absent));
            samples
                .insert(id, Sample { catalog, time_ns, utc_ns, duration_ns, host, gpus, is_gap, notices: Vec::new() });
            Ok(())
        })?;
        for (id, sample) in &samples {
            let sane = 0..Interval::LIMIT / 2;
            if !(self.time_ns..sane.end).contains(&sample.time_ns)
                || sample.time_ns < -sane.end
                || !sane.contains(&sample.duration_ns)
                || sample.utc_ns.is_some_and(|utc| !(0..Interval::LIMIT).contains(&utc))
            {
                return Err(Error::Damaged(format!("the time of sample {id} is impossible")));
            }
            self.time_ns = sample.time_ns;
        }
        let range = [self.read_to, samples.last_key_value().map_or(self.read_to, |last| *last.0)];
        self.read_to = range[1];
        self.readings(&mut samples, range, &absent)?;
        self.processes(&mut samples, range)?;
        Ok(samples.into_values().collect())
    }

    fn readings(&self, samples: &mut BTreeMap<i64, Sample>, range: [i64; 2], absent: &Reason) -> Result<(), Error> {
        each(
            &self.connection,
            "SELECT sample, counter, value, reason FROM readings WHERE sample > ? AND sample <= ?",
            range,
            |row| {
                let (sample, counter, value, reason): (i64, i64, Option<f64>, _) = row.try_into()?;
                let (Some(sample), Some(&(gpu, set, metric))) = (samples.get_mut(&sample), self.places.get(&counter))
                else {
                    return Ok(());
                };
                let readings = match gpu.map(|gpu| &mut sample.gpus[gpu]) {
                    None => &mut sample.host,
                    Some(GpuSample { gpu, sets, .. }) => {
                        let at = sets
                            .iter()
                            .position(|readings| Arc::ptr_eq(&readings.set, &gpu.sets[set]))
                            .unwrap_or(sets.len());
                        sets.extend((at == sets.len()).then(|| Readings::missing(&gpu.sets[set], absent)));
                        &mut sets[at]
                    }
                };
                readings.values[metric] = value
                    .filter(|value| value.is_finite())
                    .ok_or_else(|| self.reason(reason).unwrap_or(absent.clone()));
                Ok(())
            },
        )
    }

    fn processes(&self, samples: &mut BTreeMap<i64, Sample>, range: [i64; 2]) -> Result<(), Error> {
        fn of<'a>(
            samples: &'a mut BTreeMap<i64, Sample>,
            row: &Row<'_>,
        ) -> rusqlite::Result<Option<&'a mut GpuSample>> {
            let (sample, id): (i64, u32) = (row.get(0)?, row.get(1)?);
            Ok(samples.get_mut(&sample).and_then(|sample| sample.gpus.iter_mut().find(|gpu| gpu.gpu.id == id)))
        }
        each(
            &self.connection,
            "SELECT sample, gpu, note, no_processes FROM gpu_samples WHERE sample > ? AND sample <= ?",
            range,
            |row| {
                if let Some(gpu) = of(samples, row)? {
                    (gpu.note, gpu.processes) =
                        (self.reason(row.get(2)?), self.reason(row.get(3)?).map_or(Ok(Vec::new()), Err));
                }
                Ok(())
            },
        )?;
        each(
            &self.connection,
            "SELECT sample, gpu, context, share, busy FROM contexts WHERE sample > ? AND sample <= ?",
            range,
            |row| {
                let context = Context { id: row.get(2)?, share: row.get(3)?, busy: row.get(4)? };
                of(samples, row).map(|gpu| gpu.into_iter().for_each(|gpu| gpu.contexts.push(context)))
            },
        )?;
        let sql = "SELECT sample, gpu, pid, name, busy, engine, memory_bytes, followed FROM processes WHERE sample > ? AND sample <= ?";
        each(&self.connection, sql, range, |row| {
            let (_, _, pid, name, busy, engine, memory, followed): (i64, i64, _, _, _, _, Option<i64>, _) =
                row.try_into()?;
            if let Some(GpuSample { processes: Ok(processes), .. }) = of(samples, row)? {
                processes.push(Client {
                    pid,
                    name,
                    busy,
                    engine,
                    memory_bytes: memory.map(i64::unsigned_abs),
                    followed,
                });
            }
            Ok(())
        })
    }
}
