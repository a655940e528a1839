//! The plots and the report of one trace, written together under fixed names.

use std::path::Path;

use anyhow::{Context, Result};
use gpusight_analysis::Job;
use gpusight_render::plots::Look;
use gpusight_render::web::{self, Viewer};

use crate::commands::report;
use crate::output::{console, files};

/// Writes `PREFIX_NAME.png` for each plot, and the page, into `folder`.
pub fn write(job: &Job<'_>, viewer: Viewer<'_>, look: Look, folder: &Path, [prefix, page]: [&str; 2]) -> Result<()> {
    let write = |name: &str, bytes: &[u8]| {
        let path = folder.join(name);
        files::write(&path, bytes).map(|()| console::remark(&path.to_string_lossy()))
    };
    let pictures = report::pictures(job, &viewer, look)?;
    pictures.iter().try_for_each(|picture| write(&format!("{prefix}_{}.png", picture.title), &picture.png))?;
    write(page, web::report(&[(viewer, pictures)]).context("the trace does not fit a report")?.as_bytes())
}
