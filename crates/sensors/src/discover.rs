//! Finds the GPUs of a machine.

use std::path::PathBuf;

use crate::drm::Card;
use crate::nvidia::Nvidia;
use crate::sensor::Found;
use crate::{Library, amd, drm, intel, jetson};

/// These drive displays only, or GPUs that are found in another way.
const NOT_BY_CARD: [&str; 7] = ["nvidia", "nv_platform", "tegra", "drm", "host1x", "vgem", "vkms"];

/// Where to look for GPUs.
#[derive(Clone, Debug)]
pub struct Search {
    /// The folder that holds `sys` and `proc`.
    pub root: PathBuf,
    /// NVIDIA's library, if it is not the system's.
    pub nvml: Option<PathBuf>,
    /// Intel's definitions of its hardware counters.
    pub library: Library,
    /// Whether a set's configuration may be added to Intel's kernel driver.
    pub may_upload: bool,
    /// Whether to read only NVIDIA's GPUs, and only what bears on stutter.
    pub is_gentle: bool,
}

/// The machine has no GPU that can be read.
#[derive(Debug, thiserror::Error)]
#[error(
    "no GPU was found. Looked for NVIDIA's ({nvml}), for a Jetson's in {root}/sys/class/devfreq, for AMD's, Intel's and \
     others in {root}/sys/class/drm, and for their users in {root}/proc. To try gpusight without one, add --fake"
)]
pub struct NoGpu {
    /// What came of asking NVML.
    pub nvml: String,
    root: String,
}

pub(crate) struct Discovery {
    search: Search,
    nvidia: Nvidia,
}

impl Discovery {
    pub fn new(search: Search) -> Self {
        Self { nvidia: Nvidia::new(search.nvml.clone(), search.is_gentle), search }
    }

    /// The GPUs whose addresses are `wanted`. NVIDIA's come first, so that they have the numbers of nvidia-smi.
    pub fn find(&mut self, wanted: &dyn Fn(&str) -> bool) -> Vec<Found> {
        let root = &self.search.root;
        let integrated = jetson::Place::find(root);
        let (mut found, parts) = self.nvidia.find(root, integrated.is_some(), wanted);
        if self.search.is_gentle {
            return found;
        }
        if let Some(place) = integrated.filter(|_| wanted(jetson::ADDRESS)) {
            found.insert(0, jetson::found(root, place, self.nvidia.integrated()));
        }
        for card in Card::all(root).iter().filter(|card| wanted(&card.address)) {
            found.extend(match &*card.driver {
                "amdgpu" => Some(amd::found(root, card)),
                "i915" | "xe" => Some(intel::found(&self.search, card)),
                driver if NOT_BY_CARD.contains(&driver) => None,
                _ => card.can_render().then(|| drm::other::found(root, card)),
            });
        }
        found.extend(parts);
        found
    }

    /// Why NVIDIA's GPUs are left out, if the machine seems to have some.
    pub fn complaint(&self) -> Option<String> {
        self.nvidia.complaint(&self.search.root)
    }

    pub fn no_gpu(&self) -> NoGpu {
        NoGpu { nvml: self.nvidia.state(), root: self.search.root.to_string_lossy().trim_end_matches('/').into() }
    }
}
