//! Quotas, damage, wear and the stored format.

use lull_counters::{Class, Counters, Error, Flash, FlashError, MemoryFlash};

const SECTOR: usize = 4096;
const SLOT: usize = 64;
const ID: [u8; 32] = [7; 32];

fn small_chip(filling: u8) -> MemoryFlash {
    MemoryFlash(vec![filling; 2 * SECTOR])
}

/// A chip on which one counter has been raised to `value` in steps of 1.
fn counted_to(value: u64) -> MemoryFlash {
    let mut chip = small_chip(0);
    let mut counters = Counters::open(&mut chip).unwrap();
    (1..=value).for_each(|value| counters.raise(Class::Tee, &ID, value).unwrap());
    chip
}

fn value_in(chip: MemoryFlash) -> Result<u64, Error> {
    Counters::open(chip).map(|counters| counters.read(Class::Tee, &ID))
}

fn id(number: usize) -> [u8; 32] {
    std::array::from_fn(|index| number.to_le_bytes()[index % 8])
}

#[test]
fn opening_and_raising_to_no_more_write_nothing() {
    let before = counted_to(5);
    let mut chip = before.clone();
    let mut counters = Counters::open(&mut chip).unwrap();
    for value in [0, 4, 5] {
        counters.raise(Class::Tee, &ID, value).unwrap();
    }
    counters.raise(Class::Pal, &ID, 0).unwrap();
    assert_eq!([Class::Tee, Class::Pal].map(|class| counters.read(class, &ID)), [5, 0]);
    assert_eq!(chip, before);
}

#[test]
fn a_full_class_takes_nothing_from_the_others() {
    let mut chip = MemoryFlash::default();
    let mut counters = Counters::open(&mut chip).unwrap();
    assert_eq!(Class::ALL.map(|class| counters.quota(class)), [64, 64, 384, 1536]);
    for class in Class::ALL.into_iter().rev() {
        let quota = counters.quota(class);
        (0..quota).for_each(|number| counters.raise(class, &id(number), 1).unwrap());
        assert_eq!(counters.raise(class, &id(quota), 1), Err(Error::Full { class, quota }));
    }
    // Those that exist go on, through both sectors.
    (2..=7000).for_each(|value| counters.raise(Class::Pal, &id(0), value).unwrap());
    counters.raise(Class::Boot, &id(0), u64::MAX).unwrap();

    let counters = Counters::open(chip).unwrap();
    assert_eq!(Class::ALL.map(|class| counters.used(class)), [64, 64, 384, 1536]);
    assert_eq!(Class::ALL.map(|class| counters.read(class, &id(0))), [u64::MAX, 1, 1, 7000]);
}

#[test]
fn no_damaged_byte_lowers_a_counter() {
    for value in [1, 70] {
        let (chip, mut refusals) = (counted_to(value), 0);
        for offset in 0..2 * SECTOR {
            let mut damaged = chip.clone();
            damaged.0[offset] ^= 1 << (offset / SLOT % 8);
            match value_in(damaged) {
                Err(Error::Damaged { .. }) => refusals += 1,
                found => assert_eq!(found, Ok(value), "{offset:#x}"),
            }
        }
        assert!(refusals > 2 * SLOT);
    }
}

#[test]
fn a_wiped_sector_header_or_value_is_not_taken_for_a_new_chip() {
    for (value, start) in [(9, 0), (70, SECTOR), (130, 0)] {
        for filling in [0, 0xff] {
            for (offset, size) in [(0, SECTOR), (0, SLOT), (0, 512), (2 * SLOT, SLOT)] {
                let mut chip = counted_to(value);
                chip.0[start + offset..][..size].fill(filling);
                let before = chip.clone();
                let error = Counters::open(&mut chip).unwrap_err();
                assert!(matches!(error, Error::Damaged { .. }), "{error}");
                assert_eq!(chip, before);
            }
        }
    }
}

#[test]
fn a_chip_of_other_data_is_left_alone() {
    let mut chip = small_chip(0);
    fastrand::Rng::with_seed(1).fill(&mut chip.0);
    assert!(matches!(value_in(chip), Err(Error::Damaged { .. })));
}

#[test]
fn a_newer_format_is_refused_by_number() {
    let mut chip = counted_to(1);
    chip.0[41] = 2;
    let checksum = crc32fast::hash(&chip.0[..52]);
    chip.0[52..56].copy_from_slice(&checksum.to_le_bytes());
    assert_eq!(value_in(chip), Err(Error::Version(2)));
}

/// A chip in which one byte can no longer be programmed.
struct Worn(MemoryFlash, usize);

impl Flash for Worn {
    fn sector_size(&self) -> usize {
        SECTOR
    }

    fn read(&mut self, offset: usize, bytes: &mut [u8]) {
        self.0.read(offset, bytes);
    }

    fn program(&mut self, offset: usize, bytes: &[u8]) -> Result<(), FlashError> {
        self.0.program(offset, bytes).map(|()| self.0.0[self.1] = 0xff)
    }

    fn erase(&mut self, offset: usize) -> Result<(), FlashError> {
        self.0.erase(offset)
    }
}

#[test]
fn a_write_that_does_not_take_is_an_error_and_harms_nothing() {
    let mut chip = Worn(small_chip(0xff), 3 * SLOT);
    let mut counters = Counters::open(&mut chip).unwrap();
    counters.raise(Class::Tee, &ID, 1).unwrap();
    let worn = FlashError::Worn { offset: 3 * SLOT };
    assert_eq!(counters.raise(Class::Tee, &ID, 2), Err(worn.into()));
    assert_eq!(counters.read(Class::Tee, &ID), 1);
    counters.raise(Class::Tee, &ID, 3).unwrap();
    assert_eq!(value_in(chip.0), Ok(3));
}

/// The fixture lists each slot that is not blank: its offset, then its bytes.
#[test]
fn format_1_is_read_and_written_as_in_its_fixture() {
    let mut stored = MemoryFlash::default();
    for line in include_str!("fixtures/format-1.txt").lines() {
        let (offset, digits) = line.split_once(' ').unwrap();
        let (offset, digits) =
            (usize::from_str_radix(offset, 16).unwrap(), digits.replace(' ', ""));
        for (index, byte) in stored.0[offset..][..SLOT].iter_mut().enumerate() {
            *byte = u8::from_str_radix(&digits[2 * index..][..2], 16).unwrap();
        }
    }
    let values = [3, 0x2_89ab_cdef, 1, u64::MAX];
    let counters = Counters::open(stored.clone()).unwrap();
    assert_eq!(Class::ALL.map(|class| counters.read(class, &ID)), values);

    let mut written = MemoryFlash::default();
    let mut counters = Counters::open(&mut written).unwrap();
    for (class, value) in Class::ALL.into_iter().zip(values) {
        counters.raise(class, &ID, value).unwrap();
    }
    assert!(written == stored);
}
