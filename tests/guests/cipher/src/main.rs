//! Answers with its request in AES-256-GCM, under a key and a nonce of sevens, and then its SHA-256.

#![no_std]
#![no_main]

use lull_ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use lull_ring::digest::{SHA256, digest};
use lull_sdk::{Error, Reply, Request};

lull_sdk::tee!(handle);

fn handle(request: &Request, reply: &mut Reply) -> Result<(), Error> {
    let key =
        LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &[7; 32]).expect("that is its length"));
    let (nonce, associated) = (|| Nonce::assume_unique_for_key([7; 12]), Aad::from(b"associated"));
    let mut message = request.bytes().to_vec();
    key.seal_in_place_append_tag(nonce(), associated, &mut message).expect("it is short enough");
    reply.write(&message)?;
    let opened =
        key.open_in_place(nonce(), associated, &mut message).expect("it has just been sealed");
    reply.write(digest(&SHA256, opened).as_ref())
}
