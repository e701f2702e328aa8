//! Decodes why a guest left for EL2.

use lull_abi::ExitCause;

pub(crate) const CLASS_SHIFT: u32 = 26;
pub(crate) const UNKNOWN: u64 = 0x00;
const WAIT: u64 = 0x01;
const FP_ACCESS: u64 = 0x07;
const HVC: u64 = 0x16;
const SMC: u64 = 0x17;
const SYSTEM_REGISTER: u64 = 0x18;
/// From a lower exception level. The class after each is the same abort from the current one.
pub(crate) const INSTRUCTION_ABORT: u64 = 0x20;
pub(crate) const DATA_ABORT: u64 = 0x24;
const PC_ALIGNMENT: u64 = 0x22;
const SP_ALIGNMENT: u64 = 0x26;
const SERROR: u64 = 0x2f;
const BREAKPOINT: u64 = 0x3c;
/// The architecture gives an interrupt no syndrome, and this class no meaning.
const INTERRUPT: u64 = 0x3f;

pub(crate) const WRITE: u64 = 1 << 6;
const TABLE_WALK: u64 = 1 << 7;
const FAULT_KIND: u64 = 0b11_1100;
const TRANSLATION_FAULT: u64 = 0b00_0100;
const PERMISSION_FAULT: u64 = 0b00_1100;
const CACHE_MAINTENANCE: u64 = 1 << 8;
const SIGN_EXTENDS: u64 = 1 << 21;
const DESCRIBES_ACCESS: u64 = 1 << 24;

/// The value of an `ESR_ELx`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Syndrome(pub u64);

/// What a guest did.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Trap {
    /// An `HVC`. The PC is already past it.
    Hvc,
    /// An `SMC`. The PC is still at it.
    Smc,
    /// It was interrupted by an IRQ or FIQ.
    Interrupt,
    /// It caused an asynchronous abort.
    SError,
    /// Stage 2 refused an access.
    Abort,
    /// It used a register that reads as zero and ignores writes; a read names its target.
    HiddenRegister(Option<usize>),
    /// It used a register or instruction that it does not have.
    Undefined,
}

impl Trap {
    /// The counter for this exit.
    pub fn cause(self) -> ExitCause {
        match self {
            Self::Hvc => ExitCause::Hvc,
            Self::Smc => ExitCause::Smc,
            Self::Interrupt => ExitCause::Interrupt,
            Self::Abort => ExitCause::Abort,
            Self::HiddenRegister(_) | Self::Undefined => ExitCause::Register,
            Self::SError => ExitCause::Other,
        }
    }
}

impl Syndrome {
    /// Stands for an IRQ or FIQ.
    pub const INTERRUPT: Self = Self(INTERRUPT << CLASS_SHIFT);
    /// Stands for any SError.
    pub const SERROR: Self = Self(SERROR << CLASS_SHIFT);

    /// A quick test for [`Trap::Hvc`].
    pub fn is_hvc(self) -> bool {
        self.class() == HVC
    }

    /// A quick test for [`Trap::Smc`].
    pub fn is_smc(self) -> bool {
        self.class() == SMC
    }

    /// Whether it is a `WFI`, where those are trapped.
    pub fn is_wait(self) -> bool {
        self.class() == WAIT
    }

    pub(crate) fn class(self) -> u64 {
        self.field(CLASS_SHIFT, 6)
    }

    fn field(self, shift: u32, bits: u32) -> u64 {
        (self.0 >> shift) & ((1 << bits) - 1)
    }

    /// Decodes an exit.
    pub fn trap(self) -> Trap {
        match self.class() {
            HVC => Trap::Hvc,
            SMC => Trap::Smc,
            INTERRUPT => Trap::Interrupt,
            SERROR => Trap::SError,
            INSTRUCTION_ABORT | DATA_ABORT => Trap::Abort,
            SYSTEM_REGISTER if self.is_hidden_register() => {
                let is_read = self.field(0, 1) == 1;
                Trap::HiddenRegister(is_read.then_some(self.field(5, 5) as usize))
            }
            _ => Trap::Undefined,
        }
    }

    /// Debug, PMU, MPAM and auxiliary control registers, which start-up code expects to find.
    fn is_hidden_register(self) -> bool {
        let (op0, op1, crn, crm, op2) = self.system_register();
        let debug = op0 == 2;
        let pmu = matches!((op0, op1, crn, crm), (3, 0 | 3, 9, 12..=14) | (3, 3, 14, 8..=15));
        let auxiliary_control = (op0, op1, crn, crm, op2) == (3, 0, 1, 0, 1);
        let mpam_label = (op0, op1, crn, crm) == (3, 0, 10, 5);
        debug || pmu || mpam_label || auxiliary_control
    }

    fn system_register(self) -> (u64, u64, u64, u64, u64) {
        (
            self.field(20, 2),
            self.field(14, 3),
            self.field(10, 4),
            self.field(1, 4),
            self.field(17, 3),
        )
    }

    /// For a read of an ID register: its target, and the register's `CRm` and `op2`.
    pub fn identity_read(self) -> Option<(usize, (u64, u64))> {
        let (3, 0, 0, crm @ 1..=7, op2) = self.system_register() else { return None };
        let is_read = self.class() == SYSTEM_REGISTER && self.field(0, 1) == 1;
        is_read.then_some((self.field(5, 5) as usize, (crm, op2)))
    }

    /// Whether `HPFAR_EL2` holds the page of this abort. It does not on a permission fault.
    pub fn has_physical_address(self) -> bool {
        self.0 & FAULT_KIND == TRANSLATION_FAULT || self.is_table_walk()
    }

    /// The register and the size in bytes of a plain store to a read-only page. The hardware
    /// describes no store of a pair or a vector, and none that also changes its base register.
    pub fn refused_store(self) -> Option<(usize, u8)> {
        self.plain_access(PERMISSION_FAULT).filter(|_| self.is_write())
    }

    /// The same for a plain load or store at an address where nothing is mapped.
    pub fn unmapped_access(self) -> Option<(usize, u8)> {
        self.plain_access(TRANSLATION_FAULT).filter(|_| self.0 & SIGN_EXTENDS == 0)
    }

    fn plain_access(self, fault: u64) -> Option<(usize, u8)> {
        let relevant = DESCRIBES_ACCESS | CACHE_MAINTENANCE | TABLE_WALK | FAULT_KIND;
        (self.class() == DATA_ABORT && self.0 & relevant == DESCRIBES_ACCESS | fault)
            .then(|| (self.field(16, 5) as usize, 1 << self.field(22, 2)))
    }

    /// Whether a data abort came from a write.
    pub fn is_write(self) -> bool {
        self.0 & WRITE != 0
    }

    /// Whether the abort came from reading the guest's own page tables.
    pub fn is_table_walk(self) -> bool {
        self.0 & TABLE_WALK != 0
    }

    /// Whether this is an abort, and so comes with an address.
    pub fn is_abort(self) -> bool {
        matches!(self.class() & !1, INSTRUCTION_ABORT | DATA_ABORT)
    }

    /// A few words for a log.
    pub fn describe(self) -> &'static str {
        match self.class() {
            _ if self.is_abort() && self.is_table_walk() => "forbidden page table walk",
            class if class & !1 == INSTRUCTION_ABORT => "forbidden instruction fetch",
            class if class & !1 == DATA_ABORT && self.is_write() => "forbidden write",
            class if class & !1 == DATA_ABORT => "forbidden read",
            UNKNOWN | FP_ACCESS | SYSTEM_REGISTER => "undefined instruction",
            PC_ALIGNMENT | SP_ALIGNMENT => "misaligned PC or stack",
            BREAKPOINT => "breakpoint instruction",
            _ => "unexpected exception",
        }
    }
}
