//! libtpms, with its permanent state in memory.

use alloc::{format, vec::Vec};
use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr::{null, null_mut};
use lull_sdk::Error;
use spin::Mutex;

const SUCCESS: u32 = 0;
const FAIL: u32 = 9;
/// There is no such file.
const RETRY: u32 = 0x800;
const VERSION_2: c_int = 1;
/// The one file that a TPM 2.0 writes by itself.
const PERMANENT: &CStr = c"permall";

/// Without these, OpenSSL would look for a file, keep every error's text, and wait for `exit`.
const NO_LOAD_CRYPTO_STRINGS: u64 = 0x1;
const NO_LOAD_CONFIG: u64 = 0x80;
const NO_ATEXIT: u64 = 0x8_0000;

#[repr(C)]
struct Callbacks {
    size: c_int,
    start_storage: extern "C" fn() -> u32,
    load: unsafe extern "C" fn(&mut *mut u8, &mut u32, u32, *const c_char) -> u32,
    store: unsafe extern "C" fn(*const u8, u32, u32, *const c_char) -> u32,
    delete: Option<extern "C" fn()>,
    start_interface: extern "C" fn() -> u32,
    /// With neither, the locality is 0 and nobody is present.
    locality: Option<extern "C" fn()>,
    presence: Option<extern "C" fn()>,
}

unsafe extern "C" {
    fn OPENSSL_cpuid_setup();
    fn OPENSSL_init_crypto(options: u64, settings: *const c_void) -> c_int;
    fn TPMLIB_ChooseTPMVersion(version: c_int) -> u32;
    fn TPMLIB_RegisterCallbacks(callbacks: &Callbacks) -> u32;
    fn TPMLIB_MainInit() -> u32;
    fn TPMLIB_Terminate();
    fn TPMLIB_Process(
        response: &mut *mut u8,
        length: &mut u32,
        capacity: &mut u32,
        command: *mut u8,
        command_length: u32,
    ) -> u32;
}

struct Stored {
    state: Option<Vec<u8>>,
    has_changed: bool,
}

static STORED: Mutex<Stored> = Mutex::new(Stored { state: None, has_changed: false });

pub struct Libtpms {
    has_started: bool,
    /// The library allocates it.
    response: *mut u8,
    capacity: u32,
}

impl Libtpms {
    /// # Safety
    ///
    /// The library's state is global, so there may be only one.
    pub unsafe fn new() -> Self {
        Self { has_started: false, response: null_mut(), capacity: 0 }
    }
}

impl lull_tpm::Engine for Libtpms {
    fn power_on(&mut self, state: Option<&[u8]>) -> Result<(), Error> {
        // SAFETY: `self` is the library's one user, and these come in the order that it asks for.
        let status = unsafe {
            if core::mem::replace(&mut self.has_started, true) {
                TPMLIB_Terminate();
            } else {
                set_up();
            }
            *STORED.lock() = Stored { state: state.map(Vec::from), has_changed: false };
            TPMLIB_MainInit()
        };
        let failure = || format!("libtpms does not start, with {status:#x}; its log says why");
        if status == SUCCESS { Ok(()) } else { Err(Error::new(failure())) }
    }

    fn execute(&mut self, command: &[u8]) -> Vec<u8> {
        // It decrypts parameters where they lie.
        let (mut command, mut length) = (command.to_vec(), 0);
        let (start, size) = (command.as_mut_ptr(), command.len() as u32);
        // SAFETY: `power_on` has run, and the library fills `length` bytes of its own buffer.
        unsafe {
            let status =
                TPMLIB_Process(&mut self.response, &mut length, &mut self.capacity, start, size);
            assert_eq!(status, SUCCESS, "libtpms has no memory for a response");
            core::slice::from_raw_parts(self.response, length as usize).into()
        }
    }

    fn take_change(&mut self) -> Option<Vec<u8>> {
        let mut stored = STORED.lock();
        core::mem::take(&mut stored.has_changed).then(|| stored.state.clone())?
    }
}

/// # Safety
///
/// Call it before anything else of either library.
unsafe fn set_up() {
    extern "C" fn nothing_to_start() -> u32 {
        SUCCESS
    }
    let callbacks = Callbacks {
        size: size_of::<Callbacks>() as c_int,
        start_storage: nothing_to_start,
        load,
        store,
        delete: None,
        start_interface: nothing_to_start,
        locality: None,
        presence: None,
    };
    // SAFETY: the first is OpenSSL's constructor, and libtpms copies the callbacks.
    unsafe {
        OPENSSL_cpuid_setup();
        let options = NO_LOAD_CRYPTO_STRINGS | NO_LOAD_CONFIG | NO_ATEXIT;
        assert_eq!(OPENSSL_init_crypto(options, null()), 1, "OpenSSL does not start");
        assert_eq!(TPMLIB_ChooseTPMVersion(VERSION_2), SUCCESS, "libtpms has no TPM 2.0");
        assert_eq!(TPMLIB_RegisterCallbacks(&callbacks), SUCCESS, "libtpms takes no callbacks");
    }
}

/// # Safety
///
/// `name` must be a string. The caller frees `data`.
unsafe extern "C" fn load(data: &mut *mut u8, size: &mut u32, _: u32, name: *const c_char) -> u32 {
    let stored = STORED.lock();
    // SAFETY: the caller's promise.
    let Some(state) =
        stored.state.as_ref().filter(|_| unsafe { CStr::from_ptr(name) } == PERMANENT)
    else {
        return RETRY;
    };
    (*data, *size) = (crate::libc::heap::copy_of(state), state.len() as u32);
    assert!(!data.is_null(), "there is no memory for the TPM's state");
    SUCCESS
}

/// # Safety
///
/// `data` must have `size` bytes, and `name` be a string.
unsafe extern "C" fn store(data: *const u8, size: u32, _: u32, name: *const c_char) -> u32 {
    // SAFETY: the caller's promise.
    let (state, name) =
        unsafe { (core::slice::from_raw_parts(data, size as usize), CStr::from_ptr(name)) };
    if name != PERMANENT {
        return FAIL;
    }
    *STORED.lock() = Stored { state: Some(state.into()), has_changed: true };
    SUCCESS
}
