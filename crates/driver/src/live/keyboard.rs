//! Double taps of the marker key. The kernel is told to send no other key, so none ever reaches this process.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use super::sys::{ioctl, words};
use super::system::names_in;
use crate::Key;
use crate::raw::{long, word};

/// Two presses within this are a double tap, unless they are so close that the contact has bounced.
const DOUBLE_TAP_NS: std::ops::Range<i64> = 20_000_000..300_000_000;
const EVENT_BYTES: usize = 24;
const KEY_EVENT: u32 = 1;
const SET_MASK: u32 = 0x4010_4593;
const SET_CLOCK: u32 = 0x4004_45a0;

struct Keyboard {
    file: File,
    last_press: Option<i64>,
}

pub(super) struct Keyboards {
    key: Key,
    /// By name and inode. A device that lacks the key has no entry of its own.
    devices: BTreeMap<(String, u64), Option<Keyboard>>,
    refusal: Option<String>,
    has_found_one: bool,
}

/// Opening a device may wake it, so sysfs is asked first.
fn has_key(name: &str, key: &Key) -> bool {
    let bits = fs::read_to_string(format!("/sys/class/input/{name}/device/capabilities/key")).unwrap_or_default();
    let part = |code: u16| u64::from_str_radix(bits.split_whitespace().rev().nth(usize::from(code / 64))?, 16).ok();
    key.codes.iter().any(|&code| part(code).is_some_and(|part| part >> (code % 64) & 1 == 1))
}

fn open(path: &str, key: &Key) -> io::Result<Keyboard> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let (mut types, mut keys) = ([0; 8], [0; Key::CODES as usize / 8]);
    types[0] = 1 << KEY_EVENT;
    key.codes.iter().for_each(|&code| keys[usize::from(code / 8)] |= 1 << (code % 8));
    for (kind, mask) in [(0, &mut types[..]), (KEY_EVENT, &mut keys)] {
        ioctl(&file, SET_MASK, &mut words::<16>(&[kind, mask.len() as u32]), Some((8, mask)))?;
    }
    // This also empties the queue of what came before the masks.
    ioctl(&file, SET_CLOCK, &mut libc::CLOCK_MONOTONIC.to_ne_bytes(), None)?;
    Ok(Keyboard { file, last_press: None })
}

impl Keyboards {
    pub fn new(key: Key) -> Self {
        Self { key, devices: BTreeMap::new(), refusal: None, has_found_one: false }
    }

    /// Opens the devices that are new.
    pub fn search(&mut self) {
        let mut before = std::mem::take(&mut self.devices);
        for name in names_in("/dev/input").into_iter().filter(|name| name.starts_with("event")) {
            let path = format!("/dev/input/{name}");
            let Ok(identity) = fs::metadata(&path).map(|node| (name, node.ino())) else { continue };
            let device = before.remove(&identity).unwrap_or_else(|| {
                let opened = has_key(&identity.0, &self.key).then(|| open(&path, &self.key))?;
                opened.inspect_err(|error| self.refusal = Some(format!("{path}: {error}"))).ok()
            });
            self.has_found_one |= device.is_some();
            self.devices.insert(identity, device);
        }
    }

    pub fn state(&self) -> Result<String, String> {
        match self.has_found_one {
            true => Ok(format!("a double tap of {}", self.key)),
            false => Err(self.refusal.clone().unwrap_or_else(|| format!("no keyboard has {}", self.key))),
        }
    }

    /// The monotonic time of each one's first press. Both are on one device, since a remapper repeats them on its own.
    pub fn double_taps(&mut self) -> Vec<i64> {
        let (mut taps, mut bytes) = (Vec::new(), [0; EVENT_BYTES * 64]);
        for Keyboard { file, last_press } in self.devices.values_mut().flatten() {
            let length = file.read(&mut bytes).unwrap_or(0);
            for event in bytes[..length].chunks_exact(EVENT_BYTES) {
                let is_ours = |&code: &u16| word(event, 16) == Some(u32::from(code) << 16 | KEY_EVENT);
                if self.key.codes.iter().any(is_ours) && word(event, 20) == Some(1) {
                    let [seconds, micros] = [0, 8].map(|offset| long(event, offset).unwrap_or(0) as i64);
                    let time = seconds * 1_000_000_000 + micros * 1000;
                    let first = last_press.take().filter(|first| DOUBLE_TAP_NS.contains(&(time - first)));
                    *last_press = first.is_none().then_some(time);
                    taps.extend(first);
                }
            }
        }
        taps.sort();
        taps.dedup_by(|later, earlier| *later - *earlier < DOUBLE_TAP_NS.start);
        taps
    }
}
