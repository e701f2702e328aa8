//! A TEE that answers with its request.

#![no_std]
#![no_main]

use lull_sdk::{Error, Reply, Request};

lull_sdk::tee!(handle);

fn handle(request: &Request, reply: &mut Reply) -> Result<(), Error> {
    reply.write(request.bytes())
}
