//! A handshake with a real token, among a proxy, a verifier and a TEE that are all here.

use alloc::vec;
use core::time::Duration;
use lull_attestation::System;
use lull_ring::rand::SystemRandom;
use lull_sdk::{Error, Reply, boot_info, uptime, vault};
use lull_usb_channel::allowed::{Allowed, Entry};
use lull_usb_channel::handshake::{Endorsement, Offered, Proxy};
use lull_usb_channel::{Appointment, Certificate, SigningKey};

use crate::failure;

/// Replies with the time of all three parts, and that of the TEE's. Setting them up is in neither.
pub fn measure(reply: &mut Reply) -> Result<(), Error> {
    let (boot, random) = (boot_info(), SystemRandom::new());
    let [verifier, key] = [1, 2].map(|seed| SigningKey::from_seed(&[seed; 32]));
    let appointment = Appointment::new(&SigningKey::development(), verifier.public_key());
    let certificate = Certificate::new(&verifier, appointment, "bench", key.public_key());
    let allowed = Allowed(vec![
        Entry::Device { name: "bench".into(), key: vault::public_key()?, tolerated: boot.flags },
        Entry::Proxy { name: "bench".into(), key: key.public_key() },
        Entry::Tee {
            name: lull_sdk::name().into(),
            system: System { flags: 0, ..System::of(boot) },
            measurement: boot.measurements.vms[boot.id as usize],
        },
    ]);
    let proxy = Proxy { key, certificate };

    let (start, mut in_tee) = (uptime(), Duration::ZERO);
    let (greeted, greeting) = proxy.greet(&random).map_err(failure)?;
    let attest = |nonce: &[u8], data: &[u8]| vault::token(nonce, Some(data)).ok();
    let offer = || Offered::new(&greeting, &boot.measurements.signer, &random, attest);
    let (offered, offer) = timed(&mut in_tee, offer).map_err(failure)?;
    let endorsement = Endorsement::new(&verifier, &allowed, &greeting, &offer).map_err(failure)?;
    let (_, acceptance) =
        greeted.accept(&offer, &endorsement.to_frame(), &random).map_err(failure)?;
    timed(&mut in_tee, || offered.finish(&acceptance)).map_err(failure)?;
    write!(reply, "{} {}", (uptime() - start).as_nanos(), in_tee.as_nanos())
}

fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = uptime();
    let result = work();
    *total += uptime() - start;
    result
}
