//! The chain from a bundle's signer, through a verifier, to a proxy.

use crate::{Error, PublicKey, SigningKey};
use alloc::{string::String, vec::Vec};
use lull_attestation::{Unverified, ueid};
use lull_bundle::has_vouched;
use lull_usb_protocol::encode;
use serde::{Deserialize, Serialize};

/// Signs `facts`. Each use has its own `context`, so no signature serves another.
pub(crate) fn sign(key: &SigningKey, context: &str, facts: impl Serialize) -> Vec<u8> {
    key.vouch(&encode(&(context, facts))).into()
}

pub(crate) fn is_signed(
    key: &PublicKey,
    context: &str,
    facts: impl Serialize,
    signature: &[u8],
) -> bool {
    has_vouched(key, &encode(&(context, facts)), signature)
}

/// A signer's word that a verifier may certify proxies to the TEEs of its bundles.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Appointment {
    /// The verifier's key.
    pub verifier: PublicKey,
    signature: Vec<u8>,
}

impl Appointment {
    const CONTEXT: &str = "usb appointment 1";
    const FOR_ONE_DEVICE: &str = "usb appointment for one device 1";

    /// Has `signer`, which signs bundles, appoint `verifier`.
    pub fn new(signer: &SigningKey, verifier: PublicKey) -> Self {
        Self { verifier, signature: sign(signer, Self::CONTEXT, verifier) }
    }

    /// The same, but void on every device except the one whose tokens `device` verifies.
    pub fn for_device(signer: &SigningKey, verifier: PublicKey, device: &PublicKey) -> Self {
        let facts = (verifier, &ueid(device)[..]);
        Self { verifier, signature: sign(signer, Self::FOR_ONE_DEVICE, facts) }
    }
}

/// A verifier's word that a key is a proxy's.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Certificate {
    /// The verifier's own authority.
    pub appointment: Appointment,
    /// What the proxy is called.
    pub name: String,
    /// The key with which it signs handshakes.
    pub key: PublicKey,
    signature: Vec<u8>,
}

impl Certificate {
    const CONTEXT: &str = "usb proxy 1";

    /// Has `verifier` certify the proxy `name`.
    pub fn new(
        verifier: &SigningKey,
        appointment: Appointment,
        name: &str,
        key: PublicKey,
    ) -> Self {
        let signature = sign(verifier, Self::CONTEXT, (name, key));
        Self { appointment, name: name.into(), key, signature }
    }

    /// Checks the whole chain from `signer`, as a system's measurements name it.
    pub fn check(&self, signer: &PublicKey) -> Result<(), Error> {
        self.check_chain(signer, Appointment::CONTEXT, self.appointment.verifier)
    }

    /// The same, for an appointment that holds only on the device that made `token`.
    pub(crate) fn check_on_device(&self, signer: &PublicKey, token: &[u8]) -> Result<(), Error> {
        let device = Unverified::parse(token).map_err(|_| Error::NoToken)?.ueid;
        let facts = (self.appointment.verifier, &device[..]);
        self.check_chain(signer, Appointment::FOR_ONE_DEVICE, facts)
    }

    fn check_chain(
        &self,
        signer: &PublicKey,
        context: &str,
        facts: impl Serialize,
    ) -> Result<(), Error> {
        let Appointment { verifier, signature } = &self.appointment;
        let is_appointed = is_signed(signer, context, facts, signature);
        (is_appointed && self.is_from(verifier)).then_some(()).ok_or(Error::UncertifiedProxy)
    }

    /// Whether `verifier` made it.
    pub fn is_from(&self, verifier: &PublicKey) -> bool {
        self.appointment.verifier == *verifier
            && is_signed(verifier, Self::CONTEXT, (&self.name, self.key), &self.signature)
    }
}
