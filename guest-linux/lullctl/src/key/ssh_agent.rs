//! One client's side of the SSH agent protocol. It can list keys, sign and ask whose keys they
//! are, and is refused all else.

use std::io::{self, Read, Write};

use lull_keystore_protocol::{Signature, split_ssh_string};

use super::formats::{ssh_signature, ssh_strings};
use super::warn;
use crate::Failure;

/// The same bound as in OpenSSH's agent.
const MAX_MESSAGE: usize = 256 * 1024;

const FAILURE: u8 = 5;
const SUCCESS: u8 = 6;
const REQUEST_IDENTITIES: u8 = 11;
const IDENTITIES_ANSWER: u8 = 12;
const SIGN_REQUEST: u8 = 13;
const SIGN_RESPONSE: u8 = 14;
const EXTENSION: u8 = 27;

/// Our extension. Its argument is an [`Identities::source`], and it succeeds if that is the agent's.
const HAS_SOURCE: &[u8] = b"has-source@lull";

/// The keys that an agent offers. An identity is a public key or a certificate, in SSH's form.
pub trait Identities: Sync {
    /// Each identity that can sign, before its key's name.
    fn list(&self) -> Result<Vec<(Vec<u8>, String)>, Failure>;
    /// Gives nothing if `identity` is none of those.
    fn sign(&self, identity: &[u8], message: &[u8]) -> Result<Option<Signature>, Failure>;
    /// Tells these keys from those of another folder or keystore.
    fn source(&self) -> Vec<u8>;
}

/// Whether `agent` serves `keys`. Any other agent refuses the question.
pub fn serves(mut agent: impl Read + Write, keys: &impl Identities) -> io::Result<bool> {
    let request = [&[EXTENSION][..], &ssh_strings(&[HAS_SOURCE]), &keys.source()].concat();
    agent.write_all(&ssh_strings(&[&request]))?;
    let mut reply = [0; 5];
    agent.read_exact(&mut reply).map(|()| reply[..] == ssh_strings(&[&[SUCCESS]]))
}

/// Answers `client` until it leaves or sends an oversized message.
pub fn converse(mut client: impl Read + Write, keys: &impl Identities) -> io::Result<()> {
    loop {
        let mut size = [0; 4];
        client.read_exact(&mut size)?;
        let size = u32::from_be_bytes(size) as usize;
        if size > MAX_MESSAGE {
            return Ok(());
        }
        let mut request = vec![0; size];
        client.read_exact(&mut request)?;
        let reply = answer(&request, keys).inspect_err(|failure| warn(failure));
        client.write_all(&ssh_strings(&[&reply.ok().flatten().unwrap_or(vec![FAILURE])]))?;
    }
}

/// `None` refuses the request.
fn answer(request: &[u8], keys: &impl Identities) -> Result<Option<Vec<u8>>, Failure> {
    match request {
        [REQUEST_IDENTITIES] => {
            let list = keys.list()?;
            let mut reply = vec![IDENTITIES_ANSWER];
            reply.extend((list.len() as u32).to_be_bytes());
            for (identity, name) in &list {
                reply.extend(ssh_strings(&[identity, name.as_bytes()]));
            }
            Ok(Some(reply))
        }
        [SIGN_REQUEST, fields @ ..] => {
            let Some((wanted, message)) = sign_request(fields) else { return Ok(None) };
            let Some(signature) = keys.sign(wanted, message)? else { return Ok(None) };
            Ok(Some([vec![SIGN_RESPONSE], ssh_strings(&[&ssh_signature(&signature)])].concat()))
        }
        [EXTENSION, fields @ ..] => {
            let is_so = split_ssh_string(fields) == Some((HAS_SOURCE, &keys.source()));
            Ok(is_so.then(|| vec![SUCCESS]))
        }
        _ => Ok(None),
    }
}

/// The key and the message. The four bytes of flags after them concern RSA alone.
fn sign_request(fields: &[u8]) -> Option<(&[u8], &[u8])> {
    let (key, rest) = split_ssh_string(fields)?;
    let (message, flags) = split_ssh_string(rest)?;
    (flags.len() == 4).then_some((key, message))
}

#[cfg(test)]
pub mod tests {
    use lull_keystore_protocol::{Algorithm, PublicKey};

    use super::super::formats::ssh_key;
    use super::*;

    const KEY: PublicKey = PublicKey::Ed25519([7; 32]);

    /// One key, whose signature is the message's length over and over.
    pub struct OneKey;

    impl Identities for OneKey {
        fn list(&self) -> Result<Vec<(Vec<u8>, String)>, Failure> {
            Ok(vec![(ssh_key(&KEY), "work".into())])
        }

        fn sign(&self, identity: &[u8], message: &[u8]) -> Result<Option<Signature>, Failure> {
            let half = [message.len() as u8; 32];
            let signature = Signature { algorithm: Algorithm::Ed25519, r: half, s: half };
            Ok((identity == ssh_key(&KEY)).then_some(signature))
        }

        fn source(&self) -> Vec<u8> {
            b"one".into()
        }
    }

    fn sign_request(key: &PublicKey) -> Vec<u8> {
        [vec![SIGN_REQUEST], ssh_strings(&[&ssh_key(key), b"abc"]), vec![0; 4]].concat()
    }

    #[test]
    fn signs_only_a_whole_request_for_a_key_of_its_own() {
        let request = sign_request(&KEY);
        let reply = answer(&request, &OneKey).unwrap().unwrap();
        assert_eq!(
            reply,
            [b"\x0e\0\0\0\x53\0\0\0\x0bssh-ed25519\0\0\0\x40", &[3; 64][..]].concat()
        );
        let refused = |request: &[u8]| answer(request, &OneKey).unwrap().is_none();
        assert!((0..request.len()).all(|size| refused(&request[..size])));
        assert!(refused(&sign_request(&PublicKey::Ed25519([8; 32]))));
    }

    #[test]
    fn a_changed_request_is_signed_only_if_the_message_or_the_flags_changed() {
        let mut random = fastrand::Rng::with_seed(13);
        for _ in 0..2000 {
            let mut request = sign_request(&KEY);
            let at = random.usize(..request.len());
            request[at] ^= random.u8(1..);
            let is_free = at >= request.len() - b"abc".len() - 4;
            assert_eq!(answer(&request, &OneKey).unwrap().is_some(), is_free, "byte {at}");
        }
    }
}
