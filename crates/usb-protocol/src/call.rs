//! The relay's calls to a TEE, and the TEE's answers.

use crate::{Error, Frame, HEADER, VERSION, decode, encode, header, split_header};
use alloc::{string::String, vec::Vec};
use serde::{Deserialize, Serialize};

/// The most bytes in an encoded [`Job`].
pub const MAX_JOB: usize = 64 << 10;

/// What Linux asks a TEE to do with a device. Each TEE defines its own words.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Job {
    /// A command and its arguments.
    pub words: Vec<String>,
    /// A file that goes with them.
    pub input: Vec<u8>,
}

/// A request from the relay. The number is that of the session, from the TEE's [`Answer`].
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Call {
    /// Starts a session, in place of any other.
    Start(Job),
    /// Hands over a frame from the proxy.
    Frame(u32, Frame),
    /// Says that the link has ended.
    End(u32),
}

impl Call {
    /// The request's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let join = |operation: u8, session: &u32, head: &[u8], body: &[u8]| {
            let what = u32::from_be_bytes([VERSION, operation, 0, 0]);
            [&header(what, *session)[..], head, body].concat()
        };
        match self {
            Self::Start(job) => join(0, &0, &[], &encode(job)),
            Self::Frame(session, Frame { kind, body }) => {
                join(1, session, &Frame::header(*kind, body.len()), body)
            }
            Self::End(session) => join(2, session, &[], &[]),
        }
    }

    /// Reads a request.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let (what, session, mut rest) = split_header(bytes).ok_or(Error::Malformed)?;
        let [version, operation, ..] = what.to_be_bytes();
        match operation {
            _ if version != VERSION => Err(Error::Version),
            _ if rest.len() > MAX_JOB => Err(Error::TooLarge),
            0 => decode(rest).map(Self::Start),
            1 => match Frame::take(&mut rest)? {
                Some(frame) if rest.is_empty() => Ok(Self::Frame(session, frame)),
                _ => Err(Error::Malformed),
            },
            2 if rest.is_empty() => Ok(Self::End(session)),
            _ => Err(Error::Malformed),
        }
    }
}

/// How far a session has come.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Progress {
    /// It waits for the next frame.
    Waiting,
    /// It has ended, with this output.
    Done(Vec<u8>),
    /// It has ended, for this reason.
    Failed(String),
}

/// A TEE's reply to any [`Call`].
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Answer<'a> {
    /// The session's number.
    pub session: u32,
    /// How far it has come.
    pub progress: Progress,
    /// Whole frames for the proxy, even if the session has ended.
    pub frames: &'a [u8],
}

impl<'a> Answer<'a> {
    /// What comes before the frames in the reply.
    pub fn head(&self) -> Vec<u8> {
        let progress = encode(&self.progress);
        let mut head = [&header(self.session, progress.len() as u32)[..], &progress].concat();
        head.resize(head.len().next_multiple_of(HEADER), 0);
        head
    }

    /// Reads a reply.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let (session, length, rest) = split_header(bytes).ok_or(Error::Malformed)?;
        let progress = rest.get(..length as usize).ok_or(Error::Malformed)?;
        let frames = rest.get(progress.len().next_multiple_of(HEADER)..).ok_or(Error::Malformed)?;
        Ok(Self { session, progress: decode(progress)?, frames })
    }
}
