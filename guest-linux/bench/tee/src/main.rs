//! The TEE that the benchmark calls. It answers with its request, but for these:
//!
//! | Request | It |
//! |---|---|
//! | Four bytes | First spins for that many turns |
//! | `clear` | Fills its buffer with 1 MiB of zeros |
//! | `encrypt` | Encrypts that with AES-256-GCM under zeros, and answers with its last 32 bytes |

#![no_std]
#![no_main]

extern crate alloc;

use alloc::vec::Vec;
use lull_ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use lull_sdk::{Error, MAX_MESSAGE, Reply, Request};

lull_sdk::tee!({
    let mut buffer = Vec::new();
    move |request: &Request, reply: &mut Reply| handle(&mut buffer, request.bytes(), reply)
});

fn handle(buffer: &mut Vec<u8>, request: &[u8], reply: &mut Reply) -> Result<(), Error> {
    match *request {
        [a, b, c, d] => {
            (0..u32::from_le_bytes([a, b, c, d])).for_each(|turn| _ = core::hint::black_box(turn))
        }
        _ if request == b"clear" => {
            *buffer = alloc::vec![0; MAX_MESSAGE];
            return Ok(());
        }
        _ if request == b"encrypt" => return reply.write(encrypt(buffer)),
        _ => {}
    }
    reply.write(request)
}

#[inline(never)]
fn encrypt(buffer: &mut [u8]) -> &[u8] {
    let key =
        LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &[0; 32]).expect("that is its length"));
    let nonce = Nonce::assume_unique_for_key([0; 12]);
    let tag = key.seal_in_place_separate_tag(nonce, Aad::empty(), buffer);
    core::hint::black_box(&tag);
    &buffer[buffer.len().saturating_sub(32)..]
}
