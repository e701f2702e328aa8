//! A plug-in of tee-supplicant that carries OP-TEE's messages to the vault, and the replies back.
//!
//! Both ends authenticate them, so this holds no secret and reads none of them.

mod supplicant;

use std::ffi::c_uint;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use lull_client::{Error, Lull, Tee};

const SUCCESS: u32 = 0;
const BAD_PARAMETERS: u32 = 0xffff_0006;
const COMMUNICATION: u32 = 0xffff_000e;

/// A message may be repeated, so a restart of the vault need not fail it.
const ATTEMPTS: usize = 8;

/// `struct plugin_method` of tee_plugin_method.h.
#[repr(C)]
pub struct Method {
    name: &'static [u8; 11],
    uuid: Uuid,
    init: Option<extern "C" fn() -> u32>,
    invoke: unsafe extern "C" fn(c_uint, c_uint, *mut u8, usize, &mut usize) -> u32,
}

#[repr(C)]
struct Uuid(u32, u16, u16, [u8; 8]);

/// What the supplicant looks for. tee-vms/optee/plat-lull/counter.c has the same UUID.
#[unsafe(export_name = "plugin_method")]
pub static METHOD: Method = Method {
    name: b"lull-vault\0",
    uuid: Uuid(0x6c75_6c6c, 0x7661, 0x4c74, [0x9d, 0x3e, 0x52, 0xc1, 0x0b, 0x7a, 0xe4, 0x68]),
    init: None,
    invoke,
};

/// Sends `data` to the TEE numbered `vault`, and puts the reply in its place.
///
/// # Safety
///
/// `data` is null, or points to `size` bytes that nothing else uses during the call.
unsafe extern "C" fn invoke(
    vault: c_uint,
    _: c_uint,
    data: *mut u8,
    size: usize,
    reply_size: &mut usize,
) -> u32 {
    if data.is_null() {
        return BAD_PARAMETERS;
    }
    // SAFETY: the caller promises it.
    let data = unsafe { std::slice::from_raw_parts_mut(data, size) };
    match relay(vault.into(), data) {
        Ok(reply) if reply.len() <= size => {
            data[..reply.len()].copy_from_slice(&reply);
            *reply_size = reply.len();
            SUCCESS
        }
        Ok(_) => BAD_PARAMETERS,
        Err(error) => {
            // A supplicant that is a daemon has no standard error. A log that cannot be written
            // must not stop it.
            let line = format!("lull-vault: {error}\n");
            let _ = (io::stderr().write_all(line.as_bytes()), fs::write("/dev/kmsg", &line));
            COMMUNICATION
        }
    }
}

fn relay(vault: u64, request: &[u8]) -> Result<Vec<u8>, Error> {
    static OPEN: Mutex<Option<Tee>> = Mutex::new(None);
    Lull::new().check_storage_lasts(&supplicant::storage_folder(env::args_os()))?;
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    let tee = match &mut *open {
        Some(tee) => tee,
        none => none.insert(open_by_number(vault)?),
    };
    for _ in 1..ATTEMPTS {
        match tee.call(request) {
            Err(Error::Restarted { .. }) => {}
            outcome => return outcome.map(Vec::from),
        }
    }
    tee.call(request).map(Vec::from)
}

fn open_by_number(id: u64) -> Result<Tee, Error> {
    let lull = Lull::new();
    let tees = lull.list()?;
    match tees.iter().find(|tee| tee.id == id) {
        Some(tee) => lull.open(&tee.name),
        None => Err(Error::UnknownName {
            name: id.to_string(),
            known: tees.into_iter().map(|tee| tee.name).collect(),
        }),
    }
}
