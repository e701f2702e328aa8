//! The PAL that the benchmark calls. A request names what to ask of the vault, if anything.

#![no_std]
#![no_main]

use lull_sdk::Error;
use lull_sdk::vault::{self, PcrPolicy};

const LABEL: &str = "bench";
const DATA: [u8; 1024] = [0x5a; _];

lull_sdk::tee!({
    let policy = PcrPolicy::ANY.present(0).expect("there is a PCR 0");
    let sealed = vault::seal_to(LABEL, policy, &DATA).expect("a PAL may call the vault");
    move |request, reply| match request.bytes() {
        [] => Ok(()),
        b"seal" => reply.write(&vault::seal_to(LABEL, policy, &DATA)?),
        b"unseal" => reply.write(&vault::unseal(LABEL, &sealed)?),
        b"quote" => reply.write(&vault::quote(&[7; 32], None)?),
        _ => Err(Error::new("no such request")),
    }
});
