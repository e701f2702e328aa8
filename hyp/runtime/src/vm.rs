//! What the runtime keeps for each VM, and the traps that all TEEs share.

use crate::cpu::Registers;
use crate::dma;
use core::fmt::{Arguments, Write};
use core::sync::atomic::{AtomicU64, Ordering};
use lull_abi::{ExitCause, Function, LOG_CHUNK, MAX_VMS, Status, UID, VmId};
use lull_policy::calls::Caller;
use lull_policy::fault::{Cause, Fault};
use lull_policy::firmware::{NOT_SUPPORTED, SMCCC_1_1, SMCCC_VERSION};
use lull_policy::log::{Log, MARK};
use lull_policy::tees::Tees;
use lull_policy::trap::Trap;
use spin::mutex::SpinMutex;
use spin::{Mutex, MutexGuard};
use zerocopy::IntoBytes;

/// Held for a few dozen instructions at a time, and never while a guest runs.
pub static TEES: SpinMutex<Tees> = SpinMutex::new(Tees::EMPTY);

/// Ticket locks, so that a TEE cannot starve a core of Linux's by logging in a loop.
static LOGS: [Mutex<Log>; MAX_VMS] = [const { Mutex::new(Log::EMPTY) }; MAX_VMS];

/// A cache line each, so that TEEs on different cores share none.
#[repr(align(64))]
struct Exits([AtomicU64; ExitCause::COUNT]);

static EXITS: [Exits; MAX_VMS] =
    [const { Exits([const { AtomicU64::new(0) }; ExitCause::COUNT]) }; MAX_VMS];

/// The kind of the TEE `id`, for the table of hypercalls.
pub fn caller(id: VmId) -> Caller {
    Caller::of(&crate::system().vms[id.index()])
}

/// A VM's log. Linux's is the hypervisor's own.
pub fn log(id: VmId) -> MutexGuard<'static, Log> {
    LOGS[id.index()].lock()
}

/// Adds a line from the hypervisor to a VM's log.
#[cold]
pub fn note(id: VmId, message: Arguments) {
    let mut log = log(id);
    log.end_line();
    let _ = writeln!(log, "{MARK} {message}");
}

#[inline(always)]
pub fn count_exit(id: VmId, cause: ExitCause) {
    EXITS[id.index()].0[cause as usize].fetch_add(1, Ordering::Relaxed);
}

pub fn exits(id: VmId, cause: ExitCause) -> u64 {
    let replies = if cause == ExitCause::Hvc { TEES.lock().replies(id) } else { 0 };
    EXITS[id.index()].0[cause as usize].load(Ordering::Relaxed).wrapping_add(replies)
}

/// A TEE has faulted, and its log says why.
pub struct Faulted;

#[cold]
pub fn fault(id: VmId, fault: Fault) -> Faulted {
    note(id, format_args!("fault: {fault}"));
    dma::block(id);
    Faulted
}

/// Handles a trap that is not part of a TEE's own protocol.
#[cold]
#[inline(never)]
pub fn handle_tee_trap(id: VmId, registers: &mut Registers, trap: Trap) -> Result<(), Faulted> {
    match trap {
        Trap::Hvc => return handle_tee_call(id, registers),
        Trap::Smc => {
            registers.skip_instruction();
            answer_unknown_call(registers);
        }
        Trap::HiddenRegister(target) => registers.complete(target, 0),
        Trap::Undefined => registers.inject_last_fault(),
        Trap::Abort => return Err(fault(id, registers.last_fault())),
        Trap::SError => return Err(fault(id, Fault { cause: Cause::SError, pc: registers.pc })),
        Trap::Interrupt => {}
    }
    Ok(())
}

fn handle_tee_call(id: VmId, registers: &mut Registers) -> Result<(), Faulted> {
    match caller(id).permitted(registers.function()) {
        Some(Function::Uid) => registers.set(0, &UID.map(u64::from)),
        Some(Function::Abort) => return Err(fault(id, Fault::reported(registers.get(1)))),
        Some(Function::StartDma) => registers.x[0] = dma::start(id) as u64,
        Some(Function::WriteLog) => {
            let words: [u64; LOG_CHUNK / 8] = registers.get(2);
            let text = words.as_bytes().get(..registers.x[1] as usize);
            log(id).append_from_guest(text.unwrap_or_default());
            registers.x[0] = text.map_or(Status::InvalidArgument, |_| Status::Done) as u64;
        }
        _ => answer_unknown_call(registers),
    }
    Ok(())
}

/// No call of a TEE's ever reaches the firmware.
fn answer_unknown_call(registers: &mut Registers) {
    let result = if registers.function() == SMCCC_VERSION { SMCCC_1_1 } else { NOT_SUPPORTED };
    registers.x[0] = result as u64;
}
