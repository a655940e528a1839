//! Our own questions to the driver, through `/dev/nvidiactl`. None of them needs a GPU, or wakes one.

use std::fs::File;
use std::io;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::System;
use super::sys::{ioctl, words};
use crate::gpus::Instances;
use crate::names::Names;
use crate::raw::word;

const CLIENT_CLASS: u32 = 0x41;
const DEBUG_MESSAGES: u32 = 0x121;
const GPU_ID_INFO: u32 = 0x205;
const CARD_BYTES: usize = 72;
const MOST_CARDS: usize = 32;
/// The driver's room for rules, with their ending zero.
const RULE_BYTES: usize = 512;

/// A GPU as the driver lists it.
pub(super) struct Card {
    pub address: String,
    pub id: u32,
    pub minor: u32,
}

/// A client of the driver.
pub struct Control {
    file: File,
    client: u32,
}

fn escape(file: &File, number: u32, bytes: &mut [u8], inner: Option<(usize, &mut [u8])>) -> io::Result<()> {
    ioctl(file, 0xc000_4600 | (bytes.len() as u32) << 16 | number, bytes, inner)
}

/// The ioctl succeeds also where the driver refuses.
fn check(parameters: &[u8; 32]) -> io::Result<()> {
    match word(parameters, 28) {
        Some(status @ 1..) => {
            Err(io::Error::other(format!("the driver answers {}", Names::of(None).or_hex("status", status, "status"))))
        }
        _ => Ok(()),
    }
}

impl Control {
    /// The longest rules that the driver takes.
    pub const MOST_RULE_BYTES: usize = RULE_BYTES - 1;

    /// Becomes a client.
    pub fn open() -> io::Result<Self> {
        let file = File::options().read(true).write(true).open("/dev/nvidiactl");
        let file = file.map_err(|error| io::Error::new(error.kind(), format!("/dev/nvidiactl: {error}")))?;
        let mut parameters = words(&[0, 0, 0, CLIENT_CLASS]);
        escape(&file, 0x2b, &mut parameters, None)?;
        check(&parameters).map(|()| Self { file, client: word(&parameters, 8).unwrap_or(0) })
    }

    fn control(&self, command: u32, details: &mut [u8]) -> io::Result<()> {
        let mut parameters = words(&[self.client, self.client, command, 0, 0, 0, details.len() as u32]);
        escape(&self.file, 0x2a, &mut parameters, Some((16, details)))?;
        check(&parameters)
    }

    /// The rules by which the driver writes to the kernel's log, which NVIDIA calls RmMsg.
    pub fn rules(&self) -> io::Result<Vec<u8>> {
        let mut details = [0; 8 + RULE_BYTES];
        self.control(DEBUG_MESSAGES, &mut details)?;
        Ok(details[8..].iter().copied().take_while(|&byte| byte != 0).collect())
    }

    /// Sets them, for all programs, until they are set again.
    pub fn set_rules(&self, rules: &[u8]) -> io::Result<()> {
        let rules = &rules[..rules.len().min(Self::MOST_RULE_BYTES)];
        let mut details: [u8; 8 + RULE_BYTES] = words(&[1, rules.len() as u32 + 1]);
        details[8..8 + rules.len()].copy_from_slice(rules);
        self.control(DEBUG_MESSAGES, &mut details)
    }

    pub(super) fn cards(&self) -> io::Result<Vec<Card>> {
        let mut bytes = [0; CARD_BYTES * MOST_CARDS];
        escape(&self.file, 0xc8, &mut bytes, None)?;
        let card = |entry: &[u8]| {
            let [domain, id, minor] = [4, 16, 56].map(|offset| word(entry, offset).unwrap_or(0));
            Card { address: format!("{domain:04x}:{:02x}:{:02x}.{:x}", entry[8], entry[9], entry[10]), id, minor }
        };
        Ok(bytes.chunks(CARD_BYTES).filter(|entry| entry[0] != 0).map(card).collect())
    }

    /// A GPU has an instance only while someone uses it, and may then get another.
    fn instance(&self, id: u32) -> Option<u32> {
        let mut details: [u8; 32] = words(&[id]);
        self.control(GPU_ID_INFO, &mut details).ok().and_then(|()| word(&details, 8))
    }
}

/// Asks the driver for the GPUs of its instances, at most once a second, and only when a program names one.
pub(super) fn instances(system: &System) -> Instances {
    let ids = system.driver_ids.clone();
    let (mut known, mut asked) = (FxHashMap::default(), None::<Instant>);
    Box::new(move |instance| {
        let patience = Duration::from_secs(if known.contains_key(&instance) { 10 } else { 1 });
        if asked.is_none_or(|asked| asked.elapsed() > patience) {
            asked = Some(Instant::now());
            let control = Control::open().ok()?;
            known.extend(ids.iter().filter_map(|&(id, gpu)| Some((control.instance(id)?, gpu))));
        }
        known.get(&instance).copied()
    })
}
