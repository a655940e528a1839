//! Loads the probes, and attaches them to the functions that this driver has.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use aya::maps::{Array, HashMap, MapData, RingBuf};
use aya::programs::{BtfTracePoint, KProbe, Program, RawTracePoint, RawTracePointRunOptions, TestRun};
use aya::{Btf, Ebpf, EbpfLoader};
use gpusight_model::driver::Layer;

use super::system::Node;
use super::{Error, LEFT_OUT, NO_DRIVER, System, layer};
use crate::raw::Module;
use crate::{Options, Part};

#[cfg(target_arch = "aarch64")]
const OBJECT: &[u8] = aya::include_bytes_aligned!("../../bpf/aarch64.o");
#[cfg(not(target_arch = "aarch64"))]
const OBJECT: &[u8] = aya::include_bytes_aligned!("../../bpf/x86_64.o");

/// Shorter waits and holds are not sent.
const LEAST_LOCK_NS: u64 = 100_000;
/// The inode of the first namespace of pids, in which they are the kernel's own.
const FIRST_NAMESPACE: u64 = 0xefff_fffc;
const MOST_AT_ONCE: usize = 8192;

/// The programs at a function's entry and at its return, and its name.
type Hook = (&'static str, Option<&'static str>, &'static str);
/// The same for functions of which only the first that exists is probed, since it calls the others.
type Choice = &'static [Hook];

macro_rules! hooks {
    ($([$($entry:ident $(, $leave:ident)?: $function:ident)|+])*) => {
        &[$(&[$((stringify!($entry), [$(Some(stringify!($leave)),)? None][0], stringify!($function))),+]),*]
    };
}

/// Each module's ioctl comes first. In 535, `nvidia_ioctl` is what its two front ends share. A 32-bit caller of
/// nvidia-drm goes through DRM's own function.
#[rustfmt::skip]
const ENTRY_POINTS: [&[Choice]; 4] = [
    hooks!(
        [nvidia_ioctl, nvidia_return: nvidia_unlocked_ioctl | nvidia_old, nvidia_return: nvidia_ioctl]
        [nvidia_open, nvidia_return: nvidia_open] [nvidia_close, nvidia_return: nvidia_close] [nvidia_mmap, nvidia_return: nvidia_mmap]
    ),
    hooks!(
        [modeset_ioctl, modeset_return: nvkms_unlocked_ioctl | modeset_old, modeset_return: nvkms_ioctl]
        [modeset_open, modeset_return: nvkms_open] [modeset_close, modeset_return: nvkms_close] [modeset_mmap, modeset_return: nvkms_mmap]
        [kapi, kapi_return: nvkms_ioctl_from_kapi] [kapi, kapi_return: nvkms_ioctl_from_kapi_try_pmlock]
    ),
    hooks!(
        [drm_ioctl, drm_return: nv_drm_ioctl] [drm_ioctl, drm_return: drm_compat_ioctl]
        [drm_open, drm_return: drm_open] [drm_close, drm_return: drm_release] [drm_mmap, drm_return: nv_drm_mmap]
    ),
    hooks!(
        [uvm_ioctl, uvm_return: uvm_unlocked_ioctl_entry]
        [uvm_open, uvm_return: uvm_open_entry] [uvm_close, uvm_return: uvm_release_entry] [uvm_mmap, uvm_return: uvm_mmap_entry]
    ),
];
#[rustfmt::skip]
const LOCKS: &[Choice] = hooks!(
    [lock_free: os_release_rwlock_write] [lock_free: os_release_rwlock_read] [semaphore_free: os_release_semaphore]
    [lock_wait, lock_got: os_acquire_rwlock_write] [lock_wait, lock_got: os_acquire_rwlock_read]
    [lock_wait, semaphore_got: os_acquire_semaphore] [lock_try: os_cond_acquire_rwlock_write] [lock_try: os_cond_acquire_rwlock_read]
);
const RPCS: &[Choice] =
    hooks!([rpc_clock: os_get_system_time | rpc_clock: os_get_current_time] [rpc_clear: os_mem_set]);

/// An error with its causes. The verifier's log is cut to its last lines.
fn explain(error: impl std::error::Error) -> String {
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let brief =
        |text: String| text.rsplit('\n').take(4).collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join(" ");
    chain.map(|error| brief(error.to_string())).collect::<Vec<_>>().join(": ")
}

/// `struct settings` of `bpf/events.h`.
fn settings(options: &Options, has_locks: bool) -> Vec<u8> {
    let namespace = fs::metadata("/proc/self/ns/pid").ok().filter(|namespace| namespace.ino() != FIRST_NAMESPACE);
    let [device, inode] = namespace.map_or([0; 2], |namespace| [namespace.dev(), namespace.ino()]);
    let mut bytes = [device, inode, LEAST_LOCK_NS].map(u64::to_ne_bytes).concat();
    bytes.extend(std::process::id().to_ne_bytes());
    bytes.extend([options.follows.into(), has_locks.into(), options.pids.len() as u8, options.names.len() as u8]);
    bytes.extend((0..Options::MOST_FILTERS).flat_map(|at| options.pids.get(at).unwrap_or(&0).to_ne_bytes()));
    for names in [&options.names, &options.excluded] {
        // The kernel keeps 15 bytes of a name.
        let padded =
            |at| names.get(at).into_iter().flat_map(|name: &String| name.bytes().take(15)).chain([0; 16]).take(16);
        bytes.extend((0..Options::MOST_FILTERS).flat_map(padded));
    }
    bytes
}

/// The functions of the driver's modules and of DRM. Link-time optimisation gives some an ending.
fn functions() -> Vec<String> {
    let symbols = fs::read_to_string("/proc/kallsyms").unwrap_or_default();
    let function = |line: &str| {
        let mut words = line.split_ascii_whitespace().skip(1);
        let (kind, name) = (words.next()?, words.next()?);
        let is_ours = name.starts_with("drm_") || words.next().is_some_and(|module| module.starts_with("[nvidia"));
        (kind.eq_ignore_ascii_case("t") && is_ours).then(|| name.into())
    };
    symbols.lines().filter_map(function).collect()
}

pub(super) struct Probes {
    ebpf: Ebpf,
    btf: Btf,
    loaded: BTreeSet<&'static str>,
    ring: RingBuf<MapData>,
    lost: Array<MapData, u64>,
    nodes: HashMap<MapData, u64, u8>,
    pending: HashMap<MapData, u64, [u8; crate::raw::SIZE]>,
    /// Each is a `struct call` of `bpf/calls.h`.
    calls: HashMap<MapData, u64, [u64; 5]>,
    known_nodes: BTreeSet<u64>,
    own_nodes: Vec<(u64, String)>,
    options: Options,
    /// Why the driver's functions are not probed, if they are not.
    kprobes: Result<(), String>,
    /// How each module is traced, once it is loaded.
    modules: [Option<Result<String, String>>; 4],
    syscalls: Option<Result<(), String>>,
    locks: Result<String, String>,
    rpcs: Result<String, String>,
}

impl Probes {
    pub fn load(system: &System, options: &Options, own_nodes: &[(u64, String)]) -> Result<Self, Error> {
        let refused = |why: String| {
            Error(format!("the kernel refuses BPF ({why}); run it with sudo, and in a container with --privileged"))
        };
        let kprobes = match () {
            () if system.readiness.driver.is_none() => Err(NO_DRIVER.into()),
            () if !options.has(Part::Kprobes) => Err("kprobes are left out by --without".into()),
            () if !system.readiness.has_kprobes => Err("this kernel has no kprobes".into()),
            () => Ok(()),
        };
        let btf = Btf::from_sys_fs().map_err(|error| refused(explain(error)))?;
        let settings = settings(options, kprobes.is_ok() && options.has(Part::Locks));
        let loaded = EbpfLoader::new().btf(Some(&btf)).override_global("settings", &settings[..], true).load(OBJECT);
        let mut ebpf = loaded.map_err(|error| refused(explain(error)))?;
        macro_rules! map {
            ($name:literal) => {
                ebpf.take_map($name)
                    .and_then(|map| map.try_into().ok())
                    .ok_or_else(|| refused(format!("{} cannot be mapped", $name)))?
            };
        }
        let (ring, lost, nodes, pending, calls) =
            (map!("events"), map!("lost"), map!("nodes"), map!("pending"), map!("calls"));
        let (loaded, known_nodes, modules) = Default::default();
        let (own_nodes, options, locks, rpcs) =
            (own_nodes.into(), options.clone(), Err(String::new()), Err(String::new()));
        Ok(Self {
            ebpf,
            btf,
            loaded,
            ring,
            lost,
            nodes,
            pending,
            calls,
            known_nodes,
            own_nodes,
            options,
            kprobes,
            modules,
            syscalls: None,
            locks,
            rpcs,
        })
    }

    fn program<'a, T>(ebpf: &'a mut Ebpf, name: &str) -> Result<&'a mut T, String>
    where
        &'a mut T: TryFrom<&'a mut Program>,
    {
        ebpf.program_mut(name)
            .and_then(|program| program.try_into().ok())
            .ok_or_else(|| format!("there is no probe {name}"))
    }

    fn tracepoint(&mut self, program: &'static str, name: &str) -> Result<(), String> {
        let tracepoint: &mut BtfTracePoint = Self::program(&mut self.ebpf, program)?;
        tracepoint
            .load(name, &self.btf)
            .and_then(|()| tracepoint.attach())
            .map_err(|error| format!("{name}: {}", explain(error)))?;
        self.loaded.insert(program);
        Ok(())
    }

    fn kprobe(&mut self, program: &'static str, function: &str) -> Result<(), String> {
        let kprobe: &mut KProbe = Self::program(&mut self.ebpf, program)?;
        let loaded = if self.loaded.contains(program) { Ok(()) } else { kprobe.load() };
        loaded.map_err(|error| format!("{program}: {}", explain(error)))?;
        self.loaded.insert(program);
        kprobe.attach(function, 0).map(drop).map_err(|error| format!("{function} cannot be probed: {}", explain(error)))
    }

    /// Probes those of these functions that exist, of which the first `needed` must. Returns their names.
    fn probe(&mut self, choices: &[Choice], needed: usize, functions: &[String]) -> Result<String, String> {
        let find = |hook: &'static Hook| {
            Some((hook, functions.iter().find(|name| name.split(".llvm.").next() == Some(hook.2))?))
        };
        let mut probed = Vec::new();
        for (at, choice) in choices.iter().enumerate() {
            let found =
                choice.iter().find_map(find).ok_or_else(|| format!("this driver has no function {}", choice[0].2));
            // The return comes first, so that no call is begun that is never ended.
            match found.and_then(|(&(entry, leave, name), symbol)| {
                leave.into_iter().chain([entry]).try_for_each(|program| self.kprobe(program, symbol)).map(|()| name)
            }) {
                Ok(name) => probed.push(name),
                Err(why) if at < needed => return Err(why),
                Err(_) => {}
            }
        }
        Ok(probed.join(", "))
    }

    fn syscalls(&mut self) -> Result<(), String> {
        if self.syscalls.is_none() {
            self.syscalls = Some(
                self.tracepoint("on_return", "sys_exit").and_then(|()| self.tracepoint("on_syscall", "sys_enter")),
            );
        }
        self.syscalls.clone().unwrap_or(Ok(()))
    }

    /// Traces the modules that have been loaded, and the nodes that have been made, since this was last called.
    pub fn extend(&mut self, nodes: &[Node]) {
        let is_loaded = |module: Module| {
            let state = fs::read(Path::new("/sys/module").join(module.name().replace('-', "_")).join("initstate"));
            state.is_ok_and(|state| state == b"live\n")
        };
        let new = Vec::from_iter(
            Module::DRIVERS.into_iter().filter(|&module| self.modules[module as usize].is_none() && is_loaded(module)),
        );
        let functions = if new.is_empty() || self.kprobes.is_err() { Vec::new() } else { functions() };
        for module in new {
            let probed = self.kprobes.clone().and_then(|()| self.probe(ENTRY_POINTS[module as usize], 1, &functions));
            let by_syscalls = |why| self.syscalls().map(|()| format!("{BY_SYSCALLS}, since {why}"));
            self.modules[module as usize] =
                Some(probed.map(|names| format!("kprobes on {names}")).or_else(by_syscalls));
        }
        for node in nodes {
            let Some(Ok(how)) = &self.modules[node.module as usize] else { continue };
            let value = node.module as u8 | if how.starts_with(BY_SYSCALLS) { AS_SYSCALL } else { 0 };
            if self.known_nodes.insert(node.number) {
                let _ = self.nodes.insert(node.number, value, 0);
            }
        }
    }

    pub fn attach(&mut self, system: &System) -> Result<(), Error> {
        let failed = |why| Error(format!("no call can be timed: {why}"));
        if self.options.follows {
            self.tracepoint("on_fork", "sched_process_fork").map_err(failed)?;
        }
        self.extend(&system.nodes());
        let mut fresh = self.own_nodes.clone();
        fresh.retain(|node| self.known_nodes.insert(node.0));
        for (number, _) in fresh {
            self.syscalls().map_err(failed)?;
            self.nodes.insert(number, Module::Node as u8 | AS_SYSCALL, 0).map_err(|error| failed(explain(error)))?;
        }
        if let (Some(Err(why)), true) = (&self.modules[0], self.own_nodes.is_empty()) {
            return Err(failed(why.clone()));
        }
        let functions = if self.kprobes.is_ok() { functions() } else { Vec::new() };
        let [locks, rpcs] = [Part::Locks, Part::Rpcs]
            .map(|part| if self.options.has(part) { self.kprobes.clone() } else { Err(LEFT_OUT.into()) });
        self.locks = locks.and_then(|()| self.probe(LOCKS, 1, &functions)).map(|names| format!("kprobes on {names}"));
        self.rpcs = rpcs.and_then(|()| system.lacks_rpcs().map_or(Ok(()), Err)).and_then(|()| {
            Self::program::<RawTracePoint>(&mut self.ebpf, "rpc_sweep")?.load().map_err(explain)?;
            self.probe(RPCS, 2, &functions).map(|names| format!("kprobes on {names}"))
        });
        Ok(())
    }

    pub fn layers(&self, lacks_rpcs: bool) -> Vec<Layer> {
        let of_module = |module: Module| {
            layer(
                module.name(),
                self.modules[module as usize].clone().unwrap_or(Err(if self.modules[0].is_none() {
                    NO_DRIVER
                } else {
                    "it is not loaded"
                }
                .into())),
            )
        };
        let paths = Vec::from_iter(self.own_nodes.iter().map(|node| &*node.1)).join(", ");
        let nodes = (!paths.is_empty())
            .then(|| layer(Module::Node.name(), Ok(format!("the ioctls on {paths}, as system calls"))));
        let unseen = "none was recognised: there was none, or this driver keeps its history of them in another way";
        let rpcs = self.rpcs.clone().and_then(|how| if lacks_rpcs { Err(unseen.into()) } else { Ok(how) });
        let inner = [layer(Part::Rpcs.name(), rpcs), layer(Part::Locks.name(), self.locks.clone())];
        Module::DRIVERS.into_iter().map(of_module).chain(nodes).chain(inner).collect()
    }

    /// Gives `take` the events that wait, and says whether there are more.
    pub fn drain(&mut self, mut take: impl FnMut(&[u8])) -> bool {
        (0..MOST_AT_ONCE).all(|_| self.ring.next().map(|event| take(&event)).is_some())
    }

    /// Has the RPCs that have ended sent, and with `all` gives up on the others.
    pub fn sweep(&mut self, all: bool) {
        let Ok(program) = Self::program::<RawTracePoint>(&mut self.ebpf, "rpc_sweep") else { return };
        for slot in Vec::from_iter(self.pending.keys().take(MOST_AT_ONCE).map_while(Result::ok)) {
            let mut run = RawTracePointRunOptions::new();
            run.args[..2].copy_from_slice(&[slot, all.into()]);
            let _ = program.test_run(run);
        }
    }

    pub fn lost(&self) -> u64 {
        self.lost.get(&0, 0).unwrap_or(0)
    }

    /// How many wanted calls have begun before this monotonic time, and have not been seen to return.
    pub fn unreturned(&self, before: i64) -> u64 {
        const WANTED: u8 = 2;
        let is_old = |call: &[u64; 5]| call[4].to_ne_bytes()[1] & WANTED != 0 && (call[0] as i64) < before;
        self.calls.iter().take(MOST_AT_ONCE).flatten().filter(|entry| is_old(&entry.1)).count() as u64
    }

    /// From now on nothing new is begun. Taking the probes out takes the kernel seconds, and happens when this is dropped.
    pub fn stop(&mut self) {
        if let Some(Ok(mut stopped)) = self.ebpf.map_mut("stopped").map(Array::<_, u8>::try_from) {
            let _ = stopped.set(0, 1, 0);
        }
    }
}

const BY_SYSCALLS: &str = "ioctls only, as system calls";
/// Set in a node's module where its ioctls are timed as system calls.
const AS_SYSCALL: u8 = 0x80;
