//! All plots of one trace.

use gpusight_analysis::diagnosis::GpuTime;
use gpusight_analysis::ranking::Ranking;
use gpusight_analysis::{Gpu, Habits, Job, memory};
use rayon::prelude::*;

use super::{ColourBy, Subject, memops, steps, summary, timeline};
use crate::{DrawError, ImageFormat, Palette, Scene};

/// With more panels than this, a picture would be too tall for any viewer.
pub const MAX_GPUS: usize = 32;

/// What the user may choose about the plots.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    /// The percentage of a GPU's kernel and graph time above which a kernel gets a row.
    pub threshold: f64,
    /// What a launch's colour stands for.
    pub colour_by: ColourBy,
    /// The colours.
    pub palette: Palette,
}

impl Default for Look {
    fn default() -> Self {
        Self { threshold: 2.0, colour_by: ColourBy::default(), palette: Palette::default() }
    }
}

/// One plot.
pub struct Plot {
    /// The end of its file's name.
    pub name: &'static str,
    /// The picture, if the trace has anything for it.
    pub bytes: Option<Vec<u8>>,
    /// What the trace lacks if not.
    pub lacking: String,
}

/// The plots of a trace, and the rows that each GPU has in them.
pub struct Plots {
    /// The plots.
    pub plots: Vec<Plot>,
    /// The rows.
    pub rankings: Vec<Ranking>,
}

type Draw<'a> = &'a (dyn Fn() -> Option<Scene> + Sync);

/// `times` are those of `gpus`, and `name` is what the pictures call the trace.
pub fn all(
    job: &Job<'_>,
    gpus: Vec<Gpu<'_>>,
    times: &[GpuTime],
    name: &str,
    look: Look,
    format: ImageFormat,
) -> Result<Plots, DrawError> {
    let slow =
        |(gpu, time): (&Gpu<'_>, &GpuTime)| Habits::of(gpu, &job.classes).slow_launches(gpu, time.steps.as_ref());
    let (slow, rankings): (Vec<_>, Vec<_>) = rayon::join(
        || gpus.par_iter().zip(times).map(slow).collect(),
        || gpus.par_iter().map(|gpu| Ranking::of(gpu, look.threshold)).collect(),
    );
    let gpus: Vec<_> = gpus.into_iter().zip(rankings).collect();
    let subject = Subject::new(job.trace, name, &gpus, look.threshold);
    let no_allocations = match job.trace.about.is_of_nsys {
        true => format!("allocations; nsys records them with {}", memory::RECORDING_OPTION),
        false => "allocations that gpusight reads".into(),
    };
    let plots: [(&str, Draw<'_>, &str); 5] = [
        ("timeline", &|| timeline::timeline(&subject, &slow, look.colour_by, look.palette), "GPU work"),
        ("summary", &|| summary::summary(&subject), "kernels or graphs"),
        ("memops", &|| memops::memops(&subject), "copies or memsets"),
        ("memory", &|| super::memory::memory(&subject, &memory::usage(job.trace)), &no_allocations),
        ("steps", &|| steps::steps(job, times, name), "steps that repeat for most of the run"),
    ];
    let plot = |&(name, draw, lacking): &(&'static str, Draw<'_>, &str)| {
        Ok(Plot { name, bytes: draw().map(|scene| format.encode(&scene)).transpose()?, lacking: lacking.into() })
    };
    let of_log: [(&str, Draw<'_>, &str); 1] = [(
        "telemetry",
        &|| super::telemetry::telemetry(job, gpus.iter().map(|gpu| &gpu.0).zip(times), name),
        "readings",
    )];
    let about = &job.trace.about;
    let of_trace = plots.iter().filter(|_| !about.counters_only);
    let plots = Vec::from_iter(of_trace.chain(of_log.iter().filter(|_| about.counters_only || about.has_telemetry)));
    let plots = plots.into_par_iter().map(plot).collect::<Result<_, _>>()?;
    Ok(Plots { plots, rankings: gpus.into_iter().map(|gpu| gpu.1).collect() })
}
