//! The crate's only unsafe code.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// An ioctl whose argument is `bytes`. If `inner` is given, its address is first put at that offset of them.
///
/// SAFETY: the callers' requests state the size of `bytes`, which is checked here, and `bytes` state that of `inner`.
/// The kernel keeps neither pointer.
pub(super) fn ioctl(file: &File, request: u32, bytes: &mut [u8], inner: Option<(usize, &mut [u8])>) -> io::Result<()> {
    assert_eq!(bytes.len(), request as usize >> 16 & 0x3fff);
    if let Some((offset, inner)) = inner {
        bytes[offset..offset + 8].copy_from_slice(&(inner.as_mut_ptr().expose_provenance() as u64).to_ne_bytes());
    }
    match unsafe { libc::ioctl(file.as_raw_fd(), request as _, bytes.as_mut_ptr()) } {
        0.. => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// `SIZE` bytes that begin with these numbers.
pub(super) fn words<const SIZE: usize>(words: &[u32]) -> [u8; SIZE] {
    std::array::from_fn(|at| words.get(at / 4).map_or(0, |word| word.to_ne_bytes()[at % 4]))
}
