//! Just enough of virtio over PCI to start a device's first queue.

use lull_sdk::{Device, Error, Registers};

const FIRST_CAPABILITY: usize = 0x34;
/// As many as fit; a longer list is a loop.
const MAX_CAPABILITIES: usize = 48;
const VENDOR_CAPABILITY: u8 = 0x09;
const COMMON_REGISTERS: u8 = 1;
const DOORBELLS: u8 = 2;
const CAPABILITY_BAR: usize = 4;
const CAPABILITY_OFFSET: usize = 8;
const DOORBELL_STRIDE: usize = 16;

const FEATURE_SELECT: usize = 0x08;
const FEATURES: usize = 0x0c;
const STATUS: usize = 0x14;
const QUEUE_SELECT: usize = 0x16;
const QUEUE_SIZE: usize = 0x18;
const QUEUE_ENABLE: usize = 0x1c;
const QUEUE_DOORBELL: usize = 0x1e;
const QUEUE_ADDRESSES: usize = 0x20;

/// Features 32 and 33: the modern interface, and DMA through the SMMU.
const UPPER_FEATURES: u32 = 0b11;
const HAS_DRIVER: u8 = 0b0011;
const DRIVER_OK: u8 = 0b0100;
const FEATURES_OK: u8 = 0b1000;
const PATIENCE: u32 = 1_000_000;

/// A structure within a BAR.
#[derive(Clone, Copy)]
struct Place {
    bar: Registers,
    offset: usize,
}

pub struct Transport {
    common: Place,
    doorbells: Place,
    doorbell_stride: usize,
}

impl Transport {
    pub fn find(device: Device) -> Result<Self, Error> {
        let space = device.configuration()?;
        let following =
            |pointer| Some(usize::from(space.read::<u8>(pointer) & !3)).filter(|&at| at != 0);
        let locate = |kind| {
            let list = core::iter::successors(following(FIRST_CAPABILITY), |at| following(at + 1));
            let is_it = |&at: &usize| {
                [space.read::<u8>(at), space.read(at + 3)] == [VENDOR_CAPABILITY, kind]
            };
            let at = list.take(MAX_CAPABILITIES).find(is_it);
            let at = at.ok_or(Error::new("the keyboard has no modern virtio interface"))?;
            let bar = device.registers(space.read::<u8>(at + CAPABILITY_BAR).into())?;
            Ok::<_, Error>((
                at,
                Place { bar, offset: space.read::<u32>(at + CAPABILITY_OFFSET) as usize },
            ))
        };
        let ((_, common), (at, doorbells)) = (locate(COMMON_REGISTERS)?, locate(DOORBELLS)?);
        Ok(Self {
            common,
            doorbells,
            doorbell_stride: space.read::<u32>(at + DOORBELL_STRIDE) as usize,
        })
    }

    /// Has the device forget its queues. Returns false if it does not answer.
    pub fn reset(&self) -> bool {
        let Place { bar, offset } = self.common;
        bar.write(offset + STATUS, 0_u8);
        (0..PATIENCE).any(|_| bar.read::<u8>(offset + STATUS) == 0)
    }

    /// Starts a device that has been reset, with a queue of `size` entries whose descriptors,
    /// available ring and used ring are at `addresses`.
    pub fn start(&self, size: u16, addresses: [u64; 3]) -> Result<(), Error> {
        let Place { bar, offset } = self.common;
        bar.write(offset + STATUS, HAS_DRIVER);
        bar.write(offset + FEATURE_SELECT, 1_u32);
        bar.write(offset + FEATURES, UPPER_FEATURES);
        bar.write(offset + STATUS, HAS_DRIVER | FEATURES_OK);
        bar.write(offset + QUEUE_SELECT, 0_u16);
        if bar.read::<u8>(offset + STATUS) & FEATURES_OK == 0
            || bar.read::<u16>(offset + QUEUE_SIZE) < size
        {
            return Err(Error::new("the keyboard refuses the console's driver"));
        }
        bar.write(offset + QUEUE_SIZE, size);
        let halves = addresses.map(|address| [address as u32, (address >> 32) as u32]);
        bar.write_run(offset + QUEUE_ADDRESSES, halves.as_flattened().iter().copied());
        bar.write(offset + QUEUE_ENABLE, 1_u16);
        bar.write(offset + STATUS, HAS_DRIVER | FEATURES_OK | DRIVER_OK);
        self.ring();
        Ok(())
    }

    /// Tells the device that the queue has new buffers.
    pub fn ring(&self) {
        let number = usize::from(self.common.bar.read::<u16>(self.common.offset + QUEUE_DOORBELL));
        self.doorbells.bar.write(self.doorbells.offset + number * self.doorbell_stride, 0_u16);
    }
}
