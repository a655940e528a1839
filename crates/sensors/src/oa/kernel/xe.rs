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
    kind: u64,
}

/// The kinds of unit: the render engines', a media slice's, and that of the media tile as a whole.
const RENDER: u64 = 0;
const MEDIA_SLICE: u64 = 1;
const MEDIA_TILE: u64 = 2;

/// The unit whose registers a set programs. The kernel would take the set for any other too, and count nothing.
fn unit_of(units: &[Unit], layout: Layout, registers: &[[u32; 2]]) -> Option<u64> {
    let nth = |kind, at| units.iter().filter(|unit| unit.kind == kind).nth(at).map(|unit| unit.id);
    let slice = registers.iter().find(|register| (0x39_4000..0x39_5000).contains(&register[0]));
    // A kernel that lists no tile's unit has only that one, and calls it a slice's.
    match (layout, slice.map(|register| (register[0] as usize - 0x39_4000) / 0x800)) {
        (Layout::Media, Some(slice)) => nth(MEDIA_TILE, 0).and(nth(MEDIA_SLICE, slice)),
        (Layout::Media, None) => nth(MEDIA_TILE, 0).or(nth(MEDIA_SLICE, 0)),
        _ => nth(RENDER, 0),
    }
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
        units.push(Unit { id: number::<4>(rest, 8)?, kind: number::<4>(rest, 12)? });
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

pub(super) fn open(
    device: &File,
    units: &[Unit],
    (config, registers): (u64, &[[u32; 2]]),
    layout: Layout,
    exponent: u64,
) -> io::Result<File> {
    const NODE_BYTES: usize = 48;
    let unit = unit_of(units, layout, registers).ok_or(io::Error::other("it lists no unit that this set is for"))?;
    let format = match layout {
        Layout::Media => 0x0204,
        Layout::Pec => 0x01_0105,
        _ => 0x0500,
    };
    // A linked list: the unit, to sample reports, the set, the format and the period.
    let (mut request, mut node) = observation(OPEN, NODE_BYTES);
    for (property, value) in (1..).zip([unit, 1, config, format, exponent]) {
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
    // The next bit says that a counter has wrapped, which they all do, and which i915 ignores too.
    Ok([(0b001, Record::ReportsLost), (0b010, Record::BufferLost)]
        .into_iter()
        .filter(move |loss| status & loss.0 != 0)
        .map(|loss| loss.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_media_set_opens_the_unit_whose_registers_it_programs() {
        let chosen = |kinds: &[u64]| {
            let units = Vec::from_iter((0..).zip(kinds).map(|(id, &kind)| Unit { id, kind }));
            [0x39_3200, 0x39_4200, 0x39_4a00]
                .map(|address| unit_of(&units, Layout::Media, &[[0x9888, 0], [address, 0]]))
        };
        assert_eq!(chosen(&[0, 2, 1, 1]), [Some(1), Some(2), Some(3)]);
        assert_eq!(chosen(&[0, 1]), [Some(1), None, None]);
    }
}
