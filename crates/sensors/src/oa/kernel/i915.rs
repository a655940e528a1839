//! i915's ioctls, as `i915_drm.h` has them.

use std::fs::File;
use std::io;

use super::request::{Request, number, register_bytes};
use super::{Config, Identity};
use crate::oa::layout::Layout;
use crate::oa::silicon::{Silicon, topology};

const GETPARAM: u32 = 0xc010_6446;
const QUERY: u32 = 0xc010_6479;
const ADD_CONFIG: u32 = 0x4048_6477;
const REMOVE_CONFIG: u32 = 0x4008_6478;
const PERF_OPEN: u32 = 0x4010_6476;

const PARAM_PCI_ID: u32 = 4;
const PARAM_REVISION: u32 = 32;
const PARAM_CS_HERTZ: u32 = 51;
const PARAM_OA_HERTZ: u32 = 57;
const QUERY_TOPOLOGY: u64 = 1;
const CLOSE_ON_EXEC: u32 = 1;
const VIDEO_ENGINE: u64 = 2;

fn parameter(device: &File, which: u32) -> io::Result<u64> {
    let mut request = Request::new(GETPARAM);
    let value = request.put_u32(0, which).point(8, &[0; 4]);
    Ok(number::<4>(request.send(device)?.1.from(value), 0).unwrap_or(0))
}

/// Asks with no room, which gives the size, and then with that.
fn query(device: &File, which: u64) -> io::Result<Vec<u8>> {
    let ask = |room: usize| {
        let mut request = Request::new(QUERY);
        let item = request.put_u32(0, 1).point(8, &[0; 24]);
        let data = request.put_u64(item, which).put_u32(item + 8, room as u32).point(item + 16, &vec![0; room]);
        let answer = request.send(device)?.1;
        match number::<4>(answer.from(item), 8).unwrap_or(0) as i32 {
            length @ 0.. => Ok((length as usize, answer.from(data).to_vec())),
            error => Err(io::Error::from_raw_os_error(error.saturating_neg())),
        }
    };
    Ok(ask(ask(0)?.0)?.1)
}

pub(super) fn identify(device: &File, mut silicon: Silicon) -> io::Result<Identity> {
    silicon.topology = topology(&query(device, QUERY_TOPOLOGY)?).ok_or(io::ErrorKind::InvalidData)?;
    silicon.revision = parameter(device, PARAM_REVISION).ok();
    // The first is the rate of the reports' own timestamps. Older kernels have only that of the engines'.
    let own = parameter(device, PARAM_OA_HERTZ);
    silicon.timestamp_shift = (own.is_err() && silicon.chip.has_fast_timestamps()).into();
    silicon.timestamp_hertz = Some(own.or_else(|_| parameter(device, PARAM_CS_HERTZ))?);
    Ok(Identity { pci_id: parameter(device, PARAM_PCI_ID)?, silicon, units: Vec::new() })
}

pub(super) fn add_config(device: &File, config: &Config) -> io::Result<u64> {
    let mut request = Request::new(ADD_CONFIG);
    request.put(0, config.guid);
    for (at, registers) in config.registers.iter().enumerate().filter(|list| !list.1.is_empty()) {
        request.put_u32(36 + 4 * at, registers.len() as u32).point(48 + 8 * at, &register_bytes(registers));
    }
    Ok(request.send(device)?.0 as u64)
}

pub(super) fn remove_config(device: &File, id: u64) -> io::Result<()> {
    let mut request = Request::new(REMOVE_CONFIG);
    request.put_u64(0, id);
    request.send(device).map(drop)
}

pub(super) fn open(device: &File, config: u64, layout: Layout, exponent: u64) -> io::Result<File> {
    let format = match layout {
        Layout::Haswell => 5,
        Layout::Gen8 => 10,
        Layout::XeHp => 12,
        Layout::Media => 14,
        Layout::Pec => return Err(io::ErrorKind::Unsupported.into()),
    };
    // To sample reports; the set, the format and the period; and for the media unit, an engine of it.
    let mut properties = vec![[2, 1], [3, config], [4, format], [5, exponent]];
    if layout == Layout::Media {
        properties.extend([[9, VIDEO_ENGINE], [10, 0]]);
    }
    let mut request = Request::new(PERF_OPEN);
    let bytes: Vec<_> = properties.iter().flatten().flat_map(|word: &u64| word.to_ne_bytes()).collect();
    request.put_u32(0, CLOSE_ON_EXEC).put_u32(4, properties.len() as u32).point(8, &bytes);
    request.open(device)
}
