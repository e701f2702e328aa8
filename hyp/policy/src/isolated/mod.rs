//! The machine that an isolated Linux runs on: its vCPUs' power, its GIC and its console.

mod gic;
mod identity;

pub use gic::Gic;
pub use identity::Identity;

use crate::fault::Cause;
use crate::firmware::{
    AFFINITY_INFO, ALREADY_ON, CPU_OFF, CPU_ON, DENIED, INVALID_PARAMETERS, LinuxEntry,
    PSCI_VERSION, SYSTEM_OFF, SYSTEM_RESET, arguments, narrowed,
};
use core::mem::replace;
use lull_abi::isolated::{CONSOLE, GIC_CPU_INTERFACE, GIC_DISTRIBUTOR};
use lull_abi::{MAX_VCPUS, Region};

const PSCI_0_2: i64 = 2;
const UART_DATA: u64 = 0x00;
const UART_FLAGS: u64 = 0x18;
const BOTH_QUEUES_EMPTY: u32 = 0x90;

/// A vCPU's state.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Power {
    /// It does not run.
    Off,
    /// It must be reset, and start there.
    Starting(LinuxEntry),
    /// It runs on from its registers.
    On,
}

/// What an access to an emulated device comes to.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Effect {
    /// It is done, and a read gets this.
    Value(u32),
    /// This byte goes to the VM's log.
    Print(u8),
}

/// What a PSCI call comes to.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum PowerEffect {
    /// It returns this.
    Return(i64),
    /// The calling vCPU is off.
    CpuOff,
    /// The VM stops until it is restarted.
    Stop(Cause),
}

/// What the runtime must do to the hardware after a change.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Changes {
    /// The shared interrupts whose sources must be masked: bit n is interrupt n.
    pub mask: u64,
    /// Those whose sources must be unmasked.
    pub unmask: u64,
    /// The vCPUs that have new work: bit n is vCPU n.
    pub wake: u8,
}

/// One isolated Linux's machine. Every `cpu` is the number of one of its vCPUs.
#[derive(Clone)]
pub struct Machine {
    /// Its interrupt controller.
    pub gic: Gic,
    power: [Power; MAX_VCPUS],
    count: usize,
    unmasked: u64,
    woken: u8,
}

impl Machine {
    /// Has no vCPU until it is reset.
    pub const BLANK: Self =
        Self { gic: Gic::new(0), power: [Power::Off; _], count: 0, unmasked: 0, woken: 0 };

    /// Forgets the last generation. The next [`Changes`] mask all of its interrupts.
    pub fn reset(&mut self, count: usize) {
        *self = Self { gic: Gic::new(count), count, unmasked: self.unmasked, ..Self::BLANK };
    }

    /// Has `cpu` start at `entry` if it is off, and returns PSCI's result.
    pub fn power_on(&mut self, cpu: usize, entry: LinuxEntry) -> i64 {
        match &mut self.power[cpu] {
            power @ Power::Off => *power = Power::Starting(entry),
            _ => return ALREADY_ON,
        }
        0
    }

    /// A core is about to run `cpu`. Returns the state that it was in.
    pub fn resume(&mut self, cpu: usize) -> Power {
        match self.power[cpu] {
            Power::Off => Power::Off,
            _ => replace(&mut self.power[cpu], Power::On),
        }
    }

    /// Carries out the call in `registers` x0-x3, if it is one of PSCI's.
    pub fn power_call(&mut self, cpu: usize, registers: [u64; 4]) -> Option<PowerEffect> {
        let [target, pc, context] = arguments(registers);
        let target = usize::try_from(target).ok().filter(|&target| target < self.count);
        Some(PowerEffect::Return(match (narrowed(registers[0] as u32), target) {
            (PSCI_VERSION, _) => PSCI_0_2,
            (CPU_ON, Some(target)) => self.power_on(target, LinuxEntry { pc, context }),
            (AFFINITY_INFO, Some(target)) => (self.power[target] == Power::Off).into(),
            (CPU_ON | AFFINITY_INFO, None) => INVALID_PARAMETERS,
            // The shared interrupts go to this one.
            (CPU_OFF, _) if cpu == 0 => DENIED,
            (CPU_OFF, _) => {
                self.power[cpu] = Power::Off;
                return Some(PowerEffect::CpuOff);
            }
            (SYSTEM_OFF, _) => return Some(PowerEffect::Stop(Cause::PoweredOff)),
            (SYSTEM_RESET, _) => return Some(PowerEffect::Stop(Cause::Reset)),
            _ => return None,
        }))
    }

    /// Reads `address`, or writes `written` to it. `None` if no device is there.
    pub fn access(&mut self, cpu: usize, address: u64, written: Option<u32>) -> Option<Effect> {
        let within =
            |device: Region| address.checked_sub(device.start).filter(|&at| at < device.size);
        if let Some(offset) = within(GIC_CPU_INTERFACE) {
            Some(Effect::Value(self.gic.interface(cpu, offset, written)))
        } else if let Some(offset) = within(GIC_DISTRIBUTOR) {
            Some(Effect::Value(self.gic.distributor(cpu, offset, written)))
        } else {
            Some(match (within(CONSOLE)?, written.map(|value| value as u8)) {
                (UART_DATA, Some(byte)) if byte != b'\r' => Effect::Print(byte),
                (UART_FLAGS, _) => Effect::Value(BOTH_QUEUES_EMPTY),
                _ => Effect::Value(0),
            })
        }
    }

    /// What has changed since the last call.
    pub fn take_changes(&mut self) -> Changes {
        let has_work = |cpu: usize| match self.power[cpu] {
            Power::On => self.gic.is_signalled(cpu),
            power => power != Power::Off,
        };
        let busy = (0..self.count).fold(0, |set, cpu| set | u8::from(has_work(cpu)) << cpu);
        let awaited = self.gic.awaited(0) & !u64::from(u32::MAX);
        let before = replace(&mut self.unmasked, awaited);
        Changes {
            mask: before & !awaited,
            unmask: awaited & !before,
            wake: busy & !replace(&mut self.woken, busy),
        }
    }
}
