//! Traces in JSON, which are read as a stream: no more than one event is ever held as text.
//!
//! The scanner is our own, since real files are not quite JSON: PyTorch writes `inf` and `nan`, raw control characters,
//! bytes that are no UTF-8, and keys without a value.

mod cursor;
mod kineto;
mod rocprof;
mod window;

use std::io::Read;

use gpusight_model::{Diagnostic, Needs, Severity, Trace};

use self::kineto::Kineto;
pub(crate) use self::kineto::direction;
use self::rocprof::Rocprof;
use self::window::{Halt, Window};
use crate::Error;
use crate::builder::Builder;

pub(crate) fn read(input: impl Read, needs: Needs) -> Result<Trace, Error> {
    let (mut window, mut builder) = (Window::new(input), Builder::new(needs));
    let (mut kineto, mut rocprof) = (Kineto::default(), None);
    let result = window.peek().and_then(|first| match first {
        b'[' => kineto.events(&mut window, &mut builder),
        _ => window.members(|window, key| match key {
            b"rocprofiler-sdk-tool" => rocprof.insert(Rocprof::default()).read(window, &mut builder),
            _ => kineto.member(window, key, &mut builder),
        }),
    });
    let is_cut = match result.and_then(|()| window.end()) {
        Ok(()) => false,
        Err(Halt::Cut) => true,
        Err(Halt::Failed(error)) => return Err(error),
    };
    let mut trace = match rocprof {
        Some(rocprof) => rocprof.finish(builder)?,
        None if is_cut && builder.is_empty() => {
            return Err(Error::Damaged("the JSON ends before its first event".into()));
        }
        None => kineto.finish(builder)?,
    };
    let text = format!(
        "the file is cut short after {} bytes of JSON, as by a job that was killed; its whole events were read",
        window.offset()
    );
    trace.diagnostics.extend(is_cut.then_some(Diagnostic { severity: Severity::GpuDataSuspect, text, pid: None }));
    Ok(trace)
}
