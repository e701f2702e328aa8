//! Certificates and keys as text.

use crate::{Appointment, Certificate, SigningKey};
use ::pem::{EncodeConfig, LineEnding, Pem};
use alloc::{string::String, vec::Vec};
use lull_usb_protocol::{decode, encode};
use serde::{Serialize, de::DeserializeOwned};

/// The first byte of what is stored.
const FORMAT: u8 = 1;

/// What is wrong with a file. Each message continues the sentence "the file ...".
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum FormatError {
    #[error("has no whole block that starts with `-----BEGIN {0}-----`")]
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
        let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
        ::pem::encode_config(&Pem::new(Self::LABEL, encode(&(FORMAT, self))), config)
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
    let blocks = ::pem::parse_many(text).map_err(|_| FormatError::Damaged)?;
    let found = blocks.into_iter().find(|block| block.tag() == label);
    found.map(Pem::into_contents).ok_or(FormatError::Missing(label))
}
