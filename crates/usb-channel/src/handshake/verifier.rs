//! The verifier's part.

use super::{Greeting, offered_key};
use crate::allowed::Allowed;
use crate::certificate::{is_signed, sign};
use crate::{Error, PublicKey, SigningKey};
use alloc::{string::String, vec::Vec};
use lull_bundle::sha256;
use lull_usb_protocol::{Frame, Kind, encode};
use serde::{Deserialize, Serialize};

const CONTEXT: &str = "usb endorsement 1";

/// A verifier's word that a token, its device and the proxy that it answers are all on its list.
/// It covers one token, and so one handshake, and needs no clock.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Endorsement {
    /// The list's name for the device.
    pub device: String,
    pub(super) device_key: PublicKey,
    signature: Vec<u8>,
}

impl Endorsement {
    /// Judges an offer and the greeting that it answers.
    pub fn new(
        verifier: &SigningKey,
        allowed: &Allowed,
        greeting: &Frame,
        offer: &Frame,
    ) -> Result<Self, Error> {
        let (proxy, greeting) = Greeting::read(greeting)?;
        if !proxy.is_from(&verifier.public_key()) {
            return Err(Error::UncertifiedProxy);
        }
        if !allowed.has_proxy(&proxy.name, proxy.key) {
            return Err(Error::RevokedProxy);
        }
        let token = offer.body_of(Kind::Offer)?;
        let (device, device_key, claims) = allowed.judge(token)?;
        offered_key(&claims, &greeting)?;
        let signature = sign(verifier, CONTEXT, (sha256(token), device, device_key));
        Ok(Self { device: device.into(), device_key, signature })
    }

    /// The frame that carries it.
    pub fn to_frame(&self) -> Frame {
        Frame { kind: Kind::Endorsement, body: encode(self) }
    }

    pub(super) fn check(&self, verifier: &PublicKey, token: &[u8]) -> Result<(), Error> {
        let facts = (sha256(token), &self.device, self.device_key);
        is_signed(verifier, CONTEXT, facts, &self.signature).then_some(()).ok_or(Error::NotEndorsed)
    }
}
