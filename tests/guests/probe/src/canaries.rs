//! Fills the registers with a pattern, lets another guest run, and sees what is left of it.

use core::arch::asm;
use lull_arch::{id_field, mrs, msr};

/// The stand-in for Linux fills its registers with this.
pub const LINUX: u64 = 0xaaaa_aaaa_aaaa_aaaa;
/// A TEE fills its registers with this. The two differ in every bit, so in narrow registers too.
pub const TEE: u64 = !LINUX;

/// What happens while the registers hold the pattern.
#[derive(Clone, Copy)]
pub enum Meanwhile {
    /// An `HVC` with these x0-x2.
    Call([u64; 3]),
    /// This many turns of a loop.
    Spin(u64),
}

macro_rules! system_registers {
    ($($register:ident),*) => {
        /// The system registers that a guest can fill without harm to itself.
        pub fn system_registers() -> [u64; [$(stringify!($register)),*].len()] {
            [$(mrs!($register)),*]
        }

        fn fill_system_registers(pattern: u64) {
            // SAFETY: the test guests rely on none of these.
            unsafe { $(msr!($register, pattern);)* }
        }
    };
}

system_registers!(
    tpidr_el0,
    tpidrro_el0,
    tpidr_el1,
    contextidr_el1,
    sp_el0,
    elr_el1,
    spsr_el1,
    esr_el1,
    far_el1,
    par_el1,
    csselr_el1,
    cntkctl_el1,
    cntv_cval_el0,
    cntv_ctl_el0,
    ttbr1_el1,
    fpcr,
    fpsr
);

/// x4-x17 and x20-x27, then both halves of each vector register.
#[repr(C, align(16))]
struct Dump([u64; 22 + 64]);

/// Returns how many registers no longer hold `pattern` afterwards, and x0.
pub fn survive(pattern: u64, meanwhile: Meanwhile) -> (usize, u64) {
    let ([mut x0, x1, x2], turns) = match meanwhile {
        Meanwhile::Call(arguments) => (arguments, 0),
        Meanwhile::Spin(turns) => ([0; 3], turns),
    };
    fill_system_registers(pattern);
    let before = system_registers();
    let mut dump = Dump([0; _]);
    // SAFETY: it writes only `dump`, and declares every register that it changes.
    unsafe {
        asm!(
            ".irp n, 5,6,7,8,9,10,11,12,13,14,15,16,17,20,21,22,23,24,25,26,27",
            r"mov x\n, x4",
            ".endr",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            r"dup v\n\().2d, x4",
            ".endr",
            "cbz x3, 3f",
            "2: subs x3, x3, #1",
            "b.ne 2b",
            "b 4f",
            "3: hvc #0",
            "4:",
            ".irp n, 4,5,6,7,8,9,10,11,12,13,14,15,16,17,20,21,22,23,24,25,26,27",
            r"str x\n, [x28], #8",
            ".endr",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            r"str q\n, [x28], #16",
            ".endr",
            inout("x0") x0, in("x1") x1, in("x2") x2, in("x3") turns, in("x4") pattern,
            inout("x28") &raw mut dump => _,
            out("x20") _, out("x21") _, out("x22") _, out("x23") _,
            out("x24") _, out("x25") _, out("x26") _, out("x27") _,
            clobber_abi("C"),
        );
    }
    let changed_system =
        system_registers().into_iter().zip(before).filter(|(now, then)| now != then);
    (changed_system.count() + dump.0.iter().filter(|&&value| value != pattern).count(), x0)
}

/// What an `HVC` has left of the SVE registers.
pub struct SveSurvivors {
    /// The 64-bit lanes of a vector register that kept their pattern.
    pub kept_lanes: usize,
    /// How many lanes there are.
    pub lanes: usize,
    /// How many of P0 to P15 and FFR kept theirs.
    pub predicates: usize,
}

/// Makes an `HVC` with an SVE register full of `pattern` and a pattern in each predicate; `None` without SVE.
pub fn survive_in_sve(pattern: u64, [x0, x1, x2]: [u64; 3]) -> Option<SveSurvivors> {
    const PFR0_SVE: u32 = 32;
    const CPACR_ALLOW_SVE: u64 = 0b11 << 16;
    if id_field(mrs!(id_aa64pfr0_el1), PFR0_SVE) == 0 {
        return None;
    }
    let mut vector = [0_u64; 32];
    let mut predicates = [[0_u64; 4]; 17];
    let lanes: usize;
    // SAFETY: the buffers hold the longest registers, and every register that changes is declared.
    unsafe {
        msr!(cpacr_el1, mrs!(cpacr_el1) | CPACR_ALLOW_SVE);
        asm!(
            ".arch_extension sve",
            "isb",
            "mov x6, #0xf",
            "msr zcr_el1, x6",
            "isb",
            "dup z31.d, x4",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
            r"ptrue p\n\().h",
            ".endr",
            "setffr",
            "hvc #0",
            "str z31, [x5]",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
            r"str p\n, [x7]",
            "add x7, x7, #32",
            ".endr",
            "rdffr p0.b",
            "str p0, [x7]",
            "cntd x0",
            inout("x0") x0 => lanes, in("x1") x1, in("x2") x2, in("x4") pattern,
            in("x5") &raw mut vector, in("x7") &raw mut predicates,
            clobber_abi("C"),
        );
    }
    // Every other bit of a P register was set, and every bit of FFR.
    let expected = [4 * lanes; 16].into_iter().chain([8 * lanes]);
    let set_bits = predicates.map(|words| words.map(u64::count_ones).iter().sum::<u32>() as usize);
    Some(SveSurvivors {
        kept_lanes: vector.iter().filter(|&&lane| lane == pattern).count(),
        lanes,
        predicates: expected.zip(set_bits).filter(|(then, now)| then == now).count(),
    })
}
