//! The TEE's half.

use super::{ACCEPTANCE, Acceptance, Greeting, OFFER, TO_PROXY, TO_TEE};
use super::{agree, ephemeral_pair, transcript};
use crate::certificate::is_signed;
use crate::{Certificate, Channel, Error, PublicKey};
use alloc::vec::Vec;
use lull_attestation::Digest;
use lull_ring::agreement::EphemeralPrivateKey;
use lull_ring::rand::SecureRandom;
use lull_usb_protocol::{Frame, Kind, decode};

/// A TEE that has made its offer to a certified proxy.
pub struct Offered {
    certificate: Certificate,
    greeting: Digest,
    token: Vec<u8>,
    key: EphemeralPrivateKey,
}

impl Offered {
    /// Answers a greeting. `signer` is from the TEE's own measurements, and `attest` gets a token
    /// for a nonce and data.
    pub fn new(
        greeting: &Frame,
        signer: &PublicKey,
        random: &dyn SecureRandom,
        attest: impl FnOnce(&[u8], &[u8]) -> Option<Vec<u8>>,
    ) -> Result<(Self, Frame), Error> {
        let (certificate, greeting) = Greeting::read(greeting)?;
        let (key, public) = ephemeral_pair(random)?;
        let token = attest(&greeting, &[OFFER, &public].concat()).ok_or(Error::NoToken)?;
        certificate.check(signer).or_else(|_| certificate.check_on_device(signer, &token))?;
        let offer = Frame { kind: Kind::Offer, body: token.clone() };
        Ok((Self { certificate, greeting, token, key }, offer))
    }

    /// Checks the proxy's acceptance.
    pub fn finish(self, acceptance: &Frame) -> Result<Channel, Error> {
        let Acceptance { endorsement, key, signature } =
            decode(acceptance.body_of(Kind::Acceptance)?)?;
        let transcript = transcript(&self.greeting, &self.token, &endorsement, &key);
        if !is_signed(&self.certificate.key, ACCEPTANCE, transcript, &signature) {
            return Err(Error::FalseProxy);
        }
        // The token is new, so this shows that the verifier has not revoked the proxy by now.
        endorsement.check(&self.certificate.appointment.verifier, &self.token)?;
        agree(self.key, &key, &transcript, [TO_PROXY, TO_TEE])
    }
}
