//! The USB channel's example: checks a password that Linux never sees, and hashes a disk's sector.
//! docs/guides/usb-channel.md describes it.

#![no_std]
#![no_main]

extern crate alloc;

mod password;

use alloc::{format, string::String, vec::Vec};
use lull_ring::digest::{SHA256, digest};
use lull_ring::rand::{SecureRandom, SystemRandom};
use lull_usb_drivers::{Class, Disk, Endpoint, Error, Job, Platform, Task};

lull_sdk::system_random!();
lull_sdk::tee!({
    let mut endpoint = Endpoint::new(Lull(SystemRandom::new()));
    move |request, reply| {
        let answer = endpoint.answer(request.bytes(), plan);
        reply.write(&answer.head())?;
        reply.write(answer.frames)
    }
});

fn plan(job: Job) -> Result<Task, Error> {
    match job.words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["enrol", account] => password::enrol(account),
        ["check", account] => password::check(account, &job.input),
        ["sector", number] => match number.parse() {
            Ok(sector) => Ok(hash_sector(sector)),
            Err(_) => Err(Error::Other("a sector's number is from 0 to 4294967295".into())),
        },
        _ => Err(Error::Other("expected `enrol ACCOUNT`, `check ACCOUNT` or `sector N`".into())),
    }
}

/// Linux gets the hash, and not the sector.
fn hash_sector(sector: u32) -> Task {
    let purpose = format!("tell Linux the SHA-256 of sector {sector}");
    Task::new(Class::Storage, purpose, async move |device| {
        let data = Disk::open(device).await?.read(sector).await?;
        Ok(format!("{}\n", hex::encode(digest(&SHA256, &data))).into())
    })
}

struct Lull(SystemRandom);

impl Platform for Lull {
    fn signer(&self) -> [u8; 32] {
        lull_sdk::boot_info().measurements.signer
    }

    fn random(&self) -> &dyn SecureRandom {
        &self.0
    }

    fn token(&self, nonce: &[u8], data: &[u8]) -> Option<Vec<u8>> {
        lull_sdk::vault::token(nonce, Some(data)).ok()
    }
}
