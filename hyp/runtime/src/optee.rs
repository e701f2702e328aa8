//! The dispatcher between Linux's stock driver and OP-TEE. It moves registers and nothing else.

use crate::cpu::{self, Core, Registers, Vcpu};
use crate::system;
use crate::vm::{self, Faulted, TEES};
use crate::watchdog::Watchdog;
use lull_abi::{ExitCause, MAX_CORES, MAX_OPTEES, VmId};
use lull_policy::fault::{Cause, Fault};
use lull_policy::optee::{self as protocol, BOOT_DONE, CALL_DONE, CORE_STARTED, NOT_AVAILABLE};
use lull_policy::tees::Start;
use lull_policy::trap::{Syndrome, Trap};
use spin::mutex::SpinMutex;

/// The instruction by which Linux calls, which is how it chooses an instance.
#[derive(Clone, Copy)]
pub enum Conduit {
    Smc = 0,
    Hvc = 1,
}

/// A core uses only its own vCPU, and a restart waits for all to leave, so nobody waits for these.
static VCPUS: [[SpinMutex<Vcpu>; MAX_CORES]; MAX_OPTEES] =
    [const { [const { SpinMutex::new(Vcpu::BLANK) }; MAX_CORES] }; MAX_OPTEES];

pub fn reset(id: VmId, generation: u64) {
    if let Some(instance) = system().optees.iter().position(|&number| number == id.number()) {
        for (index, vcpu) in VCPUS[instance].iter().enumerate() {
            Vcpu::reset(vcpu, id, index, generation);
        }
    }
}

/// Carries out the call in `linux`'s registers.
#[inline(always)]
pub fn call(core: &mut Core, linux: &mut Registers, conduit: Conduit) {
    let Some(id) = VmId::new(system().optees[conduit as usize]) else {
        linux.x[0] = protocol::UNKNOWN_FUNCTION;
        return;
    };
    if cpu::serror_pending() {
        // The protocol has no "try again", so Linux repeats the call once it has taken its SError.
        linux.pc = linux.pc.wrapping_sub(4);
        return;
    }
    let index = core.index % MAX_CORES;
    let (entry, vcpu) = (TEES.lock().enter_optee(id, index), &VCPUS[conduit as usize][index]);
    match (entry, linux.get::<8>(0)) {
        // The usual case, whose instructions a test counts.
        (Some((Start::Started { vectors }, generation)), arguments)
            if !protocol::resumes(arguments[0] as u32) =>
        {
            let outcome =
                dispatch(core, &mut vcpu.lock(), id, linux, arguments, (vectors, generation));
            leave(id, linux, outcome);
        }
        (Some((start, generation)), _) => start_or_resume(core, vcpu, id, linux, start, generation),
        (None, _) => {
            note_if_resumed(id, linux);
            linux.x[0] = NOT_AVAILABLE;
        }
    }
}

#[cold]
#[inline(never)]
fn start_or_resume(
    core: &mut Core,
    vcpu: &SpinMutex<Vcpu>,
    id: VmId,
    linux: &mut Registers,
    start: Start,
    generation: u64,
) {
    note_if_resumed(id, linux);
    let mut vcpu = vcpu.lock();
    let vectors = match start {
        Start::Started { vectors } => Ok(vectors),
        Start::Core { vectors } => start_core(core, &mut vcpu, id, vectors),
        Start::ColdBoot => cold_boot(core, &mut vcpu, id),
    };
    let outcome = vectors.and_then(|vectors| {
        dispatch(core, &mut vcpu, id, linux, linux.get(0), (vectors, generation))
    });
    drop(vcpu);
    leave(id, linux, outcome);
}

/// Comes after the entry, so that the instance never looks idle in the middle of a call.
#[cold]
#[inline(never)]
fn note_if_resumed(id: VmId, linux: &Registers) {
    if protocol::resumes(linux.function()) {
        TEES.lock().optee_resumed(id);
    }
}

#[inline(always)]
fn leave(id: VmId, linux: &mut Registers, outcome: Result<(), Faulted>) {
    TEES.lock().leave_shared(id, outcome.is_err());
    if outcome.is_err() {
        linux.x[0] = NOT_AVAILABLE;
    }
}

#[inline(always)]
fn dispatch(
    core: &mut Core,
    vcpu: &mut Vcpu,
    id: VmId,
    linux: &mut Registers,
    mut arguments: [u64; 8],
    (vectors, generation): (u64, u64),
) -> Result<(), Faulted> {
    let Some(vector) = protocol::admit(&mut arguments, generation) else {
        linux.x[0] = NOT_AVAILABLE;
        return Ok(());
    };
    vcpu.registers.set(0, &arguments);
    vcpu.registers.pc = vectors.wrapping_add(vector);
    run_until(core, vcpu, id, CALL_DONE)?;
    if protocol::suspends(linux.function(), vcpu.registers.x[1]) {
        suspend(id, linux, &vcpu.registers, generation);
    } else {
        linux.set(0, &vcpu.registers.get::<4>(1));
    }
    Ok(())
}

#[cold]
#[inline(never)]
fn suspend(id: VmId, linux: &mut Registers, optee: &Registers, generation: u64) {
    TEES.lock().optee_suspended(id);
    linux.set(0, &protocol::results(linux.function(), optee.get(1), generation));
}

/// Returns OP-TEE's vector table.
fn cold_boot(core: &mut Core, vcpu: &mut Vcpu, id: VmId) -> Result<u64, Faulted> {
    run_until(core, vcpu, id, BOOT_DONE)?;
    let vectors = vcpu.registers.x[1];
    TEES.lock().optee_booted(id, vectors);
    Ok(vectors)
}

fn start_core(core: &mut Core, vcpu: &mut Vcpu, id: VmId, vectors: u64) -> Result<u64, Faulted> {
    vcpu.registers.pc = vectors.wrapping_add(protocol::START_CORE_VECTOR);
    run_until(core, vcpu, id, CORE_STARTED)?;
    match vcpu.registers.x[1] {
        0 => Ok(vectors),
        _ => Err(fault(id, &vcpu.registers, Cause::BrokenProtocol)),
    }
}

/// Runs OP-TEE until it makes the SMC `done`.
#[inline(always)]
fn run_until(core: &mut Core, vcpu: &mut Vcpu, id: VmId, done: u32) -> Result<(), Faulted> {
    core.lend(
        vcpu,
        #[inline(always)]
        |core, registers| {
            let exit = cpu::run_tee(registers);
            if !is_call(registers, exit, done) {
                handle_exits_until(*core, registers, id, exit, done)?;
            }
            vm::count_exit(id, ExitCause::Smc);
            Ok(())
        },
    )
}

#[inline(always)]
fn is_call(registers: &Registers, exit: Syndrome, function: u32) -> bool {
    exit.is_smc() && registers.function() == function
}

/// OP-TEE has state for each core and Linux may resume a call elsewhere, so an interrupt cannot
/// freeze it like a native TEE. It is asked to yield, and stopped if it does not.
#[cold]
#[inline(never)]
fn handle_exits_until(
    core: usize,
    registers: &mut Registers,
    id: VmId,
    mut exit: Syndrome,
    done: u32,
) -> Result<(), Faulted> {
    let mut watchdog = Watchdog::new(core, system().vms[id.index()].watchdog_ms);
    while !is_call(registers, exit, done) {
        let trap = exit.trap();
        vm::count_exit(id, trap.cause());
        match trap {
            Trap::Interrupt if TEES.lock().is_stopped(id) => return Err(Faulted),
            Trap::Interrupt if watchdog.has_expired() => {
                return Err(fault(id, registers, Cause::Watchdog));
            }
            // While it starts, OP-TEE has no thread that could yield.
            Trap::Interrupt if done == CALL_DONE => cpu::raise_virtual_irq(),
            Trap::Smc if protocol::owns(registers.function()) => {
                return Err(fault(id, registers, Cause::BrokenProtocol));
            }
            _ => vm::handle_tee_trap(id, registers, trap)?,
        }
        exit = cpu::run_tee(registers);
    }
    Ok(())
}

fn fault(id: VmId, registers: &Registers, cause: Cause) -> Faulted {
    vm::fault(id, Fault { cause, pc: registers.pc })
}
