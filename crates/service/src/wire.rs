//! postcard's encoding, as all of Lull's protocols use it.

use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// Bytes that are not one whole message.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[error("a malformed message")]
pub struct Malformed;

/// A message's bytes.
///
/// # Panics
///
/// If postcard cannot encode its type, as with `#[serde(flatten)]`.
pub fn encode(message: &(impl Serialize + ?Sized)) -> Vec<u8> {
    postcard::to_allocvec(message).expect("postcard takes this type")
}

/// The message that takes up all of `bytes`.
pub fn decode<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> Result<T, Malformed> {
    let message = take(&mut bytes)?;
    if bytes.is_empty() { Ok(message) } else { Err(Malformed) }
}

/// Takes a value off the front of `bytes`.
pub fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T, Malformed> {
    let value;
    (value, *bytes) = postcard::take_from_bytes(bytes).map_err(|_| Malformed)?;
    Ok(value)
}
