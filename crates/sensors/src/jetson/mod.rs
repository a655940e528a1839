//! A Jetson's GPU, from the Nano to Thor, through sysfs. Only Thor's load and processes come from NVML.

mod board;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gpusight_formats::jetson::{SHARED_MEMORY, board_set};
use gpusight_model::live::{Basic, Client, Gpu, Labels, MetricSet, Reading, Readings, Reason, SECOND};

use self::board::Channel;
use crate::hwmon::Gauge;
use crate::nvidia::{Device, Processes};
use crate::sensor::{Ask, BasicSet, Found, Held, Measured, NOT_REPORTED, Sensor, remark};
use crate::{host, sysfs};

/// What tells it from a machine's other GPUs.
pub(crate) const ADDRESS: &str = "integrated";

const CHIPS: [&str; 6] = ["gm20b", "gp10b", "gv11b", "ga10b", "gb10b", "gpu"];
const LOADS: [&str; 2] = ["sys/devices/gpu.0/load", "sys/devices/platform/gpu.0/load"];
const MODE: &str = "var/lib/nvpmodel/status";

/// Where its own files are.
pub(crate) struct Place {
    devfreq: Option<PathBuf>,
    /// In tenths of a percent.
    load: Option<Gauge>,
}

impl Place {
    pub fn find(root: &Path) -> Option<Self> {
        let is_thor = |folder: &Path| folder.ends_with("gpu-gpc-0");
        let is_gpu = |folder: &PathBuf| {
            let node = sysfs::text(folder.join("device/of_node/name")).unwrap_or_else(|_| sysfs::name(folder));
            is_thor(folder) || CHIPS.contains(&node.rsplit('.').next().unwrap_or_default())
        };
        let mut candidates: Vec<_> =
            sysfs::entries(root.join("sys/class/devfreq")).into_iter().filter(is_gpu).collect();
        candidates.sort_by_key(|folder| !is_thor(folder));
        let devfreq = candidates.into_iter().next();
        let loads = devfreq.iter().map(|folder| folder.join("device/load")).chain(LOADS.map(|path| root.join(path)));
        let load = loads.into_iter().find_map(|path| Gauge::at(path, 10.0));
        // Other vendors call their node `gpu` too, but have no such load.
        (load.is_some() || devfreq.as_deref().is_some_and(is_thor)).then_some(Self { devfreq, load })
    }

    fn megahertz(&self, file: &str) -> Reading {
        Ok(sysfs::number(self.devfreq.as_ref().ok_or(NOT_REPORTED)?.join(file))? / 1e6)
    }
}

/// The number in `pmode:0002 fmode:quiet`.
fn power_mode(root: &Path) -> Reading {
    let status = sysfs::text(root.join(MODE))?;
    let mode = status.split_whitespace().find_map(|word| word.strip_prefix("pmode:")?.parse::<u32>().ok());
    mode.map(f64::from).ok_or("nvpmodel's status names no mode".into())
}

/// The modes in lines such as `< POWER_MODEL ID=2 NAME=MODE_15W >`.
fn power_modes(root: &Path) -> Vec<(u64, String)> {
    let mode = |line: &str| {
        let words =
            line.trim_start().strip_prefix('<')?.trim_start().strip_prefix("POWER_MODEL")?.split([' ', '\t', '>']);
        let value = |key| words.clone().find_map(|word| word.strip_prefix(key));
        Some((value("ID=")?.parse().ok()?, value("NAME=")?.into()))
    };
    sysfs::text(root.join("etc/nvpmodel.conf")).unwrap_or_default().lines().filter_map(mode).collect()
}

/// The processes in nvmap's rows of client, name, pid and size. It tells nothing of their load.
fn nvmap_clients(root: &Path) -> Result<Vec<Client>, Reason> {
    let path = |file| root.join("sys/kernel/debug/nvmap/iovmm").join(file);
    let text = sysfs::text(path("clients")).or_else(|_| sysfs::text(path("maps")));
    let text = text.map_err(|_| "only root can list a Jetson's processes, in /sys/kernel/debug/nvmap")?;
    let row = |line: &str| {
        let ["user", ref name @ .., pid, size] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let (digits, unit) = size.split_at(size.find(|c: char| !c.is_ascii_digit()).unwrap_or(size.len()));
        let shift = ["", "K", "M", "G"].iter().position(|&known| known == unit)?;
        Some((pid.parse::<u32>().ok()?, name.join(" "), digits.parse::<u64>().ok()?.checked_mul(1 << (10 * shift))?))
    };
    let mut clients = BTreeMap::new();
    for (pid, name, bytes) in text.lines().filter_map(row) {
        let client = clients.entry(pid).or_insert(Client { pid, name: Some(name), ..Client::default() });
        client.memory_bytes = Some(client.memory_bytes.unwrap_or(0).saturating_add(bytes));
    }
    Ok(clients.into_values().collect())
}

struct Jetson {
    root: PathBuf,
    place: Place,
    basic: BasicSet,
    board: Arc<MetricSet>,
    channels: Vec<Channel>,
    /// Thor's.
    nvml: Option<(Device, Processes)>,
    clients: Held<Result<Vec<Client>, Reason>>,
}

impl Sensor for Jetson {
    fn read(&mut self, ask: &Ask) -> Measured {
        let board = Readings::new(&self.board, self.channels.iter().map(Channel::read));
        let [used, total] = host::memory(&self.root);
        let readings = self.basic.read(|basic| match (basic, &self.place.load, &self.nvml) {
            (Basic::GpuBusy, Some(load), _) => load.read(),
            (Basic::GpuBusy, None, Some((device, _))) => Ok(device.utilization()?[0]),
            (Basic::GpuBusy, None, None) => Err("on this module only NVML has it, and that is missing".into()),
            (Basic::MemoryUsed, ..) => used.clone(),
            (Basic::MemoryTotal, ..) => total.clone(),
            (Basic::CoreClock, ..) => self.place.megahertz("cur_freq"),
            (Basic::PowerMode, ..) => power_mode(&self.root),
            _ => {
                let channel =
                    self.channels.iter().position(|channel| channel.basic.as_ref().is_some_and(|own| own.0 == basic));
                board.values[channel.ok_or("no such sensor is visible; before JetPack 5, power rails need root")?]
                    .clone()
            }
        });
        let processes = match &mut self.nvml {
            Some((device, processes)) => processes.read(device, ask.time_ns),
            None => self.clients.get(ask.time_ns, || nvmap_clients(&self.root)).clone(),
        };
        let sets = [readings].into_iter().chain((!self.channels.is_empty()).then_some(board)).collect();
        Measured { sets, processes: Some(processes), ..Measured::default() }
    }
}

pub(crate) fn found(root: &Path, place: Place, nvml: Option<Device>) -> Found {
    let channels = board::channels(root);
    let remark_of = |basic| {
        channels.iter().filter_map(|channel| channel.basic.as_ref()).find(|own| own.0 == basic).map(|own| &own.1)
    };
    let has = |basic| remark_of(basic).is_some() || basic == Basic::PowerMode && root.join(MODE).exists();
    let basic = BasicSet::new(has, |basic, metric| match basic {
        Basic::MemoryUsed | Basic::MemoryTotal => {
            metric.max = host::memory(root)[1].clone().ok().filter(|_| basic == Basic::MemoryUsed);
            remark(metric, SHARED_MEMORY);
        }
        Basic::CoreClock => metric.max = place.megahertz("max_freq").ok(),
        Basic::PowerMode => metric.labels = Labels::States(power_modes(root)),
        _ => remark_of(basic).into_iter().filter(|text| !text.is_empty()).for_each(|text| remark(metric, text)),
    });
    let board =
        Arc::new(MetricSet { metrics: channels.iter().map(|channel| channel.metric.clone()).collect(), ..board_set() });
    let sets = [basic.set.clone()].into_iter().chain((!channels.is_empty()).then(|| board.clone())).collect();
    let model = ["sys/firmware/devicetree/base/model", "proc/device-tree/model"]
        .iter()
        .find_map(|path| sysfs::text(root.join(path)).ok());
    let gpu = Gpu {
        name: model.unwrap_or("Jetson".into()),
        driver: "nvgpu".into(),
        address: ADDRESS.into(),
        sets,
        ..Gpu::default()
    };
    let nvml = nvml.filter(|_| place.load.is_none()).map(|device| (device, Processes::new(root)));
    Found::new(
        gpu,
        Some(Box::new(Jetson { root: root.into(), place, basic, board, channels, nvml, clients: Held::new(SECOND) })),
    )
}
