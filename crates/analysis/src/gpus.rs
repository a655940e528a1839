//! One GPU's share of a trace's work.

use std::ops::Range;

use gpusight_model::{Device, Event, Id, Interval, OpId, StreamId, Trace, Union};

/// A GPU and its work, in the order of time.
pub struct Gpu<'a> {
    /// The whole trace.
    pub trace: &'a Trace,
    /// Which GPU.
    pub device: &'a Device,
    /// Its rows of [`Trace::work`]; `None` for all of them, which saves the list where there is one GPU.
    rows: Option<Vec<u32>>,
}

/// The GPUs that did any work, by id.
pub fn gpus(trace: &Trace) -> Vec<Gpu<'_>> {
    let mut gpus: Vec<_> = trace.devices.iter().map(|device| Gpu { trace, device, rows: None }).collect();
    if gpus.len() > 1 {
        let device_of = trace.device_of_streams();
        let mut rows = vec![Vec::new(); gpus.len()];
        for (row, event) in trace.work.iter().enumerate() {
            rows[device_of[event.place.index()]].push(row as u32);
        }
        gpus.iter_mut().zip(rows).for_each(|(gpu, rows)| gpu.rows = Some(rows));
    }
    gpus.retain(|gpu| gpu.count() > 0);
    gpus
}

impl Gpu<'_> {
    /// How many pieces of work it did.
    pub fn count(&self) -> usize {
        self.rows.as_ref().map_or(self.trace.work.len(), Vec::len)
    }

    /// The row of [`Trace::work`] that is this GPU's work number `position`.
    #[inline(always)]
    pub fn row(&self, position: usize) -> usize {
        self.rows.as_ref().map_or(position, |rows| rows[position] as usize)
    }

    /// Its work number `position`.
    #[inline(always)]
    pub fn get(&self, position: usize) -> Event<OpId, StreamId> {
        self.trace.work.get(self.row(position))
    }

    /// The position of its first work that starts at or after `time`.
    pub fn first_at(&self, time: i64) -> usize {
        let row = self.trace.work.first_at(time);
        self.rows.as_ref().map_or(row, |rows| rows.partition_point(|&other| (other as usize) < row))
    }

    /// The work that starts within `time`, with its positions.
    pub fn starting_in(&self, time: Interval) -> impl Iterator<Item = (usize, Event<OpId, StreamId>)> + '_ {
        (self.first_at(time.start)..self.first_at(time.end)).map(|position| (position, self.get(position)))
    }

    /// All its work.
    #[inline(always)]
    pub fn work(&self) -> impl Iterator<Item = Event<OpId, StreamId>> + Clone + '_ {
        self.part(0..self.count())
    }

    /// Its work at these positions.
    #[inline(always)]
    pub fn part(&self, positions: Range<usize>) -> impl Iterator<Item = Event<OpId, StreamId>> + Clone + '_ {
        positions.map(
            #[inline(always)]
            |position| self.get(position),
        )
    }

    /// When it was doing anything at all.
    pub fn busy(&self) -> Union {
        let mut union = Union::default();
        for event in self.work() {
            union.add(event.time);
        }
        union
    }

    /// The op and duration of each piece of work, as [`crate::summary::Groups`] takes them.
    pub(crate) fn durations(&self, positions: Range<usize>) -> impl Iterator<Item = (usize, i64)> + '_ {
        self.part(positions).map(|event| (event.what.index(), event.time.duration()))
    }
}
