//! A card in `/sys/class/drm`, as far as it can be known without waking it.

use std::fs;
use std::path::{Path, PathBuf};

use gpusight_model::live::Gpu;

use crate::sensor::{Found, Sensor};
use crate::{product, sysfs};

pub(crate) struct Card {
    /// Such as `/sys/class/drm/card0`, and its `device`.
    pub folder: PathBuf,
    pub device: PathBuf,
    pub driver: String,
    /// Its PCI address, or else the name of its device.
    pub address: String,
    /// Its vendor's and its own PCI id.
    pub id: Option<[u16; 2]>,
    /// The names of its nodes in `/dev/dri`.
    pub nodes: Vec<String>,
    pub is_awake: bool,
}

/// The PCI id of the device with this folder.
pub(crate) fn pci_id(device: &Path) -> Option<[u16; 2]> {
    let hex = |digits: &str| u16::from_str_radix(digits.trim_start_matches("0x"), 16).ok();
    let file = |name| hex(&sysfs::text(device.join(name)).ok()?);
    let uevent = sysfs::text(device.join("uevent")).unwrap_or_default();
    match sysfs::field(&uevent, "PCI_ID").and_then(|id| id.split_once(':')) {
        Some((vendor, own)) => Some([hex(vendor)?, hex(own)?]),
        None => Some([file("vendor")?, file("device")?]),
    }
}

impl Card {
    /// By address, since the cards' numbers change between boots.
    pub fn all(root: &Path) -> Vec<Self> {
        let class = root.join("sys/class/drm");
        let renderers = sysfs::numbered(&class, "renderD", "");
        let mut cards: Vec<_> =
            sysfs::numbered(&class, "card", "").into_iter().filter_map(|card| Self::at(card.1, &renderers)).collect();
        cards.sort_by(|a, b| a.address.cmp(&b.address));
        cards
    }

    fn at(folder: PathBuf, renderers: &[(u32, PathBuf)]) -> Option<Self> {
        let device = folder.join("device");
        let real = fs::canonicalize(&device).ok()?;
        let uevent = sysfs::text(device.join("uevent")).unwrap_or_default();
        let by_link = || fs::read_link(device.join("driver")).ok().map(|driver| sysfs::name(&driver));
        let by_files = || {
            ["gpu_busy_percent", "gpu_metrics"].iter().any(|name| device.join(name).exists()).then(|| "amdgpu".into())
        };
        let driver = sysfs::field(&uevent, "DRIVER").map(String::from).or_else(by_link).or_else(by_files)?;
        let own_name = || sysfs::name(if real.ends_with("device") { &folder } else { &real });
        let address = sysfs::field(&uevent, "PCI_SLOT_NAME").map_or_else(own_name, String::from);
        let is_own = |node: &&PathBuf| fs::canonicalize(node.join("device")).is_ok_and(|other| other == real);
        let listed = sysfs::entries(device.join("drm"));
        let nodes = renderers.iter().map(|node| &node.1).filter(is_own).chain(&listed).chain([&folder]);
        let (nodes, is_awake) = (nodes.map(|node| sysfs::name(node)).collect(), !sysfs::is_suspended(&device));
        Some(Self { id: pci_id(&device), folder, device, driver, address, nodes, is_awake })
    }

    /// Whether it is a GPU, and not only a display.
    pub fn can_render(&self) -> bool {
        self.nodes.iter().any(|node| node.starts_with("renderD"))
    }

    /// Its description, without sets.
    pub fn gpu(&self, root: &Path) -> Gpu {
        let name = self.id.map_or_else(|| format!("{} GPU", self.driver), |id| product::name(root, id));
        let facts = self.id.iter().map(|[vendor, own]| ("PCI id".into(), format!("{vendor:04x}:{own:04x}"))).collect();
        Gpu { name, driver: self.driver.clone(), address: self.address.clone(), facts, ..Gpu::default() }
    }

    /// It, as `gpu` describes it and `sensor` reads it.
    pub fn found(&self, gpu: Gpu, sensor: impl Sensor + 'static) -> Found {
        let sensor = self.is_awake.then(|| Box::new(sensor) as Box<dyn Sensor>);
        Found { device: Some(self.device.clone()), nodes: self.nodes.clone(), ..Found::new(gpu, sensor) }
    }
}
