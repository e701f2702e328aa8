//! A model of the TLBs of a Cortex-A53, which counts the descriptors that its walks would fetch.
//!
//! The sizes are those in section 5.1 of Arm's manual for that core. The manual does not say how
//! entries are placed and replaced: here an address's low bits choose the set, and the entry that
//! was used longest ago goes. The micro TLBs are left out, since the main one backs them.

#![forbid(unsafe_code)]

const WAYS: usize = 4;
const MAIN_ENTRIES: usize = 512;
const WALK_ENTRIES: usize = 64;
const IPA_ENTRIES: usize = 64;

const LAST_LEVEL: u32 = 3;
const VALID: u64 = 1 << 0;
const TABLE: u64 = 1 << 1;
const ADDRESS: u64 = 0xffff_ffff_f000;

/// How many low bits of an address one descriptor at `level` covers, with 4 KiB pages.
const fn shift(level: u32) -> u32 {
    12 + 9 * (LAST_LEVEL - level)
}

/// One stage's tables.
#[derive(Clone, Copy, Debug)]
pub struct Tables {
    /// The address of the first, or of several that are concatenated.
    pub root: u64,
    /// Its level.
    pub first_level: u32,
}

/// A cache whose entries each cover the addresses of one descriptor at some level.
struct Cache(Vec<[Option<Entry>; WAYS]>);

#[derive(Clone, Copy)]
struct Entry {
    level: u32,
    tag: u64,
    value: u64,
}

impl Cache {
    fn new(entries: usize) -> Self {
        Self(vec![[None; WAYS]; entries / WAYS])
    }

    fn set(&mut self, tag: u64) -> &mut [Option<Entry>; WAYS] {
        let index = tag as usize % self.0.len();
        &mut self.0[index]
    }

    fn find(&mut self, address: u64) -> Option<Entry> {
        (1..=LAST_LEVEL).rev().find_map(|level| {
            let tag = address >> shift(level);
            let set = self.set(tag);
            let is_wanted = |entry: &Entry| (entry.level, entry.tag) == (level, tag);
            let way = set.iter().position(|entry| entry.as_ref().is_some_and(is_wanted))?;
            set[..=way].rotate_right(1);
            set[0]
        })
    }

    fn insert(&mut self, address: u64, level: u32, value: u64) -> Entry {
        let entry = Entry { level, tag: address >> shift(level), value };
        let set = self.set(entry.tag);
        set.rotate_right(1);
        *set[0].insert(entry)
    }
}

/// One core's translation of one program's addresses.
pub struct Mmu<R> {
    /// How many descriptors it has fetched.
    pub fetches: u64,
    stage1: Tables,
    stage2: Option<Tables>,
    read: R,
    /// Holds whole translations, each as small as the smaller of its two stages.
    main: Cache,
    /// Holds the physical address of a last table of stage 1.
    walks: Cache,
    /// Holds translations of stage 2 alone.
    ipas: Cache,
}

impl<R: Fn(u64) -> u64> Mmu<R> {
    /// Starts with nothing cached. `read` gives the descriptor at a physical address.
    pub fn new(stage1: Tables, stage2: Option<Tables>, read: R) -> Self {
        let [main, walks, ipas] = [MAIN_ENTRIES, WALK_ENTRIES, IPA_ENTRIES].map(Cache::new);
        Self { fetches: 0, stage1, stage2, read, main, walks, ipas }
    }

    /// Translates `address` for a load or a store, and says whether it is mapped.
    pub fn access(&mut self, address: u64) -> bool {
        self.main.find(address).or_else(|| self.walk(address)).is_some()
    }

    fn walk(&mut self, address: u64) -> Option<Entry> {
        let (mut level, mut table) = match self.walks.find(address) {
            Some(last) => (LAST_LEVEL, last.value),
            None => (self.stage1.first_level, self.physical(self.stage1.root)?.0),
        };
        loop {
            let descriptor = self.fetch(table + 8 * ((address >> shift(level)) % 512))?;
            if level == LAST_LEVEL || descriptor & TABLE == 0 {
                let (_, second_level) = self.physical(output(descriptor, level, address))?;
                return Some(self.main.insert(address, level.max(second_level), 0));
            }
            table = self.physical(descriptor & ADDRESS)?.0;
            if level == LAST_LEVEL - 1 {
                self.walks.insert(address, level, table);
            }
            level += 1;
        }
    }

    /// What stage 2 makes of `address`, and the level that maps it.
    fn physical(&mut self, address: u64) -> Option<(u64, u32)> {
        let Some(stage2) = self.stage2 else { return Some((address, 0)) };
        let entry = self.ipas.find(address).or_else(|| self.walk_stage2(stage2, address))?;
        Some((output(entry.value, entry.level, address), entry.level))
    }

    fn walk_stage2(&mut self, Tables { root, first_level }: Tables, address: u64) -> Option<Entry> {
        let (mut level, mut place) = (first_level, root + 8 * (address >> shift(first_level)));
        loop {
            let descriptor = self.fetch(place)?;
            if level == LAST_LEVEL || descriptor & TABLE == 0 {
                return Some(self.ipas.insert(address, level, descriptor));
            }
            level += 1;
            place = (descriptor & ADDRESS) + 8 * ((address >> shift(level)) % 512);
        }
    }

    fn fetch(&mut self, place: u64) -> Option<u64> {
        self.fetches += 1;
        Some((self.read)(place)).filter(|descriptor| descriptor & VALID != 0)
    }
}

/// Where the block or page `descriptor` at `level` puts `address`.
fn output(descriptor: u64, level: u32, address: u64) -> u64 {
    let offset = (1 << shift(level)) - 1;
    descriptor & ADDRESS & !offset | address & offset
}
