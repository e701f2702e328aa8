//! A device with the keystore, the real vault's logic, and a user.

#![allow(dead_code, reason = "each test file uses a part")]

use lull_abi::{BootInfo, Name, VmId};
use lull_counters::{Counters, MemoryFlash};
use lull_keystore::{Error, Keystore, Unanswered, User, Vault, VaultError};
use lull_keystore_protocol::{
    Algorithm, Created, PublicKey, Request, Signature, Stored, decode, encode,
};
use lull_ring::rand::SystemRandom;
use lull_ring::signature::{ECDSA_P256_SHA256_FIXED, ED25519, UnparsedPublicKey};
use lull_vault::Call;
use lull_vault_protocol::{PcrPolicy, Refusal, Request as VaultRequest, Serial};
use std::collections::VecDeque;
use zerocopy::FromZeros;
use zeroize::Zeroizing;

/// The vault, and how many more counters it raises before the power fails.
pub struct RealVault(lull_vault::Vault<'static, MemoryFlash>, pub usize);

impl RealVault {
    pub fn ask(&mut self, request: VaultRequest) -> Result<Vec<u8>, VaultError> {
        let caller = VmId::new(1).unwrap();
        let call = Call { caller, is_first: false, time: 0, bytes: &request.encode() };
        self.0.answer(call).map(|reply| reply.to_vec()).map_err(VaultError::Refused)
    }
}

impl Vault for RealVault {
    fn seal(&mut self, label: &str, data: &[u8]) -> Result<Vec<u8>, VaultError> {
        self.ask(VaultRequest::Seal { label, policy: PcrPolicy::ANY, replaces: None, data })
    }

    fn unseal(&mut self, label: &str, sealed: &[u8]) -> Result<Vec<u8>, VaultError> {
        let mut reply = self.ask(VaultRequest::Unseal { label, is_guarded: false, sealed })?;
        Ok(reply.split_off(size_of::<Serial>()))
    }

    fn token(&mut self, nonce: &[u8], data: &[u8]) -> Result<Vec<u8>, VaultError> {
        self.ask(VaultRequest::Token { nonce, data: Some(data), with_pcrs: false })
    }

    fn raise(&mut self, label: &str, value: u64) -> Result<u64, VaultError> {
        let power_cut = VaultError::NoAnswer("power cut".into());
        self.1 = self.1.checked_sub(usize::from(value > 0)).ok_or(power_cut)?;
        Ok(u64::from_le_bytes(self.ask(VaultRequest::Raise { label, value })?.try_into().unwrap()))
    }
}

/// A user who gives each of `answers` in turn, and then cancels.
#[derive(Default)]
pub struct Script {
    pub answers: VecDeque<&'static str>,
    pub seen: Vec<String>,
}

pub fn cancelled() -> Unanswered {
    Unanswered { code: 7, message: "cancelled".into() }
}

impl User for Script {
    fn confirm(&mut self, text: &str) -> Result<(), Unanswered> {
        self.secret(text).map(drop)
    }

    fn new_secret(&mut self, text: &str) -> Result<Zeroizing<String>, Unanswered> {
        self.secret(text)
    }

    fn secret(&mut self, text: &str) -> Result<Zeroizing<String>, Unanswered> {
        self.seen.push(text.into());
        self.answers.pop_front().map(|answer| Zeroizing::new(answer.into())).ok_or_else(cancelled)
    }
}

pub struct Device(pub Keystore<RealVault, Script, SystemRandom>);

impl Device {
    /// One without flash.
    pub fn new(secret: u8) -> Self {
        Self::with_counters(secret, Err(Refusal::NoCounters))
    }

    pub fn with_flash(secret: u8) -> Self {
        Self::with_counters(
            secret,
            Ok(Counters::open(MemoryFlash(vec![0xff; 256 * 1024])).unwrap()),
        )
    }

    fn with_counters(secret: u8, counters: Result<Counters<MemoryFlash>, Refusal>) -> Self {
        let boot = Box::leak(Box::new(BootInfo::new_zeroed()));
        (boot.key, boot.names[1]) = ([secret; 32], Name::new("keystore").unwrap());
        let vault = RealVault(lull_vault::Vault::new(boot, 1, counters), usize::MAX);
        Self(Keystore { vault, user: Script::default(), random: SystemRandom::new(), flags: 0 })
    }

    pub fn ask(&mut self, request: Request) -> Result<Vec<u8>, Error> {
        self.0.answer("linux", &encode(&request))
    }

    pub fn create(&mut self, name: &str, algorithm: Algorithm) -> Created {
        decode(
            &self
                .ask(Request::CreateWith(name, algorithm, lull_keystore_protocol::Approval::None))
                .unwrap(),
        )
        .unwrap()
    }

    pub fn public(&mut self, name: &str, file: &[u8]) -> Result<PublicKey, Error> {
        self.ask(Request::Public(Stored { name, file })).map(|reply| decode(&reply).unwrap())
    }

    pub fn signs_for(&mut self, key: Stored, public: &PublicKey, message: &[u8]) -> bool {
        let reply = self.ask(Request::Sign(key, message)).unwrap();
        let Signature { algorithm, r, s } = decode(&reply).unwrap();
        let verifier = match algorithm {
            Algorithm::Ed25519 => UnparsedPublicKey::new(&ED25519, public.point()),
            Algorithm::P256 => UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, public.point()),
        };
        verifier.verify(message, &[r, s].concat()).is_ok()
    }
}
