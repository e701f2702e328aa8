//! Values that this TEE keeps under keys, from one boot to the next.
//!
//! The vault seals them, and Linux keeps them on its disk. Linux can neither read nor change them.
//! If it loses them, or hands back an older copy, each function here fails and says so.
//!
//! ```no_run
//! # fn main() -> Result<(), lull_sdk::Error> {
//! use lull_sdk::storage;
//!
//! let starts: u64 = storage::get("starts")?.unwrap_or(0);
//! storage::put("starts", &(starts + 1))?;
//! # Ok(()) }
//! ```
//!
//! A change is durable when its function returns. After an error or a power cut, the key has its
//! old value or its new one. All keys and values together take up to 256 KiB. A PAL has no storage.

use crate::vault::ask;
use crate::{BootInfo, Error, boot_info};
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, Ordering};
use lull_service::wire;
use lull_vault_protocol::Request;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zeroize::Zeroizing;

/// What is sealed is this byte, then a [`Table`] in postcard's encoding, as is each value in it.
const VERSION: u8 = 1;

type Table<'a> = BTreeMap<&'a str, &'a [u8]>;

/// The value under `key`, if there is one. Ask for the type that was put there.
pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>, Error> {
    let other_type = |_| Error::new(format!("the stored value `{key:.64}` is of another type"));
    read(&load()?)?.get(key).map(|value| wire::decode(value).map_err(other_type)).transpose()
}

/// Sets the value under `key`.
pub fn put(key: &str, value: &(impl Serialize + ?Sized)) -> Result<(), Error> {
    let (stored, value) = (load()?, Zeroizing::new(wire::encode(value)));
    let mut table = read(&stored)?;
    // Each change wears the flash that holds the counters.
    if table.insert(key, &value) == Some(&value) { Ok(()) } else { save(&table) }
}

/// Removes the value under `key`, and says whether there was one.
pub fn delete(key: &str) -> Result<bool, Error> {
    let stored = load()?;
    let mut table = read(&stored)?;
    table.remove(key).map_or(Ok(false), |_| save(&table).map(|()| true))
}

/// Every key, in order.
pub fn keys() -> Result<Vec<String>, Error> {
    Ok(read(&load()?)?.into_keys().map(String::from).collect())
}

/// Gives up all that is stored, even if it is lost or damaged, and starts with nothing.
///
/// Whoever can make this TEE call it can undo any limit that the storage keeps, such as on tries.
pub fn start_over() -> Result<(), Error> {
    save(&Table::new())
}

/// Whether an older copy is refused. That takes monotonic counters, which some boards lack.
///
/// Without them the values are still secret and cannot be forged. But root in Linux can put back
/// any earlier state, the empty one included.
pub fn is_rollback_proof() -> bool {
    boot_info().flags & BootInfo::NO_COUNTERS == 0
}

fn load() -> Result<Zeroizing<Vec<u8>>, Error> {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if !is_rollback_proof() && !HAS_WARNED.swap(true, Ordering::Relaxed) {
        log::warn!("this machine has no counters, so Linux can roll this TEE's storage back");
    }
    ask(&Request::Load).map(Zeroizing::new)
}

fn read(stored: &[u8]) -> Result<Table<'_>, Error> {
    let table = match stored {
        [] => Some(Table::new()),
        [VERSION, table @ ..] => wire::decode(table).ok(),
        _ => None,
    };
    table.ok_or_else(|| Error::new("a newer SDK has written this TEE's storage; update the TEE"))
}

fn save(table: &Table) -> Result<(), Error> {
    ask(&Request::Save { data: &Zeroizing::new(wire::encode(&(VERSION, table))) }).map(drop)
}
