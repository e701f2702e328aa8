//! One client's side of the SSH agent protocol. It can list keys and sign, and is refused all else.

use std::io::{self, Read, Write};

use lull_keystore_protocol::{PublicKey, Signature, split_ssh_string};

use super::formats::{ssh_key, ssh_signature, ssh_strings};
use super::warn;
use crate::Failure;

/// The same bound as in OpenSSH's agent.
const MAX_MESSAGE: usize = 256 * 1024;

const FAILURE: u8 = 5;
const REQUEST_IDENTITIES: u8 = 11;
const IDENTITIES_ANSWER: u8 = 12;
const SIGN_REQUEST: u8 = 13;
const SIGN_RESPONSE: u8 = 14;

/// The keys that an agent offers.
pub trait Identities: Sync {
    /// Each usable key, after its name.
    fn list(&self) -> Result<Vec<(String, PublicKey)>, Failure>;
    fn sign(&self, name: &str, message: &[u8]) -> Result<Signature, Failure>;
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
            for (name, key) in &list {
                reply.extend(ssh_strings(&[&ssh_key(key), name.as_bytes()]));
            }
            Ok(Some(reply))
        }
        [SIGN_REQUEST, fields @ ..] => {
            let Some((wanted, message)) = sign_request(fields) else { return Ok(None) };
            let found = keys.list()?.into_iter().find(|(_, key)| ssh_key(key) == wanted);
            let Some((name, _)) = found else { return Ok(None) };
            let signature = ssh_signature(&keys.sign(&name, message)?);
            Ok(Some([vec![SIGN_RESPONSE], ssh_strings(&[&signature])].concat()))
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
    use lull_keystore_protocol::Algorithm;

    use super::*;

    const KEY: PublicKey = PublicKey::Ed25519([7; 32]);

    /// One key, whose signature is the message's length over and over.
    pub struct OneKey;

    impl Identities for OneKey {
        fn list(&self) -> Result<Vec<(String, PublicKey)>, Failure> {
            Ok(vec![("work".into(), KEY)])
        }

        fn sign(&self, _: &str, message: &[u8]) -> Result<Signature, Failure> {
            let half = [message.len() as u8; 32];
            Ok(Signature { algorithm: Algorithm::Ed25519, r: half, s: half })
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
