//! The keystore: makes Ed25519 and P-256 keys that leave it only sealed. docs/guides/keystore.md describes it.

#![no_std]
#![no_main]

extern crate alloc;

use alloc::string::{String, ToString};
use alloc::vec::Vec;
use lull_keystore::{Keystore, Unanswered, User, Vault, VaultError};
use lull_keystore_protocol::{Request as Wish, decode};
use lull_ring::digest::{SHA256, digest};
use lull_ring::rand::SystemRandom;
use lull_sdk::console::{Prompt, Zeroizing};
use lull_sdk::{Error, Reply, Request, vault};

lull_sdk::system_random!();
lull_sdk::tee!(handle);

fn handle(request: &Request, reply: &mut Reply) -> Result<(), Error> {
    let flags = lull_sdk::boot_info().flags;
    let (wish, user) = match decode(request.bytes()) {
        Some(Wish::Deferring(_, wish)) => (wish, Console { deferred: Some(request.bytes()) }),
        _ => (request.bytes(), Console { deferred: None }),
    };
    let mut keystore = Keystore { vault: SystemVault, user, random: SystemRandom::new(), flags };
    match keystore.answer(request.caller(), wish) {
        Ok(answer) => reply.write(&answer),
        Err(error) => Err(Error::with_code(error.code(), error.to_string())),
    }
}

struct SystemVault;

impl Vault for SystemVault {
    fn seal(&mut self, label: &str, data: &[u8]) -> Result<Vec<u8>, VaultError> {
        vault::seal(label, data).map_err(convert)
    }

    fn unseal(&mut self, label: &str, sealed: &[u8]) -> Result<Vec<u8>, VaultError> {
        vault::unseal(label, sealed).map_err(convert)
    }

    fn token(&mut self, nonce: &[u8], data: &[u8]) -> Result<Vec<u8>, VaultError> {
        vault::token(nonce, Some(data)).map_err(convert)
    }

    fn raise(&mut self, label: &str, value: u64) -> Result<u64, VaultError> {
        vault::raise(label, value).map_err(convert)
    }
}

fn convert(error: Error) -> VaultError {
    error.refusal().map_or_else(|| VaultError::NoAnswer(error.to_string()), VaultError::Refused)
}

struct Console<'a> {
    /// The whole request, if its prompts are deferred. An answer then serves no other.
    deferred: Option<&'a [u8]>,
}

impl Console<'_> {
    fn prompt<'a>(&self, text: &'a str) -> Prompt<'a> {
        let Some(request) = self.deferred else { return Prompt::new(text) };
        Prompt::new(text).defer(digest(&SHA256, request).as_ref().try_into().expect("32 bytes"))
    }
}

impl User for Console<'_> {
    fn confirm(&mut self, text: &str) -> Result<(), Unanswered> {
        self.prompt(text).confirm().map_err(unanswered)
    }

    fn secret(&mut self, text: &str) -> Result<Zeroizing<String>, Unanswered> {
        self.prompt(text).secret().map_err(unanswered)
    }

    fn new_secret(&mut self, text: &str) -> Result<Zeroizing<String>, Unanswered> {
        self.prompt(text).new_secret().map_err(unanswered)
    }
}

fn unanswered(error: Error) -> Unanswered {
    Unanswered { code: error.code(), message: error.to_string() }
}
