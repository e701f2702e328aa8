//! One turn of an isolated Linux's vCPU.

use super::{IDLE_FOR_EVER, Isolated, VCPUS};
use crate::cpu::{self, Core, Registers, Vcpu};
use crate::gic;
use crate::vm::{self, Faulted, TEES};
use core::ops::ControlFlow::{self, Break, Continue};
use lull_abi::isolated::TIMER_INTERRUPT;
use lull_abi::{Function, Status};
use lull_arch::registers::*;
use lull_policy::calls::Caller;
use lull_policy::fault::Fault;
use lull_policy::isolated::{Effect, Identity, Power, PowerEffect};
use lull_policy::tees::Answer;
use lull_policy::trap::{Syndrome, Trap};

type Outcome = Result<Answer, Faulted>;

/// Runs the vCPU `cpu` until it is switched off or the VM stops; on a core of Linux's, also until
/// it idles or Linux has an interrupt.
pub fn take_turn(vm: Isolated, core: &mut Core, cpu: usize) -> Outcome {
    let Some(mut vcpu) = VCPUS[vm.slot][cpu].try_lock() else { return Ok(Status::Busy.into()) };
    match vm.update(core.index, |machine| machine.resume(cpu)) {
        Power::Off => return Ok(IDLE_FOR_EVER),
        Power::Starting(entry) => *vcpu = Vcpu::starting(vm.id, cpu, entry),
        Power::On => {}
    }
    core.lend(&mut vcpu, |&core, registers| {
        let outcome = Turn { vm, core, cpu, registers }.run();
        gic::virtual_timer(core).set_enabled(false);
        outcome
    })
}

struct Turn<'a> {
    vm: Isolated,
    core: usize,
    cpu: usize,
    registers: &'a mut Registers,
}

impl Turn<'_> {
    fn run(&mut self) -> Outcome {
        let is_borrowed = !self.vm.is_dedicated();
        let (mut is_waiting, mut timer_is_unmasked) = (false, false);
        loop {
            let timer = CNTV_CTL_EL0.extract();
            let timer_runs =
                timer.matches_all(CNTV_CTL_EL0::ENABLE::SET + CNTV_CTL_EL0::IMASK::CLEAR);
            let (is_signalled, awaits_timer) = self.vm.update(self.core, |machine| {
                machine.gic.set_timer(self.cpu, timer_runs && timer.is_set(CNTV_CTL_EL0::ISTATUS));
                let awaited = machine.gic.awaited(self.cpu);
                (machine.gic.is_signalled(self.cpu), (awaited >> TIMER_INTERRUPT) & 1 == 1)
            });
            if is_waiting && !is_signalled {
                let ticks = CNTV_CVAL_EL0.get().saturating_sub(CNTVCT_EL0.get());
                let timed = Answer(Status::Idle, [ticks, 0, 0]);
                return Ok(if timer_runs && awaits_timer { timed } else { IDLE_FOR_EVER });
            }
            if core::mem::replace(&mut timer_is_unmasked, awaits_timer) != awaits_timer {
                gic::virtual_timer(self.core).set_enabled(awaits_timer);
            }
            if is_borrowed && cpu::interrupt_pending() {
                // Each of the VM's own is masked once it is found, so this ends.
                if self.vm.look_for_interrupts(self.core) {
                    continue;
                }
                return Ok(Status::Preempted.into());
            }
            cpu::set_isolated_traps(is_borrowed, is_signalled);
            let exit = cpu::run_tee(self.registers);
            is_waiting = exit.is_wait();
            if let Break(outcome) = self.handle(exit) {
                return outcome;
            }
        }
    }

    fn handle(&mut self, exit: Syndrome) -> ControlFlow<Outcome> {
        let trap = exit.trap();
        vm::count_exit(self.vm.id, trap.cause());
        if trap == Trap::Interrupt {
            if self.vm.is_dedicated() {
                self.vm.look_for_interrupts(self.core);
            }
            if TEES.lock().is_stopped(self.vm.id) {
                return Break(Ok(Status::Stopped.into()));
            }
        } else if exit.is_wait() {
            self.registers.skip_instruction();
        } else if let Some((target, register)) = exit.identity_read() {
            self.registers.complete(Some(target), identity().read(register));
        } else if trap == Trap::Hvc
            && Caller::IsolatedLinux.permitted(self.registers.function()) == Some(Function::Notify)
        {
            self.vm.ring_linux();
            self.registers.x[0] = Status::Done as u64;
        } else if let Some(effect) = self.power_call(trap) {
            match effect {
                PowerEffect::Return(result) => self.registers.x[0] = result as u64,
                PowerEffect::CpuOff => return Break(Ok(IDLE_FOR_EVER)),
                PowerEffect::Stop(cause) => {
                    return Break(Err(vm::fault(
                        self.vm.id,
                        Fault { cause, pc: self.registers.pc },
                    )));
                }
            }
        } else if self.emulate_access(exit).is_none()
            && let Err(faulted) = vm::handle_tee_trap(self.vm.id, self.registers, trap)
        {
            return Break(Err(faulted));
        }
        Continue(())
    }

    fn power_call(&self, trap: Trap) -> Option<PowerEffect> {
        let call = (trap == Trap::Hvc).then(|| self.registers.get(0))?;
        self.vm.update(self.core, |machine| machine.power_call(self.cpu, call))
    }

    /// Returns `None` unless `exit` is a plain access to an emulated device.
    fn emulate_access(&mut self, exit: Syndrome) -> Option<()> {
        let (register, size) = exit.unmapped_access()?;
        let address = cpu::faulting_address(exit)?;
        let written = exit.is_write().then(|| self.registers.low_bytes(register, size) as u32);
        let mut value = 0;
        match self.vm.update(self.core, |machine| machine.access(self.cpu, address, written))? {
            Effect::Value(read) => value = u64::from(read) & (u64::MAX >> (64 - 8 * size)),
            Effect::Print(byte) => vm::log(self.vm.id).append_from_guest(&[byte]),
        }
        self.registers.complete(written.is_none().then_some(register), value);
        Some(())
    }
}

fn identity() -> Identity {
    Identity {
        processor: [ID_AA64PFR0_EL1.get(), ID_AA64PFR1_EL1.get()],
        instructions: ID_AA64ISAR0_EL1.get(),
        memory: [ID_AA64MMFR0_EL1.get(), ID_AA64MMFR1_EL1.get()],
    }
}
