//! The driver's lines in the kernel's log.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;

use gpusight_model::driver::Message;

use super::System;

/// A flood of lines must not keep us from the probes.
const MOST_AT_ONCE: usize = 1000;

pub(super) struct KernelLog(File);

/// A record is `priority,number,time,flags;text`. Programs can write some too, but not with the kernel's priorities.
fn message(record: &str, system: &System, time: i64) -> Option<Message> {
    let (head, text) = record.lines().next()?.split_once(';')?;
    head.split(',').next()?.parse().ok().filter(|priority: &u32| *priority < 8)?;
    ["NVRM", "nvidia"].iter().find(|word| text.contains(**word))?;
    // NVRM: Xid (PCI:0000:01:00): 119, pid=...
    let xid = text.split_once("Xid (").and_then(|(_, rest)| rest.split_once("): "));
    let number = xid.and_then(|(_, rest)| rest.split([',', ' ']).next()?.parse().ok());
    let gpu = xid.and_then(|(address, _)| system.gpu_at(address.trim_start_matches("PCI:").split(' ').next()?));
    Some(Message { time, gpu, xid: number, text: text.into() })
}

impl KernelLog {
    pub fn open() -> Result<Self, String> {
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open("/dev/kmsg");
        file.and_then(|mut file| file.seek(SeekFrom::End(0)).map(|_| Self(file)))
            .map_err(|error| format!("/dev/kmsg: {error}"))
    }

    /// The new lines. They get the time at which they are read, since the log's own clock drifts from ours.
    pub fn read(&mut self, system: &System, time: i64) -> Vec<Message> {
        let (mut messages, mut record) = (Vec::new(), [0; 8192]);
        for _ in 0..MOST_AT_ONCE {
            match self.0.read(&mut record) {
                Ok(length @ 1..) => messages.extend(message(&String::from_utf8_lossy(&record[..length]), system, time)),
                Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                    messages.push(Message {
                        time,
                        gpu: None,
                        xid: None,
                        text: "(lines were overwritten before they were read)".into(),
                    });
                }
                _ => break,
            }
        }
        messages
    }
}
