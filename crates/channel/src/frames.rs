//! Moves Ethernet frames between the channel and a network device.
//!
//! A frame of [`FRAME_SIZES`] is one message. A VM that can cut TCP segments and fill in checksums says
//! so with the message [`TAKES_LARGE`]. The main Linux may then send it a *large* frame: the
//! `virtio_net_hdr` as one message, then the frame in full slots up to one that is not full.
//! The main Linux takes no such header from a VM.

use std::io::{self, ErrorKind, Read, Write};
use std::ops::{Range, RangeInclusive};

use crate::{Endpoint, Interest, Lane, Side};

/// From a bare header to a tagged frame of 1500 bytes. Others are dropped.
pub const FRAME_SIZES: RangeInclusive<usize> = 14..=1518;

const LANE: Lane = Lane::Frames;
const PIECE: usize = LANE.capacity();
const TAKES_LARGE: &[u8] = &[1];
const HEADER: usize = 10;
const LARGEST: usize = HEADER + 18 + (64 << 10);

/// What a device reads and writes with each call.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Framing {
    /// A frame.
    Plain,
    /// A `virtio_net_hdr` and a frame, which may be large.
    WithHeader,
}

/// Joins the frame rings to a device that never blocks and takes one frame a call.
#[derive(Debug)]
pub struct FramePump<D> {
    device: D,
    framing: Framing,
    /// The session that the fields below are about.
    session: Option<u64>,
    /// Whether the VM has said in this session that it takes large frames.
    is_large_agreed: bool,
    /// Each buffer starts with room for a header.
    inbound: Vec<u8>,
    /// How much of a large frame has come.
    arrived: Option<usize>,
    /// The end of a frame in `inbound` that the device had no room for.
    held: Option<usize>,
    outbound: Vec<u8>,
    /// The rest of a large frame that the ring had no room for.
    unsent: Option<Range<usize>>,
}

impl<D: Read + Write> FramePump<D> {
    /// `device` is a TAP interface or a packet socket.
    pub fn new(device: D, framing: Framing) -> Self {
        Self {
            device,
            framing,
            session: None,
            is_large_agreed: false,
            inbound: vec![0; LARGEST + PIECE],
            arrived: None,
            held: None,
            outbound: vec![0; LARGEST],
            unsent: None,
        }
    }

    /// The device.
    pub fn device(&self) -> &D {
        &self.device
    }

    /// Goes on with another, even in the middle of a large frame.
    pub fn replace_device(&mut self, device: D, framing: Framing) {
        (self.device, self.framing) = (device, framing);
        self.outbound[..HEADER].fill(0);
    }

    /// In the main Linux: whether its device may give large frames now. Otherwise they are dropped.
    pub fn may_send_large(&self) -> bool {
        self.is_large_agreed
    }

    /// Moves frames from the ring to the device, and says whether any moved.
    pub fn deliver(&mut self, endpoint: &mut Endpoint) -> bool {
        self.follow_session(endpoint);
        let mut moved = false;
        while let Some(end) = self.held.take().or_else(|| self.receive(endpoint)) {
            let start = self.start();
            if self.inbound[..start].iter().any(|&byte| byte != 0) {
                continue;
            }
            match self.device.write(&self.inbound[start..end]) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.held = Some(end);
                    break;
                }
                // A device that is down loses frames, as a cable would.
                _ => moved = true,
            }
        }
        moved
    }

    /// Moves frames from the device to the ring, and says whether any moved.
    pub fn collect(&mut self, endpoint: &mut Endpoint) -> io::Result<bool> {
        self.follow_session(endpoint);
        let (mut moved, start) = (false, self.start());
        for _ in 0..LANE.slots(Side::Host) {
            if !endpoint.has_room(LANE) {
                break;
            }
            let end = match self.device.read(&mut self.outbound[start..]) {
                Ok(length) => start + length,
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock | ErrorKind::Interrupted | ErrorKind::NetworkDown => {
                        break;
                    }
                    _ => return Err(error),
                },
            };
            let (header, frame) = self.outbound[..end.max(HEADER)].split_at(HEADER);
            let needs_work = header != [0; HEADER] && endpoint.side() == Side::Host;
            if !needs_work && FRAME_SIZES.contains(&frame.len()) {
                moved |= endpoint.send(LANE, frame);
            } else if needs_work && self.is_large_agreed {
                moved |= endpoint.send(LANE, header);
                self.unsent = Some(HEADER..end);
                self.send_pieces(endpoint);
            }
        }
        Ok(moved)
    }

    /// What to wait for from the channel.
    pub fn interest(&self, endpoint: &Endpoint) -> Interest {
        let mut interest = Interest::default();
        if !self.waits_to_write() {
            interest |= Interest::message(LANE);
        }
        if !self.waits_to_read(endpoint) {
            interest |= Interest::room(LANE);
        }
        interest
    }

    /// Whether to wait until the device has a frame. If not, they queue up in the device.
    pub fn waits_to_read(&self, endpoint: &Endpoint) -> bool {
        endpoint.has_room(LANE)
    }

    /// Whether to wait until the device has room.
    pub fn waits_to_write(&self) -> bool {
        self.held.is_some()
    }

    /// Where the device's part of each buffer starts.
    fn start(&self) -> usize {
        if self.framing == Framing::Plain { HEADER } else { 0 }
    }

    /// Forgets what an earlier session left half done, and sends what has been waiting for room.
    fn follow_session(&mut self, endpoint: &mut Endpoint) {
        if self.session != endpoint.session() {
            self.session = endpoint.session();
            (self.is_large_agreed, self.arrived, self.unsent) = (false, None, None);
        }
        let can_offer = endpoint.side() == Side::Guest && self.framing == Framing::WithHeader;
        if can_offer && !self.is_large_agreed {
            self.is_large_agreed = endpoint.send(LANE, TAKES_LARGE);
        }
        self.send_pieces(endpoint);
    }

    fn send_pieces(&mut self, endpoint: &mut Endpoint) {
        while let Some(rest) = self.unsent.clone().filter(|_| endpoint.has_room(LANE)) {
            let piece = &self.outbound[rest.start..][..rest.len().min(PIECE)];
            endpoint.send(LANE, piece);
            self.unsent = (piece.len() == PIECE).then_some(rest.start + PIECE..rest.end);
        }
    }

    /// Returns where the next whole frame ends.
    fn receive(&mut self, endpoint: &mut Endpoint) -> Option<usize> {
        loop {
            // One that is too long overwrites its own end.
            let start = self.arrived.map_or(HEADER, |end| end.min(LARGEST));
            let length = endpoint.receive(LANE, &mut self.inbound[start..][..PIECE])?.len();
            let end = start + length;
            match (self.arrived.take(), endpoint.side()) {
                (Some(_), _) if length == PIECE => self.arrived = Some(end),
                (Some(_), _) if end < LARGEST => return Some(end),
                (None, _) if FRAME_SIZES.contains(&length) => {
                    self.inbound[..HEADER].fill(0);
                    return Some(end);
                }
                (None, Side::Guest) if length == HEADER => {
                    self.inbound.copy_within(start..end, 0);
                    self.arrived = Some(HEADER);
                }
                (None, Side::Host) => {
                    self.is_large_agreed |= self.inbound[start..end] == *TAKES_LARGE
                }
                _ => {}
            }
        }
    }
}
