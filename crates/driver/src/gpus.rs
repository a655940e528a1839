//! Which GPU a call belongs to. Nearly all calls go through one node for all GPUs, so this follows their handles.

use rustc_hash::FxHashMap;

use crate::decode::Gist;
use crate::layouts::{ALLOC, FREE};
use crate::raw::{Module, Raw};

const DEVICE_CLASS: u32 = 0x80;
/// The objects of a client that exits are freed unseen, so the older half is forgotten whenever there are so many.
const MOST_HANDLES: usize = 200_000;
/// The driver has at most 32 GPUs.
const MOST_RINGS: usize = 64;

/// The GPU of a device instance, as the driver tells it.
pub(crate) type Instances = Box<dyn FnMut(u32) -> Option<u16> + Send>;

/// The history of one GPU's RPCs, with the calls that were seen to use it for each GPU.
struct Ring {
    slot: u64,
    votes: FxHashMap<u16, u64>,
}

pub(crate) struct Gpus {
    is_single: bool,
    /// By the kernel's device number.
    pub of_nodes: FxHashMap<u32, u16>,
    instances: Instances,
    /// By client and handle: the newer ones, and the older.
    handles: [FxHashMap<(u32, u32), u16>; 2],
    rings: Vec<Ring>,
    /// Slots that are closer than this are of one ring.
    ring_bytes: u64,
}

impl Gpus {
    pub fn new(count: usize, instances: Instances, ring_bytes: u64) -> Self {
        let (of_nodes, handles, rings) = Default::default();
        Self { is_single: count == 1, of_nodes, instances, handles, rings, ring_bytes }
    }

    fn set(&mut self, key: (u32, u32), gpu: Option<u16>) {
        self.handles[1].remove(&key);
        let Some(gpu) = gpu else {
            self.handles[0].remove(&key);
            return;
        };
        if self.handles[0].len() >= MOST_HANDLES {
            self.handles[1] = std::mem::take(&mut self.handles[0]);
        }
        self.handles[0].insert(key, gpu);
    }

    fn get(&mut self, key: (u32, u32)) -> Option<u16> {
        self.handles[0].get(&key).copied().or_else(|| {
            let gpu = self.handles[1].get(&key).copied();
            gpu.inspect(|_| self.set(key, gpu))
        })
    }

    fn ring(&self, slot: u64) -> Option<usize> {
        self.rings.iter().position(|ring| ring.slot.abs_diff(slot) < self.ring_bytes)
    }

    pub fn of_slot(&self, slot: u64) -> Option<u16> {
        let by_ring = || self.rings[self.ring(slot)?].votes.iter().max_by_key(|vote| vote.1).map(|vote| *vote.0);
        if self.is_single { Some(0) } else { by_ring() }
    }

    fn vote(&mut self, slot: u64, gpu: u16) {
        let at = self.ring(slot).unwrap_or(self.rings.len());
        if at == self.rings.len() && at < MOST_RINGS {
            self.rings.push(Ring { slot, votes: FxHashMap::default() });
        }
        self.rings.get_mut(at).into_iter().for_each(|ring| *ring.votes.entry(gpu).or_default() += 1);
    }

    /// Learns from a call that has ended, and tells its GPU.
    pub fn of_call(&mut self, raw: Raw<'_>, gist: &Gist) -> Option<u16> {
        if gist.module == Module::Node || self.is_single {
            return (gist.module != Module::Node).then_some(0);
        }
        // These structs begin with a client, and an object of it.
        let mut fields = gist.named().map(|(name, value)| (name, value as u32));
        let target = match (fields.next(), fields.next()) {
            (Some(("hRoot" | "hClient", client)), Some((_, object))) => Some((client, object)),
            _ => None,
        };
        let succeeded = gist.get("status") == Some(0);
        let freed = target
            .zip(gist.get("hObjectOld"))
            .filter(|_| gist.escape() == FREE)
            .map(|((client, _), old)| (client, old));
        let known = match target {
            Some(_) if gist.escape() == ALLOC && gist.get("hClass") == Some(DEVICE_CLASS) => {
                (self.instances)(raw.instance())
            }
            Some(target) => freed.and_then(|freed| self.get(freed)).or_else(|| self.get(target)),
            None => None,
        };
        let known = known.or_else(|| self.of_nodes.get(&raw.device()).copied());
        let slot = Some(raw.address()).filter(|&slot| slot != 0);
        if let Some((slot, gpu)) = slot.zip(known) {
            self.vote(slot, gpu);
        }
        // A client itself is of no one GPU, though a call on it may send an RPC to each.
        let is_of_client = target.is_some_and(|(client, object)| client == object);
        let gpu = known.or_else(|| self.of_slot(slot.filter(|_| !is_of_client)?));
        if let Some(target) = target.filter(|_| succeeded) {
            if known.is_none() && gpu.is_some() {
                self.set(target, gpu);
            }
            let new = gist.get("hObjectNew").or_else(|| gist.get("hParent").and(gist.get("hObject")));
            new.into_iter().for_each(|new| self.set((target.0, new), gpu));
            freed.into_iter().for_each(|freed| self.set(freed, None));
        }
        gpu
    }
}
