//! Cases whose counts can be worked out by hand.

use lull_tlb_model::{Mmu, Tables};
use std::collections::HashMap;

const PAGE: u64 = 4 << 10;
const BLOCK: u64 = 2 << 20;
/// The program's memory, which both stages map to itself. Stage 1's tables are in the block at 0.
const DATA: u64 = 16 * BLOCK;
const SIZE: u64 = 8 * BLOCK;

/// Maps all up to the data's end to itself in units of `unit`, with tables from `root` on.
fn map(memory: &mut HashMap<u64, u64>, root: u64, first_level: u32, unit: u64) -> Tables {
    let mut free = root;
    for address in (0..DATA + SIZE).step_by(unit as usize) {
        let (mut table, mut covered) = (root, PAGE << (9 * (3 - first_level)));
        while covered > unit {
            let next = memory.entry(table + address / covered % 512 * 8).or_insert_with(|| {
                free += PAGE;
                free | 3
            });
            (table, covered) = (*next & !3, covered / 512);
        }
        memory.insert(table + address / unit % 512 * 8, address | if unit == PAGE { 3 } else { 1 });
    }
    Tables { root, first_level }
}

/// As under Lull, stage 1 has four levels, and stage 2 starts from level 1.
fn mmu(first: u64, second: Option<u64>) -> Mmu<impl Fn(u64) -> u64> {
    let mut memory = HashMap::new();
    let stage1 = map(&mut memory, 0, 0, first);
    let stage2 = second.map(|unit| map(&mut memory, 1 << 40, 1, unit));
    Mmu::new(stage1, stage2, move |place| memory.get(&place).copied().unwrap_or(0))
}

/// The fetches for one access to each of the first `pages`.
fn sweep(mmu: &mut Mmu<impl Fn(u64) -> u64>, pages: u64) -> u64 {
    let before = mmu.fetches;
    assert!((0..pages).all(|page| mmu.access(DATA + page * PAGE)));
    mmu.fetches - before
}

/// With no stage 2, with one of blocks and with one of pages: the fetches of the `nth` sweep.
fn costs(first: u64, pages: u64, nth: usize) -> [u64; 3] {
    [None, Some(BLOCK), Some(PAGE)].map(|second| {
        let mut mmu = mmu(first, second);
        (0..nth).fold(0, |_, _| sweep(&mut mmu, pages))
    })
}

#[test]
fn a_first_access_walks_every_level_of_both_stages() {
    // Stage 1's tables share a block, and the data has another. In pages, the five lie apart.
    assert_eq!(costs(PAGE, 1, 1), [4, 4 + 2 * 2, 4 + 5 * 3]);
    assert_eq!(costs(BLOCK, 1, 1), [3, 3 + 2 * 2, 3 + 4 * 3]);
}

#[test]
fn the_walk_cache_leaves_the_next_page_only_its_last_level() {
    assert_eq!(costs(PAGE, 2, 1), [4 + 1, 8 + 1, 19 + 1 + 3]);
}

#[test]
fn the_main_tlb_holds_512_pages() {
    assert_eq!(costs(PAGE, 512, 2), [0; 3]);
    // One set now has five pages, each of which pushes the next one out.
    assert_eq!(costs(PAGE, 513, 2)[0], 5);
}

#[test]
fn past_its_reach_each_page_costs_one_fetch_and_a_stage_2_of_pages_three_more() {
    assert_eq!(costs(PAGE, 4096, 2), [4096, 4096, 4 * 4096]);
}

#[test]
fn a_stage_2_of_pages_splinters_linuxs_blocks() {
    let [native, blocks, pages] = costs(BLOCK, 4096, 2);
    assert_eq!([native, blocks], [0, 0]);
    // No walk to a block is cached, so each miss takes three levels of each stage.
    assert_eq!(pages, (3 + 3) * 4096);
}

#[test]
fn an_unmapped_address_is_never_cached() {
    let mut mmu = mmu(PAGE, None);
    assert!(!mmu.access(1 << 39) && !mmu.access(1 << 39));
    assert_eq!(mmu.fetches, 2);
}
