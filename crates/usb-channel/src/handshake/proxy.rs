//! The proxy's half.

use super::{ACCEPTANCE, Acceptance, Endorsement, Greeting, TO_PROXY, TO_TEE};
use super::{agree, ephemeral_pair, offered_key, transcript};
use crate::certificate::sign;
use crate::{Certificate, Channel, Error, SigningKey};
use alloc::string::String;
use lull_attestation::Digest;
use lull_bundle::sha256;
use lull_ring::rand::{SecureRandom, generate};
use lull_usb_protocol::{Frame, Kind, VERSION, decode, encode};

/// Who a proxy is. It trusts the verifier that certified it.
pub struct Proxy {
    /// Its private key.
    pub key: SigningKey,
    /// The certificate for that key.
    pub certificate: Certificate,
}

/// A proxy that has sent its greeting. Each greeting takes one offer.
pub struct Greeted<'a> {
    proxy: &'a Proxy,
    greeting: Digest,
}

/// A TEE that the proxy has accepted, and the channel to it.
pub struct Accepted {
    /// The TEE's name in its manifest.
    pub tee: String,
    /// The verifier's name for the device that it runs on.
    pub device: String,
    /// The flags in its token.
    pub flags: u32,
    /// The proxy's end.
    pub channel: Channel,
}

impl Proxy {
    /// Starts a handshake.
    pub fn greet(&self, random: &dyn SecureRandom) -> Result<(Greeted<'_>, Frame), Error> {
        let nonce = generate(random).map_err(|_| Error::NoRandom)?.expose();
        let certificate = self.certificate.clone();
        let body = encode(&Greeting { version: VERSION, nonce, certificate });
        Ok((Greeted { proxy: self, greeting: sha256(&body) }, Frame { kind: Kind::Greeting, body }))
    }
}

impl Greeted<'_> {
    /// Checks an offer and its endorsement, and answers them.
    pub fn accept(
        self,
        offer: &Frame,
        endorsement: &Frame,
        random: &dyn SecureRandom,
    ) -> Result<(Accepted, Frame), Error> {
        let token = offer.body_of(Kind::Offer)?;
        let endorsement: Endorsement = decode(endorsement.body_of(Kind::Endorsement)?)?;
        endorsement.check(&self.proxy.certificate.appointment.verifier, token)?;
        let claims = lull_attestation::verify(token, &endorsement.device_key);
        let claims = claims.map_err(|_| Error::UnknownDevice)?;
        let theirs = offered_key(&claims, &self.greeting)?;

        let (ours, key) = ephemeral_pair(random)?;
        let transcript = transcript(&self.greeting, token, &endorsement, &key);
        let accepted = Accepted {
            tee: claims.subject.name.into(),
            device: endorsement.device.clone(),
            flags: claims.system.flags,
            channel: agree(ours, theirs, &transcript, [TO_TEE, TO_PROXY])?,
        };
        let signature = sign(&self.proxy.key, ACCEPTANCE, transcript);
        let body = encode(&Acceptance { endorsement, key, signature });
        Ok((accepted, Frame { kind: Kind::Acceptance, body }))
    }
}
