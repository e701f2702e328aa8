//! From the first instruction to the TEE's own code: page tables, heap and log.

use super::{boot_info, report};
use core::sync::atomic::{AtomicU64, Ordering};
use linked_list_allocator::LockedHeap;
use lull_abi::{BootInfo, PAGE, Region, layout};
use lull_arch::{cache, vector};
use lull_paging::{Access, Pool, Regime, Table, registers};

const CPACR_ALLOW_FP: u64 = 0b11 << 20;
/// More than [`build_tables`] takes, even if it is not optimised.
const EARLY_STACK: u64 = 4 * PAGE;

core::arch::global_asm!(
    include_str!("entry.S"),
    CPACR = const CPACR_ALLOW_FP,
    MAIR = const registers::MAIR,
    TCR = const registers::TCR_EL1,
    SCTLR = const registers::SCTLR_EL1_ON,
    report_exception = sym report::exception,
    build_tables = sym build_tables,
    start = sym start,
);

unsafe extern "C" {
    static lull_text_end: u8;
    static lull_rodata_end: u8;
    static lull_stack_guard: u8;
    static lull_stack_top: u8;
    static lull_image_end: u8;
    safe fn lull_tee_main() -> !;
}

/// The root, and one for each 2 MiB block that has to be split: the boot information, the ends
/// of the code and of the constants, and the stack's guard page.
const TABLE_COUNT: usize = 5;
static mut TABLES: [Table; TABLE_COUNT] = [Table::EMPTY; TABLE_COUNT];

/// A first-fit heap, since a buddy allocator would lose half of a small TEE to one 1 MiB request.
#[global_allocator]
static HEAP: LockedHeap = LockedHeap::empty();

static GENERATION: AtomicU64 = AtomicU64::new(0);

pub fn generation() -> u64 {
    GENERATION.load(Ordering::Relaxed)
}

fn memory_end() -> u64 {
    layout::MEMORY + boot_info().memory_size
}

/// Maps each address to itself, with nothing both writable and executable. Returns the root.
///
/// # Safety
///
/// Call it once, with the MMU off.
unsafe extern "C" fn build_tables() -> u64 {
    let tables = &raw mut TABLES;
    // SAFETY: this is the only use of `TABLES`.
    let mut pool = Pool::new(unsafe { &mut *tables }, tables as u64);
    let (text_end, rodata_end) =
        (&raw const lull_text_end as u64, &raw const lull_rodata_end as u64);
    let guard = &raw const lull_stack_guard as u64;
    let own = [
        (Region::new(layout::BOOT_INFO, PAGE), Access::ReadOnly),
        (Region::between(layout::MEMORY, text_end), Access::Code),
        (Region::between(text_end, rodata_end), Access::ReadOnly),
        (Region::between(rodata_end, guard), Access::Data),
        (Region::between(guard + PAGE, memory_end()), Access::Data),
        (layout::DEVICES, Access::Device),
    ];
    let info = boot_info();
    let windows = info
        .callers
        .iter()
        .map(layout::window_from)
        .chain(info.services.iter().map(layout::window_to));
    let windows = windows.map(|start| (Region::new(start, layout::WINDOW_SIZE), Access::Data));

    let root = pool.new_root(Regime::Tee).expect("there is a table for the root");
    for (region, access) in own.into_iter().chain(windows) {
        pool.map_identity(root, region, access).expect("the parts are aligned, apart and few");
    }
    // The writes to the tables and to the stack went past the caches, which may hold older copies.
    cache::flush(Region::new(tables as u64, size_of::<[Table; TABLE_COUNT]>() as u64));
    let stack_top = &raw const lull_stack_top as u64;
    cache::flush(Region::between(stack_top - EARLY_STACK, stack_top));
    root.address()
}

/// # Safety
///
/// Call it once, with the MMU on.
unsafe extern "C" fn start(generation: u64) -> ! {
    GENERATION.store(generation, Ordering::Relaxed);
    if boot_info().instructions & BootInfo::CRYPTOGRAPHY != 0 {
        vector::allow_cryptography();
    }
    let heap_end = memory_end() - boot_info().dma_memory.size;
    let heap = Region::between(&raw const lull_image_end as u64, heap_end);
    // SAFETY: this memory is mapped, and lies past everything that the linker placed.
    unsafe { HEAP.lock().init(heap.start as *mut u8, heap.size as usize) };
    report::start_logging();
    lull_tee_main()
}
