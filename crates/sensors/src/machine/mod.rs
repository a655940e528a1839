//! The GPUs of this machine as a source of samples.

mod slot;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use gpusight_model::live::{Catalog, Control, Failure, Origin, SECOND, Sample, Source};

use gpusight_model::units::duration;

use self::slot::{HANGS, Slot};
use crate::discover::{Discovery, NoGpu, Search};
use crate::drm::{self, Clients, Known, Usages};
use crate::host::{self, HostSensor};
use crate::pace::Pacer;
use crate::sensor::Found;
use crate::worker::Worker;

/// How often to look for new GPUs.
const SEARCH_PERIOD_NS: i64 = 5 * SECOND;
/// How long a driver has for an answer. Its first may take longer.
const PATIENCE: Duration = Duration::from_millis(500);
const FIRST_PATIENCE: Duration = Duration::from_secs(3);

/// Samples every GPU that it finds, and the host.
pub struct Machine {
    /// `None` for a simulated GPU, as are the clients.
    discovery: Option<Discovery>,
    clients: Option<Worker<Vec<Known>, Usages>>,
    searched_ns: i64,
    slots: Vec<Slot>,
    host: HostSensor,
    catalog: Arc<Catalog>,
    /// There is one from the first sample on.
    pacer: Option<Pacer>,
    sets: Vec<String>,
    notices: Vec<String>,
}

impl Machine {
    fn empty(root: &Path, origin: Origin) -> Self {
        let host = HostSensor::new(root);
        let catalog = Arc::new(Catalog { origin, facts: host::facts(root), host: host.set.clone(), gpus: Vec::new() });
        let (slots, sets, notices) = Default::default();
        Self { discovery: None, clients: None, searched_ns: 0, slots, host, catalog, pacer: None, sets, notices }
    }

    /// With the GPUs that `search` finds.
    pub fn open(search: Search) -> Result<Self, NoGpu> {
        let mut machine = Self::empty(&search.root, Origin::default());
        let mut clients = (!search.is_gentle).then(|| Clients::new(&search.root));
        let mut discovery = Discovery::new(search);
        machine.add(discovery.find(&|_| true));
        let read = move |known: Vec<Known>| clients.as_mut().map(|clients| clients.read(&known)).unwrap_or_default();
        let (mut worker, known) = (Worker::start(read), machine.known());
        worker.ask(known);
        let strangers = worker.answer(Instant::now() + FIRST_PATIENCE).map(|usages| usages.strangers);
        machine.add(strangers.iter().flatten().map(drm::other::of_client).collect());
        if machine.slots.is_empty() {
            return Err(discovery.no_gpu());
        }
        machine.notices.extend(discovery.complaint());
        (machine.discovery, machine.clients) = (Some(discovery), Some(worker));
        Ok(machine)
    }

    /// With one simulated GPU.
    pub fn fake() -> Self {
        let mut machine = Self::empty(Path::new("/"), Origin { simulated: true, ..Origin::default() });
        machine.add(vec![crate::fake::found()]);
        machine
    }

    /// A GPU that was known before keeps its id.
    fn add(&mut self, found: Vec<Found>) {
        for found in found {
            let position = |address: &str| self.slots.iter().position(|slot| slot.gpu.address == address);
            let at = position(&found.gpu.address).unwrap_or(self.slots.len());
            if found.refusal.is_some() && self.slots.get(at).is_some_and(|slot| slot.absence == found.refusal) {
                continue;
            }
            let parent = found.parent.as_deref().and_then(position).map(|parent| parent as u32);
            self.slots.splice(at..self.slots.len().min(at + 1), [Slot::new(found, at as u32, parent)]);
            let gpus = self.slots.iter().map(|slot| slot.gpu.clone()).collect();
            self.catalog = Arc::new(Catalog { gpus, ..Catalog::clone(&self.catalog) });
        }
    }

    fn known(&self) -> Vec<Known> {
        let known =
            |slot: &Slot| Known { gpu: slot.gpu.clone(), nodes: slot.nodes.clone(), is_absent: slot.absence.is_some() };
        self.slots.iter().map(known).collect()
    }

    fn search(&mut self, time_ns: i64) {
        let period = if self.slots.iter().any(Slot::is_back) { SEARCH_PERIOD_NS / 10 } else { SEARCH_PERIOD_NS };
        if let Some(discovery) = self.discovery.as_mut().filter(|_| time_ns - self.searched_ns >= period) {
            let found =
                discovery.find(&|address| self.slots.iter().all(|slot| slot.gpu.address != address || slot.is_back()));
            self.searched_ns = time_ns;
            self.add(found);
        }
    }

    /// Reads everything. The sets that are `wanted` are sampled from now on.
    fn sample(&mut self, time_ns: i64, since_ns: i64, wanted: Vec<String>, patience: Duration) -> Sample {
        let utc_ns = SystemTime::UNIX_EPOCH.elapsed().ok().map(|since| since.as_nanos() as i64);
        self.slots.iter_mut().for_each(Slot::check);
        self.search(time_ns);
        let (deadline, known) = (Instant::now() + patience, self.known());
        self.slots.iter_mut().for_each(|slot| slot.ask(time_ns, since_ns, &wanted));
        self.clients.iter_mut().for_each(|clients| clients.ask(known.clone()));
        let host = self.host.read(time_ns);
        let Usages { of_gpus, strangers } =
            self.clients.as_mut().and_then(|clients| clients.answer(deadline)).unwrap_or_default();

        let (mut usages, sampled) = (of_gpus.into_iter(), std::mem::replace(&mut self.sets, wanted));
        let gpus =
            self.slots.iter_mut().map(|slot| slot.answer(deadline, &sampled, usages.next().ok_or(HANGS))).collect();
        let (catalog, duration_ns) = (self.catalog.clone(), time_ns - since_ns);
        self.add(strangers.iter().map(drm::other::of_client).collect());
        Sample { catalog, time_ns, utc_ns, duration_ns, host, gpus, is_gap: false, notices: Vec::new() }
    }
}

impl Source for Machine {
    fn catalog(&self) -> Arc<Catalog> {
        self.catalog.clone()
    }

    fn next(&mut self, control: &Control) -> Result<Option<Sample>, Failure> {
        if self.pacer.is_none() {
            // Starting a set may take long, so loads and rates count from a second reading.
            self.sample(-1, -1, control.wish().sets, FIRST_PATIENCE);
            // Some loads are taken no more than ten times a second, and must be there from the first sample on.
            if control.wish().period_ns < SECOND / 10 {
                std::thread::sleep(Duration::from_millis(100));
            }
            self.pacer = Some(Pacer::start());
            self.sample(0, 0, self.sets.clone(), PATIENCE);
        }
        let Some((wish, since_ns, time_ns)) = self.pacer.as_mut().and_then(|pacer| pacer.wait(control, &self.sets))
        else {
            return Ok(None);
        };
        if let Some(late) =
            self.pacer.as_ref().map(|pacer| pacer.late_ns).filter(|&late| late > wish.period_ns.max(SECOND / 2))
        {
            self.notices
                .push(format!("a sample is {} late, since this process or the machine stood still", duration(late)));
        }
        let sample = self.sample(time_ns, since_ns, wish.sets, PATIENCE);
        Ok(Some(Sample { notices: std::mem::take(&mut self.notices), ..sample }))
    }
}
