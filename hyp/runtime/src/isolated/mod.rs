//! An isolated Linux: on the main Linux's time, or on cores of its own.
//!
//! Its devices' interrupts are masked in the physical GIC whenever its own GIC does not await
//! them. So one wakes a core once, and comes again only after the guest has dealt with it.

mod vcpu;

use crate::cpu::{self, Core, Vcpu};
use crate::gic::{self, Line};
use crate::vm::TEES;
use crate::{power, system};
use lull_abi::isolated::{DOORBELL_INTERRUPT, FIRST_DEVICE_INTERRUPT, TREE};
use lull_abi::{MAX_LINUX_VMS, MAX_VCPUS, Region, Status, VmId};
use lull_arch::registers::*;
use lull_arch::{cache, wait_for_interrupt};
use lull_handoff::LinuxVm;
use lull_policy::firmware::LinuxEntry;
use lull_policy::isolated::Machine;
use lull_policy::tees::Answer;
use spin::Mutex;
use spin::mutex::SpinMutex;

const IDLE_FOR_EVER: Answer = Answer(Status::Idle, [u64::MAX, 0, 0]);

/// Ticket locks, so that a VM on its own cores cannot starve a core of Linux's.
static MACHINES: [Mutex<Machine>; MAX_LINUX_VMS] = [const { Mutex::new(Machine::BLANK) }; _];
/// Nobody waits for these.
static VCPUS: [[SpinMutex<Vcpu>; MAX_VCPUS]; MAX_LINUX_VMS] =
    [const { [const { SpinMutex::new(Vcpu::BLANK) }; _] }; _];

#[derive(Clone, Copy)]
pub struct Isolated {
    id: VmId,
    slot: usize,
    facts: &'static LinuxVm,
}

pub fn all() -> impl Iterator<Item = Isolated> {
    system().linux_vms.iter().enumerate().map_while(|(slot, facts)| {
        let id = VmId::new(facts.id).filter(|&id| id != VmId::LINUX)?;
        Some(Isolated { id, slot, facts })
    })
}

pub fn find(id: VmId) -> Option<Isolated> {
    all().find(|vm| vm.id == id)
}

/// The cores that Linux does not get: bit n is core n.
pub fn dedicated_cores() -> u32 {
    all().fold(0, |cores, vm| cores | vm.facts.cores)
}

/// If an isolated Linux owns this core, runs it for ever.
pub fn claim(core: &mut Core) {
    for vm in all() {
        if let Some(cpu) = vm.cores().position(|index| index == core.index) {
            vm.serve(core, cpu);
        }
    }
}

impl Isolated {
    /// Answers [`Function::Run`](lull_abi::Function::Run).
    pub fn run(self, core: &mut Core) -> Answer {
        self.inside(|| {
            let entry = LinuxEntry { pc: self.facts.entry, context: TREE.start };
            self.update(core.index, |machine| machine.power_on(0, entry));
            if self.is_dedicated() {
                self.cores().for_each(|index| power::start_core(core.index, index));
                Ok(IDLE_FOR_EVER)
            } else if cpu::serror_pending() {
                Ok(Status::Preempted.into())
            } else {
                vcpu::take_turn(self, core, 0)
            }
        })
    }

    fn serve(self, core: &mut Core, cpu: usize) -> ! {
        gic::take_over(core.index);
        if cpu == 0 {
            self.lines(core.index).for_each(|(_, line)| line.route_to(core.index));
        }
        loop {
            self.look_for_interrupts(core.index);
            self.inside(|| vcpu::take_turn(self, core, cpu));
            wait_for_interrupt();
        }
    }

    /// Does `work` unless the VM is stopped. A restart waits until it is done.
    fn inside(self, work: impl FnOnce() -> Result<Answer, crate::vm::Faulted>) -> Answer {
        if !TEES.lock().enter_isolated(self.id) {
            return Status::Stopped.into();
        }
        let outcome = work();
        TEES.lock().leave_shared(self.id, outcome.is_err());
        outcome.unwrap_or_else(|_| {
            self.wake_all();
            self.ring_linux();
            Status::Stopped.into()
        })
    }

    /// Answers [`Function::Notify`](lull_abi::Function::Notify).
    pub fn ring(self, core: usize) -> Status {
        self.update(core, |machine| machine.gic.raise(DOORBELL_INTERRUPT));
        Status::Done
    }

    fn ring_linux(self) {
        Line::new(0, self.facts.doorbell).raise();
    }

    /// Linux has taken the interrupt of the device at this `place` in the VM's list.
    pub fn interrupt(self, core: usize, place: usize) -> Status {
        self.update(core, |machine| {
            if let Some((interrupt, line)) = self.lines(core).nth(place) {
                // Linux unmasks it when it installs its handler, which the machine does not know.
                line.set_enabled(false);
                machine.gic.raise(interrupt);
            }
        });
        Status::Done
    }

    /// Passes on what its devices assert and it awaits. Returns whether there was any.
    fn look_for_interrupts(self, core: usize) -> bool {
        if self.is_dedicated() {
            gic::dismiss();
        }
        self.update(core, |machine| {
            let awaited = machine.gic.awaited(0);
            for (interrupt, line) in self.lines(core) {
                if (awaited >> interrupt) & 1 == 1 && line.is_pending() {
                    machine.gic.raise(interrupt);
                }
            }
            machine.gic.awaited(0) != awaited
        })
    }

    /// Changes the machine from `core`, and makes the hardware follow.
    fn update<T>(self, core: usize, change: impl FnOnce(&mut Machine) -> T) -> T {
        let mut machine = MACHINES[self.slot].lock();
        let result = change(&mut machine);
        self.carry_out(core, &mut machine);
        result
    }

    #[inline(never)]
    fn carry_out(self, core: usize, machine: &mut Machine) {
        let changes = machine.take_changes();
        for (interrupt, line) in self.lines(core) {
            if ((changes.mask | changes.unmask) >> interrupt) & 1 == 1 {
                line.set_enabled((changes.unmask >> interrupt) & 1 == 1);
            }
        }
        let woken = self.cores().enumerate().filter(|&(cpu, _)| (changes.wake >> cpu) & 1 == 1);
        woken.filter(|&(_, index)| index != core).for_each(|(_, index)| gic::wake(index));
    }

    /// Has its own cores look whether it has been stopped.
    pub fn wake_all(self) {
        self.cores().for_each(gic::wake);
    }

    /// Forgets the last generation, once its memory has been loaded again.
    pub fn reset(self) {
        self.update(0, |machine| machine.reset(self.cores().count().max(1)));
        VCPUS[self.slot].iter().for_each(|vcpu| Vcpu::reset(vcpu, self.id, 0, 0));
        self.wake_all();
        // Each generation gets other random numbers and another kernel address.
        let change = CNTPCT_EL0.get().wrapping_mul(0x9e37_79b9_7f4a_7c15).to_be_bytes();
        for seed in self.facts.seeds.into_iter().filter(|&address| address != 0) {
            for (address, byte) in (seed..).zip(change) {
                // SAFETY: EL2 maps the VM's memory, which holds no Rust values.
                unsafe { *(address as *mut u8) ^= byte };
            }
            cache::flush(Region::new(seed, change.len() as u64));
        }
    }

    fn is_dedicated(self) -> bool {
        self.facts.cores != 0
    }

    /// The core of each of its vCPUs, if it has its own.
    fn cores(self) -> impl Iterator<Item = usize> {
        let all = 0..(u32::BITS - self.facts.cores.leading_zeros()) as usize;
        all.filter(move |index| (self.facts.cores >> index) & 1 == 1)
    }

    /// Its devices' interrupts: its own number for each, and the physical one.
    fn lines(self, core: usize) -> impl Iterator<Item = (u32, Line)> {
        let physical = system().interrupts[self.id.index()].iter().take_while(|&&id| id != 0);
        (FIRST_DEVICE_INTERRUPT..).zip(physical.map(move |&id| Line::new(core, id)))
    }
}
