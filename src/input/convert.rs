//! Gets a file that can be read from any that holds a trace: by unpacking it, by running nsys, or both.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, bail};
use gpusight_formats::{FileKind, check_database, decompress, sniff, sniff_unpacked};
use gpusight_model::Progress;

use super::cache::{self, Export};

const STREAM_ADVICE: &str = "this is nsys's raw stream (.qdstrm), which only the nsys that recorded it can finish. \
    Run `QdstrmImporter --input-file FILE` from the host-* folder of that same version (or `nsys import FILE`, where it \
    has that command), and open the .nsys-rep that it writes";

const NO_EXPORT: &str = "this is a file of counters or of the driver's calls, and no Nsight Systems trace, so it holds no captured environment";

/// `program` is the nsys that the user named, if any.
pub fn to_export(path: &Path, program: Option<&Path>, progress: &dyn Progress) -> Result<Export> {
    match sniff(path)? {
        FileKind::Sqlite => Ok(Export::users(path)),
        _ if matches!(sniff_unpacked(path), Ok(FileKind::Json | FileKind::KernelCsv)) => Ok(Export::users(path)),
        FileKind::NsysStream => bail!(STREAM_ADVICE),
        FileKind::Recording | FileKind::Log(_) | FileKind::IntelReports | FileKind::Nvtrace | FileKind::Archive => {
            bail!(NO_EXPORT)
        }
        kind => cache::get_or_make(path, progress, |output| convert(path, kind, output, program, progress)),
    }
}

/// `output` is in a folder of its own, which may hold other scratch files.
fn convert(path: &Path, kind: FileKind, output: &Path, program: Option<&Path>, progress: &dyn Progress) -> Result<()> {
    let FileKind::Compressed(compression) = kind else {
        progress.begin("exporting with nsys", None);
        let programs = program.map_or_else(gpusight_capture::installations, |program| vec![program.into()]);
        return Ok(gpusight_capture::export(&programs, path, output)?);
    };
    let unpacked = output.with_file_name("unpacked.nsys-rep");
    decompress(path, compression, &mut File::create(&unpacked)?, progress)?;
    match sniff(&unpacked).context("once unpacked")? {
        FileKind::Sqlite => {
            check_database(&unpacked).context("once unpacked")?;
            Ok(fs::rename(&unpacked, output)?)
        }
        FileKind::NsysReport => convert(&unpacked, FileKind::NsysReport, output, program, progress),
        FileKind::NsysStream => bail!(STREAM_ADVICE),
        FileKind::Recording | FileKind::Log(_) | FileKind::IntelReports | FileKind::Nvtrace | FileKind::Archive => {
            bail!(NO_EXPORT)
        }
        FileKind::Json | FileKind::KernelCsv => Ok(fs::rename(&unpacked, output)?),
        FileKind::Compressed(_) => bail!("the file is compressed more than once; unpack it first"),
    }
}
