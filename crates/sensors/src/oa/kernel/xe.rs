//! xe's ioctls, as `xe_drm.h` has them.

use std::fs::File;
use std::io::{self, ErrorKind};

use gpusight_formats::oa::Record;

use super::request::{Request, number, register_bytes};
use super::{Config, Identity};
use crate::oa::layout::Layout;
use crate::oa::silicon::Silicon;

const DEVICE_QUERY: u32 = 0xc028_6440;
const OBSERVATION: u32 = 0x4020_644b;
/// Its number gives no size, but it fills 40 bytes.
const STATUS: u32 = 0x6903;

const QUERY_CONFIG: u32 = 2;
const QUERY_TOPOLOGY: u32 = 5;
const QUERY_UNITS: u32 = 8;
const OPEN: u64 = 0;
const ADD_CONFIG: u64 = 1;
const REMOVE_CONFIG: u64 = 2;

/// One of a GPU's units that write reports.
#[derive(Clone, Copy)]
pub(super) struct Unit {
    id: u64,
    is_media: bool,
}

fn query(device: &File, which: u32) -> io::Result<Vec<u8>> {
    let ask = |room: usize| {
        let mut request = Request::new(DEVICE_QUERY);
        let data = request.put_u32(8, which).put_u32(12, room as u32).point(16, &vec![0; room]);
        let answer = request.send(device)?.1;
        io::Result::Ok((number::<4>(answer.from(12), 0).unwrap_or(0) as usize, answer.from(data).to_vec()))
    };
    Ok(ask(ask(0)?.0)?.1)
}

/// The bits of the first GT's masks of these types.
fn mask(mut topology: &[u8], types: &[u64]) -> Vec<bool> {
    let mut bits = Vec::new();
    while let Some(mask) = number::<4>(topology, 4).and_then(|size| topology.get(8..8 + size as usize)) {
        if number::<2>(topology, 0) == Some(0) && number::<2>(topology, 2).is_some_and(|own| types.contains(&own)) {
            bits.resize(bits.len().max(8 * mask.len()), false);
            (0..8 * mask.len()).for_each(|bit| bits[bit] |= mask[bit / 8] >> (bit % 8) & 1 == 1);
        }
        topology = &topology[8 + mask.len()..];
    }
    bits.truncate(bits.iter().rposition(|&is_set| is_set).map_or(0, |last| last + 1));
    bits
}

/// The units, and the rate of the first one's timestamps.
fn units(answer: &[u8]) -> Option<(Vec<Unit>, u64)> {
    let (mut units, mut rest) = (Vec::new(), answer.get(16..)?);
    for _ in 0..number::<4>(answer, 8)? {
        // Of the other types, none has the counters that the definitions describe.
        let kind = number::<4>(rest, 12)?;
        units.extend((kind <= 1).then_some(Unit { id: number::<4>(rest, 8)?, is_media: kind == 1 }));
        rest = rest.get(number::<8>(rest, 64)?.checked_mul(8)?.checked_add(72)? as usize..)?;
    }
    Some((units, number::<8>(answer, 16 + 24)?))
}

pub(super) fn identify(device: &File, mut silicon: Silicon) -> io::Result<Identity> {
    let ids = number::<8>(&query(device, QUERY_CONFIG)?, 8).ok_or(ErrorKind::InvalidData)?;
    let topology = query(device, QUERY_TOPOLOGY)?;
    // xe knows no slices. Its cores may render, compute or both, and their EUs are of one of two widths.
    let (cores, eus) = (mask(&topology, &[1, 2]), mask(&topology, &[4, 5]));
    silicon.topology = vec![cores.iter().map(|&core| eus.iter().map(|&eu| core && eu).collect()).collect()];
    silicon.l3_banks =
        Some(mask(&topology, &[3]).into_iter().filter(|&bank| bank).count() as u64).filter(|&banks| banks > 0);
    let (units, hertz) = units(&query(device, QUERY_UNITS)?).ok_or(ErrorKind::Unsupported)?;
    (silicon.revision, silicon.timestamp_hertz) = (Some(ids >> 16 & 0xff), Some(hertz));
    Ok(Identity { pci_id: ids & 0xffff, silicon, units })
}

/// A request for this operation on counters, and where its parameter of this size is.
fn observation(operation: u64, size: usize) -> (Request, usize) {
    let mut request = Request::new(OBSERVATION);
    let parameter = request.put_u64(16, operation).point(24, &vec![0; size]);
    (request, parameter)
}

pub(super) fn add_config(device: &File, config: &Config) -> io::Result<u64> {
    let ((mut request, at), registers) = (observation(ADD_CONFIG, 56), config.registers.concat());
    request
        .put(at + 8, config.guid)
        .put_u32(at + 44, registers.len() as u32)
        .point(at + 48, &register_bytes(&registers));
    Ok(request.send(device)?.0 as u64)
}

pub(super) fn remove_config(device: &File, id: u64) -> io::Result<()> {
    let (mut request, at) = observation(REMOVE_CONFIG, 8);
    request.put_u64(at, id);
    request.send(device).map(drop)
}

pub(super) fn open(device: &File, units: &[Unit], config: u64, layout: Layout, exponent: u64) -> io::Result<File> {
    const NODE_BYTES: usize = 48;
    let unit = units.iter().find(|unit| unit.is_media == (layout == Layout::Media)).ok_or(ErrorKind::Unsupported)?;
    let format = match layout {
        Layout::Media => 0x0204,
        Layout::Pec => 0x01_0105,
        _ => 0x0500,
    };
    // A linked list: the unit, to sample reports, the set, the format and the period.
    let (mut request, mut node) = observation(OPEN, NODE_BYTES);
    for (property, value) in (1..).zip([unit.id, 1, config, format, exponent]) {
        if property > 1 {
            node = request.point(node, &[0; NODE_BYTES]);
        }
        request.put_u32(node + 16, property).put_u64(node + 24, value);
    }
    request.open(device)
}

/// What was lost, after a read has failed with EIO.
pub(super) fn losses(stream: &File) -> io::Result<impl Iterator<Item = Record<'static>> + use<>> {
    let status = number::<8>(Request::sized(STATUS, 40).send(stream)?.1.from(8), 0).unwrap_or(0);
    // A counter that has overflowed is as good as lost.
    Ok([(0b001, Record::ReportsLost), (0b110, Record::BufferLost)]
        .into_iter()
        .filter(move |loss| status & loss.0 != 0)
        .map(|loss| loss.1))
}
