//! Random bytes. The libraries cannot wait for the vault, which Linux may have stopped, and would go
//! on with worse ones. So they draw from a generator that each of the TEE's own draws has seeded.

use core::ffi::{c_int, c_uint};
use core::sync::atomic::{AtomicU64, Ordering};
use lull_ring::hmac::{HMAC_SHA256, Key, sign};
use lull_sdk::{Error, vault};
use spin::Mutex;

static STATE: Mutex<Option<[u8; 32]>> = Mutex::new(None);

/// What the libraries' functions keep beside their return addresses. It is set before they first run.
#[unsafe(export_name = "__stack_chk_guard")]
static CANARY: AtomicU64 = AtomicU64::new(0);

/// Asks the vault. No C function may be running.
pub fn draw() -> Result<[u8; 32], Error> {
    let mut seed = [0; 32];
    vault::random(&mut seed)?;
    *STATE.lock() = Some(seed);
    CANARY.store(u64::from_le_bytes(next()) << 8, Ordering::Relaxed);
    Ok(next())
}

/// Each state is forgotten once it has been used.
fn next<const N: usize>() -> [u8; N] {
    let mut state = STATE.lock();
    let key = Key::new(HMAC_SHA256, &state.expect("the TPM draws before it starts the library"));
    *state = sign(&key, b"state").as_ref().try_into().ok();
    *sign(&key, b"output").as_ref().first_chunk().expect("no caller wants more than a digest")
}

#[unsafe(no_mangle)]
unsafe extern "C" fn getentropy(start: *mut u8, length: usize) -> c_int {
    for offset in (0..length).step_by(32) {
        let bytes = next::<32>();
        // SAFETY: the caller has `length` bytes there.
        unsafe { start.add(offset).copy_from(bytes.as_ptr(), bytes.len().min(length - offset)) };
    }
    0
}

/// libtpms makes keys from this if OpenSSL fails, so it is as good as `getentropy`.
#[unsafe(no_mangle)]
extern "C" fn rand() -> c_int {
    c_int::from_le_bytes(next()) & c_int::MAX
}

/// The seed is mixed in, and so brings back no earlier sequence. libtpms gives the time.
#[unsafe(no_mangle)]
extern "C" fn srand(seed: c_uint) {
    let key = Key::new(HMAC_SHA256, &next::<32>());
    *STATE.lock() = sign(&key, &seed.to_le_bytes()).as_ref().try_into().ok();
}
