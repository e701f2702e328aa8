//! An attestation token, as a verifier gets it from a device.

use std::sync::LazyLock;

use lull_attestation::{Asker, Claims, Kind, Subject, System, Unverified, sign};
use lull_ring::signature::{Ed25519KeyPair, KeyPair};

static KEY: LazyLock<Ed25519KeyPair> =
    LazyLock::new(|| Ed25519KeyPair::from_seed_unchecked(&[9; 32]).unwrap());

/// A token with every claim.
pub fn seed() -> Vec<u8> {
    let digest = [1; 32];
    let claims = Claims {
        nonce: b"a fresh nonce",
        system: System {
            signer: digest,
            security_version: 7,
            hypervisor: digest,
            manifest: digest,
            flags: 5,
        },
        subject: Subject { name: "echo", kind: Kind::Tee, measurement: digest },
        asker: Asker::Itself { data: Some(b"data"), pcrs: Some([digest; 8]) },
    };
    sign(&claims, &KEY).unwrap()
}

/// What parses can be signed again, and verifies only if that gives the very same bytes.
pub fn check(input: &[u8]) {
    let Ok(token) = Unverified::parse(input) else { return };
    let signed = sign(&token.claims, &KEY).unwrap();
    assert_eq!(signed.len(), input.len());
    let public = KEY.public_key().as_ref().try_into().unwrap();
    assert_eq!(token.verify(public).is_ok(), signed == input);
}
