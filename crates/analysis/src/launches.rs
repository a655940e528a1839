//! Ties GPU work to the API call that launched it.
//!
//! A correlation id is unique only within a process. One call may own much work (a graph traced by node), and
//! some work has no call (a migration, or a launch from before the capture began).

use gpusight_model::{Id, Trace};
use rustc_hash::FxHashMap;

const NONE: u32 = u32::MAX;

/// For each row of [`Trace::work`], the row of [`Trace::api_calls`] that launched it.
pub struct Launches(Vec<u32>);

impl Launches {
    /// Where calls share an id, as a runtime call and the driver call inside it may, the first is the launch.
    pub fn link(trace: &Trace) -> Self {
        let mut processes = FxHashMap::default();
        let mut process = |pid: u32| {
            let next = processes.len();
            *processes.entry(pid).or_insert(next)
        };
        let of_thread = trace.threads.map(|thread| process(thread.pid));
        let of_stream = trace.streams.map(|stream| process(stream.pid));

        let mut calls: Vec<Vec<(u32, u32)>> = vec![Vec::new(); processes.len()];
        for (row, call) in trace.api_calls.iter().enumerate().filter(|(_, call)| call.correlation != 0) {
            calls[of_thread[call.place.index()]].push((call.correlation, row as u32));
        }
        for calls in &mut calls {
            // Ids rise with time, so these are nearly in order already, which the stable sort is quick at.
            calls.sort_by_key(|call| call.0);
            calls.dedup_by_key(|call| call.0);
        }

        let mut hints = vec![0; of_stream.len()];
        let rows = trace.work.iter().map(|event| {
            let (calls, hint) = (&calls[of_stream[event.place.index()]], &mut hints[event.place.index()]);
            // A stream runs its work in order, so its next launch is rarely far behind its last.
            let near = calls[*hint..].iter().take(16).position(|call| call.0 == event.correlation);
            let found = near.map(|ahead| *hint + ahead);
            let found = found.or_else(|| calls.binary_search_by_key(&event.correlation, |call| call.0).ok());
            *hint = found.unwrap_or(*hint);
            found.map_or(NONE, |at| calls[at].1)
        });
        Self(rows.collect())
    }

    /// The call that launched this row of work.
    #[inline]
    pub fn call_of(&self, work_row: usize) -> Option<usize> {
        Some(self.0[work_row]).filter(|&row| row != NONE).map(|row| row as usize)
    }
}
