//! The envelope: a tagged COSE_Sign1 (RFC 9052) whose protected header names EdDSA.
//! The other header may hold the device's certificate, which anyone can add.

use crate::{Error, MAX_TOKEN, encode};
use alloc::vec::Vec;
use minicbor::{Decoder, data::Tag};

const SIGN1: Tag = Tag::new(18);
/// The CBOR map `{1: -8}`: the algorithm is EdDSA.
const PROTECTED_HEADER: &[u8] = &[0xa1, 0x01, 0x27];
/// Labels below -65536 are for private use.
const CERTIFICATE: i32 = -70001;
const SIGNATURE_SIZE: usize = 64;

/// The `Sig_structure` for `payload`, without external data.
pub fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    encode(|out| {
        out.array(4)?.str("Signature1")?.bytes(PROTECTED_HEADER)?.bytes(&[])?.bytes(payload)?.ok()
    })
}

pub struct Envelope<'a> {
    pub certificate: Option<&'a [u8]>,
    pub payload: &'a [u8],
    pub signature: &'a [u8],
}

impl<'a> Envelope<'a> {
    pub fn write(&self) -> Vec<u8> {
        encode(|out| {
            out.tag(SIGN1)?.array(4)?.bytes(PROTECTED_HEADER)?;
            match self.certificate {
                Some(certificate) => out.map(1)?.i32(CERTIFICATE)?.bytes(certificate)?,
                None => out.map(0)?,
            };
            out.bytes(self.payload)?.bytes(self.signature)?.ok()
        })
    }

    pub fn read(token: &'a [u8]) -> Result<Self, Error> {
        let mut input = Decoder::new(token);
        if input.tag().ok() != Some(SIGN1) || input.array().ok() != Some(Some(4)) {
            return Err(Error::NotAToken);
        }
        let header = input.bytes().map_err(|_| Error::Damaged("header"))?;
        if header != PROTECTED_HEADER {
            return Err(Error::Algorithm);
        }
        let certificate = match input.map() {
            Ok(Some(0)) => None,
            Ok(Some(1)) if input.i32().ok() == Some(CERTIFICATE) => input.bytes().ok(),
            _ => return Err(Error::Damaged("header")),
        };
        let payload = input.bytes().map_err(|_| Error::Damaged("claims"))?;
        let signature = input.bytes().ok().filter(|bytes| bytes.len() == SIGNATURE_SIZE);
        let signature = signature.ok_or(Error::Damaged("signature"))?;
        let envelope = Self { certificate, payload, signature };
        // The signature does not cover the envelope, so nothing else in that may vary.
        if token.len() > MAX_TOKEN || envelope.write() != token {
            return Err(Error::Damaged("envelope"));
        }
        Ok(envelope)
    }
}
