//! The encoding that clients use.
//!
//! A request is [`MARK`], then the method's name and each argument, in postcard's encoding. A reply
//! is the method's `Result` in the same. Since the name is sent, methods can be added in any order.

use crate::{Error, Failure, Transport, wire};
use alloc::format;
use alloc::vec::Vec;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Stands for this encoding's first version. No text in UTF-8 starts with it.
pub const MARK: u8 = 0xb1;

pub struct Call<'a> {
    method: &'a str,
    arguments: &'a [u8],
}

impl<'a> Call<'a> {
    pub fn read(mut bytes: &'a [u8]) -> Result<Self, Error> {
        let nameless = |_| Error::with_code(Error::BAD_REQUEST, "the request names no method");
        Ok(Self { method: wire::take(&mut bytes).map_err(nameless)?, arguments: bytes })
    }

    fn mismatch(&self) -> Error {
        let message = format!(
            "these are not the arguments of `{}`; build the client from the TEE's own interface",
            self.method
        );
        Error::with_code(Error::BAD_REQUEST, message)
    }
}

impl<'a> crate::Call<'a> for Call<'a> {
    fn method(&self) -> &'a str {
        self.method
    }

    fn argument<T: Deserialize<'a>>(&mut self, _: &str) -> Result<T, Error> {
        wire::take(&mut self.arguments).map_err(|_| self.mismatch())
    }

    fn end(&self) -> Result<(), Error> {
        if self.arguments.is_empty() { Ok(()) } else { Err(self.mismatch()) }
    }

    fn reply(self, outcome: Result<impl Serialize, impl Failure>) -> Result<Vec<u8>, Error> {
        Ok(wire::encode(&outcome))
    }
}

/// Calls `method` with a tuple of `arguments`.
pub fn send<T: DeserializeOwned, E: Failure>(
    transport: &mut impl Transport,
    method: &str,
    arguments: &impl Serialize,
) -> Result<T, E> {
    let reply = transport.send(&wire::encode(&(MARK, method, arguments)))?;
    wire::decode::<Result<T, E>>(&reply).unwrap_or_else(|_| {
        let message = format!("the reply is not that of `{method}`; is this the right TEE?");
        Err(Error::with_code(Error::SERVICE_FAILED, message).into())
    })
}
