//! Live streams of reports, from either kernel driver.
//!
//! While a set is sampled, its configuration is in the kernel. We add it only if it is not there, and then remove it.

mod i915;
mod request;
mod stream;
mod xe;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gpusight_formats::oa::{Driver, SetDefinition};
use gpusight_model::live::{Gpu, Reason};
use gpusight_model::units::duration;

use self::stream::Live;
use super::accumulator::Accumulator;
use super::layout::Layout;
use super::program::{Program, is_available};
use super::sampler::{Sampler, Stream};
use super::silicon::{Chip, Silicon};
use crate::drm::Card;
use crate::{Search, sysfs};

/// Reports come at least so often, so that a row ends close to its time.
const LONGEST_PERIOD_S: f64 = 1e-3;
/// The most that a counter counts in a cycle for each EU, and a clock that no chip has reached.
const COUNTS_PER_EU: f64 = 2.0;
const TOP_HERTZ: u64 = 4_000_000_000;

/// What an open device says of itself.
#[derive(Clone)]
struct Identity {
    pci_id: u64,
    silicon: Silicon,
    units: Vec<xe::Unit>,
}

/// A set's registers: those of the multiplexer, of the counters, and of the EUs.
struct Config {
    guid: [u8; 36],
    registers: [Vec<[u32; 2]>; 3],
}

impl Config {
    fn of(set: &SetDefinition, silicon: &Silicon) -> Result<Self, String> {
        let is_guid = |guid: &[u8; 36]| guid.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-');
        let guid = set.guid.as_bytes().try_into().ok().filter(is_guid).ok_or("its hw_config_guid is malformed")?;
        let mut registers = [Vec::new(), Vec::new(), Vec::new()];
        for block in &set.blocks {
            let is_needed = is_available(block.availability.as_deref(), silicon)?
                .ok_or("it is not known which registers this GPU needs")?;
            let at = ["NOA", "OA", "FLEX"]
                .iter()
                .position(|&kind| kind == block.kind)
                .ok_or("it has registers of an unknown type")?;
            registers[at].extend(block.registers.iter().filter(|_| is_needed));
        }
        Ok(Self { guid, registers })
    }
}

/// A configuration in the kernel. One that we added is removed when this is dropped.
struct Loaded {
    id: u64,
    added: Option<(Arc<File>, Driver)>,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let _ = match &self.added {
            Some((device, Driver::I915)) => i915::remove_config(device, self.id),
            Some((device, Driver::Xe)) => xe::remove_config(device, self.id),
            None => Ok(()),
        };
    }
}

/// The seconds within which no 32-bit counter can go all the way round.
fn safe_seconds(silicon: &Silicon, layout: Layout) -> f64 {
    let per_second = silicon.eus().max(1) as f64 * COUNTS_PER_EU * silicon.hertz[1].unwrap_or(TOP_HERTZ) as f64;
    if layout == Layout::Pec { f64::INFINITY } else { 2f64.powi(32) / per_second }
}

/// The exponent of the hardware's period, and that period in seconds. It is short enough even if a report is lost.
fn exponent(silicon: &Silicon, layout: Layout) -> (u64, f64) {
    let hertz = (silicon.timestamp_hertz.unwrap_or(1) << silicon.timestamp_shift) as f64;
    let period = |exponent: u64| 2f64.powi(exponent as i32 + 1) / hertz;
    let longest = LONGEST_PERIOD_S.min(safe_seconds(silicon, layout) / 2.0);
    let exponent = (0..31).rfind(|&exponent| period(exponent) <= longest).unwrap_or(0);
    (exponent, period(exponent))
}

/// A card, which is open only while it is asked or sampled, so that it can sleep.
struct Device {
    driver: Driver,
    node: PathBuf,
    /// The folder in which the kernel lists its configurations.
    metrics: PathBuf,
    may_upload: bool,
}

impl Device {
    fn open(&self) -> Result<File, Reason> {
        File::options().read(true).write(true).open(&self.node).map_err(|error| {
            let remedy = match error.kind() {
                ErrorKind::PermissionDenied => {
                    "; join the group that owns it, usually with `sudo usermod -aG render $USER`"
                }
                ErrorKind::NotFound => "; a container needs --device /dev/dri",
                _ => "",
            };
            format!("{} cannot be opened: {error}{remedy}", self.node.display()).into()
        })
    }

    fn identify(&self, silicon: Silicon, pci_id: u16) -> Result<Identity, Reason> {
        let identify = if self.driver == Driver::Xe { xe::identify } else { i915::identify };
        let identity =
            identify(&self.open()?, silicon).map_err(|error| self.refusal("describe the GPU's counters", &error))?;
        let is_sound = identity.pci_id == u64::from(pci_id) && identity.silicon.timestamp_hertz > Some(0);
        Some(identity).filter(|_| is_sound).ok_or_else(|| format!("{} is not this GPU's", self.node.display()).into())
    }

    fn refusal(&self, what: &str, error: &io::Error) -> Reason {
        let sysctl =
            if self.driver == Driver::Xe { "dev.xe.observation_paranoid" } else { "dev.i915.perf_stream_paranoid" };
        match error.kind() {
            ErrorKind::PermissionDenied => format!(
                "the kernel allows the counters of the whole GPU only with privileges. Run `sudo sysctl {sysctl}=0`, or give \
                 gpusight CAP_PERFMON with `sudo setcap cap_perfmon+ep \"$(command -v gpusight)\"`, or run it as root"
            ),
            ErrorKind::ResourceBusy => "another profiler holds the GPU's one stream of counters. Close it; or if it is \
                                        `gpusight serve`, read from that with -H localhost"
                .into(),
            _ => format!("{} refuses to {what}: {error}. The kernel may be too old for this GPU's counters, or the GPU a virtual one; `dmesg` may say more", self.driver.name()),
        }
        .into()
    }

    fn load(&self, file: &Arc<File>, set: &SetDefinition, silicon: &Silicon) -> Result<Loaded, Reason> {
        let config = Config::of(set, silicon)?;
        let present = || {
            sysfs::number(self.metrics.join(&set.guid).join("id")).ok().map(|id| Loaded { id: id as u64, added: None })
        };
        if let Some(present) = present() {
            return Ok(present);
        }
        if !self.may_upload {
            return Err(format!(
                "its configuration is not in {}, and --disable-oaconfig forbids adding it",
                self.metrics.display()
            )
            .into());
        }
        match if self.driver == Driver::Xe { xe::add_config(file, &config) } else { i915::add_config(file, &config) } {
            Ok(id) => Ok(Loaded { id, added: Some((file.clone(), self.driver)) }),
            // Someone else may have added it just now.
            Err(error) => present().ok_or_else(|| self.refusal("add the set's configuration", &error)),
        }
    }

    fn start(&self, identity: &Identity, set: &SetDefinition, layout: Layout) -> Result<Box<dyn Stream>, Reason> {
        let (file, silicon) = (Arc::new(self.open()?), &identity.silicon);
        let (config, (exponent, _)) = (self.load(&file, set, silicon)?, exponent(silicon, layout));
        let stream = match self.driver {
            Driver::I915 => i915::open(&file, config.id, layout, exponent),
            Driver::Xe => {
                let registers = Config::of(set, silicon)?.registers.concat();
                xe::open(&file, &identity.units, (config.id, &registers), layout, exponent)
            }
        };
        let (stream, hertz) =
            (stream.map_err(|error| self.refusal("open the stream", &error))?, silicon.timestamp_hertz.unwrap_or(1));
        let accumulator = Accumulator::new(layout, silicon, (safe_seconds(silicon, layout) * hertz as f64) as u64);
        Ok(Box::new(Live::start(stream, self.driver, accumulator, hertz, config)))
    }
}

/// Adds a card's sets to `gpu`, or the reason why it has none. `megahertz` are its lowest and its highest clock.
pub(crate) fn sampler(search: &Search, card: &Card, megahertz: [Option<f64>; 2], gpu: &mut Gpu) -> Option<Sampler> {
    let (driver, [_, pci_id]) = (if card.driver == "xe" { Driver::Xe } else { Driver::I915 }, card.id?);
    let chip = Chip::with_id(pci_id.into())
        .ok_or_else(|| format!("no definitions of hardware counters are known for 8086:{pci_id:04x}"));
    let found = chip.and_then(|chip| Ok((chip, search.library.sets(chip, driver)?)));
    let (chip, sets) = found.map_err(|why| gpu.missing_sets = Some(why)).ok()?;

    let node =
        Path::new("dev/dri").join(card.nodes.iter().find(|node| node.starts_with("renderD")).or(card.nodes.last())?);
    let node = Some(search.root.join(&node)).filter(|own| own.exists()).unwrap_or(Path::new("/").join(node));
    let device = Device { driver, node, metrics: card.folder.join("metrics"), may_upload: search.may_upload };
    let unknown = Silicon { hertz: megahertz.map(|clock| Some((clock? * 1e6) as u64)), ..Silicon::unknown(chip) };
    let identity =
        if card.is_awake { device.identify(unknown.clone(), pci_id) } else { Err("the GPU is suspended".into()) };
    let silicon = identity.as_ref().map_or(unknown, |identity| identity.silicon.clone());
    if identity.is_ok() {
        let (exponent, seconds) = exponent(&silicon, chip.layout(None));
        let facts = [
            ("OA Hardware Sampling Exponent", exponent.to_string()),
            ("OA Hardware Period", duration((seconds * 1e9) as i64)),
        ];
        gpu.facts.extend(facts.map(|(name, value)| (name.into(), value)));
    }
    let open = move |set: &SetDefinition, program: &Program| {
        device.start(identity.as_ref().map_err(Reason::clone)?, set, program.layout)
    };
    Some(Sampler::new(sets, &silicon, Box::new(open), gpu))
}
