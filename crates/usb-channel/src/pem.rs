//! Certificates and keys as text.

use crate::{Appointment, Certificate, SigningKey};
use alloc::{format, string::String, vec::Vec};
use base64::prelude::{BASE64_STANDARD, Engine};
use lull_usb_protocol::{decode, encode};
use serde::{Serialize, de::DeserializeOwned};

/// The first byte of what is stored.
const FORMAT: u8 = 1;
const LINE: usize = 64;

/// What is wrong with a file. Each message continues the sentence "the file ...".
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum FormatError {
    #[error("has no line `-----BEGIN {0}-----`")]
    Missing(&'static str),
    #[error("is cut short or damaged")]
    Damaged,
    #[error("has format {0}, and this version of Lull reads format {FORMAT}")]
    Format(u8),
    #[error("is not an Ed25519 key")]
    NotEd25519,
}

/// Something that is kept in a PEM file.
pub trait Stored: Serialize + DeserializeOwned {
    /// What follows `BEGIN`.
    const LABEL: &str;

    /// The file's text.
    fn to_pem(&self) -> String {
        let base64 = BASE64_STANDARD.encode(encode(&(FORMAT, self)));
        let lines = base64.as_bytes().chunks(LINE).map(String::from_utf8_lossy);
        let (label, body) = (Self::LABEL, lines.collect::<Vec<_>>().join("\n"));
        format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n")
    }

    /// Reads it, whatever surrounds it and however its lines end.
    fn from_pem(text: &str) -> Result<Self, FormatError> {
        match body(text, Self::LABEL)?.split_first() {
            Some((&FORMAT, rest)) => decode(rest).map_err(|_| FormatError::Damaged),
            Some((&other, _)) => Err(FormatError::Format(other)),
            None => Err(FormatError::Damaged),
        }
    }
}

impl Stored for Appointment {
    const LABEL: &str = "LULL USB VERIFIER APPOINTMENT";
}

impl Stored for Certificate {
    const LABEL: &str = "LULL USB PROXY CERTIFICATE";
}

#[cfg_attr(not(feature = "std"), expect(dead_code, reason = "only files hold keys"))]
pub(crate) fn private_key(text: &str) -> Result<SigningKey, FormatError> {
    SigningKey::from_pkcs8(&body(text, "PRIVATE KEY")?).ok_or(FormatError::NotEd25519)
}

fn body(text: &str, label: &'static str) -> Result<Vec<u8>, FormatError> {
    let begin = text.split_once(&format!("-----BEGIN {label}-----"));
    let (_, rest) = begin.ok_or(FormatError::Missing(label))?;
    let end = rest.split_once(&format!("-----END {label}-----"));
    let base64: String = end.ok_or(FormatError::Damaged)?.0.split_whitespace().collect();
    BASE64_STANDARD.decode(base64).map_err(|_| FormatError::Damaged)
}
