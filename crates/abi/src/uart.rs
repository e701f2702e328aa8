//! How to send a byte on a UART that somebody else has set up.

use crate::{PAGE, Region};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// A UART's transmitter.
#[derive(Clone, Copy, Debug, Eq, PartialEq, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Uart {
    /// The register that takes a byte.
    pub data: u64,
    /// The register that says whether there is room for one. It is in the same page.
    pub status: u64,
    room_mask: u16,
    room_value: u16,
    /// How many bytes an access must have: 1 or 4.
    pub width: u32,
}

impl Uart {
    /// That of a machine whose console Lull cannot drive. Nothing is sent.
    pub const NONE: Self = Self { data: 0, status: 0, room_mask: 0, room_value: 0, width: 0 };

    const fn with_full_flag(data: u64, status: u64, bit: u32) -> Self {
        Self { data, status, room_mask: 1 << bit, room_value: 0, width: 4 }
    }

    /// Arm's PL011 at `base`.
    pub const fn pl011(base: u64) -> Self {
        Self::with_full_flag(base, base + 0x18, 5)
    }

    /// Cadence's UART at `base`.
    pub const fn cadence(base: u64) -> Self {
        Self::with_full_flag(base + 0x30, base + 0x2c, 4)
    }

    /// The i.MX UART at `base`.
    pub const fn imx(base: u64) -> Self {
        Self::with_full_flag(base + 0x40, base + 0xb4, 4)
    }

    /// An 8250 at `base`, whose registers are `1 << shift` bytes apart.
    pub const fn ns8250(base: u64, shift: u32) -> Self {
        const LINE_STATUS: u64 = 5;
        const HAS_ROOM: u16 = 1 << 5;
        let (status, width) = (base + (LINE_STATUS << shift), if shift < 2 { 1 } else { 4 });
        Self { data: base, status, room_mask: HAS_ROOM, room_value: HAS_ROOM, width }
    }

    /// Whether both registers are in [`Self::page`].
    pub fn is_in_one_page(self) -> bool {
        self.data / PAGE == self.status / PAGE
    }

    /// Whether this value of the status register allows a byte to be written.
    pub const fn has_room(self, status: u32) -> bool {
        status as u16 & self.room_mask == self.room_value
    }

    /// The page that holds its registers.
    pub fn page(self) -> Region {
        Region::new(self.data, 1).rounded_out(PAGE)
    }
}
