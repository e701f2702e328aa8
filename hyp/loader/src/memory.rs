//! The loader's own address space and heap. Every address maps to itself.

use crate::console;
use buddy_system_allocator::LockedHeap;
use lull_abi::{BLOCK, MIB, PAGE, Region};
use lull_arch::{cache, dsb, isb};
use lull_paging::{Access, Pool, Regime, Root, Table};

unsafe extern "C" {
    static loader_start: u8;
    static text_end: u8;
    #[link_name = "loader_end"]
    static variables_end: u8;
}

const IMAGE_HEADER_SIZE: u64 = 64;
const TREE_MAGIC: u32 = 0xd00d_feed;

const TABLE_COUNT: usize = 96;
static mut TABLES: [Table; TABLE_COUNT] = [Table::EMPTY; TABLE_COUNT];
static mut EARLY: Option<Memory> = None;

/// Room for a board's tree as it was read, as Linux gets it, and flattened.
const HEAP_SIZE: usize = 2 * MIB as usize;
static mut HEAP_SPACE: [u8; HEAP_SIZE] = [0; HEAP_SIZE];
#[global_allocator]
static HEAP: LockedHeap<32> = LockedHeap::empty();

/// The loader's page tables.
pub struct Memory {
    pool: Pool<'static>,
    root: Root,
}

/// Maps the bundle, the firmware's tree and the likely UARTs, and returns the value for `TTBR0_EL2`.
///
/// It may run with the MMU off, where atomics and unaligned accesses do not work.
///
/// # Safety
///
/// Call it once.
pub unsafe extern "C" fn map_early(tree: u64) -> u64 {
    crate::stage::begin("turning the MMU on");
    let tree = console::guess_board(tree);
    let tables = &raw mut TABLES;
    // SAFETY: this is the only use of `TABLES`.
    let mut pool = Pool::new(unsafe { &mut *tables }, tables as u64);
    let parts = [
        (code(), Access::Code),
        (Region::between(code().end(), bundle().end()), Access::Data),
        (tree.rounded_out(PAGE), Access::Data),
    ];
    let uarts = console::early_uarts().iter().map(|uart| (uart.page(), Access::Device));
    let root = pool.new_root(Regime::El2).and_then(|root| {
        parts
            .into_iter()
            .chain(uarts)
            .try_for_each(|(part, access)| pool.map_identity(root, part, access))
            .map(|()| root)
    });
    let Ok(root) = root else { console::fail(format_args!("the device tree overlaps the bundle")) };
    // SAFETY: there is one core, and `take` has not run.
    unsafe { EARLY = Some(Memory { pool, root }) };
    root.address()
}

impl Memory {
    /// Takes over the early tables, and starts the heap.
    ///
    /// # Safety
    ///
    /// Call it once, with the MMU on.
    pub unsafe fn take() -> Self {
        start_heap();
        // SAFETY: nothing else uses it from now on.
        unsafe { (&raw mut EARLY).replace(None).expect("`map_early` has run") }
    }

    /// Maps `region`, which was not mapped before.
    pub fn map(&mut self, region: Region, access: Access) -> Result<(), lull_paging::Error> {
        self.pool.map_identity(self.root, region.rounded_out(PAGE), access)?;
        dsb();
        isb();
        Ok(())
    }
}

/// Starts the heap, unless that has been done. An MMU must be on.
pub fn start_heap() {
    static STARTED: spin::Once = spin::Once::new();
    // SAFETY: this is the only use of `HEAP_SPACE`.
    STARTED.call_once(|| unsafe { HEAP.lock().init(&raw mut HEAP_SPACE as usize, HEAP_SIZE) });
}

/// The loader's instructions, at the start of the bundle.
pub fn code() -> Region {
    Region::between(&raw const loader_start as u64, &raw const text_end as u64)
}

/// Where the loader's own variables end, and the bundle's parts start.
pub fn loader_end() -> u64 {
    &raw const variables_end as u64
}

/// All the memory that the firmware set aside for the bundle.
pub fn bundle() -> Region {
    // SAFETY: the loader starts with an Image header, which nothing writes.
    let header = unsafe { bytes(Region::new(code().start, IMAGE_HEADER_SIZE)) };
    Region::new(code().start, lull_bundle::size_in_memory(header).unwrap_or_default())
}

/// The tree that the firmware passed at `address`; empty if there is none.
pub fn firmware_tree(address: u64) -> Region {
    if address == 0 || !address.is_multiple_of(8) {
        return Region::default();
    }
    // SAFETY: the boot protocol promises a tree here.
    let [magic, size] = unsafe { (address as *const [u32; 2]).read_volatile() }.map(u32::from_be);
    Region::new(address, if magic == TREE_MAGIC { u64::from(size).min(BLOCK) } else { 0 })
}

/// # Safety
///
/// `region` must be mapped, and the bytes that are read through the result must not change.
pub unsafe fn bytes(region: Region) -> &'static [u8] {
    if region.size == 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { core::slice::from_raw_parts(region.start as *const u8, region.size as usize) }
}

/// Writes `data` at `address`, where a core will see it with its caches on or off.
///
/// # Safety
///
/// The target must be mapped for writing, and not be borrowed.
pub unsafe fn store(address: u64, data: &[u8]) {
    // SAFETY: the caller's promise.
    unsafe { core::ptr::copy_nonoverlapping(data.as_ptr(), address as *mut u8, data.len()) };
    cache::flush(Region::new(address, data.len() as u64));
}

/// Zeroes `region`, in DRAM too.
///
/// # Safety
///
/// As for [`store`].
pub unsafe fn erase(region: Region) {
    // SAFETY: the caller's promise.
    unsafe { (region.start as *mut u8).write_bytes(0, region.size as usize) };
    cache::flush(region);
}
