//! The firmware calls that Linux may make: PSCI, SMCCC's own, and those that the machine allows.
//! All others are refused.

/// SMCCC's and PSCI's result for a function that does not exist.
pub const NOT_SUPPORTED: i64 = -1;
pub(crate) const INVALID_PARAMETERS: i64 = -2;
pub(crate) const DENIED: i64 = -3;
pub(crate) const ALREADY_ON: i64 = -4;

/// Asks for the calling convention's version. Every guest may.
pub const SMCCC_VERSION: u32 = 0x8000_0000;
/// Version 1.1: calls preserve x4-x17.
pub const SMCCC_1_1: i64 = 0x1_0001;
const SMCCC_ARCH_FEATURES: u32 = 0x8000_0001;
/// Has the firmware invalidate the branch predictor. The call that controls the Spectre-v4
/// mitigation is not offered: it starts on, and Linux could turn it off for the TEEs too.
pub const SPECTRE_V2_WORKAROUND: u32 = 0x8000_8000;
const SPECTRE_BHB_WORKAROUND: u32 = 0x8000_3fff;

/// Set in the number of a function that takes 64-bit arguments.
const WIDE: u32 = 1 << 30;
pub(crate) const PSCI_VERSION: u32 = 0x8400_0000;
pub(crate) const CPU_SUSPEND: u32 = 0x8400_0001;
pub(crate) const CPU_OFF: u32 = 0x8400_0002;
pub(crate) const CPU_ON: u32 = 0x8400_0003;
pub(crate) const AFFINITY_INFO: u32 = 0x8400_0004;
const MIGRATE_INFO_TYPE: u32 = 0x8400_0006;
pub(crate) const SYSTEM_OFF: u32 = 0x8400_0008;
pub(crate) const SYSTEM_RESET: u32 = 0x8400_0009;
pub(crate) const PSCI_FEATURES: u32 = 0x8400_000a;
const SYSTEM_SUSPEND: u32 = 0x8400_000e;

const PSCI_1_0: i64 = 0x1_0000;
const NO_MIGRATION_NEEDED: i64 = 2;

/// The machine, as far as power requests concern it.
#[derive(Clone, Copy, Debug)]
pub struct Cores<'a> {
    /// Each core's affinity fields, by index.
    pub mpidrs: &'a [u64],
    /// The index of the core that is asking.
    pub current: usize,
    /// The cores that other VMs own: bit n is core n.
    pub dedicated: u32,
    /// Where firmware must start a core, so that it runs under stage 2.
    pub el2_entry: u64,
    /// Whether an SMMU confines DMA. It would come back from a system suspend wide open.
    pub has_smmu: bool,
}

/// Where Linux wants a core to start at EL1.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct LinuxEntry {
    /// The first instruction.
    pub pc: u64,
    /// The value for x0.
    pub context: u64,
}

/// What to do about a call. The `[u64; 4]`s are x0-x3 for the firmware, built from checked values.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Action {
    /// Answer without the firmware.
    Return(i64),
    /// Call the firmware and return its x0.
    Forward([u64; 4]),
    /// Note that `core` goes on at `entry` when it next powers up, then call the firmware.
    PowerUpViaEl2 { core: usize, entry: LinuxEntry, call: [u64; 4] },
    /// Erase the TEEs, then call the firmware.
    ScrubThen([u64; 4]),
}

/// Decides what Linux's call with `registers` x0-x3 does.
pub fn decide(registers: [u64; 4], cores: Cores) -> Action {
    let function = registers[0] as u32;
    let [first, second, third] = arguments(registers);
    let core_of = |mpidr: u64| cores.mpidrs.iter().position(|&known| known == mpidr);
    let (here, el2) = (cores.current, cores.el2_entry);
    let wide = u64::from(function | WIDE);
    let power_up = |core, pc, context, call| Action::PowerUpViaEl2 {
        core,
        entry: LinuxEntry { pc, context },
        call,
    };

    match narrowed(function) {
        SMCCC_VERSION => Action::Return(SMCCC_1_1),
        SMCCC_ARCH_FEATURES => arch_features(first as u32),
        SPECTRE_V2_WORKAROUND | SPECTRE_BHB_WORKAROUND | CPU_OFF => forward(function, 0),
        PSCI_VERSION => Action::Return(PSCI_1_0),
        PSCI_FEATURES if cores.has_smmu && narrowed(first as u32) == SYSTEM_SUSPEND => {
            Action::Return(NOT_SUPPORTED)
        }
        PSCI_FEATURES => psci_features(first as u32),
        MIGRATE_INFO_TYPE => Action::Return(NO_MIGRATION_NEEDED),
        CPU_SUSPEND => power_up(here, second, third, [wide, u64::from(first as u32), el2, 0]),
        SYSTEM_SUSPEND if !cores.has_smmu => power_up(here, first, second, [wide, el2, 0, 0]),
        CPU_ON | AFFINITY_INFO
            if core_of(first).is_some_and(|core| (cores.dedicated >> core) & 1 == 1) =>
        {
            Action::Return(DENIED)
        }
        CPU_ON => match core_of(first) {
            Some(core) => power_up(core, second, third, [wide, first, el2, 0]),
            None => Action::Return(INVALID_PARAMETERS),
        },
        AFFINITY_INFO => match core_of(first) {
            Some(_) if second as u32 == 0 => Action::Forward([wide, first, 0, 0]),
            _ => Action::Return(INVALID_PARAMETERS),
        },
        SYSTEM_OFF | SYSTEM_RESET => Action::ScrubThen([function.into(), 0, 0, 0]),
        _ => Action::Return(NOT_SUPPORTED),
    }
}

/// Whether `function`, in either width, is among the chip maker's calls from `first` up to `end`.
pub fn is_passed_on(function: u32, [first, end]: [u32; 2]) -> bool {
    (first..end).contains(&(function & !WIDE))
}

/// The call that starts the core `mpidr` at `el2_entry`.
pub fn start_core(mpidr: u64, el2_entry: u64) -> [u64; 4] {
    [(CPU_ON | WIDE).into(), mpidr, el2_entry, 0]
}

/// x1-x3 of a call, at the width of its function.
pub(crate) fn arguments([function, arguments @ ..]: [u64; 4]) -> [u64; 3] {
    let width = if function as u32 & WIDE == 0 { u32::MAX.into() } else { u64::MAX };
    arguments.map(|argument| argument & width)
}

/// The 32-bit number of a function that comes in both widths; any other number as it is.
pub(crate) fn narrowed(function: u32) -> u32 {
    match function & !WIDE {
        narrow @ (CPU_SUSPEND | CPU_ON | AFFINITY_INFO | SYSTEM_SUSPEND) => narrow,
        _ => function,
    }
}

fn forward(function: u32, argument: u32) -> Action {
    Action::Forward([function.into(), argument.into(), 0, 0])
}

/// Whether this core needs [`SPECTRE_V2_WORKAROUND`], and the firmware behind `call` has it.
pub fn has_spectre_v2_workaround(mut call: impl FnMut(u32, u32) -> i32) -> bool {
    call(PSCI_FEATURES, SMCCC_VERSION) >= 0
        && i64::from(call(SMCCC_VERSION, 0)) >= SMCCC_1_1
        && call(SMCCC_ARCH_FEATURES, SPECTRE_V2_WORKAROUND) == 0
}

fn arch_features(function: u32) -> Action {
    match function {
        SMCCC_VERSION | SMCCC_ARCH_FEATURES => Action::Return(0),
        SPECTRE_V2_WORKAROUND | SPECTRE_BHB_WORKAROUND => forward(SMCCC_ARCH_FEATURES, function),
        _ => Action::Return(NOT_SUPPORTED),
    }
}

fn psci_features(function: u32) -> Action {
    match narrowed(function) {
        // Only the firmware knows whether it can suspend, and in which format.
        CPU_SUSPEND | SYSTEM_SUSPEND => forward(PSCI_FEATURES, function | WIDE),
        SMCCC_VERSION | PSCI_VERSION | PSCI_FEATURES | MIGRATE_INFO_TYPE | CPU_ON | CPU_OFF
        | AFFINITY_INFO | SYSTEM_OFF | SYSTEM_RESET => Action::Return(0),
        _ => Action::Return(NOT_SUPPORTED),
    }
}
