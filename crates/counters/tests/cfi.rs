//! The driver against a model of the chips, as the command set has them and as QEMU does.

use lull_counters::{Bus, Cfi, Class, Counters, Error, Flash, FlashError};

const SECTOR: usize = 256 * 1024;
const READY: u32 = 0x80;
const BAD_SEQUENCE: u32 = 0x30;
const LOCKED: u32 = 0x02;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Array,
    Status,
    /// The first of two writes has come.
    Began(u8),
    /// This many more words go into the buffer.
    Filling(u32),
}

#[derive(Clone)]
struct Chips {
    /// QEMU's never lock or take time, overwrite, erase unconfirmed and clear their ready bit.
    is_qemu: bool,
    words: Vec<u32>,
    buffer: Vec<(usize, u32)>,
    mode: Mode,
    status: u32,
    busy_reads: u32,
    locked: [bool; 2],
    can_unlock: bool,
    /// How many more writes arrive before the driver's TEE is restarted.
    writes_left: usize,
}

impl Chips {
    fn new(is_qemu: bool) -> Self {
        Self {
            is_qemu,
            words: vec![u32::MAX; 2 * SECTOR / 4],
            buffer: Vec::new(),
            mode: Mode::Array,
            status: READY,
            busy_reads: 0,
            locked: [!is_qemu; 2],
            can_unlock: true,
            writes_left: usize::MAX,
        }
    }

    fn operate(&mut self, sector: usize, change: impl FnOnce(&mut Self)) -> Mode {
        if self.locked[sector] {
            self.status |= LOCKED;
        } else {
            change(self);
        }
        self.status |= READY;
        self.busy_reads = if self.is_qemu { 0 } else { 3 };
        Mode::Status
    }

    fn erase(&mut self, sector: usize) -> Mode {
        self.operate(sector, |chips| chips.words[sector * SECTOR / 4..][..SECTOR / 4].fill(!0))
    }

    fn program(&mut self) {
        assert!(self.buffer.len() >= 2);
        for (offset, word) in &self.buffer {
            assert_eq!(offset / 64, self.buffer[0].0 / 64);
            let old = &mut self.words[offset / 4];
            *old = if self.is_qemu { *word } else { *old & word };
        }
    }

    fn next_mode(&mut self, offset: usize, value: u32) -> Mode {
        let sector = offset / SECTOR;
        if let Mode::Filling(left @ 1..) = self.mode {
            self.buffer.push((offset, value));
            return Mode::Filling(left - 1);
        }
        assert_eq!(value >> 16, value & 0xffff, "the two chips are told different things");
        match (self.mode, value as u8) {
            (Mode::Array | Mode::Status, 0xff) => Mode::Array,
            (Mode::Array | Mode::Status, 0x70) => Mode::Status,
            (Mode::Array | Mode::Status, 0x50) => {
                self.status = if self.is_qemu { 0 } else { READY };
                Mode::Status
            }
            (Mode::Array | Mode::Status, first @ (0x20 | 0x60 | 0xe8)) => {
                if self.is_qemu && first == 0x20 {
                    self.erase(sector);
                }
                Mode::Began(first)
            }
            (Mode::Began(0x20), 0xd0) => self.erase(sector),
            (Mode::Began(0x60), 0xd0) => {
                self.locked[sector] &= !self.can_unlock;
                self.status |= READY;
                Mode::Status
            }
            (Mode::Began(0xe8), count) if self.is_qemu || count < 16 => {
                self.buffer.clear();
                Mode::Filling(u32::from(count) + 1)
            }
            (Mode::Filling(_), 0xd0) => self.operate(sector, Self::program),
            (Mode::Array | Mode::Status, other) => panic!("{other:#x} is no command"),
            _ if self.is_qemu => Mode::Array,
            _ => {
                self.status |= BAD_SEQUENCE;
                Mode::Status
            }
        }
    }
}

impl Bus for &mut Chips {
    fn read(&mut self, offset: usize) -> u32 {
        if self.writes_left == 0 {
            // The driver is gone. A failure makes this one return.
            (READY | BAD_SEQUENCE) * 0x1_0001
        } else if self.mode == Mode::Array {
            self.words[offset / 4]
        } else if self.busy_reads > 0 {
            self.busy_reads -= 1;
            // One chip is done before the other.
            if self.busy_reads == 0 { READY } else { 0 }
        } else {
            self.status * 0x1_0001
        }
    }

    fn write(&mut self, offset: usize, value: u32) {
        if self.writes_left > 0 {
            self.writes_left -= 1;
            if self.busy_reads == 0 {
                self.mode = self.next_mode(offset, value);
            }
        }
    }
}

fn count(chips: &mut Chips) -> Result<u64, Error> {
    let mut counters = Counters::open(Cfi::new(chips)?)?;
    let value = counters.read(Class::Tee, &[0xd0; 32]) + 1;
    counters.raise(Class::Tee, &[0xd0; 32], value).map(|()| value)
}

#[test]
fn counters_work_on_both_kinds_of_chips() {
    for mut chips in [false, true].map(Chips::new) {
        assert_eq!([count(&mut chips), count(&mut chips)], [Ok(1), Ok(2)]);
        assert_eq!(chips.mode, Mode::Array);
    }
}

#[test]
fn a_restart_after_any_write_harms_nothing_and_hangs_nothing() {
    // As data, this would begin an erase.
    const DATA: [u8; 72] = *[[0x20, 0]; 36].as_flattened().first_chunk().unwrap();
    for is_qemu in [false, true] {
        for writes in 0.. {
            let mut chips = Chips { writes_left: writes, ..Chips::new(is_qemu) };
            chips.words[..2].fill(0x1234_5678);
            let _ = Cfi::new(&mut chips).and_then(|mut flash| {
                flash.program(56, &DATA)?;
                flash.erase(SECTOR)
            });
            let is_done = std::mem::replace(&mut chips.writes_left, usize::MAX) > 0;
            let before = chips.words[..64].to_vec();

            let mut flash = Cfi::new(&mut chips).unwrap();
            flash.program(SECTOR, &DATA).unwrap();
            let mut found = [0; DATA.len()];
            flash.read(SECTOR, &mut found);
            assert_eq!((found, &chips.words[..64]), (DATA, &before[..]), "after {writes} writes");
            if is_done {
                break;
            }
        }
    }
}

#[test]
fn qemus_chips_are_taken_over_with_their_status_cleared() {
    assert_eq!(count(&mut Chips { status: 0, ..Chips::new(true) }), Ok(1));
}

#[test]
fn locked_chips_are_an_error() {
    let outcome = count(&mut Chips { can_unlock: false, ..Chips::new(false) });
    assert_eq!(outcome, Err(FlashError::Refused { status: 0x82_0082 }.into()));
}

#[test]
fn chips_that_never_finish_are_an_error() {
    struct Stuck(bool);
    impl Bus for Stuck {
        fn read(&mut self, _: usize) -> u32 {
            if self.0 { READY } else { READY * 0x1_0001 }
        }

        fn write(&mut self, _: usize, value: u32) {
            self.0 |= value as u8 == 0xe8;
        }
    }
    assert_eq!(Cfi::new(Stuck(false)).unwrap().program(0, &[0; 8]), Err(FlashError::Timeout));
}
