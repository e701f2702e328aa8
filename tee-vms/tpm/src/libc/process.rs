//! The process: it is the first, has an empty environment, and its clocks start with the machine.

use core::ffi::{c_char, c_int, c_long, c_ulong, c_void};
use core::ptr::null;
use core::sync::atomic::AtomicI32;
use lull_sdk::{BootInfo, uptime};

const AT_HWCAP: c_ulong = 16;
const FP_AND_SIMD: c_ulong = 0b11;
const AES_PMULL_AND_SHA256: c_ulong = 1 << 3 | 1 << 4 | 1 << 6;

#[unsafe(no_mangle)]
extern "C" fn __errno_location() -> *mut c_int {
    static ERRNO: AtomicI32 = AtomicI32::new(0);
    ERRNO.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn getpid() -> c_int {
    1
}

#[unsafe(no_mangle)]
extern "C" fn getenv(_name: *const c_char) -> *const c_char {
    null()
}

#[unsafe(no_mangle)]
extern "C" fn secure_getenv(name: *const c_char) -> *const c_char {
    getenv(name)
}

/// OpenSSL learns from this which instructions it may use.
#[unsafe(no_mangle)]
extern "C" fn getauxval(kind: c_ulong) -> c_ulong {
    let has_cryptography = lull_sdk::boot_info().instructions & BootInfo::CRYPTOGRAPHY != 0;
    match kind {
        AT_HWCAP if has_cryptography => FP_AND_SIMD | AES_PMULL_AND_SHA256,
        AT_HWCAP => FP_AND_SIMD,
        _ => 0,
    }
}

#[unsafe(no_mangle)]
extern "C" fn clock_gettime(_clock: c_int, time: &mut [c_long; 2]) -> c_int {
    let now = uptime();
    *time = [now.as_secs() as c_long, now.subsec_nanos().into()];
    0
}

#[unsafe(no_mangle)]
extern "C" fn gettimeofday(time: &mut [c_long; 2], _zone: *mut c_void) -> c_int {
    let now = uptime();
    *time = [now.as_secs() as c_long, now.subsec_micros().into()];
    0
}

#[unsafe(no_mangle)]
extern "C" fn time(copy: Option<&mut c_long>) -> c_long {
    let now = uptime().as_secs() as c_long;
    copy.into_iter().for_each(|copy| *copy = now);
    now
}

/// C's answer for a processor time that is not known.
#[unsafe(no_mangle)]
extern "C" fn clock() -> c_long {
    -1
}
