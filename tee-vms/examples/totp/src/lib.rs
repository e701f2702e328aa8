//! The interface of a store for time-based one-time passwords (RFC 6238).

#![no_std]

extern crate alloc;

use alloc::string::String;
use lull_service::{Caller, Error};

/// Each user of Linux has accounts of their own. A secret that goes in never comes out.
#[lull_service::interface]
pub trait Totp {
    /// Adds an account. `secret` is in Base32, as web sites show it.
    fn add(&mut self, caller: &Caller, account: String, secret: String) -> Result<(), Refused>;
    /// The six digits for `time`, in seconds since 1970.
    fn code(&mut self, caller: &Caller, account: String, time: u64) -> Result<String, Refused>;
    /// Forgets an account for good.
    fn remove(&mut self, caller: &Caller, account: String) -> Result<(), Refused>;
}

/// Why a call fails.
#[derive(Debug, PartialEq, serde::Deserialize, serde::Serialize, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Refused {
    #[error("you have no account of that name")]
    Unknown,
    #[error("you have an account of that name already")]
    Taken,
    #[error("a secret is 10 to 64 bytes in Base32")]
    BadSecret,
    #[error("a user has up to 50 accounts, with names of up to 64 bytes")]
    Full,
    #[error(transparent)]
    System(#[from] Error),
}
