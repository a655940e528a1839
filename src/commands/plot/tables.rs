//! The two text files of `plot --tables`, laid out as nsight2pyplot's.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};

use anyhow::Result;
use gpusight_analysis::ranking::Ranking;
use gpusight_model::text::printable;
use gpusight_model::{Id, Trace};

use crate::output::csv;

/// Every kernel and graph launch, by start.
pub fn timeline(trace: &Trace, file: &mut dyn Write) -> Result<()> {
    // A name is quoted once, not for each of its launches.
    let line_ends = trace.names.map(|name| csv::write([[csv::text(name)]])).into_iter().collect::<Result<Vec<_>>>()?;
    let mut file = BufWriter::with_capacity(1 << 18, file);
    file.write_all(b"start,end,kernel_name\n")?;
    for event in trace.work.iter().filter(|event| trace.ops[event.what].kind.is_compute()) {
        write!(file, "{},{},{}", event.time.start, event.time.end, line_ends[trace.ops[event.what].name.index()])?;
    }
    Ok(file.flush()?)
}

/// The full name of everything that has a row in the plots, one on a line.
pub fn top_kernels<'a>(trace: &Trace, rankings: impl Iterator<Item = &'a Ranking>, file: &mut dyn Write) -> Result<()> {
    let mut seen = BTreeSet::new();
    for row in rankings.flat_map(|ranking| &ranking.rows).filter(|row| seen.insert(row.name)) {
        writeln!(file, "{}", printable(&trace.names[row.name]))?;
    }
    Ok(())
}
