//! C's heap. OpenSSL's thousands of small blocks would slow the TEE's own down, so `dlmalloc` takes
//! large ones from that and shares them out.

use alloc::alloc::{Layout, alloc};
use core::ffi::c_int;
use core::ptr::null_mut;
use dlmalloc::{Allocator, Dlmalloc};
use spin::Mutex;

const ENOMEM: c_int = 12;
const PAGE: usize = 4096;

static HEAP: Mutex<Dlmalloc<Supplier>> = Mutex::new(Dlmalloc::new_with_allocator(Supplier));

/// It takes nothing back.
struct Supplier;

// SAFETY: each block is new, and has the size that is returned with it.
unsafe impl Allocator for Supplier {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let layout = Layout::from_size_align(size.max(1), PAGE);
        // SAFETY: the size is not zero.
        (layout.map_or(null_mut(), |layout| unsafe { alloc(layout) }), size, 0)
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        false
    }

    fn page_size(&self) -> usize {
        PAGE
    }
}

/// A block that holds `bytes`, or null.
pub fn copy_of(bytes: &[u8]) -> *mut u8 {
    let block = malloc(bytes.len());
    if !block.is_null() {
        // SAFETY: it has just been allocated with this size.
        unsafe { block.copy_from(bytes.as_ptr(), bytes.len()) };
    }
    block
}

#[unsafe(no_mangle)]
extern "C" fn malloc(size: usize) -> *mut u8 {
    // SAFETY: any size will do.
    unsafe { HEAP.lock().c_malloc(size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(block: &mut *mut u8, alignment: usize, size: usize) -> c_int {
    // SAFETY: C asks for a power of two as well.
    *block = unsafe { HEAP.lock().c_memalign(alignment, size) };
    if block.is_null() { ENOMEM } else { 0 }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: *mut u8, size: usize) -> *mut u8 {
    // SAFETY: it is null, or one of the heap's.
    unsafe { HEAP.lock().c_realloc(block, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut u8) {
    // SAFETY: as above.
    unsafe { HEAP.lock().c_free(block) }
}
