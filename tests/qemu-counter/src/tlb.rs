//! Feeds user space's loads and stores to the model of a TLB, which walks the guest's own tables.

use std::ffi::{CStr, c_uint};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use lull_tlb_model::{Mmu, Tables};

use crate::qemu::{Block, Register, Running};

/// Where `virt`'s RAM starts.
const RAM: u64 = 0x4000_0000;
const TABLE_ADDRESS: u64 = 0xffff_ffff_fffe;
/// Every `TLBI`, and `MSR TTBR0_EL1`, as a mask and a value. After either, the model starts afresh.
const FLUSHES: [(u32, u32); 2] = [(0xfff8_f000, 0xd508_8000), (0xffff_ffe0, 0xd518_2000)];

/// The file that holds the guest's RAM.
pub static MEMORY: OnceLock<File> = OnceLock::new();
static REGISTERS: OnceLock<[Option<Register>; 4]> = OnceLock::new();
static STATE: Mutex<State> = Mutex::new(State { counts: None, mmu: None });

type Model = Mmu<fn(u64) -> u64>;

struct State {
    /// Since the window opened: the accesses, and the descriptors that were fetched for them.
    counts: Option<(u64, u64)>,
    mmu: Option<Model>,
}

pub fn instrument(block: &Block, level: u64) {
    const NAMES: [&CStr; 4] = [c"TTBR0_EL1", c"TCR_EL1", c"VTTBR_EL2", c"VTCR_EL2"];
    REGISTERS.get_or_init(|| NAMES.map(|name| block.find_register(name)));
    for instruction in block.instructions() {
        if level == 0 {
            instruction.on_access(access);
        } else if FLUSHES.iter().any(|(mask, value)| instruction.encoding() & mask == *value) {
            instruction.on_execution(flush, 0);
        }
    }
}

pub fn open_window() {
    *state() = State { counts: Some((0, 0)), mmu: None };
}

pub fn close_window() -> Option<(u64, u64)> {
    state().counts.take()
}

extern "C" fn flush(_core: c_uint, _: usize) {
    state().mmu = None;
}

extern "C" fn access(_core: c_uint, _kind: u32, address: u64, running: Running) {
    let State { counts: Some((accesses, fetches)), mmu } = &mut *state() else { return };
    let mmu = mmu.get_or_insert_with(|| start(&running));
    // QEMU reports only the accesses that it has made, so a walk that fails is the model's fault.
    assert!(mmu.access(address & (u64::MAX >> 16)), "the model cannot translate {address:#x}");
    *accesses += 1;
    *fetches += std::mem::take(&mut mmu.fetches);
}

fn start(running: &Running) -> Model {
    let registers = REGISTERS.get().expect("a block has been translated");
    let [ttbr, tcr, vttbr, vtcr] = registers.map(|register| Some(running.read(register?)));
    let (ttbr, tcr) = ttbr.zip(tcr).expect("the guest has EL1");
    let address_bits = 64 - (tcr % 64) as u32;
    let stage1 = Tables { root: ttbr & TABLE_ADDRESS, first_level: (48 - address_bits) / 9 };
    let stage2 = vttbr.zip(vtcr).map(|(vttbr, vtcr)| {
        let start_level = (vtcr >> 6) as u32 % 4;
        Tables { root: vttbr & TABLE_ADDRESS, first_level: 2 - start_level }
    });
    Mmu::new(stage1, stage2, read)
}

fn read(address: u64) -> u64 {
    let (memory, mut bytes) = (MEMORY.get().expect("only then is this in use"), [0; 8]);
    memory.read_exact_at(&mut bytes, address - RAM).expect("tables are in RAM");
    u64::from_le_bytes(bytes)
}

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}
