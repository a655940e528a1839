//! Spreads the decoding of a table's leaves over all cores, and hands the rows over in order.
//!
//! Chunks of leaves are dealt to the workers in turn, and the calling thread collects them in the same turn. It is
//! the only one to touch the model, so ids do not depend on timing; and as each worker runs only a little ahead,
//! memory does not grow with the table.

use std::sync::mpsc::sync_channel;
use std::thread;

use gpusight_model::Progress;

use super::batch::Batch;
use super::pages::{Buffers, PageFile};
use super::record::Layout;
use crate::Error;

/// Large enough that handing a chunk over costs little, small enough that its rows stay in the cache.
const CHUNK_BYTES: usize = if cfg!(test) { 2048 } else { 512 * 1024 };
const CHUNKS_AHEAD: usize = 3;

pub(super) fn scan(
    file: &PageFile,
    root_page: u32,
    layout: &Layout,
    (progress, stage): (&dyn Progress, &str),
    sink: &mut dyn FnMut(&Batch) -> Result<(), Error>,
) -> Result<(), Error> {
    let leaves = file.leaves(root_page)?;
    let chunks = leaves.chunks((CHUNK_BYTES / file.page_size()).max(1));
    let decode = |chunk, buffers: &mut Buffers| {
        let mut batch = layout.batch();
        file.decode(chunk, layout, buffers, &mut batch).map(|()| batch)
    };
    if chunks.len() == 1 {
        return sink(&decode(&leaves, &mut Buffers::default())?);
    }

    progress.begin(stage, Some(chunks.len() as u64));
    let workers = thread::available_parallelism().map_or(1, usize::from).min(chunks.len());
    thread::scope(|scope| {
        let mut queues = Vec::new();
        for worker in 0..workers {
            let (sender, receiver) = sync_channel(CHUNKS_AHEAD);
            let mut share = chunks.clone().skip(worker).step_by(workers);
            thread::Builder::new().spawn_scoped(scope, move || {
                let mut buffers = Buffers::default();
                // Sending fails once the collector has given up.
                share.try_for_each(|chunk| sender.send(decode(chunk, &mut buffers)).ok())
            })?;
            queues.push(receiver);
        }
        // A queue closes early only if its worker panicked, which the scope passes on.
        for batch in queues.iter().cycle().take(chunks.len()).map_while(|queue| queue.recv().ok()) {
            sink(&batch?)?;
            progress.advance(1);
        }
        Ok(())
    })
}
