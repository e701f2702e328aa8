//! One turn of a TEE that speaks Lull's own protocol.

use crate::cpu::{self, Core, Registers, Vcpu};
use crate::loans;
use crate::vm::{self, TEES};
use crate::watchdog::Watchdog;
use lull_abi::{ExitCause, Function, MAX_VMS, VmId};
use lull_policy::fault::{Cause, Fault};
use lull_policy::tees::{Answer, Entry, Leave};
use lull_policy::trap::{Syndrome, Trap};
use spin::mutex::SpinMutex;

/// [`TEES`] lets one core in at a time, so nobody ever waits for these locks.
static VCPUS: [SpinMutex<Vcpu>; MAX_VMS] = [const { SpinMutex::new(Vcpu::BLANK) }; MAX_VMS];

/// Runs `id` if `entry` allows it, and returns what to tell Linux.
#[inline(always)]
pub fn run(core: &mut Core, id: VmId, entry: Entry) -> Answer {
    run_with(
        core,
        id,
        entry,
        #[inline(always)]
        |core, registers| take_turn(core, id, registers),
    )
}

/// Like [`run`], for a watcher that Linux cannot resume, since it is in the middle of a store.
pub fn run_to_the_end(core: &mut Core, id: VmId, entry: Entry) -> Answer {
    // The clock starts at once: inside an interrupt handler, Linux may get no other interrupt.
    run_with(core, id, entry, |&core, registers| carry_on(core, id, registers, Trap::Interrupt))
}

#[inline(always)]
fn run_with(
    core: &mut Core,
    id: VmId,
    entry: Entry,
    turn: impl FnOnce(&usize, &mut Registers) -> Leave,
) -> Answer {
    let inbox = match entry {
        Ok(inbox) => inbox,
        Err(refusal) => return refusal,
    };
    let mut vcpu = VCPUS[id.index()].lock();
    if let Some(answer) = inbox {
        vcpu.registers.answer(answer);
    }
    let reason = if cpu::serror_pending() { Leave::Preempted } else { core.lend(&mut vcpu, turn) };
    drop(vcpu);
    TEES.lock().leave(id, reason)
}

#[inline(always)]
fn take_turn(core: &usize, id: VmId, registers: &mut Registers) -> Leave {
    let exit = cpu::run_tee(registers);
    match reply(id, registers, exit) {
        Some(reply) => reply,
        None => {
            vm::count_exit(id, exit.trap().cause());
            carry_on(*core, id, registers, exit.trap())
        }
    }
}

/// Handles `trap`, and runs the TEE on until its turn ends.
///
/// A watcher that was left half way could not judge a write until Linux resumed it. So its turn
/// ends only with a reply, and Linux's interrupts are held back meanwhile, for a bounded time.
#[cold]
#[inline(never)]
fn carry_on(core: usize, id: VmId, registers: &mut Registers, mut trap: Trap) -> Leave {
    let limit_ms = crate::system().vms[id.index()].watchdog_ms;
    let (is_watcher, mut watchdog) = (limit_ms > 0, Watchdog::new(core, limit_ms));
    loop {
        match trap {
            // The interrupt stays pending, and Linux takes it as soon as it is back.
            Trap::Interrupt if !is_watcher => return Leave::Preempted,
            Trap::Interrupt if watchdog.has_expired() => {
                vm::fault(id, Fault { cause: Cause::Watchdog, pc: registers.pc });
                return Leave::Faulted;
            }
            // Otherwise Linux could starve a watcher until it faults, and then erase its memory.
            Trap::Interrupt if watchdog.is_swamped() => cpu::ignore_interrupts(),
            Trap::Hvc => {
                if let Some(leave) = handle_call(id, registers) {
                    return leave;
                }
            }
            _ if vm::handle_tee_trap(id, registers, trap).is_err() => return Leave::Faulted,
            _ => {}
        }
        let exit = cpu::run_tee(registers);
        if let Some(reply) = reply(id, registers, exit) {
            return reply;
        }
        trap = exit.trap();
        vm::count_exit(id, trap.cause());
    }
}

/// Returns how the TEE's turn ends, if it does.
fn handle_call(id: VmId, registers: &mut Registers) -> Option<Leave> {
    let [service, length, patience_ms] = registers.get(1);
    match vm::caller(id).permitted(registers.function()) {
        Some(Function::CallService) => {
            Some(Leave::CallsService { service, length, patience_ms: 0 })
        }
        Some(Function::CallServiceWithin) => {
            Some(Leave::CallsService { service, length, patience_ms: patience_ms as u32 })
        }
        Some(Function::AskLinux) => Some(Leave::AsksLinux),
        Some(Function::Borrow | Function::GiveBack) => loans::call(id, registers),
        _ => vm::handle_tee_trap(id, registers, Trap::Hvc).err().map(|_| Leave::Faulted),
    }
}

#[inline(always)]
fn reply(id: VmId, registers: &Registers, exit: Syndrome) -> Option<Leave> {
    (exit.is_hvc() && registers.function() == Function::Reply as u32).then(|| {
        vm::count_exit(id, ExitCause::Hvc);
        Leave::Replied { length: registers.x[1], code: registers.x[2] }
    })
}

pub fn reset(id: VmId, generation: u64) {
    Vcpu::reset(&VCPUS[id.index()], id, 0, generation);
}
