//! A device's sensors in the kernel's hwmon interface. Channels are found by their labels, since their numbers vary.

use std::path::{Path, PathBuf};

use gpusight_model::live::Reading;

use crate::sensor::NOT_REPORTED;
use crate::sysfs;

/// A file with a number, and what to divide that by.
#[derive(Clone, Debug)]
pub(crate) struct Gauge {
    path: PathBuf,
    divisor: f64,
}

impl Gauge {
    /// `None` if there is no such file. It is not opened, which might wake the device.
    pub fn at(path: PathBuf, divisor: f64) -> Option<Self> {
        path.exists().then_some(Self { path, divisor })
    }

    pub fn read(&self) -> Reading {
        Ok(sysfs::number(&self.path)? / self.divisor)
    }

    /// The highest reading of any of them.
    pub fn highest(gauges: &[Self]) -> Reading {
        let higher = |a: Reading, b: Reading| match (a, b) {
            (Ok(a), Ok(b)) => Ok(a.max(b)),
            (a, b) => a.or(b),
        };
        gauges.iter().map(Self::read).reduce(higher).unwrap_or(Err(NOT_REPORTED))
    }
}

pub(crate) struct Hwmon {
    folders: Vec<PathBuf>,
}

impl Hwmon {
    pub fn of(device: &Path) -> Self {
        Self { folders: sysfs::numbered(device.join("hwmon"), "hwmon", "").into_iter().map(|found| found.1).collect() }
    }

    /// The channels of a kind, such as `temp`, that have a file with this ending, each with its label. They give °C,
    /// V, A, W, J, MHz and rpm.
    pub fn all(&self, kind: &str, ending: &str) -> Vec<(Option<String>, Gauge)> {
        let divisor = match kind {
            "temp" | "in" | "curr" => 1e3,
            "power" | "energy" | "freq" => 1e6,
            _ => 1.0,
        };
        let channels = self.folders.iter().flat_map(|folder| sysfs::numbered(folder, kind, ending));
        let labelled = |(number, path): (u32, PathBuf)| {
            (sysfs::text(path.with_file_name(format!("{kind}{number}_label"))).ok(), Gauge { path, divisor })
        };
        channels.map(labelled).collect()
    }

    /// The channel with the first of these labels that any has. An empty label stands for a channel that has none.
    pub fn find(&self, kind: &str, ending: &str, labels: &[&str]) -> Option<Gauge> {
        let all = self.all(kind, ending);
        let with = |label: &&str| all.iter().find(|channel| channel.0.as_deref().unwrap_or_default() == *label);
        labels.iter().find_map(with).map(|channel| channel.1.clone())
    }

    pub fn fans(&self) -> Vec<Gauge> {
        self.all("fan", "_input").into_iter().map(|fan| fan.1).collect()
    }
}
