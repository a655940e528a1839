//! Spreads the decoding of a table's leaves over all cores, and hands the rows over in order.
//!
//! The calling thread queues chunks of leaves and collects their rows in the same order. It is the only one to touch
//! the model, so ids do not depend on timing; and as only a few chunks are queued ahead, memory does not grow with the
//! table. While the chunk that it needs next is not ready, it decodes one itself.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{SyncSender, channel, sync_channel};
use std::thread;

use gpusight_model::Progress;

use super::batch::Batch;
use super::pages::{Buffers, Node, PageFile};
use super::record::Layout;
use crate::Error;

/// Large enough that handing a chunk over costs little, small enough that its rows stay in the cache.
const CHUNK_BYTES: usize = if cfg!(test) { 2048 } else { 192 * 1024 };
const CHUNKS_AHEAD_PER_CORE: usize = 4;

struct Job<'a> {
    leaves: &'a [Node],
    batch: Batch,
    done: SyncSender<Result<Batch, Error>>,
}

pub(super) fn scan(
    file: &PageFile,
    root_page: u32,
    layout: &Layout,
    (progress, stage): (&dyn Progress, &str),
    sink: &mut dyn FnMut(&Batch) -> Result<(), Error>,
) -> Result<(), Error> {
    let leaves = file.leaves(root_page)?;
    let mut chunks = leaves.chunks((CHUNK_BYTES / file.page_size()).max(1));
    progress.begin(stage, Some(chunks.len() as u64));
    let cores = thread::available_parallelism().map_or(1, usize::from).min(chunks.len());
    let run = |Job { leaves, mut batch, done }, buffers: &mut Buffers| {
        batch.clear();
        // Sending fails once the collector has given up.
        let _ = done.send(file.decode(leaves, layout, buffers, &mut batch).map(|()| batch));
    };
    let (queue, jobs) = channel();
    let jobs = &Mutex::new(jobs);

    // The queue moves in here, so that it closes, and the workers end, however this is left.
    thread::scope(move |scope| {
        for _ in 1..cores {
            // Where a limit on threads refuses one, the others do its share.
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                let mut buffers = Buffers::default();
                let next = || jobs.lock().ok()?.recv().ok();
                std::iter::from_fn(next).for_each(|job| run(job, &mut buffers));
            });
        }
        let mut enqueue = |batch| {
            let (done, result) = sync_channel(1);
            queue.send(Job { leaves: chunks.next()?, batch, done }).ok().map(|()| result)
        };
        let mut pending: VecDeque<_> =
            (0..cores * CHUNKS_AHEAD_PER_CORE).map_while(|_| enqueue(layout.batch())).collect();
        let mut buffers = Buffers::default();
        while let Some(result) = pending.pop_front() {
            let batch = loop {
                if let Ok(batch) = result.try_recv() {
                    break batch?;
                }
                match jobs.try_lock().ok().and_then(|jobs| jobs.try_recv().ok()) {
                    Some(job) => run(job, &mut buffers),
                    // This fails only if a worker panicked, which the scope passes on.
                    None => break result.recv().map_err(std::io::Error::other)??,
                }
            };
            sink(&batch)?;
            progress.advance(1);
            pending.extend(enqueue(batch));
        }
        Ok(())
    })
}
