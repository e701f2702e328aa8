//! A TEE that keeps each user's secrets for one-time passwords, and gives out only the codes.

#![no_std]
#![cfg_attr(target_os = "none", no_main)]

extern crate alloc;

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};
use lull_ring::hmac::{HMAC_SHA1_FOR_LEGACY_USE_ONLY as SHA1, Key, sign};
use lull_sdk::{Caller, Error, storage};
use totp::{Refused, Totp, TotpServer};

lull_sdk::service!(TotpServer(Store));

struct Store;

impl Totp for Store {
    fn add(&mut self, caller: &Caller, account: String, secret: String) -> Result<(), Refused> {
        let secret = secret.to_ascii_uppercase().replace([' ', '='], "");
        let secret = data_encoding::BASE32_NOPAD.decode(secret.as_bytes()).ok();
        let secret = secret.filter(|it| (10..=64).contains(&it.len())).ok_or(Refused::BadSecret)?;
        let (owner, mut accounts) = accounts_of(caller)?;
        if accounts.len() >= 50 || account.len() > 64 {
            return Err(Refused::Full);
        } else if accounts.insert(account, secret).is_some() {
            return Err(Refused::Taken);
        }
        Ok(storage::put(&owner, &accounts)?)
    }

    fn code(&mut self, caller: &Caller, account: String, time: u64) -> Result<String, Refused> {
        let secret = accounts_of(caller)?.1.remove(&account).ok_or(Refused::Unknown)?;
        let tag = sign(&Key::new(SHA1, &secret), &(time / 30).to_be_bytes());
        let start = usize::from(tag.as_ref()[19] & 0xf);
        let number = u32::from_be_bytes(core::array::from_fn(|index| tag.as_ref()[start + index]));
        Ok(format!("{:06}", (number & 0x7fff_ffff) % 1_000_000))
    }

    fn remove(&mut self, caller: &Caller, account: String) -> Result<(), Refused> {
        let (owner, mut accounts) = accounts_of(caller)?;
        accounts.remove(&account).ok_or(Refused::Unknown)?;
        Ok(storage::put(&owner, &accounts)?)
    }
}

/// The caller's key in the storage, and the secrets that are under it.
fn accounts_of(caller: &Caller) -> Result<(String, BTreeMap<String, Vec<u8>>), Error> {
    let owner = caller.user.map_or(caller.name.into(), |user| format!("user {}", user.uid));
    storage::get(&owner).map(|accounts| (owner, accounts.unwrap_or_default()))
}

#[cfg(test)]
mod tests;
