//! The mailbox of the Raspberry Pi's firmware, through which the loader reads the OTP's key.

use crate::error::Error;
use crate::memory::Memory;
use lull_abi::{PAGE, Region};
use lull_arch::registers::*;
use lull_arch::{cache, dsb, isb};
use lull_keys::Secret;
use lull_keys::otp::{self, Mailbox, Message};
use lull_paging::Access;

const READ: u64 = 0x00;
const READ_STATUS: u64 = 0x18;
const WRITE: u64 = 0x20;
const WRITE_STATUS: u64 = 0x38;
const FULL: u32 = 1 << 31;
const EMPTY: u32 = 1 << 30;
const PROPERTY_CHANNEL: u32 = 8;

/// The GPU sees the first GiB of RAM here, past its own cache, and no other RAM.
const GPU_RAM: Region = Region::new(0xc000_0000, 1 << 30);
const PATIENCE_SECONDS: u64 = 1;

/// It has its cache lines to itself, so that no other write brings them back.
#[repr(align(128))]
struct Buffer(Message);
/// In the loader's memory, which is wiped.
static mut BUFFER: Buffer = Buffer([0; _]);

pub fn device_secret(memory: &mut Memory, address: u64) -> Result<Option<Secret>, Error> {
    memory.map(Region::new(address, 1).rounded_out(PAGE), Access::Device)?;
    otp::take_key(&mut Registers(address)).map_err(|error| match error {
        otp::Error::Withheld => Error::OtpWithheld,
        otp::Error::Unlocked => Error::OtpUnlocked,
    })
}

/// The address of the mailbox's registers, which are mapped.
struct Registers(u64);

impl Registers {
    fn read(&self, offset: u64) -> u32 {
        // SAFETY: the register is mapped, and nothing else uses the mailbox yet.
        unsafe { ((self.0 + offset) as *const u32).read_volatile() }
    }
}

impl Mailbox for Registers {
    fn exchange(&mut self, message: Message) -> Option<Message> {
        // SAFETY: this only takes the field's address.
        let buffer = unsafe { &raw mut BUFFER.0 };
        let place = Region::new(buffer as u64, size_of::<Message>() as u64);
        if place.end() > GPU_RAM.size {
            return None;
        }
        let letter = (GPU_RAM.start + place.start) as u32 | PROPERTY_CHANNEL;
        // SAFETY: there is one core, and no reference to the buffer.
        unsafe { buffer.write_volatile(message) };
        cache::flush(place);

        wait(|| self.read(WRITE_STATUS) & FULL == 0)?;
        // SAFETY: the register is mapped, and the firmware writes only the buffer.
        unsafe { ((self.0 + WRITE) as *mut u32).write_volatile(letter) };
        dsb();
        // Answers to earlier boot code may come first.
        wait(|| self.read(READ_STATUS) & EMPTY == 0 && self.read(READ) == letter)?;
        // The core may have fetched the old lines again meanwhile.
        cache::flush(place);
        // SAFETY: as for the write, and the firmware has finished with it.
        Some(unsafe { buffer.read_volatile() })
    }
}

fn wait(mut is_ready: impl FnMut() -> bool) -> Option<()> {
    let now = || {
        isb();
        CNTPCT_EL0.get()
    };
    let deadline = now() + PATIENCE_SECONDS * CNTFRQ_EL0.get();
    while !is_ready() {
        if now() > deadline {
            return None;
        }
    }
    Some(())
}
