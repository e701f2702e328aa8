//! Reads a running machine's page tables by Arm's manuals alone. It uses none of Lull's crates.

use lull::emulate::qemu::Guest;
use lull_system_tests::debugger::Debugger;
use lull_system_tests::wait_until;
use serde_json::json;
use std::collections::BTreeMap;
use std::ops::Range;

pub const PAGE: u64 = 4096;
const ADDRESS: u64 = 0xffff_ffff_f000;
/// The architecture leaves the upper half of EL2's addresses to the runtime.
pub const RUNTIME: u64 = 1 << 47;
/// Where the runtime finds what the loader has left for it.
pub const SYSTEM_TABLE: u64 = RUNTIME + (2 << 20);
/// QEMU's `virt` has its SMMU here.
const SMMU: Range<u64> = 0x905_0000..0x907_0000;

#[derive(Clone, Debug)]
pub struct Mapping {
    pub seen_at: u64,
    pub place: Range<u64>,
    pub is_writable: bool,
    pub is_executable: bool,
    pub is_device: bool,
}

/// A device's entry in the SMMU.
pub struct Stream {
    pub number: u64,
    pub vmid: u64,
    pub mappings: Vec<Mapping>,
}

/// All that a stopped machine's tables say.
#[derive(Default)]
pub struct Tables {
    pub el2: Vec<Mapping>,
    /// By VMID.
    pub vms: BTreeMap<u64, Vec<Mapping>>,
    pub streams: Vec<Stream>,
    /// The tables themselves, and the SMMU's queues and registers.
    pub sensitive: Vec<Range<u64>>,
}

fn bits(value: u64, first: u32, count: u32) -> u64 {
    value >> first & ((1 << count) - 1)
}

pub fn read(guest: &mut Guest, place: &Range<u64>) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let dump =
        json!({ "val": place.start, "size": place.end - place.start, "filename": file.path() });
    guest.qmp("pmemsave", dump).unwrap();
    std::fs::read(file.path()).unwrap()
}

fn words(guest: &mut Guest, place: &Range<u64>) -> Vec<u64> {
    read(guest, place).as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
}

impl Tables {
    /// Stops the machine at a moment when its first core has Linux's stage 2.
    pub fn of(guest: &mut Guest, has_smmu: bool) -> Self {
        let names = ["TTBR0_EL2", "TCR_EL2", "MAIR_EL2", "VTCR_EL2", "VTTBR_EL2"];
        let mut debugger = Debugger::attach(guest);
        wait_until("Linux's turn", || {
            guest.monitor("stop").unwrap();
            let is_linuxs = debugger.read(["VTTBR_EL2"])[0] >> 48 == 0;
            if !is_linuxs {
                guest.monitor("cont").unwrap();
            }
            is_linuxs
        });
        let [ttbr, tcr, mair, vtcr, vttbr] = debugger.read(names);
        let mut tables = Self::default();
        let input_bits = 64 - bits(tcr, 0, 6) as u32;
        let first_shift = 12 + (input_bits - 13) / 9 * 9;
        tables.el2 = tables.walk(guest, ttbr, input_bits, first_shift, &|entry| {
            let attributes = bits(mair, 8 * bits(entry, 2, 3) as u32, 8);
            (bits(entry, 7, 1) == 0, attributes >> 4 == 0)
        });

        // Each VM's VTTBR is among the words that the loader has left for the runtime.
        let left = Vec::from_iter(tables.el2_bytes(guest, SYSTEM_TABLE..SYSTEM_TABLE + (1 << 20)));
        let candidates =
            Vec::from_iter(left.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)));
        assert!(candidates.contains(&vttbr), "the core runs under {vttbr:#x}, which is not listed");
        let is_near = |word: u64| (word & ADDRESS).abs_diff(vttbr & ADDRESS) < 16 << 20;
        let is_root =
            |word: &&u64| **word >> 56 == 0 && word.is_multiple_of(PAGE) && is_near(**word);
        for &root in candidates.iter().filter(is_root) {
            // All addresses with no VMID but Linux's are of other things.
            if root >> 48 != 0 || root == vttbr {
                let mappings = tables.walk_stage2(guest, root, vtcr);
                tables.vms.entry(root >> 48).or_default().extend(mappings);
            }
        }
        if has_smmu {
            tables.read_smmu(guest);
        }
        tables
    }

    /// What EL2 sees in `range`, as far as that is mapped.
    pub fn el2_bytes(&self, guest: &mut Guest, range: Range<u64>) -> Vec<u8> {
        let parts = self.el2.iter().filter(|mapping| range.contains(&mapping.seen_at));
        parts.flat_map(|mapping| read(guest, &mapping.place)).collect()
    }

    fn walk_stage2(&mut self, guest: &mut Guest, root: u64, control: u64) -> Vec<Mapping> {
        let (input_bits, first_shift) =
            (64 - bits(control, 0, 6) as u32, 21 + 9 * bits(control, 6, 2) as u32);
        self.walk(guest, root, input_bits, first_shift, &|entry| {
            (bits(entry, 7, 1) == 1, bits(entry, 4, 2) == 0)
        })
    }

    /// `rights` says whether an entry is writable, and whether it is a device's.
    fn walk(
        &mut self,
        guest: &mut Guest,
        root: u64,
        input_bits: u32,
        first_shift: u32,
        rights: &dyn Fn(u64) -> (bool, bool),
    ) -> Vec<Mapping> {
        let mut found: Vec<Mapping> = Vec::new();
        let mut left = vec![(root & ADDRESS, 0, first_shift, input_bits - first_shift)];
        while let Some((table, base, shift, index_bits)) = left.pop() {
            let place = table..table + (8 << index_bits);
            for (index, entry) in (0..).zip(words(guest, &place)) {
                let (seen_at, start) = (base + (index << shift), entry & ADDRESS);
                match (entry & 0b11, shift) {
                    (0b11, 13..) => left.push((start, seen_at, shift - 9, 9)),
                    (0b11, _) | (0b01, 13..) => {
                        let (is_writable, is_device) = rights(entry);
                        let (place, is_executable) =
                            (start..start + (1 << shift), bits(entry, 53, 2) != 0b10);
                        found.push(Mapping {
                            seen_at,
                            place,
                            is_writable,
                            is_executable,
                            is_device,
                        });
                    }
                    _ => {}
                }
            }
            self.sensitive.push(place);
        }
        found.sort_by_key(|mapping| mapping.seen_at);
        found.dedup_by(|next, last| {
            let rights = |it: &Mapping| (it.is_writable, it.is_executable, it.is_device);
            let goes_on = rights(next) == rights(last)
                && next.place.start == last.place.end
                && next.seen_at - last.seen_at == next.place.start - last.place.start;
            last.place.end = if goes_on { next.place.end } else { last.place.end };
            goes_on
        });
        found
    }

    fn read_smmu(&mut self, guest: &mut Guest) {
        let mut register = |offset: u64, kind: char| {
            let printed =
                guest.monitor(&format!("xp /1{kind}x {:#x}", SMMU.start + offset)).unwrap();
            u64::from_str_radix(printed.trim().rsplit("0x").next().unwrap(), 16).unwrap()
        };
        assert_eq!(register(0x24, 'w') & 1, 1, "the SMMU is off");
        let (base, format) = (register(0x80, 'g') & ADDRESS, register(0x88, 'w'));
        assert_eq!(bits(format, 16, 2), 0, "this reads only a linear stream table");
        let entries = base..base + (64 << bits(format, 0, 6));
        for (offset, size) in [(0x90, 16), (0xa0, 32)] {
            let queue = register(offset, 'g');
            self.sensitive.push(queue & ADDRESS..(queue & ADDRESS) + (size << bits(queue, 0, 5)));
        }
        for (number, entry) in (0..).zip(words(guest, &entries).chunks(8)) {
            let (is_valid, mode) = (entry[0] & 1 == 1, bits(entry[0], 1, 3));
            assert!(
                !is_valid || mode < 0b100 || mode == 0b110,
                "stream {number:#x} goes round stage 2"
            );
            // One that is blocked now may be opened with the table that it names.
            if entry[3] & ADDRESS != 0 {
                let mappings = self.walk_stage2(guest, entry[3], entry[2] >> 32);
                self.streams.push(Stream { number, vmid: bits(entry[2], 0, 16), mappings });
            }
        }
        self.sensitive.extend([entries, SMMU]);
    }
}
