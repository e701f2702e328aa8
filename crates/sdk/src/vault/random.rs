//! Random bytes.

use super::{ask, impossible_reply};
use crate::Error;
use lull_vault_protocol::{Entropy, MAX_RANDOM, Request};

/// Fills `buffer` with random bytes.
///
/// It is refused as [`NoEntropy`](super::Refusal::NoEntropy) if the machine gave no seed at boot.
pub fn random(buffer: &mut [u8]) -> Result<Entropy, Error> {
    let mut rest = buffer;
    loop {
        let (part, later) = rest.split_at_mut(rest.len().min(MAX_RANDOM));
        let reply = ask(&Request::Random { length: part.len() as u32 })?;
        let (&entropy, bytes) = (reply.split_first())
            .filter(|(_, bytes)| bytes.len() == part.len())
            .ok_or_else(impossible_reply)?;
        part.copy_from_slice(bytes);
        if later.is_empty() {
            return entropy.try_into().map_err(|_| impossible_reply());
        }
        rest = later;
    }
}

/// Makes [`vault::random`](crate::vault::random) the source for `getrandom` 0.2, and so for
/// `ring`'s `SystemRandom`. Write it once, beside [`tee!`](crate::tee).
#[macro_export]
macro_rules! system_random {
    () => {
        const _: () = {
            #[unsafe(no_mangle)]
            unsafe fn __getrandom_custom(start: *mut u8, length: usize) -> u32 {
                // SAFETY: `getrandom` passes a buffer that it has initialised.
                let buffer = unsafe { ::core::slice::from_raw_parts_mut(start, length) };
                // Its range for codes of others starts at 0xc000_0000, so it holds the SDK's.
                $crate::vault::random(buffer).map_or_else(|error| error.code(), |_| 0)
            }
        };
    };
}
