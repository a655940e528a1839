//! Results as OACIS takes them: files of fixed names in the current folder, and numbers in `_output.json`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gpusight_analysis::diagnosis::{Diagnosis, GpuTime};
use gpusight_analysis::findings::Kind;
use gpusight_analysis::telemetry::Energy;
use gpusight_analysis::{Job, gpus};
use gpusight_model::{Needs, Trace};
use gpusight_render::plots::Look;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::input::{self, Loaded, ReadArgs, StepArg};
use crate::output::{console, files};
use crate::{bundle, pages};

/// Where an analyzer finds its run, or a folder for each run of its parameter set.
pub const INPUT: &str = "_input";
const OUTPUT: &str = "_output.json";
const KEY: &str = "gpusight";

/// Every run has the same keys, since OACIS offers those of one. What is not known is null.
fn numbers(trace: &Trace, diagnosis: &Diagnosis) -> Map<String, Value> {
    let sum = |part: &dyn Fn(&GpuTime) -> i64| json!(diagnosis.gpus.iter().map(part).reduce(|a, b| a + b));
    let steps = diagnosis.steps();
    let energy = steps.map(|(gpu, steps)| Energy::of(trace, gpu.device.id, steps)).unwrap_or_default();
    let mut numbers = vec![
        ("gpus".into(), json!(diagnosis.gpus.len())),
        ("span_ns".into(), sum(&|gpu| gpu.span.duration())),
        ("busy_ns".into(), sum(&|gpu| gpu.breakdown.busy_ns())),
        ("step_count".into(), json!(steps.map_or(0, |(_, steps)| steps.summary.count))),
        ("step_median_ns".into(), json!(steps.map(|(_, steps)| steps.summary.median.round() as i64))),
        ("step_energy_joules".into(), json!(energy.gpu)),
    ];
    for (at, part) in ["compute", "exposed_communication", "exposed_copy", "idle"].iter().enumerate() {
        numbers.push((format!("{part}_ns"), sum(&|gpu| gpu.breakdown.parts()[at])));
    }
    for kind in Kind::ALL.into_iter().filter(|kind| kind.has_cost()) {
        let all = diagnosis.findings.iter().flat_map(|outer| outer.includes.iter().chain([outer]));
        let cost: i64 = all.filter(|found| found.kind == kind).map(|found| found.cost_ns).sum();
        numbers.push((
            format!("finding_{}_ns", kind.key().replace('-', "_")),
            json!((!diagnosis.gpus.is_empty()).then_some(cost)),
        ));
    }
    Map::from_iter(numbers)
}

/// Each number's median over the runs that have it; the lower of the middle two.
fn medians(runs: &[Map<String, Value>]) -> Value {
    let median = |key: &String| {
        let mut values: Vec<_> = runs.iter().filter_map(|run| Some((run[key].as_f64()?, &run[key]))).collect();
        values.sort_by(|a, b| a.0.total_cmp(&b.0));
        (key.clone(), values.get(values.len().saturating_sub(1) / 2).map_or(Value::Null, |value| value.1.clone()))
    };
    Value::from_iter([("runs".into(), json!(runs.len()))].into_iter().chain(runs[0].keys().map(median)))
}

/// The simulator's own values keep their order and every digit.
fn merged(theirs: &str, ours: &Value) -> serde_json::Result<String> {
    let theirs = Some(theirs.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
    let entries = match serde_json::from_str(theirs)? {
        Value::Object(object) => {
            let raw: HashMap<String, &RawValue> = serde_json::from_str(theirs)?;
            object.keys().filter(|key| *key != KEY).map(|key| format!("  {}: {},\n", json!(key), raw[key])).collect()
        }
        // OACIS would put it there too.
        _ => format!("  \"result\": {theirs},\n"),
    };
    Ok(format!("{{\n{entries}  \"{KEY}\": {ours}\n}}\n"))
}

fn merge(ours: &Value) -> Result<()> {
    let theirs = match fs::read_to_string(OUTPUT) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
        read => read.context(OUTPUT)?,
    };
    let text = merged(&theirs, ours).with_context(|| format!("{OUTPUT} is left as it is, since it is not JSON"))?;
    files::write(Path::new(OUTPUT), text.as_bytes())
}

/// The traces at `path`: its own, or one in each of its folders.
fn runs(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() || input::holds_trace(path) {
        return Ok(vec![path.into()]);
    }
    let folders = |path: &Path| {
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        Vec::from_iter(entries.map(|entry| entry.path()).filter(|path| path.is_dir()))
    };
    let near =
        folders(path).into_iter().flat_map(|own| if input::holds_trace(&own) { vec![own] } else { folders(&own) });
    let mut runs: Vec<_> = near.filter(|folder| input::holds_trace(folder)).collect();
    runs.sort();
    ensure!(
        !runs.is_empty(),
        "{}: there is no trace; have the simulator keep it with `record --oacis -o trace`, and check the analyzer's \
         \"Files to Copy\"",
        path.display()
    );
    Ok(runs)
}

fn numbers_of(loaded: &Loaded, step: &StepArg) -> Result<Map<String, Value>> {
    let (job, gpus) = (Job::new(&loaded.trace), gpus(&loaded.trace));
    let diagnosis = Diagnosis::of(&job, &gpus, step.name(), true).with_context(|| loaded.path.display().to_string())?;
    Ok(numbers(&loaded.trace, &diagnosis))
}

/// Writes it all for one run.
pub fn of_run(loaded: &Loaded) -> Result<()> {
    let step = StepArg::default();
    show(loaded, &step, &ReadArgs::default(), Look::default())?;
    // Whether the simulation has failed is the simulator's to say.
    merge(&medians(&[numbers_of(loaded, &step)?])).unwrap_or_else(|error| console::warning(&format!("{error:#}")));
    Ok(())
}

fn show(loaded: &Loaded, step: &StepArg, read: &ReadArgs, look: Look) -> Result<()> {
    let job = Job::new(&loaded.trace);
    bundle::write(&job, pages::viewer(step, read, loaded, &job)?, look, Path::new(""), [KEY, "gpusight_report.html"])
}

/// The same for the runs at `path`. Of several, the pictures are of the one with the median span.
pub fn of_runs(path: &Path, step: &StepArg, read: &ReadArgs, look: Look) -> Result<()> {
    let paths = runs(path)?;
    let all = paths.iter().map(|path| numbers_of(&read.load(path, Needs::ALL)?, step)).collect::<Result<Vec<_>>>()?;
    let medians = medians(&all);
    let middle = &paths[all.iter().position(|run| run["span_ns"] == medians["span_ns"]).unwrap_or(0)];
    if paths.len() > 1 {
        console::note(&format!(
            "the numbers are medians of {} runs, and the pictures of {}",
            paths.len(),
            middle.display()
        ));
    }
    show(&read.load(middle, Needs::ALL)?, step, read, look)?;
    merge(&medians)
}
