//! Linux's loop: the little that makes it leave EL1.
//!
//! Calls to TEEs are tested for first and all else is `#[cold]`, since a test counts that path.

use crate::cpu::{Core, Registers};
use crate::optee::Conduit;
use crate::vm::{self, TEES};
use crate::{dma, isolated, loans, native, optee, power, restart, system, watch};
use lull_abi::{Event, ExitCause, Function, LOG_CHUNK, Status, UID, VERSION, VmId};
use lull_policy::calls::Caller;
use lull_policy::tees::Answer;
use lull_policy::trap::{Syndrome, Trap};

/// `entry.S` comes here with the MMU on.
pub extern "C" fn run(index: usize) -> ! {
    // The registers come first, where paired loads and stores reach them from the stack pointer.
    let (registers, core) = (&mut Registers::starting_at(0), &mut Core::start(index));
    let entry = crate::linux_entry(core);
    *registers = Registers::starting_at(entry.pc);
    registers.x[0] = entry.context;
    loop {
        let exit = registers.run();
        if exit.is_hvc() {
            vm::count_exit(VmId::LINUX, ExitCause::Hvc);
            handle_hvc(core, registers);
        } else if exit.is_smc() {
            vm::count_exit(VmId::LINUX, ExitCause::Smc);
            handle_smc(core, registers);
        } else {
            handle_trap(exit, core, registers);
        }
    }
}

#[inline(always)]
fn handle_hvc(core: &mut Core, registers: &mut Registers) {
    let function = registers.function();
    if function == Function::Call as u32
        && let Some(id) = VmId::new(registers.x[1])
    {
        native::call(core, id, registers);
    } else if lull_policy::optee::owns(function) {
        optee::call(core, registers, Conduit::Hvc);
    } else {
        handle_other_hvc(core, registers);
    }
}

#[inline(always)]
fn handle_smc(core: &mut Core, registers: &mut Registers) {
    registers.skip_instruction();
    if lull_policy::optee::owns(registers.function()) {
        optee::call(core, registers, Conduit::Smc);
    } else if lull_policy::firmware::is_passed_on(registers.function(), system().firmware_calls) {
        registers.set(0, &power::call_chip_maker(registers.get(0)));
    } else {
        registers.x[0] = power::call(core.index, registers.get(0));
    }
}

#[cold]
#[inline(never)]
fn handle_other_hvc(core: &mut Core, registers: &mut Registers) {
    let Ok(function) = Function::try_from(registers.function()) else {
        registers.x[0] = power::call(core.index, registers.get(0));
        return;
    };
    let argument = registers.x[2];
    let answer = match (function, VmId::new(registers.x[1])) {
        _ if !Caller::Linux.may_call(function) => Status::NotSupported.into(),
        (Function::Uid, _) => return registers.set(0, &UID.map(u64::from)),
        (Function::Version, _) => Answer(Status::Done, [VERSION, TEES.lock().count(), 0]),
        (Function::Resume, Some(id)) => {
            let entry = TEES.lock().resume(id);
            native::run(core, id, entry)
        }
        (Function::Forward, Some(id)) => {
            let client = VmId::new(argument).ok_or(Status::InvalidArgument.into());
            native::run(core, id, client.and_then(|client| TEES.lock().forward(id, client)))
        }
        (Function::Decline, Some(id)) => TEES.lock().decline(id).into(),
        (Function::Interrupt, Some(id)) => pass_on(core, id, argument),
        (Function::Run, Some(id)) => {
            isolated::find(id).map_or(Status::InvalidArgument.into(), |vm| vm.run(core))
        }
        (Function::Notify, Some(id)) => {
            isolated::find(id).map_or(Status::InvalidArgument, |vm| vm.ring(core.index)).into()
        }
        (Function::Lend, Some(id)) => loans::lend(id).into(),
        (Function::Restart, Some(id)) => restart::step(id).into(),
        (Function::Describe, Some(id)) => TEES.lock().describe(id),
        (Function::CountExits, Some(id)) => match ExitCause::try_from(argument) {
            Ok(cause) => Answer(Status::Done, [vm::exits(id, cause), 0, 0]),
            Err(_) => Status::InvalidArgument.into(),
        },
        (Function::ReadLog, Some(id)) => {
            if id == VmId::LINUX {
                dma::log_refusals();
            }
            let chunk = vm::log(id).read(argument);
            let words: [u64; LOG_CHUNK / 8] = zerocopy::transmute!(chunk.bytes);
            registers.set(0, &[Status::Done as u64, chunk.position, chunk.count as u64]);
            return registers.set(3, &words);
        }
        _ => Status::InvalidArgument.into(),
    };
    registers.answer(answer);
}

fn pass_on(core: &mut Core, id: VmId, interrupt: u64) -> Answer {
    let mut owned = system().interrupts[id.index()].into_iter();
    let Some(place) = owned.position(|line| line != 0 && u64::from(line) == interrupt) else {
        return Status::Denied.into();
    };
    if let Some(vm) = isolated::find(id) {
        return vm.interrupt(core.index, place).into();
    }
    let entry = TEES.lock().deliver(id, Event::Interrupt(interrupt as u32));
    native::run(core, id, entry)
}

/// Interrupts and SErrors never get here: Linux takes them itself.
#[cold]
#[inline(never)]
fn handle_trap(exit: Syndrome, core: &mut Core, registers: &mut Registers) {
    let trap = exit.trap();
    vm::count_exit(VmId::LINUX, trap.cause());
    if let Trap::HiddenRegister(target) = trap {
        registers.complete(target, 0);
    } else if !watch::handle(core, registers) && loans::emulate(registers, exit).is_none() {
        vm::note(VmId::LINUX, format_args!("denied to Linux: {}", registers.last_fault()));
        registers.inject_last_fault();
    }
}
