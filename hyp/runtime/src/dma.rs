//! Opens and blocks the TEEs' streams in the SMMU, and logs the DMA that it has refused.

use crate::system;
use crate::vm::{self, TEES};
use lull_abi::{Region, Status, VmId, VmSet};
use lull_arch::{cache, dsb};
use lull_handoff::Stream;
use lull_smmu::registers::{Position, Readable, Registers, Writeable};
use lull_smmu::{
    BLOCKED, COMMAND_WRAP, EVENT_COUNT, EventRecord, PATIENCE, Refusal, StreamEntry, TRANSLATED,
    stream_entry,
};
use spin::Mutex;

/// Guards the stream table and both queues. It holds the borrowers whose streams are now Linux's.
static SMMU: Mutex<VmSet> = Mutex::new(VmSet(0));

/// Lets the devices of the TEE `id` reach its DMA memory.
pub fn start(id: VmId) -> Status {
    let returned = SMMU.lock();
    // A reset may have stopped this TEE while it runs, and its streams must stay blocked.
    let is_stopped = TEES.lock().is_stopped(id);
    let is_started = !is_stopped && (returned.contains(id) || set_streams(id, 0, &[TRANSLATED]));
    if is_started { Status::Done } else { Status::Stopped }
}

/// Blocks the devices of the stopped TEE `id`. If this returns true, none of their DMA is under way.
#[cold]
pub fn block(id: VmId) -> bool {
    let returned = SMMU.lock();
    returned.contains(id) || set_streams(id, 0, &[BLOCKED])
}

/// Whether `borrower` holds its devices.
pub fn is_lent(borrower: VmId) -> bool {
    !SMMU.lock().contains(borrower)
}

/// Points the streams of `borrower` at the memory of Linux, or at its own, where they start blocked.
pub fn hand_over(borrower: VmId, to: VmId) -> bool {
    let mut returned = SMMU.lock();
    let entry = stream_entry(BLOCKED, to.number() as u16, system().smmu.roots[to.index()]);
    // The SMMU must not find an entry valid while it is half changed.
    let is_moved = set_streams(borrower, 0, &[BLOCKED])
        && set_streams(borrower, 1, &entry[1..])
        && (to == borrower || set_streams(borrower, 0, &[TRANSLATED]));
    if is_moved {
        let others = returned.iter().filter(|&id| id != borrower);
        *returned = others.chain((to != borrower).then_some(borrower)).collect();
    }
    is_moved
}

/// Writes `words` from word number `first` on, in the entry of each stream of `id`.
fn set_streams(id: VmId, first: usize, words: &[u64]) -> bool {
    const SIZE: u64 = size_of::<StreamEntry>() as u64;
    let smmu = &system().smmu;
    let mut has_streams = false;
    for stream in smmu.streams.iter().filter(|stream| u64::from(stream.owner) == id.number()) {
        let entry = Region::new(smmu.stream_table.start + u64::from(stream.id) * SIZE, SIZE);
        for (index, &word) in (first..).zip(words) {
            // SAFETY: the table is mapped and has this entry, and the callers keep within it.
            unsafe { (entry.start as *mut u64).add(index).write_volatile(word) };
        }
        cache::flush(entry);
        has_streams = true;
    }
    !has_streams || forget_all()
}

fn position(register: &Position) -> u32 {
    register.get() % (2 * COMMAND_WRAP)
}

/// Waits for the SMMU to finish its commands.
#[inline(never)] // The prover takes it on trust, by its name.
fn is_idle() -> bool {
    (0..PATIENCE).any(|_| position(&registers().CMDQ_CONS) == position(&registers().CMDQ_PROD))
}

fn forget_all() -> bool {
    if is_idle() {
        advance(&registers().CMDQ_PROD, position(&registers().CMDQ_PROD) ^ COMMAND_WRAP);
        if is_idle() {
            return true;
        }
    }
    vm::note(VmId::LINUX, format_args!("the SMMU does not answer"));
    false
}

/// Moves the SMMU's events into the hypervisor's log. EL2 takes no interrupt, so this waits until
/// somebody reads that log.
#[cold]
pub fn log_refusals() {
    const OVERFLOW: u32 = 1 << 31;
    let events = system().smmu.events;
    if events.size == 0 {
        return;
    }
    let _guard = SMMU.lock();
    let (first, end) = (registers().EVENTQ_CONS.get(), registers().EVENTQ_PROD.get());
    let count = (end.wrapping_sub(first) % (2 * EVENT_COUNT)).min(EVENT_COUNT);
    if count == 0 {
        return;
    }
    cache::flush(events);
    (0..count).for_each(|index| log_event(first.wrapping_add(index), index > 0));
    if count == EVENT_COUNT {
        vm::note(
            VmId::LINUX,
            format_args!("more DMA may have been denied: the SMMU's queue was full"),
        );
    }
    advance(&registers().EVENTQ_CONS, end & (OVERFLOW | (2 * EVENT_COUNT - 1)));
}

/// Logs the event at this position in the queue, unless it repeats one that it `follows`.
#[inline(never)] // The prover follows it once, and not for each event.
fn log_event(position: u32, follows: bool) {
    let read = |position: u32| {
        let (queue, slot) =
            (system().smmu.events.start as *const EventRecord, position % EVENT_COUNT);
        // SAFETY: the queue is mapped, and has `EVENT_COUNT` records.
        Refusal::decode(unsafe { queue.add(slot as usize).read_volatile() })
    };
    // One transfer can be many accesses.
    let transfer = |Refusal { stream, access, .. }| {
        (stream, access.map(|(is_write, address)| (is_write, address / lull_abi::PAGE)))
    };
    let refusal = read(position);
    if !follows || transfer(refusal) != transfer(read(position.wrapping_sub(1))) {
        log(refusal);
    }
}

fn log(refusal: Refusal) {
    let mut listed = system().smmu.streams.iter().take_while(|known| known.name.get().is_some());
    match listed.find(|known| u32::from(known.id) == refusal.stream) {
        Some(Stream { name, pci_id: [vendor, device], .. }) => vm::note(
            VmId::LINUX,
            format_args!("denied to {name} ({vendor:04x}:{device:04x}): {refusal}"),
        ),
        None => vm::note(
            VmId::LINUX,
            format_args!("denied to the unassigned stream {:#x}: {refusal}", refusal.stream),
        ),
    }
}

fn registers() -> &'static Registers {
    // SAFETY: there is an SMMU, since it has streams or a queue, and the loader mapped it.
    // This module only moves its queues on.
    unsafe { &*(system().smmu.registers.start as *const Registers) }
}

fn advance(register: &Position, position: u32) {
    dsb();
    register.set(position);
}
