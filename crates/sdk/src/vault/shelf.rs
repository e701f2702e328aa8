//! One item that this TEE needs before Linux has a disk. The vault keeps it in its own flash.
//!
//! A machine without such flash keeps it in the TEE's [storage], under the key `shelf`.

use super::ask;
use crate::{Error, storage};
use alloc::vec::Vec;
use lull_vault_protocol::Request;

const KEY: &str = "shelf";

/// What was last saved. It is empty if nothing ever was.
pub fn load() -> Result<Vec<u8>, Error> {
    if storage::is_rollback_proof() {
        ask(&Request::Unshelve)
    } else {
        storage::get(KEY).map(Option::unwrap_or_default)
    }
}

/// Returns once `data` is durable. After an error or a power cut, the item is old or new.
pub fn save(data: &[u8]) -> Result<(), Error> {
    if storage::is_rollback_proof() {
        ask(&Request::Shelve { data }).map(drop)
    } else {
        storage::put(KEY, data)
    }
}
