//! Has an existing Dask cluster write the summaries. It does the scheduling and the retries.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use gpusight_model::Progress;
use serde_json::{Value, json};

use super::{Summary, Wish};
use crate::output::console;

/// As Nsight Systems' recipes have it.
const SCHEDULER_FILE: &str = "NSYS_DASK_SCHEDULER_FILE";

/// The arguments of Dask's `Client`.
pub struct Cluster(Value);

fn absolute(path: &std::path::Path) -> Result<String> {
    let whole = std::path::absolute(path)?.into_os_string().into_string();
    whole.map_err(|_| anyhow!("{}: a cluster takes only paths in UTF-8", path.display()))
}

impl Cluster {
    /// That of `--dask`, which is an address or a scheduler's file, or else that of the variable.
    pub fn find(given: Option<&str>) -> Result<Option<Self>> {
        let file = match given {
            Some(address) if !address.ends_with(".json") && !fs::metadata(address).is_ok_and(|file| file.is_file()) => {
                return Ok(Some(Self(json!({ "address": address }))));
            }
            _ => given
                .map(PathBuf::from)
                .or(env::var_os(SCHEDULER_FILE).filter(|path| !path.is_empty()).map(PathBuf::from)),
        };
        let Some(file) = file else { return Ok(None) };
        // Dask would wait for it for ever.
        let source = if given.is_some() { "--dask" } else { SCHEDULER_FILE };
        ensure!(
            file.is_file(),
            "{source} names {}, which is not there; start the scheduler with --scheduler-file, or leave that out to work here",
            file.display()
        );
        Ok(Some(Self(json!({ "scheduler_file": absolute(&file)? }))))
    }

    /// Summaries are read here, and only traces go to the workers.
    pub(super) fn summarize(
        &self,
        paths: &[PathBuf],
        wish: &Wish<'_>,
        progress: &dyn Progress,
    ) -> Result<Vec<Result<Summary>>> {
        let here = |path: &PathBuf| Summary::is_in(path).then(|| Summary::of(path, wish, &gpusight_model::Silent));
        let mut done = Vec::from_iter(paths.iter().map(here));
        let traces = (0..paths.len())
            .filter(|&at| done[at].is_none())
            .map(|at| Ok((at, absolute(&paths[at])?)))
            .collect::<Result<Vec<_>>>()?;
        progress.advance((paths.len() - traces.len()) as u64);
        if !traces.is_empty() {
            let folder = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR")?;
            let options = Vec::from_iter(wish.words().iter().map(|word| word.to_string_lossy().into_owned()));
            let order = json!({ "client": self.0, "binary": absolute(&env::current_exe()?)?, "options": options, "traces": traces, "folder": absolute(folder.path())? });
            run(&order, |at, failure| {
                let summary = || Summary::read(&folder.path().join(at.to_string()));
                done.get_mut(at)
                    .into_iter()
                    .for_each(|own| *own = Some(failure.map_or_else(summary, |why| Err(anyhow!("{why}")))));
                progress.advance(1);
            })?;
        }
        Ok(done
            .into_iter()
            .map(|summary| summary.unwrap_or_else(|| Err(anyhow!("the cluster did not answer for it"))))
            .collect())
    }
}

/// Gives `take` the number of each trace as it is done, and why it has failed, if it has.
fn run(order: &Value, mut take: impl FnMut(usize, Option<&str>)) -> Result<()> {
    let python = env::var_os("GPUSIGHT_PYTHON").filter(|path| !path.is_empty()).unwrap_or("python3".into());
    let mut command = Command::new(&python);
    command.args(["-c", include_str!("dask.py")]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut driver = command
        .spawn()
        .with_context(|| format!("cannot run {} for Dask; GPUSIGHT_PYTHON names another", python.display()))?;
    // If it has ended already, it has said why.
    let _ = driver.stdin.take().map(|mut input| input.write_all(order.to_string().as_bytes()));
    let mut fatal = None;
    for line in driver.stdout.take().into_iter().flat_map(|output| BufReader::new(output).lines()).map_while(Result::ok)
    {
        let said: Value = serde_json::from_str(&line).unwrap_or_default();
        said["trace"].as_u64().inspect(|&at| take(at as usize, said["failure"].as_str()));
        said["note"].as_str().inspect(|note| console::note(note));
        fatal = fatal.or(said["fatal"].as_str().map(String::from));
    }
    let status = driver.wait()?;
    ensure!(status.success(), "Dask: {}", fatal.unwrap_or(format!("{} ended with {status}", python.display())));
    Ok(())
}
