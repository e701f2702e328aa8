//! An 802.11 frame, and how it travels in an Ethernet frame.
//!
//! After the Ethernet header come the frequency in MHz and the frame's length, both of 16 bits and
//! big-endian, and then the frame. The length is needed because Ethernet pads short frames.

use crate::interface::Address;

/// The first of IEEE 802's two types for local experiments.
pub const ETHER_TYPE: u16 = 0x88b5;
const ETHERNET_HEADER_SIZE: usize = 14;
const EVERYONE: Address = [0xff; 6];

// The first byte of a frame: its version, type and subtype.
const PROBE_REQUEST: u8 = 0x40;
const PROBE_RESPONSE: u8 = 0x50;
const BEACON: u8 = 0x80;

/// A frame on the air.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame<'a> {
    /// Its channel's centre, in MHz.
    pub frequency: u16,
    pub bytes: &'a [u8],
}

impl<'a> Frame<'a> {
    /// Makes `packet` the Ethernet frame that carries this one.
    pub fn wrap(self, source: Address, packet: &mut Vec<u8>) {
        packet.clear();
        packet.extend(EVERYONE);
        packet.extend(source);
        for field in [ETHER_TYPE, self.frequency, self.bytes.len() as u16] {
            packet.extend(field.to_be_bytes());
        }
        packet.extend_from_slice(self.bytes);
    }

    /// The frame that `packet` carries.
    pub fn carried_by(packet: &'a [u8]) -> Option<Self> {
        let (frequency, rest) = packet.get(ETHERNET_HEADER_SIZE..)?.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let bytes = rest.get(..u16::from_be_bytes(*length).into())?;
        Some(Self { frequency: u16::from_be_bytes(*frequency), bytes })
    }

    pub fn receiver(self) -> Option<Address> {
        self.bytes.get(4..)?.first_chunk().copied()
    }

    pub fn transmitter(self) -> Option<Address> {
        self.bytes.get(10..)?.first_chunk().copied()
    }

    pub fn is_beacon(self) -> bool {
        self.bytes.first() == Some(&BEACON)
    }

    pub fn is_probe_response(self) -> bool {
        self.bytes.first() == Some(&PROBE_RESPONSE)
    }

    pub fn is_probe_request(self) -> bool {
        self.bytes.first() == Some(&PROBE_REQUEST)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_frame_survives_padding_but_not_a_cut(frequency: u16, bytes in vec(any::<u8>(), 0..80)) {
            let frame = Frame { frequency, bytes: &bytes };
            let mut packet = Vec::new();
            frame.wrap([2; 6], &mut packet);
            prop_assert_eq!(Frame::carried_by(&packet[..packet.len() - 1]), None);
            packet.extend([0; 42]);
            prop_assert_eq!(Frame::carried_by(&packet), Some(frame));
        }
    }
}
