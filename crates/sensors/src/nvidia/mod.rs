//! NVIDIA's GPUs, through NVML. Asking NVML for a GPU wakes it, so sysfs is asked first whether it sleeps.

mod gpm;
mod gpu;
mod nvml;
mod processes;

use std::path::{Path, PathBuf};

use gpusight_model::live::{Gpu, Reason};

use self::gpu::Role;
pub(crate) use self::nvml::Device;
use self::nvml::Nvml;
pub(crate) use self::processes::Processes;
use crate::sensor::{BasicSet, Found};
use crate::{drm, product, sysfs};

const LIBRARY: &str = if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" };
/// What NVML calls a Jetson's own GPU.
const INTEGRATED: [&str; 4] = ["Orin", "Thor", "Tegra", "nvgpu"];

/// The folders of the GPUs that NVIDIA's kernel driver has.
fn bound(root: &Path) -> Vec<PathBuf> {
    let mut folders = sysfs::entries(root.join("sys/bus/pci/drivers/nvidia"));
    folders.retain(|folder| sysfs::name(folder).contains(':'));
    folders
}

fn unread(name: String, address: String) -> Gpu {
    let sets = vec![BasicSet::new(|_| false, |_, _| {}).set];
    Gpu { name, driver: "nvidia".into(), address, sets, ..Gpu::default() }
}

/// Finds NVIDIA's GPUs.
pub(crate) struct Nvidia {
    library: PathBuf,
    /// `None` until it is needed.
    nvml: Option<Result<Nvml, Reason>>,
    has_listed: bool,
    /// Those that NVML has given, with their addresses.
    devices: Vec<(String, Device)>,
    integrated: Option<Device>,
    /// Why some could not be had.
    failures: Vec<String>,
}

impl Nvidia {
    pub fn new(library: Option<PathBuf>) -> Self {
        let library = library.unwrap_or(LIBRARY.into());
        Self { library, nvml: None, has_listed: false, devices: Vec::new(), integrated: None, failures: Vec::new() }
    }

    fn nvml(&mut self) -> Option<Nvml> {
        self.nvml.get_or_insert_with(|| Nvml::load(&self.library)).clone().ok()
    }

    /// Asks NVML for all its GPUs, which in a container may be fewer than sysfs shows.
    fn list(&mut self, is_jetson: bool) {
        let Some(nvml) = self.nvml() else { return };
        for index in 0..nvml.count().unwrap_or(0) {
            match nvml.by_index(index) {
                Ok(device)
                    if is_jetson && device.name().is_ok_and(|name| INTEGRATED.iter().any(|own| name.contains(own))) =>
                {
                    self.integrated = Some(device);
                }
                Ok(device) => {
                    let own =
                        device.address().ok().filter(|address| self.devices.iter().all(|other| other.0 != *address));
                    self.devices.push((own.unwrap_or(format!("nvml-{index}")), device));
                }
                Err(error) => self.failures.push(format!("NVIDIA's GPU {index} is left out: {}", Reason::from(error))),
            }
        }
    }

    /// The GPUs and the MIG instances whose addresses are `wanted`.
    pub fn find(&mut self, root: &Path, is_jetson: bool, wanted: &dyn Fn(&str) -> bool) -> (Vec<Found>, Vec<Found>) {
        let bound = bound(root);
        let (asleep, awake): (Vec<_>, Vec<_>) = bound.iter().partition(|folder| sysfs::is_suspended(folder));
        if !std::mem::replace(&mut self.has_listed, true) && asleep.is_empty() {
            self.list(is_jetson);
        } else {
            for address in awake.into_iter().map(|folder| sysfs::name(folder)).filter(|address| wanted(address)) {
                self.devices.retain(|known| known.0 != address);
                let device = self.nvml().and_then(|nvml| nvml.by_address(&address).ok());
                self.devices.extend(device.map(|device| (address, device)));
            }
        }

        let folder_of = |address: &str| bound.iter().find(|folder| folder.ends_with(address)).cloned();
        let (mut gpus, mut instances) = (Vec::new(), Vec::new());
        for (address, device) in
            self.devices.iter().filter(|known| asleep.iter().all(|folder| !folder.ends_with(&known.0)))
        {
            let is_split = device.is_mig_enabled();
            let describe = |device: &Device, role, address: String| {
                let name = device.name().unwrap_or("NVIDIA GPU".into());
                let version = self.nvml.iter().flatten().find_map(|nvml| nvml.driver_version().ok());
                let facts = [("UUID", device.uuid().ok()), ("Driver version", version)];
                let facts = facts.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect();
                gpu::found(root, device, role, Gpu { facts, ..unread(name, address) })
            };
            if wanted(address) {
                let role = if is_split { Role::Split } else { Role::Whole };
                gpus.push(Found { device: folder_of(address), ..describe(device, role, address.clone()) });
            }
            for (index, instance) in if is_split { device.mig_devices() } else { Vec::new() } {
                let own = format!("{address}/{index}/{}", instance.instance().unwrap_or(0));
                if wanted(&own) {
                    let found = describe(&instance, Role::Instance(device), own);
                    instances.push(Found { parent: Some(address.clone()), device: folder_of(address), ..found });
                }
            }
        }
        for folder in asleep.into_iter().filter(|folder| wanted(&sysfs::name(folder))) {
            let name = drm::pci_id(folder).map_or("NVIDIA GPU".into(), |id| product::name(root, id));
            gpus.push(Found { device: Some(folder.clone()), ..Found::new(unread(name, sysfs::name(folder)), None) });
        }
        // NVML's own order is that of the addresses too.
        gpus.sort_by_key(|found| bound.iter().position(|folder| Some(folder) == found.device.as_ref()));
        (gpus, instances)
    }

    /// A Jetson's own GPU, if NVML has it.
    pub fn integrated(&self) -> Option<Device> {
        self.integrated.clone()
    }

    /// What came of looking, for when nothing was found.
    pub fn state(&self) -> String {
        match &self.nvml {
            Some(Err(reason)) => reason.to_string(),
            _ => self.failures.first().cloned().unwrap_or("NVML lists none".into()),
        }
    }

    /// Why GPUs are left out, if the machine has some.
    pub fn complaint(&self, root: &Path) -> Option<String> {
        match &self.nvml {
            Some(Err(reason)) if !bound(root).is_empty() => Some(format!("NVIDIA's GPUs are left out: {reason}")),
            _ => Some(self.failures.join("; ")).filter(|text| !text.is_empty()),
        }
    }
}
