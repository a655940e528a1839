//! What the machine to be profiled is, and has.

use gpusight_model::condition;

use crate::link::{Error, Link, Script};
use crate::{jetson, locate};

/// A capture does not begin with less room than this.
pub const LEAST_FREE_BYTES: u64 = 100_000_000;

/// An nsys on the target.
#[derive(Clone, Debug, Default)]
pub struct Nsys {
    /// Its absolute path.
    pub path: String,
    /// What it says that it is, if it runs.
    pub version: Option<String>,
    /// Whether the program that turns its stream into a report lies where packages put it.
    pub has_importer: bool,
    /// Whether the user has chosen it, by name or by the `PATH`.
    is_chosen: bool,
}

/// Where to look.
#[derive(Clone, Copy, Default)]
pub struct Places<'a> {
    /// The folder that stands for `/`.
    pub root: Option<&'a str>,
    /// The nsys to use.
    pub nsys: Option<&'a str>,
    /// The folder in which a run's own is made.
    pub scratch: Option<&'a str>,
}

/// The answers of `scripts/probe.sh`.
pub struct Target {
    answers: Vec<(String, String)>,
    /// The best first.
    pub installations: Vec<Nsys>,
}

impl Target {
    /// Asks the target.
    pub fn probe(link: &Link, places: Places<'_>) -> Result<Self, Error> {
        let script = Script::default()
            .set("root", places.root.unwrap_or_default())
            .set("nsys", places.nsys.unwrap_or_default())
            .set("scratch", places.scratch.unwrap_or_default())
            .set("folders", locate::linux_folders());
        let text = link.run(&script.then(include_str!("scripts/probe.sh")))?;
        let (mut answers, mut installations) = (Vec::new(), Vec::<Nsys>::new());
        for (key, value) in text.lines().filter_map(|line| line.split_once('\t')) {
            match (key, installations.last_mut()) {
                ("nsys" | "chosen-nsys", _) => {
                    installations.push(Nsys { path: value.into(), is_chosen: key != "nsys", ..Nsys::default() })
                }
                ("version", Some(nsys)) => nsys.version = Some(value.into()),
                ("importer", Some(nsys)) => nsys.has_importer = true,
                _ => answers.push((key.into(), value.trim().into())),
            }
        }
        // The copy within Nsight Compute gives that product's version.
        installations.sort_by_cached_key(|nsys| {
            let version = locate::newest_first(nsys.version.as_deref().unwrap_or_default());
            (nsys.version.is_none(), !nsys.is_chosen, !nsys.has_importer, nsys.path.contains("nsight-compute"), version)
        });
        Ok(Self { answers, installations })
    }

    /// Each answer of this key.
    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.answers.iter().filter(move |answer| answer.0 == key).map(|answer| answer.1.as_str())
    }

    /// The first.
    pub fn get<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.all(key).next()
    }

    /// Such as `Jetson AGX Orin`.
    pub fn module(&self) -> Option<String> {
        jetson::module(self.get("compatible"), self.get("model"))
    }

    /// Such as `36.4.3`.
    pub fn l4t(&self) -> Option<String> {
        jetson::l4t(self.get("release"), self.get("l4t-package"), self.get("kernel"))
    }

    /// Such as `6.2`.
    pub fn jetpack(&self) -> Option<String> {
        jetson::jetpack(&self.l4t()?, self.get("jetpack-package"))
    }

    /// Whether the user is root.
    pub fn is_root(&self) -> bool {
        self.get("uid") == Some("0")
    }

    /// What bears on a run's speed, by the names in [`condition`].
    pub fn conditions(&self) -> Vec<(String, String)> {
        let is_pinned = self.get("clocks").and_then(|range| range.split_once(' ')).map(|(low, high)| low == high);
        let conditions = [
            (condition::MODULE, self.module()),
            (condition::L4T, self.l4t()),
            (condition::JETPACK, self.jetpack()),
            (condition::POWER_MODE, self.get("power-mode").map(String::from)),
            (condition::CLOCKS, is_pinned.map(|is_pinned| if is_pinned { "pinned" } else { "free" }.into())),
        ];
        conditions.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
    }

    /// The tool that samples power, clocks and heat there. A Jetson's nvidia-smi knows none of them.
    pub fn sampler(&self) -> Option<&'static str> {
        self.get("tegrastats").map(|_| "tegrastats").or(self.get("gpu").map(|_| "nvidia-smi"))
    }

    /// How to get a working nsys there.
    pub fn nsys_remedy(&self) -> &'static str {
        match self.l4t() {
            Some(_) if self.get("kernel").is_some_and(|kernel| kernel.contains("-l4t-r")) => {
                "add nsight-systems and nsight-systems-qdstrmimporter to the image"
            }
            Some(l4t) => jetson::nsys_remedy(&l4t),
            None => "install Nsight Systems, which NVIDIA's CUDA repository has as cuda-nsight-systems-X-Y",
        }
    }

    /// The nsys to use, or why there is none. `named` is the user's choice.
    pub fn nsys(&self, named: Option<&str>) -> Result<&Nsys, String> {
        match (self.installations.first(), named) {
            (Some(nsys), _) if nsys.version.is_some() => Ok(nsys),
            (Some(nsys), _) => Err(format!("{} does not run; {}", nsys.path, self.nsys_remedy())),
            (None, Some(named)) => Err(format!("there is no {named}; check --nsys")),
            (None, None) => Err(format!(
                "there is no nsys on the PATH or in the usual folders; {}, or name one with --nsys PATH",
                self.nsys_remedy()
            )),
        }
    }

    /// The folder for a run's own and its free bytes, or why it will not do.
    pub fn scratch(&self) -> Result<(&str, u64), String> {
        let folder =
            self.get("scratch").ok_or("the scratch folder is missing or read-only; name one with --scratch")?;
        let free = self.get("free-kb").and_then(|free| free.parse::<u64>().ok()).map(|free| free.saturating_mul(1024));
        match free
            .ok_or_else(|| format!("df does not tell how much is free in {folder}; name another with --scratch"))?
        {
            free @ LEAST_FREE_BYTES.. => Ok((folder, free)),
            free => Err(format!(
                "only {} MB are free in {folder}, and a capture needs {}; free some, or name another folder with --scratch",
                free / 1_000_000,
                LEAST_FREE_BYTES / 1_000_000
            )),
        }
    }
}
