//! Sorts what the user has named into the traces of ranks, and the recordings that go beside them.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Summary;
use crate::input;

pub struct Files {
    /// Traces and summaries.
    pub traces: Vec<PathBuf>,
    /// Logs of counters, and captures of the driver.
    pub beside: Vec<PathBuf>,
}

impl Files {
    pub fn of(arguments: &[PathBuf], nsys_is_named: bool) -> Result<Self> {
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        for argument in arguments {
            all.extend(input::in_folder(argument, nsys_is_named)?.unwrap_or_else(|| vec![argument.clone()]));
        }
        all.retain(|path| seen.insert(fs::canonicalize(path).unwrap_or(path.clone())));
        let (beside, traces) = all.into_iter().partition(|path| input::holds_counters(path) && !Summary::is_in(path));
        Ok(Self { traces, beside })
    }

    /// The one file to read by itself, unless there are several ranks. Without any trace, that is the only recording.
    pub fn single(&self) -> Option<&Path> {
        match (&self.traces[..], &self.beside[..]) {
            ([only], _) | ([], [only]) => Some(only),
            _ => None,
        }
    }

    /// Those to join with each trace.
    pub fn joined(&self) -> Vec<PathBuf> {
        if self.traces.is_empty() { Vec::new() } else { self.beside.clone() }
    }
}
