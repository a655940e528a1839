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
    is_gentle: bool,
    /// `None` until it is needed.
    nvml: Option<Result<Nvml, Reason>>,
    /// Whether NVML was asked for all its GPUs. That is not done while one sleeps, and they are then asked for by address.
    has_listed: Option<bool>,
    /// Each with its address, and its index if it was listed. One that NVML refuses keeps its place.
    devices: Vec<(String, Option<u32>, Result<Device, Reason>)>,
    integrated: Option<Device>,
}

impl Nvidia {
    pub fn new(library: Option<PathBuf>, is_gentle: bool) -> Self {
        let library = library.unwrap_or(LIBRARY.into());
        Self { library, is_gentle, nvml: None, has_listed: None, devices: Vec::new(), integrated: None }
    }

    fn nvml(&mut self) -> Option<Nvml> {
        self.nvml.get_or_insert_with(|| Nvml::load(&self.library)).clone().ok()
    }

    /// Asks NVML for all its GPUs, which in a container may be fewer than sysfs shows.
    fn list(&mut self, bound: &[PathBuf], is_jetson: bool) {
        let Some(nvml) = self.nvml() else { return };
        let count = nvml.count().unwrap_or(0);
        for index in 0..count {
            let device = nvml.by_index(index).map_err(Reason::from);
            let is_own =
                |device: &Device| device.name().is_ok_and(|name| INTEGRATED.iter().any(|own| name.contains(own)));
            if is_jetson && device.as_ref().is_ok_and(is_own) {
                self.integrated = device.ok();
                continue;
            }
            let by_order = || {
                bound.get(index as usize).filter(|_| bound.len() == count as usize).map(|folder| sysfs::name(folder))
            };
            let address = device.as_ref().ok().and_then(|device| device.address().ok()).or_else(by_order);
            let address = address.filter(|address| self.devices.iter().all(|other| other.0 != *address));
            self.devices.push((address.unwrap_or(format!("nvml-{index}")), Some(index), device));
        }
    }

    /// Gets the handles of the GPUs that are `wanted`, and awake.
    fn refresh(&mut self, bound: &[PathBuf], asleep: &[&PathBuf], is_jetson: bool, wanted: &dyn Fn(&str) -> bool) {
        if self.has_listed.is_none() && *self.has_listed.insert(asleep.is_empty()) {
            return self.list(bound, is_jetson);
        }
        let is_due = |address: &str| wanted(address) && asleep.iter().all(|folder| !folder.ends_with(address));
        let listed = self.devices.iter().map(|known| (known.0.clone(), known.1));
        let of_sysfs = bound.iter().map(|folder| (sysfs::name(folder), None));
        let all: Vec<_> = if self.has_listed == Some(true) { listed.collect() } else { of_sysfs.collect() };
        for (address, index) in all.into_iter().filter(|(address, _)| is_due(address)) {
            let Some(nvml) = self.nvml() else { return };
            let device = index.map_or_else(|| nvml.by_address(&address), |index| nvml.by_index(index));
            self.devices.retain(|known| known.0 != address);
            self.devices.push((address, index, device.map_err(Reason::from)));
        }
    }

    /// The GPUs and the MIG instances whose addresses are `wanted`.
    pub fn find(&mut self, root: &Path, is_jetson: bool, wanted: &dyn Fn(&str) -> bool) -> (Vec<Found>, Vec<Found>) {
        let bound = bound(root);
        let asleep: Vec<_> = bound.iter().filter(|folder| sysfs::is_suspended(folder)).collect();
        self.refresh(&bound, &asleep, is_jetson, wanted);

        let folder_of = |address: &str| bound.iter().find(|folder| folder.ends_with(address)).cloned();
        let (mut gpus, mut instances) = (Vec::new(), Vec::new());
        let unread_at = |address: &str| {
            let name = folder_of(address)
                .and_then(|folder| drm::pci_id(&folder))
                .map_or("NVIDIA GPU".into(), |id| product::name(root, id));
            Found { device: folder_of(address), ..Found::new(unread(name, address.into()), None) }
        };
        for (address, _, device) in
            self.devices.iter().filter(|known| asleep.iter().all(|folder| !folder.ends_with(&known.0)))
        {
            let device = match device {
                Ok(device) => device,
                Err(why) => {
                    gpus.extend(wanted(address).then(|| Found { refusal: Some(why.clone()), ..unread_at(address) }));
                    continue;
                }
            };
            let is_split = !self.is_gentle && device.is_mig_enabled();
            let describe = |device: &Device, role, address: String| {
                let name = device.name().unwrap_or("NVIDIA GPU".into());
                if self.is_gentle {
                    return gpu::found_gently(device, unread(name, address));
                }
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
        gpus.extend(
            asleep
                .iter()
                .map(|folder| sysfs::name(folder))
                .filter(|address| wanted(address))
                .map(|address| unread_at(&address)),
        );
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
            _ => "NVML lists none".into(),
        }
    }

    /// Why GPUs are left out, if the machine has some.
    pub fn complaint(&self, root: &Path) -> Option<String> {
        match &self.nvml {
            Some(Err(reason)) if !bound(root).is_empty() => Some(format!("NVIDIA's GPUs are left out: {reason}")),
            _ => None,
        }
    }
}
