//! The options that choose where samples come from.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use gpusight_model::Severity;
use gpusight_model::live::Source;
use gpusight_sensors::{Library, Machine, Replay, Search};
use gpusight_serve::{Address, Remote};

use super::token::TokenArg;
use crate::cli::wrong_usage;
use crate::input::{self, IntervalArg};
use crate::output::console;

/// This machine, a file, or a simulation.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Source")]
pub struct SourceArgs {
    /// Watch a simulated GPU
    #[arg(long, conflicts_with = "replay")]
    pub fake: bool,
    /// Play back a .gpusight recording, a log of tegrastats or `nvidia-smi --query-gpu`, or a recording of IGT's perf-recorders
    #[arg(long, value_name = "FILE")]
    pub replay: Option<PathBuf>,
    /// The folder under which /sys and /proc are mounted, as in a container
    #[arg(long, value_name = "DIR", conflicts_with_all = ["fake", "replay"])]
    rootfs: Option<PathBuf>,
    #[command(flatten)]
    interval: IntervalArg,
    /// A folder with Intel's definitions of its hardware counters [default: those that `counters import` has stored]
    #[arg(long, value_name = "DIR")]
    definitions: Option<PathBuf>,
    /// Add no set's configuration to Intel's kernel driver, and so sample only those that it has
    #[arg(long)]
    pub disable_oaconfig: bool,
}

/// Those, or a server.
#[derive(clap::Args, Default)]
pub struct ClientArgs {
    #[command(flatten)]
    pub local: SourceArgs,
    /// Read from `gpusight serve` on this host
    #[arg(short = 'H', long, conflicts_with_all = ["fake", "replay", "rootfs"], help_heading = "Source")]
    pub host: Option<String>,
    /// The server's port; alone, it means a server on this machine [default: 7890]
    #[arg(short, long, conflicts_with_all = ["fake", "replay", "rootfs"], help_heading = "Source")]
    pub port: Option<u16>,
    #[command(flatten)]
    token: TokenArg,
}

/// Where `counters import` stores Intel's definitions.
pub fn library_folder() -> Result<PathBuf> {
    Ok(dirs::data_dir()
        .context("there is no folder for your data; set HOME or XDG_DATA_HOME")?
        .join("gpusight")
        .join("metrics"))
}

impl SourceArgs {
    /// This machine, whose files may be mounted under a folder.
    pub fn under(root: Option<&str>) -> Self {
        Self { rootfs: root.map(PathBuf::from), ..Self::default() }
    }

    fn library(&self) -> Result<Library> {
        let Some(folder) = &self.definitions else { return Ok(Library(library_folder().unwrap_or_default())) };
        ensure!(folder.exists(), "--definitions {}: there is no such folder", folder.display());
        Ok(Library(folder.clone()))
    }

    fn replay(&self, path: &Path) -> Result<Replay> {
        if let Some(replay) = input::reports(path, || self.library())? {
            return Ok(replay);
        }
        let samples = input::samples(path, &self.interval)?;
        for diagnostic in &samples.diagnostics {
            let say = if diagnostic.severity == Severity::Notice { console::note } else { console::warning };
            say(&format!("{}: {}", path.display(), diagnostic.text));
        }
        if samples.catalog.origin.simulated {
            console::note(&format!("{} is a recording of a simulated GPU", path.display()));
        }
        Ok(Replay::of_samples(samples))
    }

    pub fn root(&self) -> &Path {
        self.rootfs.as_deref().unwrap_or(Path::new("/"))
    }

    /// Whether the user has chosen none.
    pub fn is_default(&self) -> bool {
        !self.fake && self.replay.is_none() && self.rootfs.is_none()
    }

    /// Exits if this source cannot have the period.
    pub fn check_period(&self, period_ns: i64) {
        if period_ns == 0 && self.replay.is_none() {
            wrong_usage(
                "a period of 0 means every sample of a --replay or of a server; for sensors, give 0.001 or more",
            );
        }
    }

    /// A replay keeps the pace of its file if it `is_paced`.
    pub fn open(&self, is_paced: bool) -> Result<Box<dyn Source>> {
        if self.fake {
            console::note("the GPU is simulated, and all its readings are made up");
            return Ok(Box::new(Machine::fake()));
        }
        if let Some(path) = &self.replay {
            let replay = self.replay(path).with_context(|| path.display().to_string())?;
            return Ok(Box::new(if is_paced { replay.paced() } else { replay }));
        }
        ensure!(self.root().is_dir(), "--rootfs {}: there is no such folder", self.root().display());
        Ok(Box::new(Machine::open(Search {
            root: self.root().into(),
            nvml: nvml(),
            library: self.library()?,
            may_upload: !self.disable_oaconfig,
            is_gentle: false,
        })?))
    }
}

impl ClientArgs {
    /// The server, if one is named.
    pub fn address(&self) -> Option<Address> {
        let host = self.host.as_deref().or(self.port.map(|_| "localhost"))?;
        Some(Address::parse(host, self.port).unwrap_or_else(|why| wrong_usage(&format!("--host: {why}"))))
    }

    pub fn check_period(&self, period_ns: i64) {
        if self.address().is_none() {
            self.local.check_period(period_ns);
        }
    }

    pub fn open(&self, is_paced: bool) -> Result<Box<dyn Source>> {
        let Some(address) = self.address() else { return self.local.open(is_paced) };
        let remote = Remote::connect(address.clone(), self.token.read()?).map_err(|error| anyhow!(error))?;
        if remote.catalog().origin.simulated {
            console::note(&format!("the GPU of {address} is simulated, and all its readings are made up"));
        }
        Ok(Box::new(remote))
    }
}

/// NVIDIA's library, if the user has named one.
pub fn nvml() -> Option<PathBuf> {
    env::var_os("GPUSIGHT_NVML").filter(|path| !path.is_empty()).map(PathBuf::from)
}
