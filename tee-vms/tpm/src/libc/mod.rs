//! The part of glibc that libtpms and OpenSSL use here, for one process with one thread and no files.
//!
//! `tinyrlibc` has the functions for strings. The tool sends each function that neither defines to
//! [`lull_lacks`], so none can pretend to succeed. Each has the contract of its name in C.

pub mod heap;
mod process;
pub mod random;
mod threads;

use core::ffi::{CStr, c_char, c_int, c_void};
use lull_sdk::log;

unsafe extern "C" {
    fn memset(to: *mut u8, byte: c_int, size: usize) -> *mut u8;
    fn vsnprintf(text: *mut u8, size: usize, format: *const c_char, list: *mut c_void) -> c_int;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lull_lacks(name: *const c_char) -> ! {
    // SAFETY: the tool has put the string there.
    panic!("the C library has no {:?}", unsafe { CStr::from_ptr(name) })
}

/// libtpms says with this why it has failed. Each descriptor is the TEE's log.
#[unsafe(no_mangle)]
unsafe extern "C" fn __vdprintf_chk(
    _descriptor: c_int,
    _checks: c_int,
    format: *const c_char,
    list: *mut c_void,
) -> c_int {
    let mut text = [0; 256];
    // SAFETY: a `va_list` is passed by its address, and the last byte stays a NUL.
    let length = unsafe { vsnprintf(text.as_mut_ptr(), text.len() - 1, format, list) };
    let text = CStr::from_bytes_until_nul(&text).unwrap_or_default();
    log::error!("{}", text.to_string_lossy().trim_end());
    length
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __memcpy_chk(
    to: *mut u8,
    from: *const u8,
    size: usize,
    room: usize,
) -> *mut u8 {
    assert!(size <= room, "memcpy would overflow its buffer");
    // SAFETY: the caller's promise.
    unsafe { to.copy_from_nonoverlapping(from, size) };
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __memset_chk(to: *mut u8, byte: c_int, size: usize, room: usize) -> *mut u8 {
    assert!(size <= room, "memset would overflow its buffer");
    // SAFETY: the caller's promise.
    unsafe { memset(to, byte, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strdup(text: *const c_char) -> *mut u8 {
    // SAFETY: `text` is a string.
    heap::copy_of(unsafe { CStr::from_ptr(text) }.to_bytes_with_nul())
}

/// It only ever returns once, since `longjmp` stops the TEE. libtpms jumps only once it has failed for good.
#[unsafe(no_mangle)]
extern "C" fn _setjmp(_state: *mut c_void) -> c_int {
    0
}
