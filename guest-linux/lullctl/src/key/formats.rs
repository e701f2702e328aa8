//! Public keys and signatures as OpenSSL and OpenSSH write them.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use lull_keystore_protocol::{Algorithm, PublicKey, Signature, split_ssh_string};
use pem::{EncodeConfig, LineEnding, Pem};
use sha2::{Digest, Sha256};

const DER_INTEGER: u8 = 0x02;
const DER_SEQUENCE: u8 = 0x30;

pub fn pem(key: &PublicKey) -> String {
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    pem::encode_config(&Pem::new("PUBLIC KEY", key.to_der()), config)
}

/// A signature as `openssl pkeyutl` takes it.
pub fn plain_signature(Signature { algorithm, r, s }: &Signature) -> Vec<u8> {
    // Nothing here reaches 128 bytes, so each length is one byte.
    let der = |tag, body: Vec<u8>| [vec![tag, body.len() as u8], body].concat();
    match algorithm {
        Algorithm::Ed25519 => [*r, *s].concat(),
        Algorithm::P256 => {
            der(DER_SEQUENCE, [r, s].map(|half| der(DER_INTEGER, signed_integer(half))).concat())
        }
    }
}

/// A line for `authorized_keys`.
pub fn ssh_line(key: &PublicKey, comment: &str) -> String {
    format!("{} {} {comment}", ssh_name(key.algorithm()), STANDARD.encode(ssh_key(key)))
}

/// What `ssh-keygen -l` shows.
pub fn fingerprint(key: &PublicKey) -> String {
    format!("SHA256:{}", STANDARD_NO_PAD.encode(Sha256::digest(ssh_key(key))))
}

/// RFC 8709 and RFC 5656.
pub fn ssh_key(key: &PublicKey) -> Vec<u8> {
    let name = ssh_name(key.algorithm()).as_bytes();
    match key.algorithm() {
        Algorithm::Ed25519 => ssh_strings(&[name, &key.point()]),
        Algorithm::P256 => ssh_strings(&[name, b"nistp256", &key.point()]),
    }
}

/// The certificate in a line that `ssh-keygen -s` has written, if it is for `key`.
pub fn ssh_certificate(line: &str, key: &PublicKey) -> Option<Vec<u8>> {
    let certificate = STANDARD.decode(line.split_whitespace().nth(1)?).ok()?;
    certifies(&certificate, key).then_some(certificate)
}

/// A certificate has its type, a nonce, and then the fields of its key.
pub fn certifies(certificate: &[u8], key: &PublicKey) -> bool {
    let check = || {
        let (kind, rest) = split_ssh_string(certificate)?;
        let (_nonce, fields) = split_ssh_string(rest)?;
        let plain = ssh_strings(&[kind.strip_suffix(b"-cert-v01@openssh.com")?]);
        Some(fields.starts_with(ssh_key(key).strip_prefix(&plain[..])?))
    };
    check() == Some(true)
}

pub fn ssh_signature(Signature { algorithm, r, s }: &Signature) -> Vec<u8> {
    let body = match algorithm {
        Algorithm::Ed25519 => [*r, *s].concat(),
        Algorithm::P256 => ssh_strings(&[&signed_integer(r), &signed_integer(s)]),
    };
    ssh_strings(&[ssh_name(*algorithm).as_bytes(), &body])
}

/// Each of `strings` after its length.
pub fn ssh_strings(strings: &[&[u8]]) -> Vec<u8> {
    strings
        .iter()
        .flat_map(|bytes| [&(bytes.len() as u32).to_be_bytes(), *bytes].concat())
        .collect()
}

fn ssh_name(algorithm: Algorithm) -> &'static str {
    match algorithm {
        Algorithm::Ed25519 => "ssh-ed25519",
        Algorithm::P256 => "ecdsa-sha2-nistp256",
    }
}

/// A positive big-endian number in the fewest bytes of two's complement.
fn signed_integer(number: &[u8]) -> Vec<u8> {
    let digits = &number[number.iter().take_while(|&&byte| byte == 0).count()..];
    let looks_negative = digits.first().is_some_and(|first| *first >= 0x80);
    [if looks_negative { &[0][..] } else { &[] }, digits].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One signature in 256 has a leading zero to drop, so the tests with real programs seldom see one.
    #[test]
    fn an_integer_loses_leading_zeros_and_stays_positive() {
        let (mut r, mut s) = ([0; 32], [0; 32]);
        (r[31], s[30]) = (0x7f, 0x80);
        let signature = Signature { algorithm: Algorithm::P256, r, s };
        assert_eq!(plain_signature(&signature), b"\x30\x08\x02\x01\x7f\x02\x03\x00\x80\x00");
        assert_eq!(
            ssh_signature(&signature),
            b"\0\0\0\x13ecdsa-sha2-nistp256\0\0\0\x0c\0\0\0\x01\x7f\0\0\0\x03\x00\x80\x00"
        );
    }
}
