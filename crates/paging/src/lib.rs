//! Builds AArch64 translation tables with a 4 KiB granule, in memory that the caller provides.
//!
//! Mappings are only ever added, so there is no break-before-make and no invalidation here.
//! `aarch64-paging` cannot do this job: a 40-bit stage 2 on a Cortex-A53 must start from two
//! concatenated tables.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "tables")]
mod descriptor;
pub mod registers;
#[cfg(feature = "tables")]
mod tables;

#[cfg(feature = "tables")]
pub use {descriptor::Access, tables::*};

/// How many bits a physical address has. Every supported core has at least this many.
pub const PHYSICAL_BITS: u32 = 40;

/// A kind of address space.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Regime {
    /// The hypervisor's own: 48 bits, so that the runtime can lie above every physical address.
    El2,
    /// A guest's physical addresses.
    Stage2,
    /// A TEE's own stage 1: 1 GiB, which holds all that a TEE can see.
    Tee,
}

impl Regime {
    pub(crate) const fn address_bits(self) -> u32 {
        match self {
            Self::El2 => 48,
            Self::Stage2 => PHYSICAL_BITS,
            Self::Tee => 30,
        }
    }
}
