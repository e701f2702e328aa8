//! A virtio keyboard, polled: it raises no interrupt, and none could stand in for a key.

use crate::virtio::Transport;
use lull_console::keys::Event;
use lull_sdk::{Device, DmaBuffer, Error};

const PCI_ID: [u16; 2] = [0x1af4, 0x1052];

const QUEUE_SIZE: u16 = 64;
/// A key takes two buffers, and the device drops one for which it has no room.
const NEARLY_FULL: u16 = QUEUE_SIZE - 4;
const EVENT_SIZE: usize = 8;

// The parts of the DMA buffer. Those that the device writes share no cache line with the others.
const DESCRIPTORS: usize = 0;
const AVAILABLE: usize = 1024;
const USED: usize = 2048;
const EVENTS: usize = 3072;
const SIZE: usize = 4096;

// Within either ring.
const INDEX: usize = 2;
const ENTRIES: usize = 4;

const DEVICE_WRITES: u128 = 2;
const NO_INTERRUPT: u16 = 1;
const KEY_EVENT: u16 = 1;

pub struct Keyboard {
    transport: Transport,
    memory: DmaBuffer,
    /// How many used buffers have been read and offered again.
    taken: u16,
}

impl Keyboard {
    pub fn find() -> Result<Self, Error> {
        let device = Device::all().find(|device| device.pci_id() == Some(PCI_ID));
        let device =
            device.ok_or(Error::new("none of the console's devices is a virtio keyboard"))?;
        Ok(Self { transport: Transport::find(device)?, memory: DmaBuffer::new(SIZE)?, taken: 0 })
    }

    pub fn start(&mut self) -> Result<(), Error> {
        // Until then the device may hold queues that Linux has aimed at this TEE's addresses.
        if !self.transport.reset() {
            return Err(Error::new("the keyboard does not answer"));
        }
        let base = self.memory.address();
        self.taken = 0;
        self.memory.write(AVAILABLE, &NO_INTERRUPT.to_le_bytes());
        for number in 0..QUEUE_SIZE {
            let address = base + (EVENTS + usize::from(number) * EVENT_SIZE) as u64;
            let descriptor = u128::from(address) | (EVENT_SIZE as u128) << 64 | DEVICE_WRITES << 96;
            self.memory.write(DESCRIPTORS + usize::from(number) * 16, &descriptor.to_le_bytes());
            self.offer(number, number);
        }
        lull_sdk::start_dma()?;
        self.transport
            .start(QUEUE_SIZE, [DESCRIPTORS, AVAILABLE, USED].map(|part| base + part as u64))
    }

    /// Resets the device, and erases the keys that it has reported.
    pub fn stop(&mut self) {
        self.transport.reset();
        self.memory.write(0, &[0; SIZE]);
    }

    pub fn event(&mut self) -> Option<Event> {
        for _ in 0..QUEUE_SIZE {
            match u16::from_le_bytes(self.read(USED + INDEX)).wrapping_sub(self.taken) {
                0 => break,
                NEARLY_FULL.. => {
                    (0..NEARLY_FULL).for_each(|_| _ = self.take());
                    return Some(Event::Lost);
                }
                _ => match self.take() {
                    [KEY_EVENT, code, 0, 0] => return Some(Event::Up(code)),
                    [KEY_EVENT, code, ..] => return Some(Event::Down(code)),
                    _ => {}
                },
            }
        }
        None
    }

    /// Reads the next used buffer as a type, a code and two halves of a value, and offers it again.
    fn take(&mut self) -> [u16; 4] {
        let entry = USED + ENTRIES + usize::from(self.taken % QUEUE_SIZE) * 8;
        let number = u16::from_le_bytes(self.read(entry)) % QUEUE_SIZE;
        let event = u64::from_le_bytes(self.read(EVENTS + usize::from(number) * EVENT_SIZE));
        self.offer(self.taken.wrapping_add(QUEUE_SIZE), number);
        self.taken = self.taken.wrapping_add(1);
        self.transport.ring();
        [0, 16, 32, 48].map(|shift| (event >> shift) as u16)
    }

    fn offer(&mut self, position: u16, number: u16) {
        let entry = AVAILABLE + ENTRIES + usize::from(position % QUEUE_SIZE) * 2;
        self.memory.write(entry, &number.to_le_bytes());
        self.memory.write(AVAILABLE + INDEX, &position.wrapping_add(1).to_le_bytes());
    }

    fn read<const N: usize>(&self, offset: usize) -> [u8; N] {
        let mut bytes = [0; N];
        self.memory.read(offset, &mut bytes);
        bytes
    }
}
