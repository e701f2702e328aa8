//! Declare a TEE's interface once, as a trait, and get its dispatch and its client.
//!
//! ```
//! use lull_service::{Caller, Error};
//!
//! #[lull_service::interface]
//! pub trait Greeter {
//!     fn greet(&mut self, caller: &Caller, name: String) -> Result<String, Error>;
//! }
//! ```
//!
//! That also defines `GreeterServer`, which `lull_sdk::service!` runs, and `GreeterClient`, which
//! calls it over any [`Transport`]. `lullctl call NAME greet '{"name": "you"}'` calls it too.
//!
//! A method takes `&mut self`, then a [`Caller`] if it wants one, then values that serde can
//! encode. Its error is [`Error`], or a type of your own that is a [`Failure`].

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod binary;
mod caller;
mod error;
mod json;
pub mod wire;

pub use caller::{Caller, User};
pub use error::{Error, Failure};
pub use lull_service_macros::interface;

use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// Carries a client's requests: `lull_client::Tee` or `Pal` in Linux, `lull_sdk::Service` in a TEE.
pub trait Transport {
    /// Sends `request`, and returns the reply.
    fn send(&mut self, request: &[u8]) -> Result<Vec<u8>, Error>;
}

impl<T: Transport> Transport for &mut T {
    fn send(&mut self, request: &[u8]) -> Result<Vec<u8>, Error> {
        T::send(self, request)
    }
}

/// What [`interface`] makes of an implementation.
pub trait Server {
    /// The names of its methods.
    const METHODS: &'static [&'static str];

    #[doc(hidden)]
    fn dispatch<'a>(&mut self, caller: &Caller, call: impl Call<'a>) -> Result<Vec<u8>, Error>;

    /// Runs the method that `request` names, and returns its reply.
    fn answer(&mut self, caller: &Caller, request: &[u8]) -> Result<Vec<u8>, Error> {
        match request.split_first() {
            Some((&binary::MARK, rest)) => self.dispatch(caller, binary::Call::read(rest)?),
            Some((&json::MARK, rest)) => self.dispatch(caller, json::Call::read(rest)?),
            _ => Err(Error::bad_request("this TEE takes only calls of methods", Self::METHODS)),
        }
    }
}

/// A request in either encoding, as generated code reads it.
#[doc(hidden)]
pub trait Call<'a> {
    fn method(&self) -> &'a str;
    fn argument<T: Deserialize<'a>>(&mut self, name: &str) -> Result<T, Error>;
    /// Refuses arguments that are left over.
    fn end(&self) -> Result<(), Error>;
    fn reply(self, outcome: Result<impl Serialize, impl Failure>) -> Result<Vec<u8>, Error>;
}

pub use json::request as json_request;

#[doc(hidden)]
pub mod generated {
    pub use crate::binary::send;
    pub use alloc::vec::Vec;

    pub fn no_such_method(name: &str, methods: &[&str]) -> crate::Error {
        crate::Error::bad_request(&alloc::format!("there is no method `{name:.64}`"), methods)
    }
}
