//! The instructions that matter to caches and TLBs.

/// A system register, by its `op0`, `op1`, `CRn`, `CRm` and `op2`.
pub(crate) const fn register(op0: u16, op1: u16, crn: u16, crm: u16, op2: u16) -> u16 {
    op0 << 14 | op1 << 11 | crn << 7 | crm << 3 | op2
}

/// One of them.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[expect(missing_docs, reason = "Arm's names say it")]
pub enum Instruction {
    DcCivac,
    DcZva,
    Ic {
        is_broadcast: bool,
    },
    TlbiOfEl2,
    /// Of every VM.
    TlbiOfGuests {
        is_broadcast: bool,
    },
    /// Of the VM that is loaded.
    TlbiOfVm,
    Msr(u16),
    Dsb,
    Isb,
    Sev,
    Eret,
    Hvc,
    Smc,
    Exclusive,
    /// Maintenance that the model does not know.
    Unknown,
}

impl Instruction {
    /// Also returns the number of the register whose value it needs, or 31.
    pub fn decode(encoding: u32) -> Option<(Self, usize)> {
        let field = |shift: u32, bits: u32| (encoding >> shift & ((1 << bits) - 1)) as u16;
        let plain = match encoding {
            0xd69f_03e0 => Some(Self::Eret),
            0xd503_209f => Some(Self::Sev),
            _ if encoding & 0xffe0_001f == 0xd400_0002 => Some(Self::Hvc),
            _ if encoding & 0xffe0_001f == 0xd400_0003 => return Some((Self::Smc, 0)),
            // Only a `DSB` that waits for both loads and stores completes maintenance.
            _ if encoding & 0xffff_f3ff == 0xd503_339f => Some(Self::Dsb),
            _ if encoding & 0xffff_f0ff == 0xd503_30df => Some(Self::Isb),
            _ if encoding & 0x3f80_0000 == 0x0800_0000 => Some(Self::Exclusive),
            _ => None,
        };
        if plain.is_some() || encoding >> 21 != 0b110_1010_1000 {
            return plain.map(|instruction| (instruction, 31));
        }
        let instruction = match (field(19, 2), field(16, 3), field(12, 4), field(8, 4), field(5, 3))
        {
            // Hints and changes to PSTATE, then `AT`.
            (0, ..) | (1, _, 7, 8, _) => return None,
            (1, 3, 7, 14, 1) => Self::DcCivac,
            (1, 3, 7, 4, 1) => Self::DcZva,
            (1, 0, 7, crm @ (1 | 5), 0) => Self::Ic { is_broadcast: crm == 1 },
            (1, 4, 8, 3 | 7, 0) => Self::TlbiOfEl2,
            (1, 4, 8, crm @ (3 | 7), 4) => Self::TlbiOfGuests { is_broadcast: crm == 3 },
            (1, 0, 8, 3 | 7, 0) => Self::TlbiOfVm,
            (1, ..) => Self::Unknown,
            _ => Self::Msr(field(5, 16)),
        };
        Some((instruction, field(0, 5).into()))
    }
}
