//! Frames: a kind, a length and a body.

use crate::{Error, HEADER, decode, encode, header, split_header};
use alloc::vec::Vec;

/// What a frame holds, in the order in which a channel uses them.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Kind {
    /// The proxy's nonce and certificate.
    Greeting = 1,
    /// The TEE's token, which holds its ephemeral key.
    Offer,
    /// The verifier's word for that token.
    Endorsement,
    /// The proxy's ephemeral key, signed.
    Acceptance,
    /// An encrypted record.
    Record,
    /// Why the sender gives up before there are keys. Nothing vouches for it.
    Abort,
}

impl Kind {
    const ALL: [Self; 6] = [
        Self::Greeting,
        Self::Offer,
        Self::Endorsement,
        Self::Acceptance,
        Self::Record,
        Self::Abort,
    ];
}

/// One message on a link.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Frame {
    /// What it holds.
    pub kind: Kind,
    /// At most [`Frame::MAX_BODY`] bytes.
    pub body: Vec<u8>,
}

impl Frame {
    /// Room for a record of 8 KiB.
    pub const MAX_BODY: usize = 8192 + 32;

    /// The frame that reports `error`.
    pub fn abort(error: Error) -> Self {
        Self { kind: Kind::Abort, body: encode(&error) }
    }

    /// The error that it reports, if it is an abort.
    pub fn aborted(&self) -> Option<Error> {
        (self.kind == Kind::Abort).then(|| decode(&self.body).unwrap_or(Error::Malformed))
    }

    /// Its body if it is of this `kind`, or else the error that it reports or is.
    pub fn body_of(&self, kind: Kind) -> Result<&[u8], Error> {
        if self.kind == kind {
            Ok(&self.body)
        } else {
            Err(self.aborted().unwrap_or(Error::Malformed))
        }
    }

    /// What comes before a body of `length` bytes, which must be within the limit.
    pub fn header(kind: Kind, length: usize) -> [u8; HEADER] {
        assert!(length <= Self::MAX_BODY, "a frame is too large");
        header(kind as u32, length as u32)
    }

    /// Its bytes on a link.
    pub fn to_bytes(&self) -> Vec<u8> {
        [&Self::header(self.kind, self.body.len())[..], &self.body].concat()
    }

    /// Takes the first frame off `bytes`, if all of it is there. A bad header fails at once.
    pub fn take(bytes: &mut &[u8]) -> Result<Option<Self>, Error> {
        let Some((kind, length, rest)) = split_header(bytes) else { return Ok(None) };
        let kind = Kind::ALL.into_iter().find(|known| *known as u32 == kind);
        let (kind, length) = (kind.ok_or(Error::Malformed)?, length as usize);
        if length > Self::MAX_BODY {
            return Err(Error::TooLarge);
        }
        let Some((body, rest)) = rest.split_at_checked(length) else { return Ok(None) };
        *bytes = rest;
        Ok(Some(Self { kind, body: body.into() }))
    }
}
