//! The tables themselves, and the pool that they are taken from.

use crate::descriptor::{ADDRESS, Access, TABLE_OR_PAGE, VALID};
use crate::{PHYSICAL_BITS, Regime};
use lull_abi::{BLOCK, PAGE, Region};

const ENTRIES: usize = 512;
const LAST_LEVEL: u32 = 3;

/// One page of descriptors.
#[derive(Clone)]
#[repr(C, align(4096))]
pub struct Table([u64; ENTRIES]);

impl Table {
    /// A table that maps nothing.
    pub const EMPTY: Self = Self([0; ENTRIES]);
}

/// Why a mapping cannot be made.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("the memory for page tables is used up")]
    OutOfTables,
    #[error("{0} is not made of whole pages, or lies outside the address space")]
    BadRange(Region),
    #[error("{0:#x} is mapped twice")]
    AlreadyMapped(u64),
}

/// One address space in a [`Pool`].
#[derive(Clone, Copy, Debug)]
pub struct Root {
    regime: Regime,
    address: u64,
}

impl Root {
    /// The physical address for the `TTBR`.
    pub fn address(self) -> u64 {
        self.address
    }

    /// The root table's memory. Zeroing it unmaps everything.
    pub fn table(self) -> Region {
        Region::new(self.address, (self.regime.root_entries() * size_of::<u64>()) as u64)
    }
}

/// One leaf of a finished table.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Mapping {
    /// The addresses that it translates.
    pub from: Region,
    /// Where they lead.
    pub to: u64,
    /// What it allows; `None` for attributes that this crate never writes.
    pub access: Option<Access>,
}

/// Memory from which tables are taken.
pub struct Pool<'a> {
    tables: &'a mut [Table],
    base: u64,
    used: usize,
}

impl<'a> Pool<'a> {
    /// Uses `tables`, which lie at physical address `base`.
    pub fn new(tables: &'a mut [Table], base: u64) -> Self {
        Self { tables, base, used: 0 }
    }

    /// Starts an empty address space.
    pub fn new_root(&mut self, regime: Regime) -> Result<Root, Error> {
        let address = self.allocate(regime.root_entries().div_ceil(ENTRIES))?;
        Ok(Root { regime, address })
    }

    /// Maps `from` to the physical addresses from `to` on, in the largest blocks that fit.
    /// Memory is never mapped in blocks above 2 MiB; device registers may be.
    pub fn map(&mut self, root: Root, from: Region, to: u64, access: Access) -> Result<(), Error> {
        let largest = if access == Access::Device { span(1) } else { BLOCK };
        self.map_in_blocks(root, from, to, access, largest)
    }

    /// Like [`Self::map`], but in 4 KiB pages alone.
    pub fn map_in_pages(
        &mut self,
        root: Root,
        from: Region,
        to: u64,
        access: Access,
    ) -> Result<(), Error> {
        self.map_in_blocks(root, from, to, access, PAGE)
    }

    fn map_in_blocks(
        &mut self,
        root: Root,
        from: Region,
        to: u64,
        access: Access,
        largest: u64,
    ) -> Result<(), Error> {
        let aligned = (from.start | from.size | to).is_multiple_of(PAGE);
        let reachable = from.end() <= 1 << root.regime.address_bits()
            && Region::new(to, from.size).end() <= 1 << PHYSICAL_BITS;
        if !aligned || !reachable {
            return Err(Error::BadRange(from));
        }
        let mut done = 0;
        while done < from.size {
            let (input, output) = (from.start + done, to + done);
            let fits = |&level: &u32| {
                span(level) <= largest.min(from.size - done)
                    && (input | output).is_multiple_of(span(level))
            };
            let level = (root.regime.first_level()..LAST_LEVEL).find(fits).unwrap_or(LAST_LEVEL);
            let kind = if level == LAST_LEVEL { VALID | TABLE_OR_PAGE } else { VALID };
            *self.vacant_entry(root, input, level)? =
                output | kind | root.regime.attributes(access);
            done += span(level);
        }
        Ok(())
    }

    /// Maps `region` to itself.
    pub fn map_identity(
        &mut self,
        root: Root,
        region: Region,
        access: Access,
    ) -> Result<(), Error> {
        self.map(root, region, region.start, access)
    }

    /// Takes memory for a table of another kind, aligned to its size, and starts it with `words`.
    /// `pages` is a power of two.
    pub fn store(
        &mut self,
        pages: usize,
        words: impl IntoIterator<Item = u64>,
    ) -> Result<Region, Error> {
        let address = self.allocate(pages)?;
        let (first, _) = self.locate(address, 0);
        let slots = self.tables[first..][..pages].iter_mut().flat_map(|table| &mut table.0);
        slots.zip(words).for_each(|(slot, word)| *slot = word);
        Ok(Region::new(address, pages as u64 * PAGE))
    }

    /// The words of a table from [`Self::store`], as the hardware would find them.
    pub fn read(&self, table: Region) -> impl Iterator<Item = u64> {
        let (first, _) = self.locate(table.start, 0);
        self.tables[first..][..(table.size / PAGE) as usize].iter().flat_map(|table| table.0)
    }

    /// Visits every leaf as the hardware would find it, lowest address first.
    pub fn walk(&self, root: Root, visit: &mut impl FnMut(Mapping)) {
        let regime = root.regime;
        self.walk_table(regime, root.address, regime.first_level(), 0, visit);
    }

    fn walk_table(
        &self,
        regime: Regime,
        table: u64,
        level: u32,
        start: u64,
        visit: &mut impl FnMut(Mapping),
    ) {
        let entries = if level == regime.first_level() { regime.root_entries() } else { ENTRIES };
        for index in 0..entries {
            let (page, slot) = self.locate(table, index);
            let entry = self.tables[page].0[slot];
            let from = Region::new(start + index as u64 * span(level), span(level));
            if entry & VALID == 0 {
                continue;
            } else if level < LAST_LEVEL && entry & TABLE_OR_PAGE != 0 {
                self.walk_table(regime, entry & ADDRESS, level + 1, from.start, visit);
            } else {
                visit(Mapping { from, to: entry & ADDRESS, access: regime.access(entry) });
            }
        }
    }

    fn vacant_entry(&mut self, root: Root, input: u64, leaf_level: u32) -> Result<&mut u64, Error> {
        let first_level = root.regime.first_level();
        let (mut page, mut slot) = self.locate(root.address, (input / span(first_level)) as usize);
        for level in first_level..leaf_level {
            if self.tables[page].0[slot] == 0 {
                self.tables[page].0[slot] = self.allocate(1)? | VALID | TABLE_OR_PAGE;
            }
            let entry = self.tables[page].0[slot];
            if entry & TABLE_OR_PAGE == 0 {
                return Err(Error::AlreadyMapped(input));
            }
            (page, slot) =
                self.locate(entry & ADDRESS, (input / span(level + 1)) as usize % ENTRIES);
        }
        match &mut self.tables[page].0[slot] {
            entry @ 0 => Ok(entry),
            _ => Err(Error::AlreadyMapped(input)),
        }
    }

    fn locate(&self, table: u64, index: usize) -> (usize, usize) {
        (((table - self.base) / PAGE) as usize + index / ENTRIES, index % ENTRIES)
    }

    /// Takes `count` empty tables, aligned to their whole size.
    fn allocate(&mut self, count: usize) -> Result<u64, Error> {
        let address = (self.base + self.used as u64 * PAGE).next_multiple_of(count as u64 * PAGE);
        let (first, _) = self.locate(address, 0);
        let tables = self.tables.get_mut(first..first + count).ok_or(Error::OutOfTables)?;
        tables.iter_mut().for_each(|table| table.0.fill(0));
        self.used = first + count;
        Ok(address)
    }
}

/// How many bytes one entry at `level` covers.
pub(crate) const fn span(level: u32) -> u64 {
    PAGE << (9 * (LAST_LEVEL - level))
}
