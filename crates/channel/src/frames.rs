//! Moves Ethernet frames between the channel and a network device.

use std::io::{self, ErrorKind, Read, Write};
use std::ops::RangeInclusive;

use crate::{Endpoint, Interest, Lane};

/// From a bare header to a tagged frame of 1500 bytes. Others are dropped.
pub const FRAME_SIZES: RangeInclusive<usize> = 14..=1518;

const LANE: Lane = Lane::Frames;

/// Joins the frame rings to a device that never blocks and takes one frame a call.
#[derive(Debug)]
pub struct FramePump<D> {
    device: D,
    inbound: [u8; LANE.capacity()],
    /// The length of a frame in `inbound` that the device had no room for.
    held: Option<usize>,
    outbound: [u8; LANE.capacity()],
}

impl<D: Read + Write> FramePump<D> {
    /// `device` is a TAP interface or a packet socket.
    pub fn new(device: D) -> Self {
        Self { device, inbound: [0; LANE.capacity()], held: None, outbound: [0; LANE.capacity()] }
    }

    /// The device.
    pub fn device(&self) -> &D {
        &self.device
    }

    /// Moves frames from the ring to the device, and says whether any moved.
    pub fn deliver(&mut self, endpoint: &mut Endpoint) -> bool {
        let mut moved = false;
        loop {
            let receive = || endpoint.receive(LANE, &mut self.inbound).map(<[u8]>::len);
            let Some(length) = self.held.take().or_else(receive) else { return moved };
            if !FRAME_SIZES.contains(&length) {
                continue;
            }
            match self.device.write(&self.inbound[..length]) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.held = Some(length);
                    return moved;
                }
                // A device that is down loses frames, as a cable would.
                _ => moved = true,
            }
        }
    }

    /// Moves frames from the device to the ring, and says whether any moved.
    pub fn collect(&mut self, endpoint: &mut Endpoint) -> io::Result<bool> {
        let mut moved = false;
        for _ in 0..LANE.slots(crate::Side::Host) {
            if !endpoint.has_room(LANE) {
                break;
            }
            match self.device.read(&mut self.outbound) {
                Ok(length) if FRAME_SIZES.contains(&length) => {
                    moved |= endpoint.send(LANE, &self.outbound[..length]);
                }
                Ok(_) => {}
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock | ErrorKind::Interrupted | ErrorKind::NetworkDown => {
                        break;
                    }
                    _ => return Err(error),
                },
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
}
