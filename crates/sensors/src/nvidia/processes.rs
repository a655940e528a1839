//! The processes on an NVIDIA GPU.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gpusight_model::live::{Client, Reason, SECOND};

use super::nvml::{Device, Error};
use crate::family::process_name;
use crate::sensor::Held;

/// These are NVML's slowest calls, and the driver samples processes no more often.
const PERIOD_NS: i64 = SECOND;

pub(crate) struct Processes {
    proc: PathBuf,
    /// The driver's time of the last of its samples that was counted.
    seen: u64,
    held: Held<Result<Vec<Client>, Reason>>,
}

impl Processes {
    pub fn new(root: &Path) -> Self {
        Self { proc: root.join("proc"), seen: 0, held: Held::new(PERIOD_NS) }
    }

    pub fn read(&mut self, device: &Device, time_ns: i64) -> Result<Vec<Client>, Reason> {
        self.held.get(time_ns, || read(device, &self.proc, &mut self.seen)).clone()
    }
}

fn read(device: &Device, proc: &Path, seen: &mut u64) -> Result<Vec<Client>, Reason> {
    let lists = device.processes();
    if let [Err(error), Err(_), Err(_)] = lists {
        return Err(error.into());
    }
    let mut clients = BTreeMap::new();
    for list in lists.into_iter().flatten() {
        // A process is in a list once for each MIG instance that it uses, and in two lists with the same memory.
        let mut sums: BTreeMap<u32, Option<u64>> = BTreeMap::new();
        for (pid, bytes) in list {
            let sum = sums.entry(pid).or_default();
            *sum = sum.iter().copied().chain(bytes).reduce(u64::saturating_add);
        }
        for (pid, bytes) in sums {
            let client = clients.entry(pid).or_insert_with(|| Client {
                pid,
                name: process_name(proc, pid),
                ..Client::default()
            });
            client.memory_bytes = client.memory_bytes.max(bytes);
        }
    }

    let samples = match clients.is_empty() {
        true => Err(Error::NOT_FOUND),
        false => device.process_samples(*seen),
    };
    let samples = samples.unwrap_or_default();
    *seen = samples.iter().map(|sample| sample.timeStamp).fold(*seen, u64::max);
    for client in clients.values_mut() {
        let own = samples
            .iter()
            .filter(|sample| sample.pid == client.pid)
            .map(|sample| [sample.decUtil, sample.encUtil, sample.smUtil]);
        let own: Vec<_> = own.filter(|loads| loads.iter().all(|&load| load <= 100)).collect();
        let sums = ["decoder", "encoder", "sm"]
            .into_iter()
            .enumerate()
            .map(|(at, engine)| (own.iter().map(|loads| loads[at]).sum::<u32>(), engine));
        if let Some((sum, engine)) = sums.max_by_key(|sum| sum.0).filter(|_| !own.is_empty()) {
            (client.busy, client.engine) = (Some(f64::from(sum) / own.len() as f64), (sum > 0).then(|| engine.into()));
        }
    }
    Ok(clients.into_values().collect())
}
