//! The gaps in each GPU's work, the longest first, each with its main cause.

use gpusight_analysis::{Gpu, Job, gpus, idle};
use gpusight_model::Trace;
use gpusight_model::units::{counted, duration};

use super::{Options, work_names};
use crate::output::table::{Cell, Column, Table};

/// People get this many rows for each GPU; programs get all.
const MOST_SHOWN: usize = 25;

pub fn table(trace: &Trace, options: &Options<'_>) -> Table {
    let columns = [
        Column::hidden("device"),
        Column::new("start_ns", "Start"),
        Column::new("duration_ns", "Duration"),
        Column::new("cause_ns", "Of which"),
        Column::new("cause_kind", "Kind"),
        Column::new("cause", "Cause"),
        Column::hidden("range"),
        Column::new("next", "Next work"),
    ];
    let (job, work_name) = (Job::new(trace), work_names(trace));
    let name = |cause| {
        Some(&job.cause(cause).name).filter(|name| !name.is_empty()).map_or(Cell::Unknown, |name| Cell::name(name))
    };
    let section = |gpu: &Gpu<'_>| {
        let mut gaps = Vec::new();
        idle::gaps(&job, gpu, options.least_gap_ns, |gap| {
            gaps.extend((!gap.filtered).then_some((gap.time, gap.main, gap.next)))
        });
        gaps.sort_by_key(|gap| -gap.0.duration());
        let (least, total) = (duration(options.least_gap_ns), duration(gaps.iter().map(|gap| gap.0.duration()).sum()));
        let longest = if gaps.len() > MOST_SHOWN { format!("the {MOST_SHOWN} longest of ") } else { String::new() };
        let title = format!(
            "{}: {longest}{} of {least} or more, {total} in all",
            gpu.device.title(),
            counted(gaps.len(), "gap")
        );
        let rows = gaps.into_iter().map(|(time, main, next)| {
            vec![
                Cell::Id(gpu.device.id.into()),
                Cell::Moment(time.start),
                Cell::Ns(time.duration()),
                Cell::Ns(main.ns),
                Cell::Text(job.cause(main.cause).activity.key().into()),
                name(main.cause),
                main.range.map_or(Cell::Unknown, name),
                work_name(trace.ops[gpu.get(next).what].name),
            ]
        });
        (title, rows.collect())
    };
    Table::in_sections(columns, gpus(trace).iter().map(section)).showing_at_most(MOST_SHOWN)
}
