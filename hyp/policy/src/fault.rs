//! What the log says when a guest does something that it may not.

use crate::trap::Syndrome;
use core::fmt;
use lull_abi::AbortKind;

/// What went wrong, and where.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Fault {
    /// What went wrong.
    pub cause: Cause,
    /// The instruction that did it.
    pub pc: u64,
}

/// What went wrong.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Cause {
    /// `address` is the virtual address of an abort; `physical` the guest's physical one, if known.
    Exception {
        syndrome: Syndrome,
        address: u64,
        physical: Option<u64>,
    },
    Panic,
    SError,
    Watchdog,
    BrokenProtocol,
    Reset,
    PoweredOff,
}

impl Fault {
    /// A TEE's own report: the arguments of [`Function::Abort`](lull_abi::Function::Abort).
    pub fn reported([kind, syndrome, pc, address]: [u64; 4]) -> Self {
        let cause = match AbortKind::try_from(kind) {
            Ok(AbortKind::Exception) => {
                Cause::Exception { syndrome: Syndrome(syndrome), address, physical: None }
            }
            Ok(AbortKind::Panic) | Err(_) => Cause::Panic,
        };
        Self { cause, pc }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.cause {
            Cause::Exception { syndrome, .. } => syndrome.describe(),
            Cause::Panic => "panic",
            Cause::SError => "asynchronous abort",
            Cause::Watchdog => "watchdog: it did not yield to an interrupt in time",
            Cause::BrokenProtocol => "unexpected return to the dispatcher",
            Cause::Reset => "it asked for a reset",
            Cause::PoweredOff => "it powered itself off",
        };
        write!(f, "{cause}, pc {:#x}", self.pc)?;
        let Cause::Exception { syndrome, address, physical } = self.cause else { return Ok(()) };
        if syndrome.is_abort() {
            write!(f, ", address {address:#x}")?;
        }
        if let Some(physical) = physical {
            write!(f, ", physical {physical:#x}")?;
        }
        write!(f, ", esr {:#x}", syndrome.0)
    }
}
