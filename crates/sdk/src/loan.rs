//! Taking from Linux the devices that the manifest's `borrows` names, and giving them back.
//!
//! A borrower holds them at boot, and still does after a fault or a restart. So its start-up code
//! must check [`is_held`], scrub the devices and call [`give_back`].

use crate::Error;
use crate::machine::hvc;
use lull_abi::{Function, Status};

/// Whether this TEE has the devices now. If not, it must leave their registers alone.
pub fn is_held() -> bool {
    call(Function::Borrow, false) == Ok(Status::Done)
}

/// Waits until Linux has lent the devices. They are in whatever state it chose to leave them, and
/// have no interrupts. Reset them before [`start_dma`](crate::start_dma), at each loan.
pub fn borrow() -> Result<(), Error> {
    while call(Function::Borrow, true)? != Status::Done {}
    Ok(())
}

/// Hands the devices to Linux, with all that is in them. Do it before the request ends, or Linux
/// takes this TEE to have crashed, and restarts it.
pub fn give_back() -> Result<(), Error> {
    call(Function::GiveBack, false).map(drop)
}

fn call(function: Function, asks: bool) -> Result<Status, Error> {
    // SAFETY: only the devices' registers, the windows and the DMA memory change meanwhile.
    let [status, _] = unsafe { hvc([function as u64, asks.into()]) };
    match Status::try_from(status as i64) {
        Ok(status @ (Status::Done | Status::NothingToDo)) => Ok(status),
        Ok(Status::Stopped) => Err(Error::new("the SMMU does not answer")),
        _ => Err(Error::with_code(Error::DENIED, "the manifest gives this TEE no `borrows`")),
    }
}
