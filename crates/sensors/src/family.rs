//! The processes that belong to a command.

use std::path::{Path, PathBuf};

use gpusight_model::live::{Client, Sample};
use rustc_hash::FxHashMap;

use crate::sysfs;

/// A process that has this variable set to a family's mark belongs to it, wherever it was started.
pub const MARK_VARIABLE: &str = "GPUSIGHT_FOLLOW";

/// No chain of parents is longer, unless pids were reused while it was read.
const MOST_ANCESTORS: usize = 256;

/// The name of a running process.
pub(crate) fn process_name(proc: &Path, pid: u32) -> Option<String> {
    sysfs::text(proc.join(format!("{pid}/comm"))).ok().filter(|name| !name.is_empty())
}

/// A command's process, its descendants, and all that carry its mark.
pub struct Family {
    proc: PathBuf,
    head: Option<u32>,
    /// The variable with its value, as an environment has it.
    mark: String,
    /// Whether each process of the last sample belongs.
    known: FxHashMap<u32, bool>,
}

impl Family {
    /// `head` is the command's process, if it runs, in the `proc` under `root`.
    pub fn new(root: &Path, head: Option<u32>, mark: &str) -> Self {
        Self { proc: root.join("proc"), head, mark: format!("{MARK_VARIABLE}={mark}"), known: FxHashMap::default() }
    }

    fn parent(&self, pid: u32) -> Option<u32> {
        let status = sysfs::text(self.proc.join(format!("{pid}/status"))).ok()?;
        sysfs::field(&status, "PPid")?.parse().ok()
    }

    fn descends(&self, pid: u32) -> bool {
        let mut line = std::iter::successors(Some(pid), |&pid| self.parent(pid)).take(MOST_ANCESTORS);
        self.head.is_some_and(|head| line.any(|pid| pid == head))
    }

    /// Nothing but the mark is taken from the environment.
    fn is_marked(&self, pid: u32) -> bool {
        let environment = sysfs::bytes(&self.proc.join(format!("{pid}/environ"))).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|entry| entry == self.mark.as_bytes())
    }

    /// A simulated GPU has no real users, so the command is made one.
    fn simulate(&self, clients: &mut Vec<Client>) {
        let children = |pid: u32| sysfs::text(self.proc.join(format!("{pid}/task/{pid}/children"))).unwrap_or_default();
        let mut tree = Vec::from_iter(self.head);
        for at in 0..MOST_ANCESTORS {
            let Some(&pid) = tree.get(at) else { break };
            tree.extend(children(pid).split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
        }
        let Some(main) = clients.first().filter(|_| !tree.is_empty()).cloned() else { return };
        let (busy, memory_bytes) =
            (main.busy.map(|busy| busy / tree.len() as f64), main.memory_bytes.map(|all| all / tree.len() as u64));
        let member =
            |&pid: &u32| Client { pid, name: process_name(&self.proc, pid), busy, memory_bytes, ..main.clone() };
        clients.splice(..1, tree.iter().map(member));
    }

    /// Marks those of the sample's processes that belong.
    pub fn mark(&mut self, sample: &mut Sample) {
        let before = std::mem::take(&mut self.known);
        for clients in sample.gpus.iter_mut().filter_map(|gpu| gpu.processes.as_mut().ok()) {
            if sample.catalog.origin.simulated {
                self.simulate(clients);
            }
            for client in clients {
                let belongs = before
                    .get(&client.pid)
                    .copied()
                    .unwrap_or_else(|| self.descends(client.pid) || self.is_marked(client.pid));
                self.known.insert(client.pid, belongs);
                client.followed = belongs;
            }
        }
    }
}
