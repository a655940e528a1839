//! Hardware metrics, which nsys samples under `--gpu-metrics-devices`: one row for each metric of each sample.

use std::collections::BTreeMap;

use gpusight_model::{Counter, Unit};
use rustc_hash::FxHashMap;

use super::Reader;
use crate::Error;
use crate::sqlite::Column;

pub(super) fn read(reader: &mut Reader<'_>) -> Result<(), Error> {
    let (type_id, metric_id) = (Column::integer("typeId"), Column::integer("metricId"));
    let mut names = BTreeMap::new();
    reader.database.read("TARGET_INFO_GPU_METRICS", &[type_id, metric_id, Column::text("metricName")], |row| {
        names.extend(row.text(2).map(|name| ((row.number(0), row.number(1)), name.into_owned())));
    })?;

    let mut samples: FxHashMap<(i64, i64), Vec<(i64, i64)>> = FxHashMap::default();
    let columns = [type_id, metric_id, Column::integer("timestamp").required(), Column::integer("value")];
    reader.database.scan("GPU_METRICS", &columns, reader.progress, |row| {
        if let (Some(time), Some(value)) = (reader.timing.accept(row.number(2), row.number(2))?, row.optional(3)) {
            samples.entry((row.number(0), row.number(1))).or_default().push((time.start, value));
        }
        Ok(())
    })?;

    for (key, mut samples) in BTreeMap::from_iter(samples) {
        let name = names.remove(&key).unwrap_or_else(|| format!("metric {}", key.1));
        // Clocks are in hertz and were cut to 32 signed bits, so above 2.1 GHz they are stored as negative.
        let wraps = name.contains("Clock Frequency");
        samples.sort_by_key(|sample| sample.0);
        // The first sample has none before it to count cycles from, and is then negative too, but means nothing.
        if wraps && samples[0].1 < 0 {
            samples.remove(0);
        }
        // Newer exports give the unit in brackets. In older ones, all but the clocks are percentages.
        let is_percent =
            name.contains('%') || !name.contains('[') && samples.iter().all(|sample| (0..=100).contains(&sample.1));
        let unit = if wraps {
            Unit::Hertz
        } else if is_percent {
            Unit::Percent
        } else {
            Unit::None
        };
        let unwrapped = |value: i64| if wraps && value < 0 { f64::from(value as u32) } else { value as f64 };
        let (times, values) = samples.into_iter().map(|(time, value)| (time, unwrapped(value))).unzip();
        // The low byte of a type is the machine's number for the GPU.
        let device = reader.devices.id_of_machine(key.0 as u32 & 0xff);
        reader.trace.counters.push(Counter { name, unit, device, times, values, ..Counter::default() });
    }
    Ok(())
}
