//! Which GPU an event's `deviceId` means.
//!
//! A `deviceId` is the process's own CUDA ordinal, not the machine's number for the GPU. Usually all processes agree,
//! and we keep their numbers, as nsys does. But where each was given its own `CUDA_VISIBLE_DEVICES`, all call their
//! GPU 0; then we use the machine's numbers, or the work of several GPUs would be added up as one.

use std::collections::BTreeMap;

use gpusight_model::{Device, Diagnostic, Severity};

use crate::Error;
use crate::sqlite::{Column, Database};

#[derive(Default)]
pub(super) struct Devices {
    /// By the machine's number.
    gpus: BTreeMap<u32, Device>,
    /// The machine's number for a process's ordinal.
    of_process: BTreeMap<(u32, u32), u32>,
    /// The machine's number for an ordinal, where the processes agree.
    of_ordinal: BTreeMap<u32, u32>,
    renumbered: bool,
}

impl Devices {
    pub fn read(database: &Database) -> Result<Self, Error> {
        let mut devices = Self::default();
        let columns = ["id", "deviceId", "cuDevice", "smCount", "totalMemory"].map(Column::integer);
        database.read(
            "TARGET_INFO_GPU",
            &[&columns[..], &["name", "busLocation"].map(Column::text)].concat(),
            |row| {
                let Some(id) = row.optional(0).or(row.optional(1)).map(|id| id as u32) else { return };
                let multiprocessors = positive(row.number(3));
                // Windows lists adapters that cannot run CUDA too: all as CUDA device 0, and without multiprocessors.
                if let (Some(ordinal), Some(_)) = (row.optional(2), multiprocessors) {
                    devices.of_ordinal.entry(ordinal as u32).or_insert(id);
                }
                let name = row.text(5).map(String::from).filter(|name| !name.is_empty());
                let address = row.text(6).map(String::from);
                devices
                    .gpus
                    .insert(id, Device { id, name, multiprocessors, memory_bytes: positive(row.number(4)), address });
            },
        )?;

        // Exports of 2020 keep these facts apart, with the memory in MiB.
        let columns = ["deviceId", "numMultiprocessors", "globalMemorySize"].map(Column::integer);
        database.read("TARGET_INFO_CUDA_GPU", &[&columns[..], &[Column::text("name")]].concat(), |row| {
            let id = row.number(0) as u32;
            let memory_bytes = positive(row.number(2).saturating_mul(1 << 20));
            let name = row.text(3).map(String::from);
            devices
                .gpus
                .insert(id, Device { id, name, multiprocessors: positive(row.number(1)), memory_bytes, address: None });
        })?;

        database.read("TARGET_INFO_CUDA_DEVICE", &["pid", "cudaId", "gpuId"].map(Column::integer), |row| {
            if let Some(gpu) = row.optional(2) {
                devices.of_process.insert((row.number(0) as u32, row.number(1) as u32), gpu as u32);
            }
        })?;
        let (mut gpu_of, mut ordinal_of) = (BTreeMap::new(), BTreeMap::new());
        for (&(_, ordinal), &gpu) in &devices.of_process {
            devices.renumbered |= *gpu_of.entry(ordinal).or_insert(gpu) != gpu;
            devices.renumbered |= *ordinal_of.entry(gpu).or_insert(ordinal) != ordinal;
        }
        if !gpu_of.is_empty() {
            devices.of_ordinal = gpu_of;
        }
        Ok(devices)
    }

    /// Our id for the GPU that a process calls `ordinal`.
    pub fn id(&self, pid: u32, ordinal: u32) -> u32 {
        self.of_process.get(&(pid, ordinal)).filter(|_| self.renumbered).map_or(ordinal, |&gpu| gpu)
    }

    /// Our id for the GPU that the machine calls `gpu`, unless it has none because no process could see it.
    pub fn id_of_machine(&self, gpu: u32) -> Option<u32> {
        if self.renumbered || self.of_ordinal.is_empty() {
            return Some(gpu);
        }
        self.of_ordinal.iter().find(|&(_, &other)| other == gpu).map(|(&ordinal, _)| ordinal)
    }

    pub fn describe(&self, id: u32) -> Device {
        let gpu = self.of_ordinal.get(&id).filter(|_| !self.renumbered).unwrap_or(&id);
        Device { id, ..self.gpus.get(gpu).cloned().unwrap_or_default() }
    }

    pub fn diagnostic(&self) -> Option<Diagnostic> {
        self.renumbered.then(|| Diagnostic {
            severity: Severity::Notice,
            text: "the processes number their GPUs differently, so GPUs have the machine's numbers here".into(),
            pid: None,
        })
    }
}

/// nsys writes 0 for what it does not know.
fn positive<T: TryFrom<i64>>(value: i64) -> Option<T> {
    T::try_from(value).ok().filter(|_| value > 0)
}
