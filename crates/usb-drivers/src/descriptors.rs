//! Finds an interface and its endpoints in a device's descriptors.

use crate::usbip::IN;
use alloc::vec::Vec;

pub(crate) const CONFIGURATION: u8 = 2;
const INTERFACE: u8 = 4;
const ENDPOINT: u8 = 5;

/// An interface, in its default setting.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Interface {
    /// The configuration that has it.
    pub configuration: u8,
    /// `bInterfaceNumber`, by which a control request names it.
    pub number: u8,
    /// Its endpoints.
    pub pipes: Vec<Pipe>,
}

/// An endpoint of the device.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Pipe {
    /// Its number, and its direction in the top bit.
    pub address: u8,
    /// [`Pipe::BULK`], [`Pipe::INTERRUPT`] or another transfer type.
    pub kind: u8,
    /// The most bytes in one packet.
    pub packet_size: u16,
    /// How often to poll it.
    pub interval: u8,
}

impl Pipe {
    /// The transfer type of storage.
    pub const BULK: u8 = 2;
    /// The transfer type of keyboards.
    pub const INTERRUPT: u8 = 3;
}

impl Interface {
    /// The first interface with this class, subclass and protocol in the first configuration that
    /// `descriptors` hold. It stops at a descriptor that is malformed.
    pub fn find(mut descriptors: &[u8], class: [u8; 3]) -> Option<Self> {
        let (mut configuration, mut found) = (None, None::<Self>);
        while let Some(&length @ 2..) = descriptors.first() {
            let Some(descriptor) = descriptors.split_off(..usize::from(length)) else { break };
            match (descriptor, &mut found) {
                ([_, CONFIGURATION, ..], _) if configuration.is_some() => break,
                ([_, INTERFACE, ..], Some(_)) => break,
                (&[_, CONFIGURATION, _, _, _, value, ..], _) => configuration = Some(value),
                (&[_, INTERFACE, number, 0, _, a, b, c, ..], _) if [a, b, c] == class => {
                    found = Some(Self { configuration: configuration?, number, pipes: Vec::new() });
                }
                (&[_, ENDPOINT, address, attributes, low, high, interval, ..], Some(found)) => {
                    let packet_size = u16::from_le_bytes([low, high]) & 0x7ff;
                    found.pipes.push(Pipe { address, kind: attributes & 3, packet_size, interval });
                }
                _ => {}
            }
        }
        found
    }

    /// Its first endpoint of this transfer type that the device sends on.
    pub fn input(&self, kind: u8) -> Option<Pipe> {
        self.pipes.iter().copied().find(|pipe| pipe.kind == kind && pipe.address & IN != 0)
    }

    /// Its first endpoint of this transfer type that the device listens on.
    pub fn output(&self, kind: u8) -> Option<Pipe> {
        self.pipes.iter().copied().find(|pipe| pipe.kind == kind && pipe.address & IN == 0)
    }
}
