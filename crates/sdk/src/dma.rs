//! Memory that this TEE's devices can reach.
//!
//! A device can change it at any moment, so no reference to it is ever made, and the allocator
//! keeps nothing in it.

use crate::machine::{cache, hvc};
use crate::{Error, boot_info};
use core::sync::atomic::{AtomicU64, Ordering};
use lull_abi::{Function, PAGE, Region, Status};

static USED: AtomicU64 = AtomicU64::new(0);

/// Lets this TEE's devices do DMA, which they cannot after a boot, a fault or a restart.
///
/// A restart does not reset a device. Stop whatever it was doing before you call this.
pub fn start_dma() -> Result<(), Error> {
    // SAFETY: devices reach only the DMA memory, which Rust's values are never in.
    let [status] = unsafe { hvc([Function::StartDma as u64]) };
    if status == Status::Done as u64 { Ok(()) } else { Err(Error::new("the SMMU does not answer")) }
}

/// A zeroed buffer on a page boundary. It is never freed, so make each at start-up and reuse it.
#[derive(Debug)]
pub struct DmaBuffer(Region);

impl DmaBuffer {
    /// Takes `size` bytes of the DMA memory: the last quarter of a TEE that owns a PCI device.
    pub fn new(size: usize) -> Result<Self, Error> {
        let (memory, used) = (boot_info().dma_memory, USED.load(Ordering::Relaxed));
        if size as u64 > memory.size - used {
            let message =
                "the TEE has no room for a DMA buffer; give it a PCI device and more memory";
            return Err(Error::with_code(Error::OUT_OF_MEMORY, message));
        }
        USED.store((used + size as u64).next_multiple_of(PAGE), Ordering::Relaxed);
        Ok(Self(Region::new(memory.start + used, size as u64)))
    }

    /// The address to give a device.
    pub fn address(&self) -> u64 {
        self.0.start
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.0.size as usize
    }

    /// Copies `bytes` in at `offset`, where a device sees them even if it does not snoop caches.
    ///
    /// # Panics
    ///
    /// If they do not fit.
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        let part = self.part(offset, bytes.len());
        // A stale line must not be written back over what the device has put beside these bytes.
        cache::flush(part);
        // SAFETY: the range lies inside the buffer, which no reference points into.
        unsafe {
            core::ptr::copy_nonoverlapping(bytes.as_ptr(), part.start as *mut u8, bytes.len())
        };
        cache::flush(part);
    }

    /// Copies out what is at `offset`, and panics like [`Self::write`].
    pub fn read(&self, offset: usize, bytes: &mut [u8]) {
        let part = self.part(offset, bytes.len());
        cache::flush(part);
        // SAFETY: as above; and any bytes will do.
        unsafe {
            crate::window::copy_once(part.start as *const u8, bytes.as_mut_ptr(), bytes.len())
        };
    }

    #[track_caller]
    fn part(&self, offset: usize, size: usize) -> Region {
        let part = Region::new(self.0.start.saturating_add(offset as u64), size as u64);
        assert!(self.0.contains(part), "{size} bytes at {offset:#x} are outside the DMA buffer");
        part
    }
}
