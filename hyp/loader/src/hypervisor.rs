//! Fills the hypervisor's memory: the runtime, its table, its stacks, then every page table.

use crate::error::Error;
use crate::smmu::Smmu;
use crate::{console, isolated, memory};
use alloc::vec::Vec;
use lull_abi::{Kind, PAGE, Region, VmId};
use lull_arch::cache;
use lull_bundle::Contents;
use lull_devices::DmaTables;
use lull_handoff::{RUNTIME, RuntimeHeader, STACK_STRIDE, STACKS, SYSTEM, System, Vm};
use lull_paging::{Access, Pool, Regime, Root, Table};
use lull_plan::{Grant, Io, Plan, RegionSet};
use zerocopy::{FromBytes, IntoBytes};

const VMID_SHIFT: u32 = 48;
const STACK_SIZE: u64 = STACK_STRIDE - PAGE;

/// The physical places of the parts.
struct Places {
    runtime: u64,
    system: Region,
    stacks: u64,
    tables: Region,
}

impl Places {
    fn new(memory: Region, header: &RuntimeHeader, cores: u64) -> Self {
        let system =
            Region::new(memory.start + header.end, size_of::<System>() as u64).rounded_out(PAGE);
        let tables = Region::between(system.end() + cores * STACK_SIZE, memory.end());
        Self { runtime: memory.start, system, stacks: system.end(), tables }
    }
}

/// Completes `system`, installs it with the runtime, and returns the runtime's entry point.
///
/// [`Plan::hypervisor`] must be mapped.
pub fn install(
    mut system: System,
    contents: &Contents,
    plan: &Plan,
    io: &Io,
    smmus: &[Smmu],
) -> Result<u64, Error> {
    let (mut header, _) =
        RuntimeHeader::read_from_prefix(contents.runtime).map_err(|_| Error::BadRuntime)?;
    let sizes = [header.text_end, header.rodata_end, header.end, plan.hypervisor.size];
    if !sizes.is_sorted() || contents.runtime.len() as u64 > header.end {
        return Err(Error::BadRuntime);
    }
    let places = Places::new(plan.hypervisor, &header, system.core_count);
    if places.tables.size == 0 {
        return Err(Error::BadRuntime);
    }
    // SAFETY: the plan gave this memory to nothing else, and any bytes are a valid `Table`.
    let tables = unsafe {
        memory::erase(plan.hypervisor);
        core::slice::from_raw_parts_mut(
            places.tables.start as *mut Table,
            (places.tables.size / PAGE) as usize,
        )
    };
    let mut pool = Pool::new(tables, places.tables.start);

    describe_vms(&mut system, &mut pool, contents, plan, io)?;
    fill(&mut system.tee_memory, plan.tee_memory().iter()).ok_or(Error::TooManyPieces)?;
    describe_devices(&mut system, io).ok_or(Error::TooManyWatches)?;
    let dma = build_dma_tables(&mut pool, smmus, plan, io)?;
    // The runtime changes and logs only the first, which is the one that can have a TEE's device.
    if let Some((smmu, tables)) = smmus.first().zip(dma.first()) {
        system.smmu.registers = smmu.place;
        (system.smmu.stream_table, system.smmu.events) = (tables.streams, tables.events);
        for (vm, root) in &tables.roots {
            system.smmu.roots[vm.index()] = root.address();
        }
    }
    system.entry = places.runtime;
    fill(&mut system.boot_log, console::transcript().bytes());
    header.page_table = map_runtime(&mut pool, &places, &header, &system)?.address();

    // SAFETY: these places lie in the hypervisor's memory, before the tables.
    unsafe {
        memory::store(places.runtime, contents.runtime);
        memory::store(places.runtime, header.as_bytes());
        memory::store(places.system.start, system.as_bytes());
    }
    cache::flush(places.tables);
    cache::invalidate_instructions();
    smmus.iter().zip(&dma).try_for_each(|(smmu, tables)| smmu.start(tables))?;
    Ok(places.runtime)
}

fn build_dma_tables(
    pool: &mut Pool,
    smmus: &[Smmu],
    plan: &Plan,
    io: &Io,
) -> Result<Vec<DmaTables>, Error> {
    let mut all: Vec<DmaTables> = Vec::new();
    for smmu in smmus {
        all.push(match all.iter().find(|tables| tables.directory.is_some()) {
            _ if !smmu.is_for_linux_alone => lull_devices::build_dma_tables(pool, plan, io)?,
            // An SMMU writes only to its events, so several can share the rest.
            Some(tables) => DmaTables { events: pool.store(1, [])?, ..tables.clone() },
            None => lull_devices::build_tables_for_linux_alone(pool, plan)?,
        });
    }
    Ok(all)
}

/// Starts `slots` with `items`. Returns `None` if some did not fit.
fn fill<T>(slots: &mut [T], items: impl IntoIterator<Item = T>) -> Option<()> {
    let mut slots = slots.iter_mut();
    items.into_iter().try_for_each(|item| slots.next().map(|slot| *slot = item))
}

fn describe_devices(system: &mut System, io: &Io) -> Option<()> {
    system.watched.pci_reserved = io.pci_reserved;
    fill(&mut system.watched.pages, io.watched.iter())?;
    fill(&mut system.watched.watches, io.watches.iter().copied())?;
    fill(&mut system.smmu.streams, io.streams.iter().copied())?;
    fill(&mut system.loans, io.loans.iter().copied())?;
    VmId::all()
        .zip(&mut system.interrupts)
        .try_for_each(|(id, interrupts)| fill(interrupts, io.interrupts_of(id)))
}

fn describe_vms(
    system: &mut System,
    pool: &mut Pool,
    contents: &Contents,
    plan: &Plan,
    io: &Io,
) -> Result<(), Error> {
    let root = build_stage2(pool, &plan.linux_grants(io))?;
    system.vms[VmId::LINUX.index()].vttbr = vttbr(root, VmId::LINUX);
    for ((id, tee), place) in VmId::tees().zip(&contents.tees).zip(&plan.tees) {
        let root = build_stage2(pool, &plan.tee_grants(id, tee, io))?;
        system.vms[id.index()] = Vm {
            kind: tee.kind as u32,
            watchdog_ms: tee.watchdog_ms.unwrap_or(0),
            borrows: (tee.role == lull_bundle::Role::Borrower).into(),
            vttbr: vttbr(root, id),
            stage2_root: root.table(),
            callers: tee.callers,
            memory: place.memory,
            pieces: isolated::pieces(tee, place)?,
        };
    }
    let mut optees = VmId::tees().zip(&contents.tees).filter(|(_, tee)| tee.kind == Kind::Optee);
    system.optees.fill_with(|| optees.next().map_or(u64::MAX, |(id, _)| id.number()));
    Ok(())
}

/// A VM's number is its VMID.
fn vttbr(root: Root, id: VmId) -> u64 {
    root.address() | id.number() << VMID_SHIFT
}

fn build_stage2(pool: &mut Pool, grants: &[Grant]) -> Result<Root, Error> {
    let root = pool.new_root(Regime::Stage2)?;
    for grant in grants {
        grant.map(pool, root)?;
    }
    Ok(root)
}

/// The runtime does not see Linux's RAM, and of all page tables only the TEEs' roots and the
/// stream table.
fn map_runtime(
    pool: &mut Pool,
    places: &Places,
    header: &RuntimeHeader,
    system: &System,
) -> Result<Root, Error> {
    let root = pool.new_root(Regime::El2)?;
    let sections = [
        (0, header.text_end, Access::Code),
        (header.text_end, header.rodata_end, Access::ReadOnly),
        (header.rodata_end, header.end, Access::Data),
    ];
    for (start, end, access) in sections {
        pool.map(
            root,
            Region::between(RUNTIME + start, RUNTIME + end),
            places.runtime + start,
            access,
        )?;
    }
    // A core runs this page while it turns its MMU on.
    pool.map_identity(root, Region::new(places.runtime, PAGE), Access::Code)?;
    pool.map(root, Region::new(SYSTEM, places.system.size), places.system.start, Access::ReadOnly)?;
    for core in 0..system.core_count {
        let stack = Region::new(STACKS + core * STACK_STRIDE + PAGE, STACK_SIZE);
        pool.map(root, stack, places.stacks + core * STACK_SIZE, Access::Data)?;
    }
    let tables = system
        .vms
        .map(|vm| vm.stage2_root)
        .into_iter()
        .chain([system.smmu.stream_table, system.smmu.events]);
    for region in system.tee_memory.into_iter().chain(tables) {
        pool.map_identity(root, region, Access::Data)?;
    }
    let registers = [system.console.page().start, system.power_manager, system.gic.cpu_interface]
        .into_iter()
        .chain(system.gic.private_interrupts);
    let pages: RegionSet = registers
        .filter(|&address| address != 0)
        .map(|address| Region::new(address, PAGE))
        .chain(system.watched.pages)
        .chain([system.smmu.registers, system.gic.distributor])
        .collect();
    pages.iter().try_for_each(|page| pool.map_identity(root, page, Access::Device))?;
    Ok(root)
}
