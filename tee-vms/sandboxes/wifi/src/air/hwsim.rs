//! One radio of Linux's `mac80211_hwsim`, whose medium is this program.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, sockopt};

use super::frame::Frame;
use super::netlink::{self, ACKNOWLEDGE, Attribute, Attributes, Message};
use crate::interface::Address;

// The numbers of drivers/net/wireless/virtual/mac80211_hwsim.h.
const FAMILY_NAME: &[u8] = b"MAC80211_HWSIM\0";
const REGISTER: u8 = 1;
const FRAME: u8 = 2;
const TRANSMIT_STATUS: u8 = 3;
const NEW_RADIO: u8 = 4;

mod attribute {
    pub const RECEIVER: u16 = 1;
    pub const TRANSMITTER: u16 = 2;
    pub const FRAME: u16 = 3;
    pub const FLAGS: u16 = 4;
    pub const RATE: u16 = 5;
    pub const SIGNAL: u16 = 6;
    pub const ATTEMPTS: u16 = 7;
    pub const COOKIE: u16 = 8;
    pub const CUSTOM_REGULATIONS: u16 = 12;
    pub const DESTROY_ON_CLOSE: u16 = 16;
    pub const FREQUENCY: u16 = 19;
    pub const PERMANENT_ADDRESS: u16 = 22;
}

const ACKNOWLEDGED: u32 = 1 << 2;
/// The first of the driver's own rules allows 20 channels, all of them active, so scans are short.
const REGULATIONS: u32 = 0;
const LOWEST_RATE: u32 = 0;
const SIGNAL_DBM: i32 = -50;
const NO_RATE: u8 = 0xff;
/// Room for the 200 frames that the driver lets wait for their status.
const BUFFER_SIZE: usize = 1 << 20;

/// A radio, which goes when this is dropped.
pub struct Radio {
    socket: OwnedFd,
    family: u16,
    address: Address,
    batch: Vec<u8>,
}

/// A frame that the radio has sent, and that waits for its status.
pub struct Transmission<'a> {
    pub frame: Frame<'a>,
    flags: u32,
    first_rate: u8,
    cookie: &'a [u8],
}

impl Radio {
    pub fn create(address: Address) -> io::Result<Self> {
        let (kind, protocol) = (SocketType::RAW, Some(net::netlink::GENERIC));
        let socket =
            net::socket_with(AddressFamily::NETLINK, kind, SocketFlags::CLOEXEC, protocol)?;
        sockopt::set_socket_recv_buffer_size_force(&socket, BUFFER_SIZE)?;
        let family = libc::GENL_ID_CTRL as u16;
        let mut radio = Self { socket, family, address, batch: Vec::new() };
        radio.family = radio.find_family()?;
        radio.request(REGISTER, &[])?;
        let settings: [Attribute; 3] = [
            (attribute::PERMANENT_ADDRESS, &address),
            (attribute::CUSTOM_REGULATIONS, &REGULATIONS.to_ne_bytes()),
            (attribute::DESTROY_ON_CLOSE, &[]),
        ];
        radio.request(NEW_RADIO, &settings).map(|()| radio)
    }

    /// The next message from the driver, if one is waiting.
    pub fn next_message<'a>(&self, buffer: &'a mut [u8]) -> io::Result<Option<&'a [u8]>> {
        match net::recv(&self.socket, &mut *buffer, RecvFlags::DONTWAIT) {
            Ok((length, _)) => Ok(Some(&buffer[..length])),
            // An overflow has lost frames, as air does.
            Err(Errno::AGAIN | Errno::NOBUFS) => Ok(None),
            Err(cause) => Err(cause.into()),
        }
    }

    /// Queues `frame` for the radio, which hears it only if it is tuned to its frequency.
    pub fn hear(&mut self, frame: Frame) {
        let attributes: [Attribute; 5] = [
            (attribute::RECEIVER, &self.address),
            (attribute::FRAME, frame.bytes),
            (attribute::FREQUENCY, &u32::from(frame.frequency).to_ne_bytes()),
            (attribute::RATE, &LOWEST_RATE.to_ne_bytes()),
            (attribute::SIGNAL, &SIGNAL_DBM.to_ne_bytes()),
        ];
        netlink::append(&mut self.batch, self.family, 0, FRAME, &attributes);
    }

    /// Queues the news that `sent` took one attempt.
    pub fn report(&mut self, sent: &Transmission, is_acknowledged: bool) {
        let flags = sent.flags | if is_acknowledged { ACKNOWLEDGED } else { 0 };
        let attributes: [Attribute; 5] = [
            (attribute::TRANSMITTER, &self.address),
            (attribute::FLAGS, &flags.to_ne_bytes()),
            (attribute::COOKIE, sent.cookie),
            (attribute::SIGNAL, &SIGNAL_DBM.to_ne_bytes()),
            (attribute::ATTEMPTS, &[sent.first_rate, 1, NO_RATE, 0, NO_RATE, 0, NO_RATE, 0]),
        ];
        netlink::append(&mut self.batch, self.family, 0, TRANSMIT_STATUS, &attributes);
    }

    /// Hands the driver all that is queued.
    pub fn flush(&mut self) -> io::Result<()> {
        if !self.batch.is_empty() {
            net::send(&self.socket, &self.batch, SendFlags::empty())?;
            self.batch.clear();
        }
        Ok(())
    }

    fn find_family(&mut self) -> io::Result<u16> {
        let name = [(libc::CTRL_ATTR_FAMILY_NAME as u16, FAMILY_NAME)];
        netlink::append(&mut self.batch, self.family, 0, libc::CTRL_CMD_GETFAMILY as u8, &name);
        self.flush()?;
        let mut buffer = [0; 4096];
        let (length, _) = net::recv(&self.socket, &mut buffer, RecvFlags::empty())?;
        let number = match netlink::parse(&buffer[..length]) {
            Some(Message::Command(_, reply)) => reply.get(libc::CTRL_ATTR_FAMILY_ID as u16),
            _ => None,
        };
        let number = number.and_then(<[u8]>::first_chunk).map(|bytes| u16::from_ne_bytes(*bytes));
        number.ok_or_else(|| io::Error::other("mac80211_hwsim is not loaded"))
    }

    fn request(&mut self, command: u8, attributes: &[Attribute]) -> io::Result<()> {
        netlink::append(&mut self.batch, self.family, ACKNOWLEDGE, command, attributes);
        self.flush()?;
        let mut buffer = [0; 4096];
        loop {
            let (length, _) = net::recv(&self.socket, &mut buffer, RecvFlags::empty())?;
            match netlink::parse(&buffer[..length]) {
                Some(Message::Outcome(0..)) => return Ok(()),
                Some(Message::Outcome(error)) => return Err(io::Error::from_raw_os_error(-error)),
                _ => {}
            }
        }
    }
}

impl AsFd for Radio {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl<'a> Transmission<'a> {
    /// Reads a message from the driver. Others than these only say that it ignored a frame.
    pub fn parse(message: &'a [u8]) -> Option<Self> {
        let Message::Command(FRAME, attributes) = netlink::parse(message)? else {
            return None;
        };
        let frequency = number(attributes, attribute::FREQUENCY)?.try_into().ok()?;
        Some(Self {
            frame: Frame { frequency, bytes: attributes.get(attribute::FRAME)? },
            flags: number(attributes, attribute::FLAGS)?,
            first_rate: *attributes.get(attribute::ATTEMPTS)?.first()?,
            cookie: attributes.get(attribute::COOKIE)?,
        })
    }
}

fn number(attributes: Attributes, attribute: u16) -> Option<u32> {
    Some(u32::from_ne_bytes(*attributes.get(attribute)?.first_chunk()?))
}
