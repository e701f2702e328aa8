//! One turn of a TEE that speaks Lull's own protocol.

use crate::cpu::{self, Core, Registers, Vcpu};
use crate::loans;
use crate::vm::{self, TEES};
use crate::watchdog::Watchdog;
use lull_abi::{Function, MAX_VMS, VmId};
use lull_policy::fault::{Cause, Fault};
use lull_policy::tees::{Answer, Entry, Leave};
use lull_policy::trap::{Syndrome, Trap};
use spin::mutex::{SpinMutex, SpinMutexGuard};

type Held = SpinMutexGuard<'static, Vcpu>;

/// [`TEES`] lets one core in at a time, so nobody ever waits for these locks.
static VCPUS: [SpinMutex<Vcpu>; MAX_VMS] = [const { SpinMutex::new(Vcpu::BLANK) }; MAX_VMS];

/// Runs `id` if `entry` allows it, and returns what to tell Linux.
pub fn run(core: &mut Core, id: VmId, entry: Entry) -> Answer {
    admit(id, entry).map_or_else(|refusal| refusal, |vcpu| take_turn(core, id, vcpu))
}

/// [`run`] for Linux's request in `linux`, spelt out for the usual case, whose instructions a test
/// counts. Each way out gives its own answer, so that the usual one never goes through memory.
#[inline(always)]
pub fn call(core: &mut Core, id: VmId, linux: &mut Registers) {
    let entry = TEES.lock().call(id, linux.x[2]);
    let mut vcpu = match admit(id, entry) {
        Ok(vcpu) => vcpu,
        Err(refusal) => return linux.answer(refusal),
    };
    if !core.is_plain() || cpu::serror_pending() {
        return answer_later(linux, move || take_turn(core, id, vcpu));
    }
    let lent = core.lend_plainly(&mut vcpu);
    let exit = cpu::run_tee(&mut lent.vcpu.registers);
    if let Some(reply) = reply(&lent.vcpu.registers, exit) {
        drop(lent);
        return linux.answer(leave(id, vcpu, reply));
    }
    let reason = after_exit(exit, lent.core.index, id, &mut lent.vcpu.registers);
    drop(lent);
    answer_later(linux, move || leave(id, vcpu, reason));
}

#[cold]
#[inline(never)]
fn answer_later(linux: &mut Registers, work: impl FnOnce() -> Answer) {
    linux.answer(work());
}

/// Like [`run`], for a watcher that Linux cannot resume, since it is in the middle of a store.
pub fn run_to_the_end(core: &mut Core, id: VmId, entry: Entry) -> Answer {
    // The clock starts at once: inside an interrupt handler, Linux may get no other interrupt.
    let turn = |&core: &usize, registers: &mut _| carry_on(core, id, registers, Trap::Interrupt);
    admit(id, entry).map_or_else(|refusal| refusal, |vcpu| run_with(core, id, vcpu, turn))
}

#[inline(always)]
fn admit(id: VmId, entry: Entry) -> Result<Held, Answer> {
    let (inbox, mut vcpu) = (entry?, VCPUS[id.index()].lock());
    if let Some(answer) = inbox {
        vcpu.registers.answer(answer);
    }
    Ok(vcpu)
}

fn take_turn(core: &mut Core, id: VmId, vcpu: Held) -> Answer {
    run_with(core, id, vcpu, |&core, registers| {
        let exit = cpu::run_tee(registers);
        after_exit(exit, core, id, registers)
    })
}

fn run_with(
    core: &mut Core,
    id: VmId,
    mut vcpu: Held,
    turn: impl FnOnce(&usize, &mut Registers) -> Leave,
) -> Answer {
    let reason = if cpu::serror_pending() { Leave::Preempted } else { core.lend(&mut vcpu, turn) };
    leave(id, vcpu, reason)
}

#[inline(always)]
fn leave(id: VmId, vcpu: Held, reason: Leave) -> Answer {
    drop(vcpu);
    TEES.lock().leave(id, reason)
}

#[cold]
#[inline(never)]
fn after_exit(exit: Syndrome, core: usize, id: VmId, registers: &mut Registers) -> Leave {
    reply(registers, exit).unwrap_or_else(|| {
        vm::count_exit(id, exit.trap().cause());
        carry_on(core, id, registers, exit.trap())
    })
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
        if let Some(reply) = reply(registers, exit) {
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
fn reply(registers: &Registers, exit: Syndrome) -> Option<Leave> {
    let is_reply = exit.is_hvc() && registers.function() == Function::Reply as u32;
    is_reply.then(|| Leave::Replied { length: registers.x[1], code: registers.x[2] })
}

pub fn reset(id: VmId, generation: u64) {
    Vcpu::reset(&VCPUS[id.index()], id, 0, generation);
}
