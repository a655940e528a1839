//! Reads the reports of a stream that is open.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use gpusight_formats::oa::{Driver, Record};
use gpusight_model::live::Reason;

use super::xe;
use crate::oa::accumulator::{Accumulator, Period};
use crate::oa::sampler::Stream;

/// The kernel's buffer lasts for many seconds. It is emptied so often, however long a row is.
const DRAIN_PERIOD: Duration = Duration::from_millis(500);
const BUFFER_BYTES: usize = 256 * 1024;
/// Four times the kernel's buffer, after which a stream that never runs dry is left until the next time.
const MOST_READS: usize = 256;
/// The reports' clock is compared with the machine's after so long, and may differ by this share.
const CLOCK_CHECK: Duration = Duration::from_secs(2);
const CLOCK_TOLERANCE: f64 = 0.2;

struct Reader {
    file: File,
    driver: Driver,
    accumulator: Accumulator,
    /// It begins with so many bytes of a record whose rest has not come.
    buffer: Vec<u8>,
    kept: usize,
    failure: Option<io::Error>,
}

impl Reader {
    /// Takes the whole records among the buffer's first `length` bytes. xe's are bare reports.
    fn decode(&mut self, length: usize) -> io::Result<()> {
        let (mut rest, is_bare, size) =
            (&self.buffer[..length], self.driver == Driver::Xe, self.accumulator.layout.bytes());
        while let Some((bytes, after)) =
            if is_bare { Some(size) } else { Record::size(rest) }.and_then(|size| rest.split_at_checked(size))
        {
            let record = if is_bare { Some(Record::Report(bytes)) } else { Record::of(bytes) };
            if !record.is_some_and(|record| self.accumulator.add(record)) {
                return Err(io::Error::other("a record has the wrong size"));
            }
            rest = after;
        }
        self.kept = rest.len();
        self.buffer.copy_within(length - self.kept..length, 0);
        Ok(())
    }

    fn read_all(&mut self) -> io::Result<()> {
        for _ in 0..MOST_READS {
            match self.file.read(&mut self.buffer[self.kept..]) {
                Ok(0) => break,
                Ok(length) => self.decode(self.kept + length)?,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.raw_os_error() == Some(libc::EIO) && self.driver == Driver::Xe => {
                    xe::losses(&self.file)?.for_each(|loss| _ = self.accumulator.add(loss));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn drain(&mut self) {
        self.failure = self.failure.take().or_else(|| self.read_all().err());
    }
}

/// A stream, and a thread that keeps its buffer from filling.
pub(super) struct Live {
    /// These two end before what the stream has needed is given back.
    drainer: Option<(Sender<()>, JoinHandle<()>)>,
    reader: Arc<Mutex<Reader>>,
    _config: super::Loaded,
    hertz: u64,
    /// Since when no report has been lost, and the ticks since then.
    unbroken: (Instant, u64),
}

impl Live {
    pub fn start(file: File, driver: Driver, accumulator: Accumulator, hertz: u64, config: super::Loaded) -> Self {
        let reader = Arc::new(Mutex::new(Reader {
            file,
            driver,
            accumulator,
            buffer: vec![0; BUFFER_BYTES],
            kept: 0,
            failure: None,
        }));
        let (shared, (sender, stop)) = (reader.clone(), mpsc::channel());
        let drain = move || {
            while stop.recv_timeout(DRAIN_PERIOD) == Err(RecvTimeoutError::Timeout) {
                shared.lock().unwrap_or_else(PoisonError::into_inner).drain();
            }
        };
        Self {
            drainer: Some((sender, thread::spawn(drain))),
            reader,
            _config: config,
            hertz,
            unbroken: (Instant::now(), 0),
        }
    }
}

impl Stream for Live {
    fn take(&mut self, _: i64) -> Result<(Period, Option<Reason>), Reason> {
        let mut reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        reader.drain();
        if let Some(error) = &reader.failure {
            return Err(format!("reading the stream of counters failed: {error}").into());
        }
        let period = std::mem::take(&mut reader.accumulator.period);
        self.unbroken = if period.lost_buffer {
            (Instant::now(), 0)
        } else {
            (self.unbroken.0, self.unbroken.1.saturating_add(period.ticks))
        };
        let elapsed = self.unbroken.0.elapsed();
        let pace = self.unbroken.1 as f64 / self.hertz as f64 / elapsed.as_secs_f64();
        let doubt = (elapsed > CLOCK_CHECK && (pace - 1.0).abs() > CLOCK_TOLERANCE).then(|| {
            format!(
                "GpuTime runs at {pace:.1} times the machine's clock, so times, clocks and rates are off by that factor"
            )
            .into()
        });
        Ok((period, doubt))
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.drainer.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
