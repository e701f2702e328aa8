//! Holds one run of the loader, the runtime, the SDK and the PAL stub to the rules in
//! docs/proofs.md, which QEMU would let them break.
//!
//! It assumes the worst of a cache: a dirty line is never evicted, and any line may have been
//! fetched. Linux and OP-TEE are not watched.

#![forbid(unsafe_code)]

mod control;
mod instruction;
mod layout;
mod lines;
mod memory;
mod uefi;

pub use instruction::Instruction;
pub use layout::{Entry, Layout, Purpose, Space};

use lines::Lines;
use std::collections::{BTreeMap, BTreeSet, HashMap};

const LINE: u64 = 64;
const MMU: u64 = 1 << 0;
const CACHED: u64 = MMU | 1 << 2;
const VMID_SHIFT: u32 = 48;

/// The rules, in the order of the manual.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Rule {
    /// No uncached access to a dirty line.
    UncachedAccess = 1,
    /// No cached read of what was stored past the caches, without an invalidate between.
    CachedRead,
    /// Nothing that is scrubbed or loaded is left dirty.
    Scrubbing,
    /// New code runs only after a clean, an `IC`, a `DSB` and an `ISB`.
    NewCode,
    /// Changed tables and new generations come with a `TLBI` and a `DSB`.
    Tlbs,
    /// Buffers are clean before a device or a waiting core is told of them.
    Doorbells,
    /// Each of EL2's controls is written between a core's start and its first `ERET`.
    Controls,
    /// No exclusive access is made with the MMU off.
    Exclusives,
    /// Every maintenance instruction is one that this model knows.
    Modelled,
}

/// Who does something.
#[derive(Clone, Copy, Debug)]
pub struct Actor {
    /// The core's number.
    pub core: usize,
    /// Otherwise it is at EL1.
    pub is_el2: bool,
}

/// What a core has begun, and only a `DSB` completes.
#[derive(Default)]
struct Pending {
    flushes: Vec<u64>,
    /// The time of an `IC`, and whether it was broadcast.
    instruction_cache: Option<(u32, bool)>,
    tlbs: Vec<Instruction>,
}

#[derive(Default)]
struct Core {
    /// The start of the block of code that it is in.
    pc: u64,
    /// The system registers that it has written since its start.
    registers: HashMap<u16, u64>,
    /// `SCTLR_EL1` and `SCTLR_EL2`, and its VMID. Every access needs them.
    controls: [u64; 2],
    vm: u16,
    pending: Pending,
    /// Code that was clean before this time can be fetched, once there has been an `ISB`.
    invalidated_at: u32,
    needs_isb: bool,
    has_entered_guest: bool,
    has_flushed_own_tlb: bool,
    has_flushed_guests_tlbs: bool,
    has_changed_stage2: bool,
}

#[derive(Default)]
struct Tee {
    has_run: bool,
    /// EL2 has written its memory since the TLBs were last emptied.
    is_reloaded: bool,
    /// It has turned its MMU off, and the TLBs may still hold its old tables.
    has_old_stage1: bool,
    /// The bytes in each line of its windows that it last set to zero.
    zeroed: HashMap<u64, u64>,
    /// The lines of its DMA memory that it has flushed since it last told a device anything.
    fresh_for_dma: BTreeSet<u64>,
    dirty_for_dma: BTreeSet<u64>,
}

/// The caches and TLBs of one machine.
#[derive(Default)]
pub struct Model {
    layout: Layout,
    lines: Lines,
    cores: Vec<Core>,
    tees: BTreeMap<u16, Tee>,
    stage2_roots: BTreeSet<u64>,
    /// Counts the `IC`s, from 1.
    time: u32,
    /// How often the machine has been told to reset or power off. A run should end with the first.
    pub resets: u32,
    /// How often each rule has had something to say.
    pub checks: [u64; Rule::Modelled as usize + 1],
    /// The first breach of each rule at each place in the code.
    pub breaches: BTreeMap<(Rule, u64), String>,
}

impl Model {
    /// A machine that has just been turned on.
    pub fn new(layout: Layout) -> Self {
        Self { layout, time: 1, ..Self::default() }
    }

    /// Whether the code of this VM is held to the rules.
    pub fn watches(&self, vttbr: u64) -> bool {
        self.layout.spaces.iter().any(|space| u64::from(space.vm) == vttbr >> VMID_SHIFT)
    }

    fn core(&mut self, actor: Actor) -> &mut Core {
        if self.cores.len() <= actor.core {
            self.cores.resize_with(actor.core + 1, Core::default);
        }
        &mut self.cores[actor.core]
    }

    fn tee(&mut self, actor: Actor) -> &mut Tee {
        let vm = self.core(actor).vm;
        self.tees.entry(vm).or_default()
    }

    fn has(&mut self, actor: Actor, bits: u64) -> bool {
        self.core(actor).controls[usize::from(actor.is_el2)] & bits == bits
    }

    fn require(&mut self, actor: Actor, rule: Rule, holds: bool, what: impl FnOnce() -> String) {
        self.checks[rule as usize] += 1;
        if !holds {
            let Core { pc, vm, .. } = *self.core(actor);
            let who = if actor.is_el2 { "EL2".into() } else { format!("VM {vm}") };
            self.breaches
                .entry((rule, pc))
                .or_insert_with(|| format!("{who} near {pc:#x} {}", what()));
        }
    }
}
