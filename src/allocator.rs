//! The system's allocator, asking Linux for huge pages under large blocks.
//!
//! Columns of events are written once, from front to back. With ordinary pages, the faults on first touching them make
//! `stats` and `plot` about a tenth slower.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

/// Two huge pages: a smaller block may hold no whole one, and would waste much of it if it did.
const LARGE_BYTES: usize = 4 << 20;

struct HugePages;

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

#[inline]
fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size >= LARGE_BYTES && !block.is_null() {
        // SAFETY: the advice changes no content, so it may cover the rest of the block's first and last page too.
        // It must: advising only part of a mapping would split it, and it could then no longer grow in place.
        unsafe {
            let before = block.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(block.wrapping_sub(before).cast(), before + size, libc::MADV_HUGEPAGE);
        }
    }
    block
}

// SAFETY: every call goes to `System` with the caller's own arguments, and returns its result.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        advised(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
