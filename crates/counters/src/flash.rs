//! What the counters need of a flash chip.

use alloc::{vec, vec::Vec};

/// Two sectors of NOR flash, one after the other.
///
/// Offsets and lengths are multiples of 8. An operation has lasted once it returns.
pub trait Flash {
    /// The bytes in a sector: a multiple of 4 KiB.
    fn sector_size(&self) -> usize;

    /// Fills `bytes` from `offset` on.
    fn read(&mut self, offset: usize, bytes: &mut [u8]);

    /// Clears the bits that are clear in `bytes`. No bit that is clear already is set in `bytes`.
    fn program(&mut self, offset: usize, bytes: &[u8]) -> Result<(), FlashError>;

    /// Sets every bit of the sector that starts at `offset`.
    fn erase(&mut self, offset: usize) -> Result<(), FlashError>;
}

/// How a chip fails.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum FlashError {
    #[error("the counters' flash does not answer")]
    Timeout,
    #[error("the counters' flash is write-protected or worn out: its status is {status:#x}")]
    Refused { status: u32 },
    #[error("the counters' flash is worn out: offset {offset:#x} does not keep what is written")]
    Worn { offset: usize },
}

impl<F: Flash + ?Sized> Flash for &mut F {
    fn sector_size(&self) -> usize {
        (**self).sector_size()
    }

    fn read(&mut self, offset: usize, bytes: &mut [u8]) {
        (**self).read(offset, bytes);
    }

    fn program(&mut self, offset: usize, bytes: &[u8]) -> Result<(), FlashError> {
        (**self).program(offset, bytes)
    }

    fn erase(&mut self, offset: usize) -> Result<(), FlashError> {
        (**self).erase(offset)
    }
}

/// The bytes of both sectors in memory, for tests and for tools on the host.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct MemoryFlash(pub Vec<u8>);

impl Default for MemoryFlash {
    /// A new chip with the sectors of QEMU's.
    fn default() -> Self {
        Self(vec![0xff; 2 * crate::cfi::SECTOR_SIZE])
    }
}

impl Flash for MemoryFlash {
    fn sector_size(&self) -> usize {
        self.0.len() / 2
    }

    fn read(&mut self, offset: usize, bytes: &mut [u8]) {
        bytes.copy_from_slice(&self.0[offset..][..bytes.len()]);
    }

    fn program(&mut self, offset: usize, bytes: &[u8]) -> Result<(), FlashError> {
        self.0[offset..][..bytes.len()].iter_mut().zip(bytes).for_each(|(old, new)| *old &= new);
        Ok(())
    }

    fn erase(&mut self, offset: usize) -> Result<(), FlashError> {
        let size = self.sector_size();
        self.0[offset..][..size].fill(0xff);
        Ok(())
    }
}
