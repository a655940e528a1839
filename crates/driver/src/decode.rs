//! Turns the numbers of a call or an RPC into names.

use gpusight_model::driver::{RPC, RPC_EVENT, Request};

use crate::layouts::{self, ALLOC, CONTROL, Field, HEAP, MOST_FIELDS};
use crate::names::Names;
use crate::raw::{Module, Operation, Raw};

/// These wait for a vertical blank, a fence, or the GPU's work.
const WAITS: [&str; 9] = [
    "DRM_IOCTL_WAIT_VBLANK",
    "DRM_IOCTL_SYNCOBJ_WAIT",
    "DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT",
    "DRM_IOCTL_MODE_DIRTYFB",
    "NVKMS_IOCTL_IDLE_BASE_CHANNEL",
    "NVKMS_IOCTL_CHECK_LUT_NOTIFIER",
    "NV_ESC_RM_IDLE_CHANNELS",
    "NV_ESC_WAIT_OPEN_COMPLETE",
    "NV0000_CTRL_CMD_GPU_WAIT_ATTACH_ID",
];
const ATOMIC_COMMIT: u32 = 0xbc;
/// Without `TEST_ONLY` or `NONBLOCK`, a commit waits until its frame shows.
const RETURNS_AT_ONCE: u64 = 0x300;
const FIRST_EVENT: u32 = 0x1000;

const ERRORS: &str = "OK EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EAGAIN ENOMEM EACCES EFAULT ENOTBLK \
    EBUSY EEXIST EXDEV ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ENOTTY ETXTBSY EFBIG ENOSPC";

fn error(result: i32) -> String {
    let name = match result.min(0).unsigned_abs() {
        62 => Some("ETIME"),
        95 => Some("EOPNOTSUPP"),
        110 => Some("ETIMEDOUT"),
        512 => Some("ERESTARTSYS"),
        // A system call shows the kernel's own word for a request that a device does not know.
        515 => Some("ENOTTY"),
        number => ERRORS.split(' ').nth(number as usize),
    };
    name.map_or_else(|| format!("errno {}", result.unsigned_abs()), String::from)
}

/// All of a call that its description depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Gist {
    pub module: Module,
    /// The module whose requests it uses, which for a node of the user's shows in their numbers.
    pub dialect: Module,
    pub operation: Operation,
    pub request: u32,
    /// `None` while it runs.
    pub result: Option<i32>,
    /// The number of a node of the user's.
    pub node: u32,
    pub values: Option<[u64; MOST_FIELDS]>,
}

impl Gist {
    /// Of the call that an event is, or is within.
    pub fn of(raw: Raw<'_>, has_ended: bool) -> Option<Self> {
        let (module, request) = (raw.module(), raw.request());
        let dialect = match (module, request >> 8 & 0xff) {
            (Module::Node, 0x46) if request >> 30 == 3 && request & 0xff >= 0x27 => Module::Nvidia,
            (Module::Node, _) if request == 0xc010_6d00 => Module::Modeset,
            (Module::Node, 0x64) => Module::Drm,
            _ => module,
        };
        let (result, node) =
            (has_ended.then(|| raw.result().min(0)), if module == Module::Node { raw.device() } else { 0 });
        let gist = Self { module, dialect, operation: raw.operation()?, request, result, node, values: None };
        Some(Self { values: layouts::values(gist.fields(), raw.parameters()), ..gist })
    }

    pub fn escape(&self) -> u32 {
        self.request & 0xff
    }

    fn fields(&self) -> &'static [Field] {
        match (self.operation, self.dialect) {
            (Operation::Ioctl, Module::Nvidia) => layouts::of_escape(self.escape(), self.request >> 16 & 0x3fff),
            (Operation::Ioctl, Module::Modeset) => layouts::MODESET,
            (Operation::Ioctl, Module::Drm) if self.escape() == ATOMIC_COMMIT => layouts::ATOMIC_COMMIT,
            (Operation::FromKernel, _) => layouts::WITHIN_COMMIT,
            _ => &[],
        }
    }

    /// Its fields by name. The status of a call that runs is not there yet.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> + Clone + '_ {
        let all = self.fields().iter().map(|field| field.0).zip(self.values.into_iter().flatten());
        all.filter(|field| self.result == Some(0) || field.0 != "status")
    }

    pub fn get(&self, name: &str) -> Option<u32> {
        self.named().find(|field| field.0 == name).map(|field| field.1 as u32)
    }

    /// `module` is what to call its module or node.
    pub fn describe(&self, names: &Names, module: &str) -> Request {
        let fields = Vec::from_iter(self.named());
        let plain = |entry: &str, number, name: String| Request {
            entry: entry.into(),
            number,
            is_wait: WAITS.iter().any(|wait| name.split('?').next() == Some(wait)),
            name,
            parameters: parameters(&fields),
            ..Request::default()
        };
        let named = |number, name: String| plain(&name.clone(), number, name);
        let simple = |entry| plain(entry, 0, format!("{}_{entry}", module.replace('-', "_")));
        let modeset = |command| match names.get("nvkms", command) {
            Some(name) if names.is_guessing => named(command, format!("{name}? ({command:#x})")),
            _ => named(command, names.or_hex("nvkms", command, "modeset command")),
        };
        let (request, escape) = (self.request, self.escape());
        let mut described = match (self.operation, self.dialect) {
            (Operation::Open, _) => simple("open"),
            (Operation::Close, _) => simple("close"),
            (Operation::Mmap, _) => simple("mmap"),
            (Operation::FromKernel, _) => modeset(request),
            (_, Module::Nvidia) => of_escape(names, escape, &fields),
            (_, Module::Modeset) if self.values.is_some() => modeset(self.get("cmd").unwrap_or(0)),
            (_, Module::Uvm) => named(request, names.or_hex("uvm", request, "uvm ioctl")),
            // The numbers in between are each driver's own.
            (_, Module::Drm) if !(0x40..0xa0).contains(&escape) => {
                named(escape, names.or_hex("drm", escape, "drm ioctl"))
            }
            (_, Module::Drm) if self.module == Module::Drm => {
                named(escape, names.or_hex("drm_nvidia", escape, "drm ioctl"))
            }
            _ => named(request, format!("ioctl {request:#x}")),
        };
        described.is_wait |= self.dialect != Module::Nvidia
            && self.get("flags").is_some_and(|flags| u64::from(flags) & RETURNS_AT_ONCE == 0);
        let status = described.status.take().or_else(|| self.result.map(error));
        Request { module: module.into(), status, ..described }
    }
}

fn parameters(fields: &[(&str, u64)]) -> String {
    fields.iter().map(|(name, value)| format!("{name}={value:#x}")).collect::<Vec<_>>().join(", ")
}

/// A call of nvidia.ko with these fields.
pub(crate) fn of_escape(names: &Names, escape: u32, fields: &[(&str, u64)]) -> Request {
    let field = |name| fields.iter().find(|field| field.0 == name).map(|field| field.1 as u32);
    let entry = names.or_hex("escape", escape, "escape");
    let name = match escape {
        CONTROL => field("cmd").map(|command| names.control(command)),
        HEAP => {
            field("function").map(|function| format!("{entry} {}", names.or_hex("heap_function", function, "function")))
        }
        0x27 | 0x28 | ALLOC => {
            field("hClass").map(|class| format!("{entry} {}", names.or_hex("class", class, "class")))
        }
        _ => None,
    };
    let name = name.unwrap_or_else(|| entry.clone());
    let (status, is_wait) =
        (field("status").map(|status| names.or_hex("status", status, "status")), WAITS.contains(&&*name));
    Request {
        module: Module::Nvidia.name().into(),
        entry,
        number: escape,
        name,
        parameters: parameters(fields),
        status,
        is_wait,
    }
}

/// An RPC or an event of the firmware.
pub(crate) fn of_rpc(names: &Names, function: u32, data: [u64; 2]) -> Request {
    let (module, kind) = if function < FIRST_EVENT { (RPC, "rpc") } else { (RPC_EVENT, "rpc_event") };
    let entry = names.or_hex(kind, function, "function");
    let name = match function {
        76 => format!("{entry} {}", names.control(data[0] as u32)),
        103 => format!("{entry} {}", names.or_hex("class", data[0] as u32, "class")),
        _ => entry.clone(),
    };
    let parameters = parameters(&[("data0", data[0]), ("data1", data[1])]);
    Request { module: module.into(), entry, number: function, name, parameters, ..Request::default() }
}
