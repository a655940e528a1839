//! NVIDIA's management library, loaded at run time, behind safe calls.
//!
//! These are the raw bindings and not `nvml-wrapper`, which has no fallback for older drivers' symbols and drops the
//! throttle reasons that it does not know.
//!
//! SAFETY, for every call here: the function has the type that `nvml.h` gives its symbol, handles come from the same
//! library, which stays loaded while any is kept, and each pointer is to a value or a buffer of the size that is asked
//! for. NVML may be called from any thread.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_uint};
use std::mem::zeroed;
use std::path::Path;
use std::sync::Arc;

use gpusight_model::live::Reason;
use nvml_wrapper_sys::bindings::{self as sys, NvmlLib};

/// One of NVML's return codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Error(u32);

impl Error {
    pub const NOT_SUPPORTED: Self = Self(3);
    pub const NOT_FOUND: Self = Self(6);
    pub const LOST: Self = Self(15);
    const TOO_SMALL: Self = Self(7);
    const NO_FUNCTION: Self = Self(13);

    /// Whether asking again cannot help.
    pub fn is_lasting(self) -> bool {
        [Self(2), Self::NOT_SUPPORTED, Self::NO_FUNCTION].contains(&self)
    }

    pub(super) fn check(code: u32) -> Result<()> {
        if code == 0 { Ok(()) } else { Err(Self(code)) }
    }
}

impl From<Error> for Reason {
    fn from(Error(code): Error) -> Self {
        Self::Borrowed(match code {
            2 | 3 => "NVML does not support it on this GPU",
            4 => "NVML allows it only to root",
            9 => "NVIDIA's kernel driver is not loaded",
            10 => "NVML timed out",
            13 => "this version of NVML lacks the function",
            15 => "the GPU is lost: it has fallen off the bus, or must be reset",
            16 => "the GPU must be reset",
            17 => "the system blocks access to the GPU",
            18 => "NVML and the kernel driver are of different versions; reboot after an update of the driver",
            19 => "another program holds it",
            _ => return format!("NVML fails with error {code}").into(),
        })
    }
}

pub(super) type Result<T> = std::result::Result<T, Error>;

/// Calls a function of the library, which may lack it.
macro_rules! call {
    ($library:expr, $function:ident($($argument:expr),*)) => {
        match &$library.$function {
            Ok(function) => Error::check(unsafe { function($($argument),*) }),
            Err(_) => Err(Error::NO_FUNCTION),
        }
    };
}

/// Calls a function whose last argument points to its result.
macro_rules! get {
    ($library:expr, $function:ident($($argument:expr),*)) => {{
        let mut value = unsafe { zeroed() };
        call!($library, $function($($argument,)* &raw mut value)).map(|()| value)
    }};
}

fn text(fill: impl FnOnce(*mut c_char, c_uint) -> Result<()>) -> Result<String> {
    let mut buffer = [0u8; 256];
    fill(buffer.as_mut_ptr().cast(), buffer.len() as c_uint - 1)?;
    Ok(String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or_default()).into())
}

/// Calls a function that fills a list, with more room as long as it asks for more. `T` is a struct of numbers.
fn list<T: Copy>(mut fill: impl FnMut(*mut c_uint, *mut T) -> Result<()>) -> Result<Vec<T>> {
    const { assert!(size_of::<T>().is_multiple_of(8) && align_of::<T>() <= 8) };
    let (size, mut room): (_, c_uint) = (size_of::<T>() / 8, 128);
    loop {
        let (mut words, mut count) = (vec![UNTOUCHED; 2 * room as usize * size], room);
        match fill(&raw mut count, words.as_mut_ptr().cast()) {
            Err(Error::TOO_SMALL) if room < 1 << 16 => room = count.clamp(room, 1 << 16) * 2,
            result => {
                let count = count.min(room) as usize;
                let entries = words.chunks(stride(&words, size, count)).take(count);
                return result.map(|()| entries.map(|entry| unsafe { entry.as_ptr().cast::<T>().read() }).collect());
            }
        }
    }
}

const UNTOUCHED: u64 = 0xa5a5_a5a5_a5a5_a5a5;

/// The words from one of `count` entries to the next. Some drivers of the 535 series write one more than their header
/// declares, which shows in how far they have written.
fn stride(words: &[u64], size: usize, count: usize) -> usize {
    let written = words.iter().rposition(|&word| word != UNTOUCHED).map_or(0, |last| last + 1);
    let is_wider = (size * count + 1..=(size + 1) * count).contains(&written) || written > words.len() / 2;
    size + usize::from(is_wider)
}

/// Tries an older function where the library lacks the newer, or refuses its version.
fn or_older<T>(newer: Result<T>, older: impl FnOnce() -> Result<T>) -> Result<T> {
    newer.or_else(|error| if [Error::NO_FUNCTION, Error(25)].contains(&error) { older() } else { Err(error) })
}

/// The version of a struct, as NVML wants it in the struct's first field.
fn version<T>(number: u32) -> u32 {
    size_of::<T>() as u32 | number << 24
}

/// The library, initialised. It is never shut down, since a thread that hangs in it may outlive any owner.
#[derive(Clone)]
pub(super) struct Nvml(Arc<NvmlLib>);

impl Nvml {
    pub fn load(path: &Path) -> std::result::Result<Self, Reason> {
        let library = unsafe { NvmlLib::new(path) }.map_err(|error| format!("NVML cannot be loaded: {error}"))?;
        call!(library, nvmlInit_v2())?;
        let nvml = Self(Arc::new(library));
        std::mem::forget(nvml.clone());
        Ok(nvml)
    }

    pub fn driver_version(&self) -> Result<String> {
        text(|buffer, size| call!(self.0, nvmlSystemGetDriverVersion(buffer, size)))
    }

    pub fn count(&self) -> Result<u32> {
        get!(self.0, nvmlDeviceGetCount_v2())
    }

    pub fn by_index(&self, index: u32) -> Result<Device> {
        get!(self.0, nvmlDeviceGetHandleByIndex_v2(index)).map(|handle| Device { nvml: self.clone(), handle })
    }

    pub fn by_address(&self, address: &str) -> Result<Device> {
        let address = CString::new(address).map_err(|_| Error::NOT_FOUND)?;
        get!(self.0, nvmlDeviceGetHandleByPciBusId_v2(address.as_ptr()))
            .map(|handle| Device { nvml: self.clone(), handle })
    }
}

/// A GPU, or a MIG instance of one. Its readings are in NVML's units.
#[derive(Clone)]
pub(crate) struct Device {
    nvml: Nvml,
    handle: sys::nvmlDevice_t,
}

unsafe impl Send for Device {}

/// Defines methods that give the one number that a function does.
macro_rules! numbers {
    ($($method:ident: $function:ident($($argument:expr),*);)*) => {
        $(pub fn $method(&self) -> Result<f64> {
            get!(self.nvml.0, $function(self.handle $(, $argument)*)).map(|value: c_uint| value.into())
        })*
    };
}

/// A pid, and its bytes of memory.
type Running = (u32, Option<u64>);

/// The processes that the newest function there is lists.
macro_rules! running {
    ($device:expr, $($function:ident)*) => {{
        let listed = Err(Error::NO_FUNCTION);
        $(let listed = or_older(listed, || {
            let entries = list(|count, entries| call!($device.nvml.0, $function($device.handle, count, entries)))?;
            Ok(entries.iter().map(|entry| (entry.pid, Some(entry.usedGpuMemory).filter(|&bytes| bytes != u64::MAX))).collect::<Vec<_>>())
        });)*
        listed
    }};
}

impl Device {
    numbers! {
        milliwatts: nvmlDeviceGetPowerUsage();
        limit_milliwatts: nvmlDeviceGetEnforcedPowerLimit();
        celsius: nvmlDeviceGetTemperature(0);
        core_megahertz: nvmlDeviceGetClockInfo(0);
        memory_megahertz: nvmlDeviceGetClockInfo(2);
        top_core_megahertz: nvmlDeviceGetMaxClockInfo(0);
        top_memory_megahertz: nvmlDeviceGetMaxClockInfo(2);
        fan_percent: nvmlDeviceGetFanSpeed();
        performance_state: nvmlDeviceGetPerformanceState();
    }

    pub fn name(&self) -> Result<String> {
        text(|buffer, size| call!(self.nvml.0, nvmlDeviceGetName(self.handle, buffer, size)))
    }

    pub fn uuid(&self) -> Result<String> {
        text(|buffer, size| call!(self.nvml.0, nvmlDeviceGetUUID(self.handle, buffer, size)))
    }

    /// As sysfs writes it.
    pub fn address(&self) -> Result<String> {
        let pci: sys::nvmlPciInfo_t = get!(self.nvml.0, nvmlDeviceGetPciInfo_v3(self.handle))?;
        Ok(format!("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device))
    }

    /// The percentages of the time in which the GPU and its memory were busy.
    pub fn utilization(&self) -> Result<[f64; 2]> {
        let rates: sys::nvmlUtilization_t = get!(self.nvml.0, nvmlDeviceGetUtilizationRates(self.handle))?;
        Ok([rates.gpu.into(), rates.memory.into()])
    }

    pub fn bar1_free(&self) -> Result<f64> {
        get!(self.nvml.0, nvmlDeviceGetBAR1MemoryInfo(self.handle))
            .map(|bar: sys::nvmlBAR1Memory_t| bar.bar1Free as f64)
    }

    /// The bytes in use and in all. Only the newer function leaves out what the driver reserves, as nvidia-smi does.
    pub fn memory(&self) -> Result<[f64; 2]> {
        let mut memory = sys::nvmlMemory_v2_t { version: version::<sys::nvmlMemory_v2_t>(2), ..unsafe { zeroed() } };
        let newer = call!(self.nvml.0, nvmlDeviceGetMemoryInfo_v2(self.handle, &raw mut memory))
            .map(|()| [memory.used, memory.total]);
        let older = || {
            get!(self.nvml.0, nvmlDeviceGetMemoryInfo(self.handle))
                .map(|memory: sys::nvmlMemory_t| [memory.used, memory.total])
        };
        Ok(or_older(newer, older)?.map(|bytes| bytes as f64))
    }

    pub fn throttle_reasons(&self) -> Result<u64> {
        let newer = get!(self.nvml.0, nvmlDeviceGetCurrentClocksEventReasons(self.handle));
        or_older(newer, || get!(self.nvml.0, nvmlDeviceGetCurrentClocksThrottleReasons(self.handle)))
    }

    pub fn encoder_percent(&self) -> Result<f64> {
        let mut percent = 0;
        get!(self.nvml.0, nvmlDeviceGetEncoderUtilization(self.handle, &raw mut percent)).map(|_| percent.into())
    }

    pub fn decoder_percent(&self) -> Result<f64> {
        let mut percent = 0;
        get!(self.nvml.0, nvmlDeviceGetDecoderUtilization(self.handle, &raw mut percent)).map(|_| percent.into())
    }

    pub fn memory_celsius(&self) -> Result<f64> {
        let mut field =
            sys::nvmlFieldValue_t { fieldId: sys::field_id::NVML_FI_DEV_MEMORY_TEMP, ..unsafe { zeroed() } };
        call!(self.nvml.0, nvmlDeviceGetFieldValues(self.handle, 1, &raw mut field))?;
        Error::check(field.nvmlReturn)?;
        let value =
            if field.valueType == 0 { unsafe { field.value.dVal } } else { unsafe { field.value.uiVal }.into() };
        // Cards without the sensor may give 0 and no error.
        Some(value).filter(|&celsius| celsius > 0.0).ok_or(Error::NOT_SUPPORTED)
    }

    /// The processes that compute, that draw, and that compute through MPS.
    pub fn processes(&self) -> [Result<Vec<Running>>; 3] {
        [
            running!(self, nvmlDeviceGetComputeRunningProcesses_v3 nvmlDeviceGetComputeRunningProcesses_v2 nvmlDeviceGetComputeRunningProcesses),
            running!(self, nvmlDeviceGetGraphicsRunningProcesses_v3 nvmlDeviceGetGraphicsRunningProcesses_v2 nvmlDeviceGetGraphicsRunningProcesses),
            running!(self, nvmlDeviceGetMPSComputeRunningProcesses_v3 nvmlDeviceGetMPSComputeRunningProcesses_v2),
        ]
    }

    /// The driver's samples of processes after this time of its own.
    pub fn process_samples(&self, after: u64) -> Result<Vec<sys::nvmlProcessUtilizationSample_t>> {
        list(|count, entries| call!(self.nvml.0, nvmlDeviceGetProcessUtilization(self.handle, entries, count, after)))
    }

    pub fn is_mig_enabled(&self) -> bool {
        let mut current = 0;
        get!(self.nvml.0, nvmlDeviceGetMigMode(self.handle, &raw mut current)).is_ok() && current == 1
    }

    /// Its MIG devices, each with its index.
    pub fn mig_devices(&self) -> Vec<(u32, Self)> {
        let most: u32 = get!(self.nvml.0, nvmlDeviceGetMaxMigDeviceCount(self.handle)).unwrap_or(0);
        let at = |index| get!(self.nvml.0, nvmlDeviceGetMigDeviceHandleByIndex(self.handle, index)).ok();
        (0..most.min(64))
            .filter_map(|index| Some((index, Self { nvml: self.nvml.clone(), handle: at(index)? })))
            .collect()
    }

    /// The id of a MIG device's GPU instance.
    pub fn instance(&self) -> Result<u32> {
        get!(self.nvml.0, nvmlDeviceGetGpuInstanceId(self.handle))
    }

    pub fn has_gpm(&self) -> bool {
        let mut support = sys::nvmlGpmSupport_t { version: sys::NVML_GPM_SUPPORT_VERSION, isSupportedDevice: 0 };
        call!(self.nvml.0, nvmlGpmQueryDeviceSupport(self.handle, &raw mut support)).is_ok()
            && support.isSupportedDevice != 0
    }

    /// The GPM counters as they are now, of the whole GPU or of one GPU instance.
    pub(super) fn gpm_sample(&self, instance: Option<u32>) -> Result<GpmSample> {
        let sample = GpmSample { nvml: self.nvml.clone(), handle: get!(self.nvml.0, nvmlGpmSampleAlloc())? };
        match instance {
            Some(instance) => call!(self.nvml.0, nvmlGpmMigSampleGet(self.handle, instance, sample.handle)),
            None => call!(self.nvml.0, nvmlGpmSampleGet(self.handle, sample.handle)),
        }
        .map(|()| sample)
    }
}

pub(super) struct GpmSample {
    nvml: Nvml,
    handle: sys::nvmlGpmSample_t,
}

unsafe impl Send for GpmSample {}

impl GpmSample {
    /// The metrics with these ids, over the time from `earlier` to this sample.
    pub fn since(&self, earlier: &Self, ids: impl ExactSizeIterator<Item = u32>) -> Result<Vec<Result<f64>>> {
        // The struct ends in an array that has grown from release to release, so it gets as much room again.
        let mut room: Box<[sys::nvmlGpmMetricsGet_t; 3]> = Box::new(unsafe { zeroed() });
        let (request, count) = (&mut room[0], ids.len());
        (request.version, request.numMetrics) = (sys::NVML_GPM_METRICS_GET_VERSION, count as u32);
        (request.sample1, request.sample2) = (earlier.handle, self.handle);
        request.metrics.iter_mut().zip(ids).for_each(|(metric, id)| metric.metricId = id);
        call!(self.nvml.0, nvmlGpmMetricsGet(room.as_mut_ptr()))?;
        Ok(room[0].metrics[..count]
            .iter()
            .map(|metric| Error::check(metric.nvmlReturn).map(|()| metric.value))
            .collect())
    }
}

impl Drop for GpmSample {
    fn drop(&mut self) {
        let _ = call!(self.nvml.0, nvmlGpmSampleFree(self.handle));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_that_are_wider_than_declared_are_read_where_they_lie() {
        for (width, clears) in [(3, false), (4, false), (3, true), (4, true)] {
            let entries = list::<[u64; 3]>(|count, entries| {
                let words = unsafe { std::slice::from_raw_parts_mut(entries.cast::<u64>(), *count as usize * width) };
                words.iter_mut().filter(|_| clears).for_each(|word| *word = 0);
                words.chunks_mut(width).zip(1..=3).for_each(|(entry, pid)| entry.fill(pid));
                unsafe { *count = 3 };
                Ok(())
            });
            assert_eq!(entries.ok(), Some(vec![[1; 3], [2; 3], [3; 3]]), "{width} {clears}");
        }
    }
}
