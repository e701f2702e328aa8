//! Running a guest until it traps.

use super::store::Store;
use core::arch::{asm, global_asm};
use lull_arch::registers::*;
use lull_policy::fault::{Cause, Fault};
use lull_policy::inject::{self, INITIAL_PSTATE};
use lull_policy::tees::Answer;
use lull_policy::trap::Syndrome;
use lull_policy::watch::Write;

global_asm!(
    include_str!("vectors.S"),
    INTERRUPT = const Syndrome::INTERRUPT.0,
    SERROR = const Syndrome::SERROR.0,
    SPECTRE_V2_WORKAROUND = const lull_policy::firmware::SPECTRE_V2_WORKAROUND,
    exception_at_el2 = sym exception_at_el2,
);

extern "C" fn exception_at_el2() -> ! {
    panic!(
        "exception at EL2: esr {:#x}, pc {:#x}, address {:#x}",
        ESR_EL2.get(),
        ELR_EL2.get(),
        FAR_EL2.get()
    );
}

/// A guest's general registers, laid out as `vectors.S` expects.
#[repr(C)]
pub struct Registers {
    pub x: [u64; 31],
    pub pc: u64,
    /// Private, so that it is always one that the guest was in, EL1 or EL0.
    pstate: u64,
}

impl Registers {
    /// Would start at EL0; it exists so that unused vCPUs take no room in the image.
    pub const BLANK: Self = Self { x: [0; 31], pc: 0, pstate: 0 };

    pub const fn starting_at(pc: u64) -> Self {
        Self { pc, pstate: INITIAL_PSTATE, ..Self::BLANK }
    }

    /// Runs the guest whose stage 2 and EL1 state are loaded.
    #[inline(always)]
    pub fn run(&mut self) -> Syndrome {
        let syndrome: u64;
        // SAFETY: `pstate` is below EL2, where stage 2 confines the guest. The assembly writes only
        // `self`, and every register that it does not restore is declared.
        unsafe {
            asm!(
                "bl enter_guest",
                inout("x0") core::ptr::from_mut(self) => syndrome,
                out("x20") _, out("x21") _, out("x22") _, out("x23") _, out("x24") _,
                out("x25") _, out("x26") _, out("x27") _, out("x28") _,
                clobber_abi("C"),
            );
        }
        Syndrome(syndrome)
    }

    /// The SMCCC function that the guest is calling.
    pub fn function(&self) -> u32 {
        self.x[0] as u32
    }

    /// `N` registers from x`first` on.
    #[inline(always)]
    pub fn get<const N: usize>(&self, first: usize) -> [u64; N] {
        core::array::from_fn(|offset| self.x[first + offset])
    }

    #[inline(always)]
    pub fn set(&mut self, first: usize, values: &[u64]) {
        self.x[first..][..values.len()].copy_from_slice(values);
    }

    #[inline(always)]
    pub fn answer(&mut self, Answer(status, values): Answer) {
        self.x[0] = status as u64;
        self.set(1, &values);
    }

    pub fn skip_instruction(&mut self) {
        self.pc = self.pc.wrapping_add(4);
    }

    /// Ends an instruction that EL2 has emulated. One that reads gets `value` in `target`.
    pub fn complete(&mut self, target: Option<usize>, value: u64) {
        // Register 31 is the zero register.
        if let Some(register) = target.and_then(|index| self.x.get_mut(index)) {
            *register = value;
        }
        self.skip_instruction();
    }

    /// What a store of `size` bytes from `register` writes. Register 31 is the zero register.
    pub fn low_bytes(&self, register: usize, size: u8) -> u64 {
        self.x.get(register).unwrap_or(&0) & (u64::MAX >> (64 - 8 * size))
    }

    /// The store that the guest has just trapped on, if it is one that EL2 can make for it.
    pub fn refused_store(&self) -> Option<Store> {
        const AARCH32: u64 = 1 << 4;
        let (register, size) = Syndrome(ESR_EL2.get()).refused_store()?;
        let value = self.low_bytes(register, size);
        (self.pstate & AARCH32 == 0).then(|| Store(Write { address: FAR_EL2.get(), size, value }))
    }

    /// Describes the synchronous trap that the guest has just taken.
    pub fn last_fault(&self) -> Fault {
        let (syndrome, address) = (Syndrome(ESR_EL2.get()), FAR_EL2.get());
        let physical = faulting_address(syndrome);
        Fault { cause: Cause::Exception { syndrome, address, physical }, pc: self.pc }
    }

    /// Hands that trap to the guest's own exception handler.
    pub fn inject_last_fault(&mut self) {
        let syndrome = Syndrome(ESR_EL2.get());
        let delivery = inject::deliver(syndrome, self.pstate, SCTLR_EL1.get());
        ESR_EL1.set(delivery.syndrome);
        ELR_EL1.set(self.pc);
        SPSR_EL1.set(self.pstate);
        // For any other trap `FAR_EL2` may still hold another guest's address.
        if syndrome.is_abort() {
            FAR_EL1.set(FAR_EL2.get());
        }
        self.pc = VBAR_EL1.get().wrapping_add(delivery.vector);
        self.pstate = delivery.pstate;
    }
}

/// The guest's physical address of the trap that it has just taken, if that is known.
pub fn faulting_address(syndrome: Syndrome) -> Option<u64> {
    let offset = if syndrome.is_table_walk() { 0 } else { FAR_EL2.get() % lull_abi::PAGE };
    (syndrome.is_abort() && syndrome.has_physical_address())
        .then(|| HPFAR_EL2.read(HPFAR_EL2::FIPA) * lull_abi::PAGE + offset)
}
