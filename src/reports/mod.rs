//! The tables that `stats` prints. A new one is a function and an entry in [`REPORTS`].

pub mod counters;
pub mod driver;
mod gaps;
mod nsys;
mod steps;
mod work;

use clap::builder::PossibleValue;
use gpusight_analysis::diagnosis;
use gpusight_model::{LaunchShape, NameId, Needs, Trace};

use crate::output::table::{Cell, Table};

/// The default report of a trace, of a file of counters, and of a capture of the driver.
pub const WORK: &str = "work";
pub const COUNTERS: &str = "counters";
pub const DRIVER: &str = "driver";

/// What the command line says about the reports' shape.
pub struct Options<'a> {
    pub by_grid: bool,
    pub step: Option<&'a str>,
    pub least_gap_ns: i64,
}

/// Which events a report sums up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Gpu,
    /// GPU work, but not graphs that were traced as a whole, although their kernels belong in it.
    GpuWithoutGraphs,
    Host,
}

#[derive(Clone)]
pub struct Report {
    pub name: &'static str,
    /// What nsys called it before 2023.
    old_name: Option<&'static str>,
    pub title: &'static str,
    /// What a trace lacks if the report is empty.
    pub subject: &'static str,
    pub scope: Scope,
    pub needs: Needs,
    pub build: fn(&Trace, &Options<'_>) -> anyhow::Result<Table>,
}

const REPORTS: &[Report] = &[
    Report {
        name: WORK,
        old_name: None,
        title: "All work of each GPU",
        subject: "GPU work",
        scope: Scope::Gpu,
        needs: Needs::WORK,
        build: |trace, options| Ok(work::table(trace, options)),
    },
    Report {
        name: "steps",
        old_name: None,
        title: "Each step, and where its time went",
        subject: "ranges, graphs or sequences of kernels that repeat for most of the run",
        scope: Scope::Gpu,
        needs: diagnosis::STEP_NEEDS,
        build: steps::table,
    },
    Report {
        name: "gaps",
        old_name: None,
        title: "The gaps in each GPU's work, with their causes",
        subject: "gaps as long as --min-gap",
        scope: Scope::Gpu,
        needs: diagnosis::GAP_NEEDS,
        build: |trace, options| Ok(gaps::table(trace, options)),
    },
    Report {
        name: COUNTERS,
        old_name: None,
        title: "The least, mean and greatest reading of each sampled counter",
        subject: "sampled counters",
        scope: Scope::Gpu,
        needs: Needs::COUNTERS,
        build: |trace, _| Ok(counters::table(trace)),
    },
    Report {
        name: DRIVER,
        old_name: None,
        title: "The kernel driver's calls and RPCs",
        subject: "calls of the kernel driver, which `stutter` and `record --driver` capture",
        scope: Scope::Host,
        needs: Needs::COUNTERS,
        build: |trace, _| Ok(driver::table(trace.driver.as_ref().unwrap_or(&Default::default()), |_| true)),
    },
    Report {
        name: "cuda_gpu_kern_sum",
        old_name: Some("gpukernsum"),
        title: "Kernels",
        subject: "kernels",
        scope: Scope::GpuWithoutGraphs,
        needs: Needs::COMPUTE,
        build: |trace, _| Ok(nsys::kernels(trace, false)),
    },
    Report {
        name: "cuda_gpu_kern_gb_sum",
        old_name: Some("gpukerngbsum"),
        title: "Kernels by grid and block",
        subject: "kernels",
        scope: Scope::GpuWithoutGraphs,
        needs: Needs::COMPUTE.and(Needs::SHAPES),
        build: |trace, _| Ok(nsys::kernels(trace, true)),
    },
    Report {
        name: "cuda_api_sum",
        old_name: Some("cudaapisum"),
        title: "CUDA calls",
        subject: "CUDA calls",
        scope: Scope::Host,
        needs: Needs::API_CALLS,
        build: |trace, _| Ok(nsys::calls(trace, &trace.api_calls, gpusight_analysis::sums::without_version)),
    },
    Report {
        name: "cuda_gpu_mem_time_sum",
        old_name: Some("gpumemtimesum"),
        title: "Copies and memsets by time",
        subject: "copies or memsets",
        scope: Scope::Gpu,
        needs: Needs::COPIES,
        build: |trace, _| Ok(nsys::copy_times(trace)),
    },
    Report {
        name: "cuda_gpu_mem_size_sum",
        old_name: Some("gpumemsizesum"),
        title: "Copies and memsets by size",
        subject: "copies or memsets",
        scope: Scope::Gpu,
        needs: Needs::COPIES,
        build: |trace, _| Ok(nsys::copy_sizes(trace)),
    },
    Report {
        name: "cuda_kern_exec_sum",
        old_name: Some("kernexecsum"),
        title: "Kernels from launch to end",
        subject: "kernels with their launch calls",
        scope: Scope::GpuWithoutGraphs,
        needs: Needs::COMPUTE.and(Needs::API_CALLS),
        build: |trace, _| Ok(nsys::latencies(trace)),
    },
    Report {
        name: "nvtx_sum",
        old_name: Some("nvtxsum"),
        title: "NVTX ranges",
        subject: "NVTX ranges",
        scope: Scope::Host,
        needs: Needs::ANNOTATIONS,
        build: |trace, _| Ok(nsys::ranges(trace)),
    },
    Report {
        name: "nvtx_gpu_proj_sum",
        old_name: None,
        title: "NVTX ranges projected onto the GPU",
        subject: "NVTX ranges that launched kernels, copies or memsets",
        scope: Scope::GpuWithoutGraphs,
        needs: Needs::WORK.and(Needs::API_CALLS).and(Needs::ANNOTATIONS),
        build: |trace, _| Ok(nsys::projections(trace)),
    },
    Report {
        name: "osrt_sum",
        old_name: Some("osrtsum"),
        title: "OS runtime calls",
        subject: "OS runtime calls",
        scope: Scope::Host,
        needs: Needs::OS_CALLS,
        build: |trace, _| Ok(nsys::calls(trace, &trace.os_calls, |name| name)),
    },
];

/// The report with this name, or none.
pub fn named(name: &str) -> Vec<Report> {
    REPORTS.iter().filter(|report| report.name == name).cloned().collect()
}

impl clap::ValueEnum for Report {
    fn value_variants<'a>() -> &'a [Self] {
        REPORTS
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name).aliases(self.old_name).help(self.title))
    }
}

/// Makes the cell for a name of GPU work.
fn work_names(trace: &Trace) -> impl Fn(NameId) -> Cell {
    let labels = gpusight_analysis::labels::of_work(trace, |_| false);
    move |name| Cell::Name { full: trace.names[name].into(), label: labels[&name].clone() }
}

fn shape_cells(shape: Option<LaunchShape>) -> [Cell; 2] {
    shape.map_or([Cell::Unknown, Cell::Unknown], |shape| [shape.grid, shape.block].map(Cell::Dimensions))
}
