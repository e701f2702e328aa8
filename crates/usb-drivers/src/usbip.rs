//! The client's side of USB/IP, as Linux's `Documentation/usb/usbip_protocol.rst` defines it.

use crate::Error;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use zerocopy::big_endian::{I32, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const CMD_SUBMIT: u32 = 1;
const RET_SUBMIT: u32 = 3;
/// Linux's `-EPIPE`.
const STALLED: i32 = -32;
/// In an endpoint's address, and in a control request's type.
pub const IN: u8 = 0x80;

#[derive(Default, Immutable, IntoBytes)]
#[repr(C)]
struct Submit {
    command: U32,
    number: U32,
    device: U32,
    is_in: U32,
    endpoint: U32,
    flags: U32,
    length: U32,
    isochronous: [u8; 8],
    interval: U32,
    setup: [u8; 8],
}

#[derive(FromBytes)]
#[repr(C)]
struct Return {
    command: U32,
    number: U32,
    _address: [u8; 12],
    status: I32,
    length: U32,
    _rest: [u8; 20],
}

/// A USB request block.
#[derive(Default)]
pub struct Urb<'a> {
    /// With its direction.
    pub endpoint: u8,
    pub interval: u8,
    pub setup: [u8; 8],
    /// What an OUT transfer sends.
    pub data: &'a [u8],
    /// The most that an IN transfer takes.
    pub room: u16,
}

/// What a transfer asked for. An answer does not say.
#[derive(Clone, Copy)]
enum Asked {
    In { room: u16 },
    Out { sent: u32 },
}

/// The transfers of one device.
#[derive(Default)]
pub struct Client {
    pub device: u32,
    /// Bytes for the proxy.
    pub outgoing: Vec<u8>,
    incoming: Vec<u8>,
    last_number: u32,
    pending: BTreeMap<u32, Asked>,
    complete: BTreeMap<u32, Result<Vec<u8>, Error>>,
}

impl Client {
    /// Returns the transfer's number.
    pub fn submit(&mut self, urb: &Urb) -> u32 {
        self.last_number = self.last_number.wrapping_add(1);
        let room = (urb.endpoint & IN != 0).then_some(urb.room);
        let header = Submit {
            command: CMD_SUBMIT.into(),
            number: self.last_number.into(),
            device: self.device.into(),
            is_in: u32::from(room.is_some()).into(),
            endpoint: u32::from(urb.endpoint & !IN).into(),
            length: room.map_or(urb.data.len() as u32, u32::from).into(),
            interval: u32::from(urb.interval).into(),
            setup: urb.setup,
            ..Submit::default()
        };
        self.outgoing.extend_from_slice(header.as_bytes());
        self.outgoing.extend_from_slice(urb.data);
        let out = Asked::Out { sent: header.length.get() };
        self.pending.insert(self.last_number, room.map_or(out, |room| Asked::In { room }));
        self.last_number
    }

    /// Takes in the next bytes from the proxy, which may end anywhere in an answer.
    pub fn receive(&mut self, bytes: &[u8]) -> Result<(), Error> {
        const BAD: Error = Error::Malformed("USB/IP answer");
        self.incoming.extend_from_slice(bytes);
        let mut unread = &self.incoming[..];
        while let Ok((header, rest)) = Return::read_from_prefix(unread) {
            let number = header.number.get();
            let asked = self.pending.get(&number).filter(|_| header.command == RET_SUBMIT);
            let (asked, moved) = (*asked.ok_or(BAD)?, header.length.get());
            let length = match asked {
                Asked::In { room } if moved > room.into() => return Err(BAD),
                Asked::In { .. } => moved as usize,
                Asked::Out { .. } => 0,
            };
            let Some((data, rest)) = rest.split_at_checked(length) else { break };
            let outcome = match (header.status.get(), asked) {
                (0, Asked::Out { sent }) if moved < sent => {
                    Err(Error::ShortWrite { taken: moved, sent })
                }
                (0, _) => Ok(data.into()),
                (STALLED, _) => Err(Error::Stalled),
                (status, _) => Err(Error::Transfer(status)),
            };
            self.pending.remove(&number);
            self.complete.insert(number, outcome);
            unread = rest;
        }
        self.incoming.drain(..self.incoming.len() - unread.len());
        Ok(())
    }

    /// The outcome of a transfer, once it has one.
    pub fn take(&mut self, number: u32) -> Option<Result<Vec<u8>, Error>> {
        self.complete.remove(&number)
    }
}
