//! Passes PCI functions between Linux and the TEEs that borrow them.
//!
//! No stage 2 changes: a function's BARs move to addresses that only its borrower maps. Only the
//! borrower ends a loan, even after a fault, a restart or a reset, since only it can scrub them.

use crate::cpu::{self, Registers};
use crate::{dma, system, vm, watch};
use lull_abi::{Function, MAX_DEVICES, PAGE, Status, VmId};
use lull_policy::calls::Caller;
use lull_policy::loan::{self, Access, Setup, Verdict};
use lull_policy::pci;
use lull_policy::tees::Leave;
use lull_policy::trap::Syndrome;
use lull_policy::watch::Write;
use spin::Mutex;

/// How Linux had set each function up. Held for every access to one's configuration space.
static LINUXS: Mutex<[Setup; MAX_DEVICES]> = Mutex::new([Setup::OFF; MAX_DEVICES]);

/// Answers [`Function::Lend`].
pub fn lend(id: VmId) -> Status {
    if vm::caller(id) == Caller::Borrower { hand_over(id, id) } else { Status::InvalidArgument }
}

/// Answers a borrower. Returns how its turn ends, if Linux must be told.
pub fn call(id: VmId, registers: &mut Registers) -> Option<Leave> {
    let is_wanted = registers.function() == Function::Borrow as u32;
    let (status, tells) = if is_wanted {
        // Waits for a hand-over that is under way.
        let _guard = LINUXS.lock();
        let is_lent = dma::is_lent(id);
        (if is_lent { Status::Done } else { Status::NothingToDo }, !is_lent && registers.x[1] != 0)
    } else {
        (hand_over(id, VmId::LINUX), true)
    };
    registers.x[0] = status as u64;
    tells.then_some(Leave::Loan { is_wanted })
}

fn hand_over(borrower: VmId, to: VmId) -> Status {
    let mut linuxs = LINUXS.lock();
    if dma::is_lent(borrower) == (to == borrower) {
        return Status::Done;
    } else if !dma::hand_over(borrower, to) {
        return Status::Stopped;
    }
    let loans = system().loans.iter().zip(&mut *linuxs);
    for (loan, linuxs) in loans.filter(|(loan, _)| u64::from(loan.borrower) == borrower.number()) {
        let mut setup = *linuxs;
        if to == borrower {
            *linuxs = watch::read_header(loan.page).map_or(Setup::OFF, |header| Setup::of(&header));
            setup = Setup::lent(loan.bars);
        }
        for (offset, word) in setup.writes() {
            watch::make(Write { address: loan.page + offset, size: 4, value: word.into() });
        }
    }
    Status::Done
}

/// Handles the abort that Linux has just taken, if it is an access to a borrowed function.
pub fn emulate(linux: &mut Registers, exit: Syndrome) -> Option<()> {
    let (register, size) = exit.unmapped_access()?;
    let address = cpu::faulting_address(exit)?;
    let loan = system().loans.iter().find(|loan| loan.page == address - address % PAGE)?;
    let borrower = VmId::new(loan.borrower.into()).filter(|&id| id != VmId::LINUX)?;
    let written = exit.is_write().then(|| linux.low_bytes(register, size));
    let access = Access { offset: address % PAGE, size, written };
    let write = Write { address, size, value: written.unwrap_or(0) };

    let _guard = LINUXS.lock();
    let header = || watch::read_header(loan.page).unwrap_or(pci::ABSENT);
    let mut word = u32::MAX;
    match loan::decide(access, dma::is_lent(borrower), header, system().watched.pci_reserved) {
        Verdict::Abort => return None,
        Verdict::Absent => {}
        Verdict::Deny => vm::note(VmId::LINUX, format_args!("denied to Linux: {write}, in a loan")),
        Verdict::Make if written.is_some() => watch::make(write),
        Verdict::Make => {
            word = watch::read_word(address & !3).unwrap_or(word) >> (8 * (address % 4))
        }
    }
    let value = word & (u32::MAX >> (32 - 8 * size));
    linux.complete(written.is_none().then_some(register), value.into());
    Some(())
}
