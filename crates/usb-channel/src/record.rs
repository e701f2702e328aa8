//! Records: AES-GCM under a key and a counter for each direction.
//!
//! ```text
//! counter (8) | encrypted: type (4), length (4), content, zeros up to a cell | tag (16)
//! ```

use crate::{CELL, Control, Error};
use alloc::vec::Vec;
use lull_ring::aead::{Aad, LessSafeKey, NONCE_LEN, Nonce, Tag, UnboundKey};
use lull_usb_protocol::{Frame, HEADER, Kind, decode, encode, header, split_header};

/// The most content in one record.
pub const MAX_DATA: usize = 8192;

const COUNTER: usize = 8;
const TAG: usize = 16;
const DATA: u32 = 0;
const CONTROL: u32 = 1;
const _: () = assert!(COUNTER + HEADER + MAX_DATA + TAG <= Frame::MAX_BODY);

/// One direction's cipher. The handshake gives only [`Gcm`]; the benchmark has another.
pub trait Cipher {
    /// Encrypts `text` in place, and returns the tag.
    fn seal(&self, counter: u64, text: &mut [u8]) -> [u8; TAG];
    /// Decrypts `text` in place, and says whether it is authentic.
    fn open(&self, counter: u64, text: &mut [u8], tag: [u8; TAG]) -> bool;
}

/// AES-GCM, with the counter as its nonce.
pub struct Gcm(LessSafeKey);

impl From<UnboundKey> for Gcm {
    fn from(key: UnboundKey) -> Self {
        Self(LessSafeKey::new(key))
    }
}

impl Cipher for Gcm {
    fn seal(&self, counter: u64, text: &mut [u8]) -> [u8; TAG] {
        let tag = self.0.seal_in_place_separate_tag(nonce(counter), Aad::empty(), text);
        tag.ok().and_then(|tag| tag.as_ref().try_into().ok()).expect("a record is short")
    }

    fn open(&self, counter: u64, text: &mut [u8], tag: [u8; TAG]) -> bool {
        let (nonce, tag) = (nonce(counter), Tag::from(tag));
        self.0.open_in_place_separate_tag(nonce, Aad::empty(), tag, text, 0..).is_ok()
    }
}

fn nonce(counter: u64) -> Nonce {
    let mut nonce = [0; NONCE_LEN];
    nonce[NONCE_LEN - COUNTER..].copy_from_slice(&counter.to_be_bytes());
    Nonce::assume_unique_for_key(nonce)
}

/// What a record holds.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Content<'a> {
    /// The next bytes of USB/IP. There may be none.
    Data(&'a [u8]),
    /// A message for the other end itself.
    Control(Control),
}

#[derive(Clone, Copy)]
enum Health {
    Sound,
    /// A record came early, and the next shows why. Nothing more is delivered either way.
    Gap,
    Broken(Error),
}

/// One end of a channel. Once it has refused a record, it opens no other, and can only say why.
pub struct Channel<C = Gcm> {
    outgoing: C,
    incoming: C,
    sent: u64,
    received: u64,
    health: Health,
}

impl<C: Cipher> Channel<C> {
    /// An end that has sent and received nothing. The keys must never have been used.
    pub fn new(outgoing: C, incoming: C) -> Self {
        Self { outgoing, incoming, sent: 0, received: 0, health: Health::Sound }
    }

    /// Appends to `frames` the records that carry `data`: at least one.
    pub fn seal_data(&mut self, data: &[u8], frames: &mut Vec<u8>) {
        let (first, rest) = data.split_at(data.len().min(MAX_DATA));
        self.seal(DATA, first, frames);
        rest.chunks(MAX_DATA).for_each(|part| self.seal(DATA, part, frames));
    }

    /// Appends a record that carries `message`, whose text must be within its limit.
    pub fn seal_control(&mut self, message: &Control, frames: &mut Vec<u8>) {
        self.seal(CONTROL, &encode(message), frames);
    }

    fn seal(&mut self, kind: u32, content: &[u8], frames: &mut Vec<u8>) {
        let counter = self.sent;
        self.sent = counter.checked_add(1).expect("no link carries so many records");
        let text = HEADER + content.len().max(CELL);
        frames.reserve(HEADER + COUNTER + text + TAG);
        frames.extend_from_slice(&Frame::header(Kind::Record, COUNTER + text + TAG));
        frames.extend_from_slice(&counter.to_be_bytes());
        let start = frames.len();
        frames.extend_from_slice(&header(kind, content.len() as u32));
        frames.extend_from_slice(content);
        frames.resize(start + text, 0);
        let tag = self.outgoing.seal(counter, &mut frames[start..]);
        frames.extend_from_slice(&tag);
    }

    /// Decrypts a record in place. `None` means that it came early: the channel is lost, and the
    /// next record tells a reordering from a drop.
    pub fn open<'a>(&mut self, frame: &'a mut Frame) -> Result<Option<Content<'a>>, Error> {
        let outcome = self.try_open(frame);
        if let Err(error) = outcome {
            self.health = Health::Broken(error);
        }
        outcome
    }

    fn try_open<'a>(&mut self, frame: &'a mut Frame) -> Result<Option<Content<'a>>, Error> {
        if let Health::Broken(error) = self.health {
            return Err(error);
        }
        // Anyone can write an abort, so it counts for nothing once there are keys.
        if frame.kind != Kind::Record {
            return Err(Error::Changed);
        }
        let (counter, rest) = frame.body.split_first_chunk_mut().ok_or(Error::Changed)?;
        let (text, tag) = rest.split_last_chunk_mut().ok_or(Error::Changed)?;
        let counter = u64::from_be_bytes(*counter);
        if !self.incoming.open(counter, text, *tag) {
            return Err(Error::Changed);
        }
        match self.health {
            Health::Gap if counter == self.received => Err(Error::Reordered),
            Health::Gap => Err(Error::Dropped),
            _ if counter < self.received => Err(Error::Replayed),
            _ if counter > self.received => {
                self.health = Health::Gap;
                Ok(None)
            }
            _ => {
                self.received += 1;
                content(text).map(Some)
            }
        }
    }

    /// Why the channel is lost, when its link has ended for `reason` before the last record.
    pub fn blame(&self, reason: Error) -> Error {
        match self.health {
            Health::Sound => reason,
            Health::Gap => Error::Dropped,
            Health::Broken(error) => error,
        }
    }
}

fn content(text: &[u8]) -> Result<Content<'_>, Error> {
    let (kind, length, rest) = split_header(text).ok_or(Error::Malformed)?;
    let content = rest.get(..length as usize).ok_or(Error::Malformed)?;
    match kind {
        DATA => Ok(Content::Data(content)),
        CONTROL => decode(content).map(Content::Control),
        _ => Err(Error::Malformed),
    }
}
