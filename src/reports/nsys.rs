//! nsys's reports. In CSV their columns, units and rounding are those of `nsys stats`, so that scripts can switch.

use gpusight_analysis::sums::{self, RangeName};
use gpusight_analysis::{Launches, Summary, labels, projection};
use gpusight_model::units::share;
use gpusight_model::{Calls, Trace};

use super::{shape_cells, work_names};
use crate::output::table::{Cell, Column, Table};

/// The five statistics that nearly every report has: in nsys's words, in our keys, and in our headings.
const STATISTICS: [(&str, &str, &str); 5] = [
    ("Avg", "mean", "Mean"),
    ("Med", "median", "Median"),
    ("Min", "min", "Min"),
    ("Max", "max", "Max"),
    ("StdDev", "stddev", "StdDev"),
];

fn time_columns(nsys_prefix: &str, key_prefix: &str) -> [Column; 5] {
    STATISTICS.map(|(nsys, key, heading)| {
        Column::new(&format!("{key_prefix}{key}_ns"), heading).in_csv(&format!("{nsys_prefix}{nsys} (ns)"))
    })
}

fn time_cells(summary: &Summary) -> [Cell; 5] {
    [
        Cell::AboutNs(summary.mean()),
        Cell::AboutNs(summary.median),
        Cell::Ns(summary.min),
        Cell::Ns(summary.max),
        Cell::AboutNs(summary.stddev),
    ]
}

/// The usual report: share, total, count and statistics, then the columns that say of what.
fn durations<K>(
    rows: &[(K, Summary)],
    count: &str,
    naming: impl IntoIterator<Item = Column>,
    mut name: impl FnMut(&K) -> Vec<Cell>,
) -> Table {
    let first = [
        Column::new("share_percent", "Share").in_csv("Time (%)"),
        Column::new("total_ns", "Total").in_csv("Total Time (ns)"),
        Column::new("count", "Count").in_csv(count),
    ];
    let total = rows.iter().map(|(_, summary)| summary.total).sum();
    let rows = rows.iter().map(|(key, summary)| {
        let first = [Cell::Percent(share(summary.total, total)), Cell::Ns(summary.total), Cell::Count(summary.count)];
        first.into_iter().chain(time_cells(summary)).chain(name(key)).collect()
    });
    Table::new(first.into_iter().chain(time_columns("", "")).chain(naming), rows)
}

fn name_column(nsys: &str) -> Column {
    Column::new("name", nsys).in_csv(nsys)
}

/// Cells for these names, in order.
fn name_cells<'a>(names: impl Iterator<Item = &'a str> + Clone) -> impl Iterator<Item = Cell> {
    labels::of_text(names.clone()).into_iter().zip(names).map(|(label, full)| Cell::Name { full: full.into(), label })
}

pub fn kernels(trace: &Trace, by_shape: bool) -> Table {
    let shape = [Column::new("grid", "Grid").in_csv("GridXYZ"), Column::new("block", "Block").in_csv("BlockXYZ")];
    let naming = shape.into_iter().filter(|_| by_shape).chain([name_column("Name")]);
    let name = work_names(trace);
    durations(&sums::kernels(trace, by_shape), "Instances", naming, |kernel| {
        shape_cells(kernel.shape).into_iter().filter(|_| by_shape).chain([name(kernel.name)]).collect()
    })
}

pub fn calls(trace: &Trace, calls: &Calls, shown: fn(&str) -> &str) -> Table {
    let rows = sums::calls(trace, calls);
    let mut names = name_cells(rows.iter().map(|(name, _)| shown(&trace.names[*name])));
    durations(&rows, "Num Calls", [name_column("Name")], |_| Vec::from_iter(names.next()))
}

pub fn copy_times(trace: &Trace) -> Table {
    let name = work_names(trace);
    durations(&sums::copy_times(trace), "Count", [name_column("Operation")], |copy| vec![name(copy.name)])
}

pub fn copy_sizes(trace: &Trace) -> Table {
    let first =
        [Column::new("total_bytes", "Total").in_csv("Total (MB)"), Column::new("count", "Count").in_csv("Count")];
    let statistics = STATISTICS
        .map(|(nsys, key, heading)| Column::new(&format!("{key}_bytes"), heading).in_csv(&format!("{nsys} (MB)")));
    let name = work_names(trace);
    let rows = sums::copy_sizes(trace).into_iter().map(|(copy, size)| {
        let statistics = [size.mean(), size.median, size.min as f64, size.max as f64, size.stddev].map(Cell::Bytes);
        [Cell::Bytes(size.total as f64), Cell::Count(size.count)]
            .into_iter()
            .chain(statistics)
            .chain([name(copy.name)])
            .collect()
    });
    Table::new(first.into_iter().chain(statistics).chain([name_column("Operation")]), rows)
}

fn style_column() -> Column {
    Column::new("style", "Style").in_csv("Style")
}

fn style(range: &RangeName) -> Cell {
    Cell::Text(if range.push_pop { "PushPop" } else { "StartEnd" }.into())
}

pub fn ranges(trace: &Trace) -> Table {
    let rows = sums::ranges(trace);
    let mut names = name_cells(rows.iter().map(|(range, _)| range.qualified.as_str()));
    durations(&rows, "Instances", [style_column(), name_column("Range")], |range| {
        [style(range)].into_iter().chain(names.next()).collect()
    })
}

pub fn projections(trace: &Trace) -> Table {
    let mut columns = vec![
        name_column("Range"),
        style_column(),
        Column::new("total_ns", "On GPU").in_csv("Total Proj Time (ns)"),
        Column::new("host_total_ns", "On host").in_csv("Total Range Time (ns)"),
        Column::new("count", "Count").in_csv("Range Instances"),
    ];
    columns.extend(time_columns("Proj ", ""));
    columns.extend([
        Column::new("launches", "Launches").in_csv("Total GPU Ops"),
        Column::hidden("mean_launches").in_csv("Avg GPU Ops"),
        Column::hidden("mean_depth").in_csv("Avg Range Lvl"),
        Column::hidden("mean_children").in_csv("Avg Num Child"),
    ]);
    let ranges = projection::project(trace, &Launches::link(trace));
    let names = name_cells(ranges.iter().map(|range| range.name.qualified.as_str()));
    let rows = ranges.iter().zip(names).map(|(range, name)| {
        let on_gpu = &range.on_gpu;
        let mut row = vec![
            name,
            style(&range.name),
            Cell::Ns(on_gpu.total),
            Cell::Ns(range.on_host_ns),
            Cell::Count(on_gpu.count),
        ];
        row.extend(time_cells(on_gpu));
        row.push(Cell::Count(range.launches));
        row.extend(
            [range.launches, range.depths, range.children].map(|sum| Cell::Mean(sum as f64 / on_gpu.count as f64)),
        );
        row
    });
    Table::new(columns, rows)
}

pub fn latencies(trace: &Trace) -> Table {
    let mut columns = vec![
        Column::hidden("pid").in_csv("PID"),
        Column::new("tid", "Thread").in_csv("TID"),
        Column::new("cuda_device", "GPU").in_csv("DevId"),
        Column::new("count", "Count").in_csv("Count"),
        Column::new("queued_count", "Queued").in_csv("QCount"),
    ];
    // Twenty statistics fit no screen, so people get the medians.
    for (letter, part, title) in
        [("T", "total", "Total"), ("A", "api", "Call"), ("Q", "queue", "Queue"), ("K", "kernel", "Kernel")]
    {
        columns.extend(STATISTICS.map(|(nsys, key, _)| {
            let full_key = format!("{part}_{key}_ns");
            let column = if key == "median" {
                Column::new(&full_key, &format!("{title} median"))
            } else {
                Column::hidden(&full_key)
            };
            column.in_csv(&format!("{letter}{nsys} (ns)"))
        }));
    }
    columns.extend([Column::new("api", "Call").in_csv("API Name"), name_column("Kernel Name")]);

    let name = work_names(trace);
    let rows = sums::latencies(trace, &Launches::link(trace)).into_iter().map(|launch| {
        let mut row = Vec::from([launch.thread.pid, launch.thread.tid, launch.ordinal].map(|id| Cell::Id(id.into())));
        row.extend([launch.total.count, launch.queue.map_or(0, |queue| queue.count)].map(Cell::Count));
        for part in [Some(launch.total), Some(launch.api), launch.queue, Some(launch.run)] {
            let none = [Cell::Unknown, Cell::Unknown, Cell::Unknown, Cell::Unknown, Cell::NoDeviation];
            row.extend(part.map_or(none, |summary| time_cells(&summary)));
        }
        row.extend([Cell::Text(launch.call.into()), name(launch.kernel)]);
        row
    });
    Table::new(columns, rows)
}
