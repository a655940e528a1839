//! The one way to the kernel's drivers: an ioctl whose argument, with all that it points to, is one run of bytes.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, FromRawFd};

/// A signal or a busy driver may ask for the call again, but not for ever.
const MOST_TRIES: usize = 1000;

/// The argument of an ioctl. It begins with the struct that the ioctl takes.
pub(super) struct Request {
    number: u32,
    bytes: Vec<u8>,
    /// Where the bytes hold a pointer. Until the call, that is an offset into them.
    pointers: Vec<usize>,
}

impl Request {
    /// All zeros, and of the size that the ioctl's number gives.
    pub fn new(number: u32) -> Self {
        Self::sized(number, (number >> 16 & 0x3fff) as usize)
    }

    /// For an ioctl whose number gives no size.
    pub fn sized(number: u32, size: usize) -> Self {
        Self { number, bytes: vec![0; size], pointers: Vec::new() }
    }

    pub fn put(&mut self, at: usize, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.bytes[at..at + bytes.as_ref().len()].copy_from_slice(bytes.as_ref());
        self
    }

    pub fn put_u32(&mut self, at: usize, value: u32) -> &mut Self {
        self.put(at, value.to_ne_bytes())
    }

    pub fn put_u64(&mut self, at: usize, value: u64) -> &mut Self {
        self.put(at, value.to_ne_bytes())
    }

    /// Appends these bytes, makes the field at `at` point to them, and returns where they are.
    pub fn point(&mut self, at: usize, bytes: &[u8]) -> usize {
        let start = self.bytes.len().next_multiple_of(8);
        self.bytes.resize(start, 0);
        self.bytes.extend_from_slice(bytes);
        self.pointers.push(at);
        self.put_u64(at, start as u64);
        start
    }

    /// The bytes from `at` on.
    pub fn from(&self, at: usize) -> &[u8] {
        &self.bytes[at..]
    }

    /// Makes the call, and returns its result with the bytes as the kernel left them.
    pub fn send(mut self, file: &File) -> io::Result<(i32, Self)> {
        let base = self.bytes.as_mut_ptr().expose_provenance() as u64;
        for at in std::mem::take(&mut self.pointers) {
            let offset = number::<8>(&self.bytes, at).unwrap_or(0);
            self.put_u64(at, base + offset);
        }
        let mut error = ErrorKind::Interrupted.into();
        for _ in 0..MOST_TRIES {
            // SAFETY: the bytes have the size that the number gives, and every pointer in them is to a part of them
            // whose size the caller has put beside it. `file` is a node of the driver that the number belongs to.
            let result = unsafe { libc::ioctl(file.as_raw_fd(), self.number as _, self.bytes.as_mut_ptr()) };
            if result >= 0 {
                return Ok((result, self));
            }
            error = io::Error::last_os_error();
            if !matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) {
                break;
            }
        }
        Err(error)
    }

    /// Makes a call that opens a stream. Reading that never waits, and no command that we run inherits it.
    pub fn open(self, file: &File) -> io::Result<File> {
        let descriptor = self.send(file)?.0;
        // SAFETY: such a call returns a new descriptor, which nothing else owns.
        unsafe {
            let stream = File::from_raw_fd(descriptor);
            let is_set = libc::fcntl(descriptor, libc::F_SETFL, libc::O_NONBLOCK) == 0
                && libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) == 0;
            if is_set { Ok(stream) } else { Err(io::Error::last_os_error()) }
        }
    }
}

/// The number of `N` bytes at `at`. Intel's GPUs are in little-endian machines.
pub(super) fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<u64> {
    Some(bytes.get(at..at.checked_add(N)?)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

/// Registers as the kernel takes them.
pub(super) fn register_bytes(registers: &[[u32; 2]]) -> Vec<u8> {
    registers.iter().flatten().flat_map(|word| word.to_ne_bytes()).collect()
}
