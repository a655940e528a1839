//! How much each process uses each GPU, from DRM's fdinfo.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use gpusight_model::live::{Client, Gpu, Reading, SECOND};

use super::descriptors::Descriptors;
use super::fdinfo::{Engine, FdInfo};
use crate::family::process_name;
use crate::sensor::Held;
use crate::sysfs;

/// Drivers add a job's time when it ends, so a shorter period would show only none of it or all.
const LEAST_PERIOD_NS: i64 = SECOND / 10;
/// These hold a session's files for it, and use none.
const KEEPERS: [&str; 4] = ["systemd", "systemd-logind", "elogind", "seatd"];

/// A GPU to find the clients of.
#[derive(Clone)]
pub(crate) struct Known {
    pub gpu: Arc<Gpu>,
    pub nodes: Vec<String>,
    /// Whether it is suspended or gone. With some drivers, reading a client's fdinfo wakes the GPU.
    pub is_absent: bool,
}

/// A GPU that a process uses, but that was not known.
#[derive(Clone, PartialEq)]
pub(crate) struct Stranger {
    pub driver: String,
    pub address: String,
    pub node: String,
}

/// The use of one GPU.
#[derive(Clone)]
pub(crate) struct Usage {
    pub clients: Vec<Client>,
    /// The load of its busiest engine.
    pub busy: Reading,
}

#[derive(Clone, Default)]
pub(crate) struct Usages {
    /// In the order of the known GPUs.
    pub of_gpus: Vec<Usage>,
    pub strangers: Vec<Stranger>,
}

/// A GPU's position, and the id of a client of it. Many files may be of one client, since they are copied and inherited.
type Key = (usize, u64);

struct Reader {
    proc: PathBuf,
    descriptors: Descriptors,
    read_at: Instant,
    engines: BTreeMap<Key, BTreeMap<String, Engine>>,
}

pub(crate) struct Clients {
    reader: Reader,
    start: Instant,
    held: Held<Usages>,
}

impl Clients {
    pub fn new(root: &Path) -> Self {
        let (proc, start) = (root.join("proc"), Instant::now());
        let reader =
            Reader { descriptors: Descriptors::new(proc.clone()), proc, read_at: start, engines: BTreeMap::new() };
        Self { reader, start, held: Held::new(LEAST_PERIOD_NS) }
    }

    pub fn read(&mut self, gpus: &[Known]) -> Usages {
        let mut strangers = Vec::new();
        let read = || {
            let usages = self.reader.read(gpus);
            strangers.clone_from(&usages.strangers);
            usages
        };
        let mut of_gpus = self.held.get(self.start.elapsed().as_nanos() as i64, read).of_gpus.clone();
        of_gpus.resize(gpus.len(), Usage { clients: Vec::new(), busy: Err("it takes two readings".into()) });
        Usages { of_gpus, strangers }
    }
}

fn gpu_of(gpus: &[Known], info: &FdInfo, node: &String) -> Option<usize> {
    let by_address = || gpus.iter().position(|known| Some(&known.gpu.address) == info.address.as_ref());
    let by_node = || {
        gpus.iter().position(|known| {
            known.nodes.contains(node) && (info.address.is_none() || !known.gpu.address.contains(':'))
        })
    };
    let by_driver = || {
        let mut same = gpus
            .iter()
            .enumerate()
            .filter(|(_, known)| known.gpu.driver == info.driver && !known.gpu.address.contains(':'));
        same.next().filter(|_| same.next().is_none()).map(|found| found.0)
    };
    by_address().or_else(by_node).or_else(by_driver)
}

/// The engine with the most, and how much.
fn busiest(loads: BTreeMap<&str, f64>) -> Option<(&str, f64)> {
    loads.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(engine, busy)| (engine, busy.min(100.0)))
}

impl Reader {
    /// Each client with its process: the oldest of those that have it open, unless that only keeps it.
    fn clients(
        &mut self,
        gpus: &[Known],
        strangers: &mut Vec<Stranger>,
    ) -> BTreeMap<Key, (u32, Option<String>, FdInfo)> {
        let mut clients: BTreeMap<Key, (u32, Option<String>, FdInfo)> = BTreeMap::new();
        let is_asleep = |node| gpus.iter().any(|known| known.is_absent && known.nodes.contains(node));
        for (pid, (fd, node)) in self.descriptors.current().filter(|(_, (_, node))| !is_asleep(node)) {
            let text = sysfs::text(self.proc.join(format!("{pid}/fdinfo/{fd}"))).unwrap_or_default();
            let Some(info) = FdInfo::parse(&text) else { continue };
            let Some(gpu) = gpu_of(gpus, &info, node) else {
                let address = info.address.unwrap_or_else(|| info.driver.clone());
                if strangers.iter().all(|stranger| stranger.address != address) {
                    strangers.push(Stranger { driver: info.driver, address, node: node.clone() });
                }
                continue;
            };
            let key = (gpu, info.client.unwrap_or(u64::from(pid) << 32 | u64::from(*fd)));
            if clients.get(&key).is_none_or(|(_, name, _)| name.as_deref().is_some_and(|name| KEEPERS.contains(&name)))
            {
                clients.insert(key, (pid, process_name(&self.proc, pid), info));
            }
        }
        clients
    }

    fn read(&mut self, gpus: &[Known]) -> Usages {
        let mut strangers = Vec::new();
        let mut clients = self.clients(gpus, &mut strangers);
        let elapsed_ns = std::mem::replace(&mut self.read_at, Instant::now()).elapsed().as_nanos() as i64;
        for (key, (_, _, info)) in &mut clients {
            for (name, before) in self.engines.get(key).into_iter().flatten() {
                info.engines.entry(name.clone()).and_modify(|engine| *engine = engine.not_below(*before));
            }
        }
        let usage = |gpu: usize| {
            let (mut processes, mut whole) = (BTreeMap::new(), BTreeMap::new());
            for (key, (pid, name, info)) in clients.range((gpu, 0)..=(gpu, u64::MAX)) {
                let new = || (Client { pid: *pid, name: name.clone(), ..Client::default() }, BTreeMap::new());
                let (client, loads) = processes.entry(pid).or_insert_with(new);
                client.memory_bytes =
                    client.memory_bytes.into_iter().chain(info.memory_bytes).reduce(u64::saturating_add);
                // amdgpu lists an engine only once the client has used it, so one that is new has begun at zero.
                let Some(before) = self.engines.get(key) else { continue };
                for (name, engine) in &info.engines {
                    if let Some(busy) = engine.busy(before.get(name).copied().unwrap_or_default(), elapsed_ns) {
                        *loads.entry(&**name).or_default() += busy;
                        *whole.entry(&**name).or_default() += busy;
                    }
                }
            }
            let why = match processes.is_empty() {
                true => "it is the sum over the GPU's processes, and none is visible; other users' need root",
                false => "the driver has counted no time for the GPU's processes",
            };
            let finish = |(client, loads): (Client, _)| {
                let (engine, busy) = busiest(loads).unzip();
                Client { busy, engine: engine.filter(|_| busy > Some(0.0)).map(String::from), ..client }
            };
            Usage {
                clients: processes.into_values().map(finish).collect(),
                busy: busiest(whole).map(|most| most.1).ok_or(why.into()),
            }
        };
        let of_gpus = (0..gpus.len()).map(usage).collect();
        self.engines = clients.into_iter().map(|(key, (_, _, info))| (key, info.engines)).collect();
        Usages { of_gpus, strangers }
    }
}
