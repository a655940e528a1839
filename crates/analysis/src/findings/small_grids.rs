//! `small-grids`: kernels that run alone, with too few blocks to give every multiprocessor one.

use gpusight_model::units::{counted, duration};
use gpusight_model::{Id, Interval};

use super::case::{ByName, Case, total};
use super::finding::BINDING;
use super::{Finding, Kind};
use crate::breakdown::Class;

/// No kernel takes much less than this, however many blocks it has.
const FLOOR_NS: i64 = 5_000;

pub(super) fn rule(case: &mut Case<'_>) -> Vec<Finding> {
    let (gpu, job) = (case.gpu, case.job);
    let Some(multiprocessors) = gpu.device.multiprocessors.map(u64::from) else { return Vec::new() };
    let blocks = job.trace.ops.map(|op| {
        let blocks = op.kind.shape()?.grid.iter().fold(1u64, |blocks, &side| blocks.saturating_mul(side.into()));
        Some(blocks).filter(|&blocks| blocks > 0 && blocks <= multiprocessors / 2)
    });
    let mut kernels = ByName::default();
    let mut work =
        gpu.work().enumerate().filter(|(_, event)| job.classes[event.what.index()] == Class::Compute).peekable();
    let mut busy_until = i64::MIN;
    while let Some((position, event)) = work.next() {
        // Small kernels side by side fill the GPU together.
        let next = work.peek().map_or(i64::MAX, |(_, next)| next.time.start);
        let alone = Interval::new(event.time.start.max(busy_until), event.time.end.min(next));
        busy_until = busy_until.max(event.time.end);
        if let Some(blocks) = blocks[event.what.index()].filter(|_| alone.start < alone.end.saturating_sub(FLOOR_NS)) {
            let unused = 1.0 - blocks as f64 / multiprocessors as f64;
            let ns = ((alone.duration() - FLOOR_NS).min(case.uncharged(position)) as f64 * unused) as i64;
            kernels.add(job.trace.ops[event.what].name, event.time, case.charge(position, ns));
        }
    }
    let kernels = kernels.ranked();
    let Some(all) = total(&kernels) else { return Vec::new() };
    let lines =
        kernels.iter().take(3).filter(|kernel| 10 * kernel.1.ns >= kernels[0].1.ns).filter_map(|&(name, tally)| {
            let (_, worst) = gpu.starting_in(tally.worst.0).find(|(_, event)| event.time == tally.worst.0)?;
            let (blocks, launches) =
                (counted(blocks[worst.what.index()]? as usize, "block"), counted(tally.count, "launch"));
            Some(format!(
                "{}: {blocks} for {multiprocessors} {}s; {} in {launches}",
                case.label(name),
                case.job.trace.about.api.multiprocessor(),
                duration(tally.ns)
            ))
        });
    let title = format!("Kernels with few blocks leave most of the GPU unused, for up to {}", duration(all.ns));
    let advice = "Split the work into more blocks, batch several problems into one launch, or run independent launches on \
                  several streams.";
    vec![Finding::new(Kind::SmallGrids, title, all.ns, all.hull, advice).with(lines).shown_from(BINDING)]
}
