//! The pipeline on events that no probe would send, and on a capture that is too long for a test of the binary.

use gpusight_model::driver::{Marker, Trigger};
use proptest::prelude::*;

use crate::raw::SIZE;
use crate::{Options, Pipeline, Setting};

fn pipeline(options: &Options) -> Pipeline {
    let instances = Box::new(|instance| (instance < 2).then_some(instance as u16));
    Pipeline::new(
        options,
        Setting { driver: None, zero: 5, zero_utc: 5, own_pid: 1, gpus: 2, instances, nodes: Vec::new() },
    )
}

/// An `NV_ESC_RM_FREE` of this handle.
fn free(start: i64, ns: i64, handle: u32) -> [u8; SIZE] {
    let mut bytes = [0; SIZE];
    bytes[..16].copy_from_slice(&[start, start + ns].map(i64::to_le_bytes).concat());
    for (offset, word) in [(24, 7), (32, 0x1_0000), (36, 0xc010_4629), (48, 16), (96, handle)] {
        bytes[offset..offset + 4].copy_from_slice(&word.to_le_bytes());
    }
    bytes
}

#[test]
fn an_hour_keeps_its_last_marked_hitch_under_the_cap() {
    let (mut pipeline, mut kept) = (pipeline(&Options { max_bytes: 5_000_000, ..Options::default() }), Vec::new());
    for at in 0..360_000 {
        pipeline.event(&free(5 + i64::from(at) * 10_000_000, if at == 359_000 { 9_000_000 } else { 100 }, at));
        if at == 359_030 {
            pipeline.mark(Marker { time: i64::from(at) * 10_000_000, trigger: Trigger::Key });
        }
        kept.extend(pipeline.take_part().calls.iter().map(|call| call.time.start / 10_000_000));
    }
    let state = pipeline.take_part_with_state(0, 0, Vec::new()).state;
    assert_eq!(
        (state.totals[0].count, state.totals[0].total_ns, state.full_from),
        (360_000, 359_999 * 100 + 9_000_000, None)
    );
    kept.retain(|at| at * 10_000_000 > state.thinned_from.unwrap());
    kept.sort();
    assert_eq!(kept, Vec::from_iter(358_830..=359_080));
}

#[test]
fn a_flood_around_one_marker_leaves_room_for_the_next() {
    let mut pipeline = pipeline(&Options { max_bytes: 2_000_000, min_ns: 1000, ..Options::default() });
    for at in 0..300_000 {
        pipeline.event(&free(5 + at * 1000, if at % 100_000 == 99_000 { 3_000_000 } else { 100 }, 1));
        if at % 100_000 == 99_999 {
            pipeline.mark(Marker { time: at * 1000, trigger: Trigger::Key });
        }
    }
    let log = pipeline.take_part_with_state(0, 0, Vec::new());
    assert_eq!(log.markers.iter().filter(|marker| marker.trigger == Trigger::Key).count(), 3);
    assert_eq!(log.state.full_from, None);
    for at in [99_000, 99_999, 199_000, 199_999, 299_000, 299_999] {
        assert!(log.calls.iter().any(|call| call.time.start == at * 1000), "{at}");
    }
}

proptest! {
    #[test]
    fn any_events_give_a_log_that_refers_only_to_itself(
        changes in prop::collection::vec(prop::collection::vec((0..SIZE, prop_oneof![0..6u8, any::<u8>()]), 0..12), 0..40),
        kinds in prop::collection::vec(0..4u8, 40),
    ) {
        let mut pipeline = pipeline(&Options::default());
        for (at, (changes, kind)) in changes.iter().zip(kinds).enumerate() {
            let mut event = free(at as i64 * 1_000_000, 3_000_000, 1);
            (event[28], event[32]) = (at as u8 % 3, kind);
            changes.iter().for_each(|&(offset, byte)| event[offset] = byte);
            pipeline.event(&event);
        }
        let log = pipeline.take_part_with_state(0, 0, Vec::new());
        prop_assert_eq!(log.state.events as usize, log.calls.len() + log.waits.len());
        prop_assert_eq!(log.kept_totals().len(), log.state.totals.len());
        prop_assert!(log.tracks().iter().all(|track| track.spans.iter().all(|span| span.time.duration() >= 0)));
    }
}
