//! A test TEE with a typed interface, which stores, calls the TOTP example and crashes.

#![no_std]
#![no_main]

extern crate alloc;

use alloc::{string::String, vec, vec::Vec};
use core::hint::black_box;
use lull_sdk::{Caller, Error, Service, storage};
use totp::{Refused, TotpClient};

lull_sdk::service!(KeeperServer(Real));

#[lull_service::interface]
trait Keeper {
    fn whoami(&mut self, caller: &Caller) -> Result<Option<[u32; 2]>, Error>;
    fn count(&mut self, by: Option<u64>) -> Result<u64, Error>;
    fn fill(&mut self, size: usize) -> Result<Option<usize>, Error>;
    fn code(&mut self, secret: Option<String>) -> Result<String, Refused>;
    fn crash(&mut self, wildly: bool) -> Result<u8, Error>;
}

struct Real;

impl Keeper for Real {
    fn whoami(&mut self, caller: &Caller) -> Result<Option<[u32; 2]>, Error> {
        Ok(caller.user.map(|user| [user.uid, user.gid]))
    }

    fn count(&mut self, by: Option<u64>) -> Result<u64, Error> {
        let count = storage::get("count")?.unwrap_or(0) + by.unwrap_or(0);
        storage::put("count", &count).map(|()| count)
    }

    fn fill(&mut self, size: usize) -> Result<Option<usize>, Error> {
        storage::put("filler", &vec![7_u8; size])?;
        Ok(storage::get::<Vec<u8>>("filler")?.map(|filler| filler.len()))
    }

    fn code(&mut self, secret: Option<String>) -> Result<String, Refused> {
        let mut store = TotpClient(Service::named("totp")?);
        secret.into_iter().try_for_each(|secret| store.add("mail".into(), secret))?;
        store.code("mail".into(), 59)
    }

    fn crash(&mut self, wildly: bool) -> Result<u8, Error> {
        Ok(black_box(outer_function(wildly)))
    }
}

#[inline(never)]
fn outer_function(wildly: bool) -> u8 {
    black_box(inner_function(wildly))
}

#[inline(never)]
fn inner_function(wildly: bool) -> u8 {
    assert!(wildly, "as asked");
    // SAFETY: nothing is mapped there, so the read takes an exception and gives no value.
    unsafe { (black_box(8_usize) as *const u8).read_volatile() }
}
