//! The envelope: a tagged COSE_Sign1 (RFC 9052) whose only header names EdDSA.

use crate::{Error, MAX_TOKEN, encode};
use alloc::vec::Vec;
use minicbor::{Decoder, data::Tag};

const SIGN1: Tag = Tag::new(18);
/// The CBOR map `{1: -8}`: the algorithm is EdDSA.
const PROTECTED_HEADER: &[u8] = &[0xa1, 0x01, 0x27];
const SIGNATURE_SIZE: usize = 64;

/// The `Sig_structure` for `payload`, without external data.
pub fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    encode(|out| {
        out.array(4)?.str("Signature1")?.bytes(PROTECTED_HEADER)?.bytes(&[])?.bytes(payload)?.ok()
    })
}

pub fn write(payload: &[u8], signature: &[u8]) -> Vec<u8> {
    encode(|out| {
        out.tag(SIGN1)?.array(4)?.bytes(PROTECTED_HEADER)?.map(0)?;
        out.bytes(payload)?.bytes(signature)?.ok()
    })
}

/// The payload and the signature.
pub fn read(token: &[u8]) -> Result<(&[u8], &[u8]), Error> {
    let mut input = Decoder::new(token);
    if input.tag().ok() != Some(SIGN1) || input.array().ok() != Some(Some(4)) {
        return Err(Error::NotAToken);
    }
    let header = input.bytes().map_err(|_| Error::Damaged("header"))?;
    if header != PROTECTED_HEADER {
        return Err(Error::Algorithm);
    }
    if input.map().ok() != Some(Some(0)) {
        return Err(Error::Damaged("header"));
    }
    let payload = input.bytes().map_err(|_| Error::Damaged("claims"))?;
    let signature = input.bytes().ok().filter(|bytes| bytes.len() == SIGNATURE_SIZE);
    let signature = signature.ok_or(Error::Damaged("signature"))?;
    // The signature does not cover the envelope, so nothing in that may vary.
    if token.len() > MAX_TOKEN || write(payload, signature) != token {
        return Err(Error::Damaged("envelope"));
    }
    Ok((payload, signature))
}
