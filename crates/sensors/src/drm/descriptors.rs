//! Which processes have a DRM file open.
//!
//! Only a look at each of a process's files tells, and to do that for all of them every second would cost several
//! percent of a core. So a process is looked at when it is new, again at doubling ages, and after that in turn with the
//! others, as far as a budget of time goes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How often the list of processes is read.
const LIST_PERIOD: Duration = Duration::from_millis(480);
/// The share of the time that goes into looking at old processes.
const BUDGET: f64 = 0.0008;
/// A process counts as old from this age on.
const OLD: Duration = Duration::from_secs(32);

/// An open DRM file: its number, and the name of its node.
pub(super) type Descriptor = (u32, String);

struct Process {
    open: Vec<Descriptor>,
    /// When it appeared, and the age at which to look again; `None` once it is old.
    young: Option<(Instant, Duration)>,
}

pub(super) struct Descriptors {
    proc: PathBuf,
    processes: BTreeMap<u32, Process>,
    listed: Option<Instant>,
    /// The last process whose turn it was, and the seconds that are left for the next.
    turn: u32,
    credit: f64,
}

fn look_at(proc: &Path, pid: u32) -> Vec<Descriptor> {
    let of_drm = |entry: fs::DirEntry| {
        let node = fs::read_link(entry.path()).ok()?.strip_prefix("/dev/dri").ok()?.to_str()?.to_owned();
        Some((entry.file_name().to_str()?.parse().ok()?, node))
    };
    fs::read_dir(proc.join(format!("{pid}/fd"))).into_iter().flatten().flatten().filter_map(of_drm).collect()
}

impl Descriptors {
    pub fn new(proc: PathBuf) -> Self {
        Self { proc, processes: BTreeMap::new(), listed: None, turn: 0, credit: 0.0 }
    }

    /// Each DRM file that was open when its process was last looked at, by pid.
    pub fn current(&mut self) -> impl Iterator<Item = (u32, &Descriptor)> {
        if self.listed.is_none_or(|listed| listed.elapsed() >= LIST_PERIOD) {
            self.refresh();
        }
        self.processes.iter().flat_map(|(&pid, process)| process.open.iter().map(move |open| (pid, open)))
    }

    fn refresh(&mut self) {
        let (now, before) = (Instant::now(), self.listed);
        let pid = |entry: fs::DirEntry| entry.file_name().to_str()?.parse::<u32>().ok();
        let mut pids: Vec<_> = fs::read_dir(&self.proc).into_iter().flatten().flatten().filter_map(pid).collect();
        pids.sort_unstable();
        self.processes.retain(|pid, _| pids.binary_search(pid).is_ok());
        for pid in pids {
            let young = before.map(|_| (now, LIST_PERIOD));
            let process =
                self.processes.entry(pid).or_insert_with(|| Process { open: look_at(&self.proc, pid), young });
            if let Some((born, age)) = process.young.filter(|&(born, age)| now - born >= age) {
                *process = Process { open: look_at(&self.proc, pid), young: (age < OLD).then_some((born, 2 * age)) };
            }
        }

        self.credit = self.credit.min(0.0) + before.map_or(0.0, |before| (now - before).as_secs_f64() * BUDGET);
        for _ in 0..self.processes.len() {
            let next = self.processes.range(self.turn + 1..).chain(&self.processes).next().map(|(&pid, _)| pid);
            let Some(pid) = next.filter(|_| self.credit > 0.0) else { break };
            let began = Instant::now();
            self.processes.entry(pid).and_modify(|process| process.open = look_at(&self.proc, pid));
            (self.turn, self.credit) = (pid.min(u32::MAX - 1), self.credit - began.elapsed().as_secs_f64());
        }
        self.listed = Some(now);
    }
}
