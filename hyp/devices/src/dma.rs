//! The SMMU's tables. A stream that is not listed is blocked.

use alloc::vec::Vec;
use lull_abi::{PAGE, Region, VmId};
use lull_paging::{Error, Pool, Regime, Root};
use lull_plan::{Io, Plan};
use lull_smmu::{
    BLOCKED, DIRECTORY_BITS, FORGET_ALL, LEAF_BITS, StreamEntry, TRANSLATED, directory_entry,
    stream_entry,
};

const ENTRIES_IN_PAGE: usize = PAGE as usize / size_of::<StreamEntry>();

/// Where the tables are.
#[derive(Clone, Debug)]
pub struct DmaTables {
    /// The linear stream table. Its length is a power of two.
    pub streams: Region,
    /// A table above it, if all streams are Linux's. Each of its entries points to `streams`.
    pub directory: Option<Region>,
    /// The command queue.
    pub commands: Region,
    /// The event queue.
    pub events: Region,
    /// The stage-2 table of each VM that has a stream.
    pub roots: Vec<(VmId, Root)>,
}

/// Builds the tables in `pool`. A TEE's streams start out blocked, until it asks for them.
pub fn build_dma_tables(pool: &mut Pool, plan: &Plan, io: &Io) -> Result<DmaTables, Error> {
    let needed = io.streams.iter().map(|stream| usize::from(stream.id) + 1).max();
    let count = needed.unwrap_or(0).next_power_of_two().max(ENTRIES_IN_PAGE);

    let mut roots = Vec::new();
    for vm in VmId::all().filter(|&vm| io.has_dma(vm)) {
        let root = pool.new_root(Regime::Stage2)?;
        plan.dma_grants(vm).iter().try_for_each(|grant| grant.map(pool, root))?;
        roots.push((vm, root));
    }
    let entry = |id: usize| {
        let stream = io.streams.iter().find(|stream| usize::from(stream.id) == id)?;
        let (vm, root) = roots.iter().find(|(vm, _)| vm.number() == u64::from(stream.owner))?;
        let state = if *vm == VmId::LINUX { TRANSLATED } else { BLOCKED };
        Some(stream_entry(state, stream.owner, root.address()))
    };
    let entries = (0..count).flat_map(|id| entry(id).unwrap_or([BLOCKED; _]));
    let streams = pool.store(count / ENTRIES_IN_PAGE, entries)?;
    with_queues(pool, streams, None, roots)
}

/// Builds the tables of an SMMU that sends every stream to Linux's memory, whatever its number.
pub fn build_tables_for_linux_alone(pool: &mut Pool, plan: &Plan) -> Result<DmaTables, Error> {
    let root = pool.new_root(Regime::Stage2)?;
    plan.dma_grants(VmId::LINUX).iter().try_for_each(|grant| grant.map(pool, root))?;
    let entry = stream_entry(TRANSLATED, VmId::LINUX.number() as u16, root.address());
    let streams = pool.store((1 << LEAF_BITS) / ENTRIES_IN_PAGE, entry.into_iter().cycle())?;
    let pages = (size_of::<u64>() << (DIRECTORY_BITS - LEAF_BITS)) / PAGE as usize;
    let directory = pool.store(pages, core::iter::repeat(directory_entry(streams.start)))?;
    with_queues(pool, streams, Some(directory), [(VmId::LINUX, root)].into())
}

fn with_queues(
    pool: &mut Pool,
    streams: Region,
    directory: Option<Region>,
    roots: Vec<(VmId, Root)>,
) -> Result<DmaTables, Error> {
    let commands = pool.store(1, FORGET_ALL.into_iter().flatten())?;
    Ok(DmaTables { streams, directory, commands, events: pool.store(1, [])?, roots })
}
