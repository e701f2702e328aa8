//! The handshake: P-256 ECDHE, bound to the TEE's token and to the proxy's certificate.
//!
//! ```text
//! proxy    -> TEE      Greeting      nonce, certificate
//! TEE      -> proxy    Offer         a token that holds the greeting's hash and an ephemeral key
//! verifier -> proxy    Endorsement   of that token
//! proxy    -> TEE      Acceptance    the endorsement, an ephemeral key, a signature over it all
//! ```

mod proxy;
mod tee;
mod verifier;

pub use proxy::{Accepted, Greeted, Proxy};
pub use tee::Offered;
pub use verifier::Endorsement;

use crate::{Certificate, Channel, Error, Gcm};
use alloc::vec::Vec;
use lull_attestation::{Claims, Digest};
use lull_bundle::sha256;
use lull_ring::aead::{AES_128_GCM, UnboundKey};
use lull_ring::agreement::{ECDH_P256, EphemeralPrivateKey, UnparsedPublicKey, agree_ephemeral};
use lull_ring::hkdf::{HKDF_SHA256, Salt};
use lull_ring::rand::SecureRandom;
use lull_usb_protocol::{Frame, Kind, VERSION, decode, encode};
use serde::{Deserialize, Serialize};

/// The start of the data in an offer's token. The TEE's ephemeral key follows.
const OFFER: &[u8] = b"lull usb offer 1\0";
const ACCEPTANCE: &str = "usb acceptance 1";
const TO_PROXY: &[u8] = b"lull usb 1 tee to proxy";
const TO_TEE: &[u8] = b"lull usb 1 proxy to tee";

#[derive(Deserialize, Serialize)]
struct Greeting {
    version: u8,
    nonce: [u8; 32],
    certificate: Certificate,
}

impl Greeting {
    /// The certificate in a greeting, and the hash that a token for it has as its nonce.
    fn read(frame: &Frame) -> Result<(Certificate, Digest), Error> {
        let body = frame.body_of(Kind::Greeting)?;
        if body.first().is_some_and(|version| *version != VERSION) {
            return Err(Error::Version);
        }
        Ok((decode::<Self>(body)?.certificate, sha256(body)))
    }
}

#[derive(Deserialize, Serialize)]
struct Acceptance {
    endorsement: Endorsement,
    key: Vec<u8>,
    signature: Vec<u8>,
}

/// The TEE's ephemeral key, if it made the token for the greeting with this hash.
fn offered_key<'a>(claims: &'a Claims, greeting: &Digest) -> Result<&'a [u8], Error> {
    let key = claims.data().and_then(|data| data.strip_prefix(OFFER));
    key.filter(|_| claims.nonce == greeting).ok_or(Error::StaleToken)
}

/// The hash of all that was said. The proxy signs it, and it salts the keys.
fn transcript(greeting: &Digest, token: &[u8], endorsement: &Endorsement, key: &[u8]) -> Digest {
    sha256(&encode(&(greeting, sha256(token), endorsement, key)))
}

fn ephemeral_pair(random: &dyn SecureRandom) -> Result<(EphemeralPrivateKey, Vec<u8>), Error> {
    let private = EphemeralPrivateKey::generate(&ECDH_P256, random).map_err(|_| Error::NoRandom)?;
    let public = private.compute_public_key().map_err(|_| Error::NoRandom)?;
    Ok((private, public.as_ref().into()))
}

/// `labels` name the outgoing direction and the incoming one.
fn agree(
    ours: EphemeralPrivateKey,
    theirs: &[u8],
    transcript: &Digest,
    labels: [&[u8]; 2],
) -> Result<Channel, Error> {
    let extract = |shared: &[u8]| Salt::new(HKDF_SHA256, transcript).extract(shared);
    let secret = agree_ephemeral(ours, &UnparsedPublicKey::new(&ECDH_P256, theirs), extract);
    let secret = secret.map_err(|_| Error::Malformed)?;
    let [outgoing, incoming] = labels.map(|label| {
        let label = [label];
        Gcm::from(UnboundKey::from(secret.expand(&label, &AES_128_GCM).expect("a key is short")))
    });
    Ok(Channel::new(outgoing, incoming))
}
