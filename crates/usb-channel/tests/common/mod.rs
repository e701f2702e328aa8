//! A signer, a verifier, a proxy and a device, with fixed keys.

#![allow(dead_code, reason = "each test file uses a part")]

use lull_attestation::{Asker, Claims, Kind, Subject, System};
use lull_ring::rand::SystemRandom;
use lull_ring::signature::Ed25519KeyPair;
use lull_usb_channel::allowed::{Allowed, Entry};
use lull_usb_channel::handshake::{Accepted, Endorsement, Offered, Proxy};
use lull_usb_channel::{Appointment, Certificate, Channel, Error, SigningKey};
use lull_usb_protocol::Frame;

pub const SIGNER: u8 = 1;
pub const VERIFIER: u8 = 2;
pub const PROXY: u8 = 3;
pub const DEVICE: u8 = 4;
pub const STRANGER: u8 = 5;

pub fn key(who: u8) -> SigningKey {
    SigningKey::from_seed(&[who; 32])
}

pub fn certificate(signer: &SigningKey, verifier: u8) -> Certificate {
    let appointment = Appointment::new(signer, key(verifier).public_key());
    Certificate::new(&key(verifier), appointment, "desk", key(PROXY).public_key())
}

/// A handshake that succeeds, until a test changes something.
pub struct World {
    pub proxy: Proxy,
    pub verifier: SigningKey,
    pub allowed: Allowed,
    pub device: u8,
    pub system: System,
    pub subject: Subject<'static>,
    pub is_asked_by_linux: bool,
}

impl World {
    pub fn new() -> Self {
        let signer = key(SIGNER).public_key();
        let system = System {
            signer,
            security_version: 7,
            hypervisor: [8; 32],
            manifest: [9; 32],
            flags: 4,
        };
        let subject = Subject { name: "login", kind: Kind::Tee, measurement: [10; 32] };
        let allowed = Allowed(vec![
            Entry::Device { name: "phone".into(), key: key(DEVICE).public_key(), tolerated: 20 },
            Entry::Tee {
                name: "login".into(),
                system: System { flags: 0, ..system },
                measurement: subject.measurement,
            },
            Entry::Proxy { name: "desk".into(), key: key(PROXY).public_key() },
        ]);
        let proxy = Proxy { key: key(PROXY), certificate: certificate(&key(SIGNER), VERIFIER) };
        let verifier = key(VERIFIER);
        Self { proxy, verifier, allowed, device: DEVICE, system, subject, is_asked_by_linux: false }
    }

    pub fn token(&self, nonce: &[u8], data: &[u8]) -> Option<Vec<u8>> {
        let itself = Asker::Itself { data: Some(data), pcrs: None };
        let asker = if self.is_asked_by_linux { Asker::Linux } else { itself };
        let claims = Claims { nonce, system: self.system, subject: self.subject, asker };
        let device = Ed25519KeyPair::from_seed_unchecked(&[self.device; 32]).unwrap();
        lull_attestation::sign(&claims, &device).ok()
    }

    /// Returns the TEE's end and the proxy's. `relay` carries each of the four frames.
    pub fn shake_hands(
        &self,
        mut relay: impl FnMut(Frame) -> Frame,
    ) -> Result<(Channel, Accepted), Error> {
        let random = SystemRandom::new();
        let (greeted, greeting) = self.proxy.greet(&random)?;
        let greeting = relay(greeting);
        let attest = |nonce: &[u8], data: &[u8]| self.token(nonce, data);
        let (offered, offer) = Offered::new(&greeting, &self.system.signer, &random, attest)?;
        let offer = relay(offer);
        let endorsement = Endorsement::new(&self.verifier, &self.allowed, &greeting, &offer)?;
        let (accepted, acceptance) =
            greeted.accept(&offer, &relay(endorsement.to_frame()), &random)?;
        Ok((offered.finish(&relay(acceptance))?, accepted))
    }
}

/// The whole frames in `bytes`.
pub fn frames(mut bytes: &[u8]) -> Vec<Frame> {
    std::iter::from_fn(|| Frame::take(&mut bytes).unwrap()).collect()
}
