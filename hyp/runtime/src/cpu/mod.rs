//! A physical core, and the switch between Linux and a TEE on it.

mod context;
mod extras;
mod features;
mod guest;
mod store;
mod traps;

pub use guest::{Registers, faulting_address};
pub use store::{load_from_device, store_to_device};
pub use traps::{ignore_interrupts, raise_virtual_irq, set_isolated_traps};

use context::{Context, Host};
use core::arch::asm;
use extras::Auxiliary;
use features::Features;
use lull_abi::{Region, VmId, layout};
use lull_arch::registers::*;
use lull_arch::{cache, dsb, isb};
use lull_policy::firmware::LinuxEntry;
use lull_policy::trap::Syndrome;
use spin::mutex::SpinMutex;
use traps::Traps;

const MPIDR_RES1: u64 = 1 << 31;

/// All of a TEE's CPU that is kept while it does not run.
#[repr(C)]
pub struct Vcpu {
    pub registers: Registers,
    context: Context,
    auxiliary: Auxiliary,
}

impl Vcpu {
    /// Must be reset before it runs.
    pub const BLANK: Self =
        Self { registers: Registers::BLANK, context: Context::BLANK, auxiliary: Auxiliary::ZERO };

    /// The CPU number `index` of `id`, as it comes out of reset.
    pub fn starting(id: VmId, index: usize, entry: LinuxEntry) -> Self {
        let mut registers = Registers::starting_at(entry.pc);
        registers.x[0] = entry.context;
        Self {
            registers,
            context: Context::new(id, MPIDR_RES1 | index as u64),
            auxiliary: Auxiliary::ZERO,
        }
    }

    /// Erases the last generation's registers, and makes `vcpu` the CPU number `index` of `id`.
    ///
    /// A restart waits for every core to leave first. A power-off cannot, and skips a vCPU in use.
    pub fn reset(vcpu: &SpinMutex<Self>, id: VmId, index: usize, generation: u64) {
        let Some(mut vcpu) = vcpu.try_lock() else { return };
        *vcpu = Self::starting(id, index, LinuxEntry { pc: layout::MEMORY, context: 0 });
        vcpu.registers.x[3] = generation;
        cache::flush(Region::new(core::ptr::from_ref(&*vcpu) as u64, size_of::<Self>() as u64));
    }
}

/// A core, with room for Linux's state while a TEE borrows it. It lives on that core's stack.
#[repr(C)]
pub struct Core {
    linux: Host,
    pub index: usize,
    features: Features,
    extras: extras::InUse,
}

impl Core {
    /// Sets a core up for Linux after it has been powered on.
    #[inline(never)]
    pub fn start(index: usize) -> Self {
        let features = Features::detect();
        let core = Self {
            index,
            features,
            extras: extras::InUse::on(features),
            linux: Host {
                context: Context::new(VmId::LINUX, MPIDR_EL1.get()),
                traps: Traps::for_linux(features),
                tee_traps: Traps::for_tees(features),
            },
        };
        core.linux.traps.prepare();
        features.configure(index);
        let mut left_by_firmware = Context::BLANK;
        core.linux.switch_from(&mut left_by_firmware);
        // SAFETY: dropping TLB entries, whose state after a reset is unknown, is always harmless.
        unsafe { asm!("tlbi alle1", "dsb nsh", "isb", options(nostack, preserves_flags)) };
        core
    }

    /// Lends this core to a TEE for as long as `turn` runs. Linux's state is back afterwards.
    ///
    /// Call [`serror_pending`] first. `turn` gets this core's index by reference, so that a call
    /// that does not need it does not load it.
    #[inline(always)]
    pub fn lend<T>(
        &mut self,
        vcpu: &mut Vcpu,
        turn: impl FnOnce(&usize, &mut Registers) -> T,
    ) -> T {
        let has_extras = self.extras.now();
        if has_extras {
            extras::set_aside(self.index, &self.features, &mut vcpu.auxiliary);
        }
        let lent = self.lend_plainly(vcpu);
        let result = turn(&lent.core.index, &mut lent.vcpu.registers);
        drop(lent);
        if has_extras {
            extras::restore(self.index, &self.features, &mut vcpu.auxiliary);
        }
        result
    }

    /// Whether Linux has no state here beyond what [`Self::lend_plainly`] switches.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        !self.extras.now()
    }

    /// Like [`Self::lend`], on a core that [`Self::is_plain`].
    #[inline(always)]
    pub fn lend_plainly<'a>(&'a mut self, vcpu: &'a mut Vcpu) -> Lent<'a> {
        self.linux.switch_to(&vcpu.context);
        Lent { core: self, vcpu }
    }
}

/// A core that has a TEE loaded. Dropping it loads Linux again.
pub struct Lent<'a> {
    pub core: &'a mut Core,
    pub vcpu: &'a mut Vcpu,
}

impl Drop for Lent<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.core.linux.switch_from(&mut self.vcpu.context);
    }
}

/// Waits for the last guest's accesses to finish, and says whether one of them failed.
/// That guest must take the SError before another is loaded, or the wrong one would.
#[inline(always)]
pub fn serror_pending() -> bool {
    dsb();
    isb();
    ISR_EL1.is_set(ISR_EL1::A)
}

/// Whether the physical GIC signals this core, once the writes to it have taken effect.
pub fn interrupt_pending() -> bool {
    dsb();
    isb();
    ISR_EL1.any_matching_bits_set(ISR_EL1::I::SET + ISR_EL1::F::SET)
}

/// Runs the loaded TEE until it exits, and leaves no SError of its making behind.
#[inline(always)]
pub fn run_tee(registers: &mut Registers) -> Syndrome {
    let exit = registers.run();
    if serror_pending() { absorb_serror() } else { exit }
}

#[cold]
#[inline(never)]
fn absorb_serror() -> Syndrome {
    // SAFETY: it changes only x30 and EL2's exception registers, whose values are already saved.
    unsafe { asm!("bl absorb_serror", out("x30") _) };
    Syndrome::SERROR
}
