//! What becomes of Linux's write to a page that it can only read.

use crate::pci::{self, Header};
use core::fmt;
use lull_abi::{Event, PAGE, Region, VmId};
use lull_handoff::{Watch, Watched};

/// One store.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Write {
    /// Its physical address.
    pub address: u64,
    /// 1, 2, 4 or 8 bytes.
    pub size: u8,
    /// What is stored, zero-extended.
    pub value: u64,
}

/// What to do about a write.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Verdict<'a> {
    /// It is not to a watched page, or is not aligned. Linux gets an abort.
    Abort,
    /// This rule forbids it. Linux goes on as if it had been made.
    Deny(&'a Watch),
    /// Make `write`; but first let the TEE in `question`, if there is one, refuse it.
    Make { write: Write, question: Option<Question<'a>> },
}

/// What a TEE is asked about a write.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Question<'a> {
    /// The TEE.
    pub watcher: VmId,
    /// What it is told.
    pub event: Event,
    /// The rule that names it.
    pub watch: &'a Watch,
}

/// Decides about `write`. `read_header` reads the PCI configuration page at an address.
pub fn decide(watched: &Watched, write: Write, read_header: impl Fn(u64) -> Header) -> Verdict<'_> {
    let bytes = Region::new(write.address, write.size.into());
    let is_watched = watched.pages.iter().any(|pages| pages.size > 0 && pages.contains(bytes));
    if !is_watched || !write.address.is_multiple_of(bytes.size) {
        return Verdict::Abort;
    }
    let (mut made, mut question) = (write, None);
    for watch in watched.watches.iter().filter(|watch| watch.registers.overlaps(bytes)) {
        let is_allowed = match watch.kind {
            Watch::FILTER if watch.fixed_bits == 0 => true,
            Watch::FILTER => {
                // Buses differ in what a narrow write puts in the other bits, so it is widened.
                made.size = 4;
                let is_one_register = write.size <= 4 && write.address.is_multiple_of(4);
                is_one_register && write.value as u32 & watch.fixed_bits == watch.fixed_value
            }
            Watch::PCI_CONFIGURATION => {
                let offset = write.address % PAGE;
                let header = read_header(write.address - offset);
                pci::allows(&header, offset, write.size, write.value, watched.pci_reserved)
            }
            _ => false,
        };
        if !is_allowed {
            return Verdict::Deny(watch);
        }
        question = question.or(Some(watch).filter(|watch| watch.watcher != 0));
    }
    Verdict::Make { write: made, question: question.and_then(|watch| Question::new(watch, made)) }
}

impl<'a> Question<'a> {
    fn new(watch: &'a Watch, Write { address, size, value }: Write) -> Option<Self> {
        let (device, offset) =
            (watch.watchers_index as u8, address.wrapping_sub(watch.base) as u32);
        let event = Event::Write { device, offset, size, value };
        Some(Self { watcher: VmId::new(watch.watcher.into())?, event, watch })
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-byte write of {:#x} to {:#x}", self.size, self.value, self.address)
    }
}
