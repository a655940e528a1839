//! Each step of each GPU, and where its time went.

use anyhow::Result;
use gpusight_analysis::diagnosis::GpuTime;
use gpusight_analysis::{Job, gpus};
use gpusight_model::Trace;

use super::Options;
use crate::output::table::{Cell, Column, Table};

pub fn table(trace: &Trace, options: &Options<'_>) -> Result<Table> {
    let columns = [
        Column::hidden("device"),
        Column::new("step", "Step"),
        Column::new("phase", "Phase"),
        Column::new("start_ns", "Start"),
        Column::new("duration_ns", "Duration"),
        Column::new("compute_ns", "Compute"),
        Column::new("exposed_communication_ns", "Exposed comm."),
        Column::new("exposed_copy_ns", "Exposed copies"),
        Column::new("idle_ns", "Idle"),
        Column::new("name", "Range"),
    ];
    let job = Job::new(trace);
    let section = |gpu: &GpuTime| {
        let steps = gpu.steps.as_ref()?;
        let rows = steps.all.iter().zip(&gpu.step_breakdowns).enumerate().map(|(at, (step, breakdown))| {
            let phase = if at < steps.warm_up { "warm-up" } else { "steady" };
            let mut row = vec![Cell::Id(gpu.device.id.into()), Cell::Id(at as u64 + 1), Cell::Text(phase.into())];
            row.extend([Cell::Moment(step.time.start), Cell::Ns(step.time.duration())]);
            row.extend(breakdown.parts().map(Cell::Ns));
            row.push(step.label.map_or(Cell::Unknown, |label| Cell::name(&trace.names[trace.labels[label].name])));
            row
        });
        Some((format!("{}: {}", gpu.device.title(), steps.phrase(&job)), rows.collect()))
    };
    Ok(Table::in_sections(columns, GpuTime::of(&job, &gpus(trace), options.step)?.iter().filter_map(section)))
}
