//! A TEE that answers with the raw SHA-256 digest of its request.

#![no_std]
#![no_main]

use lull_ring::digest::{SHA256, digest};
use lull_sdk::{Error, Reply, Request};

lull_sdk::tee!(handle);

fn handle(request: &Request, reply: &mut Reply) -> Result<(), Error> {
    reply.write(digest(&SHA256, request.bytes()).as_ref())
}
