//! The default report: for each GPU, one table of all its work.

use gpusight_analysis::{Gpu, gpus, sums};
use gpusight_model::units::{duration, percent, share};
use gpusight_model::{Interval, Trace};

use super::{Options, shape_cells, work_names};
use crate::output::table::{Cell, Column, Table};

pub fn table(trace: &Trace, options: &Options<'_>) -> Table {
    let mut columns = vec![
        Column::hidden("device"),
        Column::hidden("kind"),
        Column::new("name", "Name"),
        Column::new("share_percent", "Share"),
        Column::new("count", "Count"),
        Column::new("total_ns", "Total"),
        Column::new("median_ns", "Median"),
        Column::new("p95_ns", "p95"),
        Column::new("max_ns", "Max"),
    ];
    if options.by_grid {
        columns.extend([Column::new("grid", "Grid"), Column::new("block", "Block")]);
    }
    let name = work_names(trace);
    let section = |gpu: &Gpu<'_>| {
        let sums = sums::work(gpu, options.by_grid);
        let total = sums.iter().map(|(_, summary)| summary.total).sum();
        let rows = sums.iter().map(|(work, summary)| {
            let mut row = vec![Cell::Id(gpu.device.id.into()), Cell::Text(work.noun.into()), name(work.name)];
            row.extend([Cell::Percent(share(summary.total, total)), Cell::Count(summary.count)]);
            row.extend([summary.total, summary.median.round() as i64, summary.p95, summary.max].map(Cell::Ns));
            if options.by_grid {
                row.extend(shape_cells(work.shape));
            }
            row
        });
        let union = gpu.busy();
        let (busy, span) = (union.covered(), union.hull().map_or(0, Interval::duration));
        let mut title = format!(
            "{}, busy {} of {} ({})",
            gpu.device.title(),
            duration(busy),
            duration(span),
            percent(share(busy, span))
        );
        if share(total - busy, busy) >= 1.0 {
            title += &format!("; work overlaps, and adds up to {}", duration(total));
        }
        (title, rows.collect())
    };
    Table::in_sections(columns, gpus(trace).iter().map(section))
}
