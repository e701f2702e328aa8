//! The TPM. The tool links Debian's libtpms and OpenSSL into it, and `lull-tpm` drives them.

#![no_std]
#![no_main]

extern crate alloc;
// Only C calls it.
extern crate tinyrlibc;

mod libc;
mod libtpms;

use alloc::vec::Vec;
use libtpms::Libtpms;
use lull_sdk::{Error, vault};
use lull_tpm::Tpm;

lull_sdk::tee!({
    // SAFETY: this is the only one.
    let library = unsafe { Libtpms::new() };
    let mut tpm = Tpm::new(library, Vault, lull_sdk::boot_info(), lull_sdk::generation());
    move |request, reply| reply.write(&tpm.answer(request.bytes())?)
});

struct Vault;

impl lull_tpm::Vault for Vault {
    fn load(&mut self) -> Result<Vec<u8>, Error> {
        vault::shelf::load()
    }

    fn save(&mut self, state: &[u8]) -> Result<(), Error> {
        vault::shelf::save(state)
    }

    fn random(&mut self) -> Result<[u8; 32], Error> {
        libc::random::draw()
    }

    fn token(&mut self, nonce: &[u8], data: &[u8]) -> Result<Vec<u8>, Error> {
        vault::token(nonce, Some(data))
    }
}
