//! The counters: a log in one sector, which moves to the other when it is full or in doubt.

use crate::sector::{HEADER, Sector, Values};
use crate::slot::{self, Slot};
use crate::{Class, Error, Flash, Id};

/// Half a sector, so that each erase makes room for many raises.
const SLOTS_PER_COUNTER: usize = 2;

/// The counters of a device. Only one of these may be using its flash.
#[derive(Debug)]
pub struct Counters<F> {
    flash: F,
    values: Values,
    /// The sector that holds the log, and the generation in its header.
    active: usize,
    generation: u64,
    next: Next,
}

/// Where the next value can go.
#[derive(Clone, Copy, Debug)]
enum Next {
    /// In this slot.
    At(usize),
    /// After this slot, which reads blank, but which a write may have touched as the power failed.
    After(usize),
    OtherSector,
}

impl<F: Flash> Counters<F> {
    /// Reads the counters. Formats a new chip, and finishes whatever a power cut interrupted;
    /// otherwise it writes nothing.
    pub fn open(mut flash: F) -> Result<Self, Error> {
        let first = Sector::new(&mut flash, 0).generation()?;
        let second = Sector::new(&mut flash, 1).generation()?;
        let active = usize::from(second > first);
        let generation = match first.max(second) {
            Some(generation) => generation,
            None => format(&mut flash)?,
        };
        let log = Sector::new(&mut flash, active).log()?;
        let next = Next::After(log.end);
        let mut counters = Self { flash, values: log.values, active, generation, next };
        counters.settle_headers()?;
        if log.is_torn {
            counters.compact()?;
        }
        Ok(counters)
    }

    /// The value of a counter: 0 if it has never been raised.
    pub fn read(&self, class: Class, id: &Id) -> u64 {
        self.values.get(&(class, *id)).copied().unwrap_or(0)
    }

    /// Makes a counter at least `value`. After an error of the flash, it may yet turn out raised.
    pub fn raise(&mut self, class: Class, id: &Id, value: u64) -> Result<(), Error> {
        let (known, quota) = (self.read(class, id), self.quota(class));
        if value <= known {
            return Ok(());
        } else if known == 0 && self.used(class) >= quota {
            return Err(Error::Full { class, quota });
        }
        let index = self.make_room()?;
        self.sector().write(index, &Slot::value(class, id, value))?;
        self.next = Next::At(index + 1);
        self.values.insert((class, *id), value);
        Ok(())
    }

    /// Gives up the counters that nobody can ask for again. It writes nothing: they are back at
    /// each [`open`](Self::open) until the log has moved to the other sector.
    pub fn forget(&mut self, is_dead: impl Fn(Class, &Id) -> bool) {
        self.values.retain(|(class, id), _| !is_dead(*class, id));
    }

    /// How many counters of `class` there can be.
    pub fn quota(&self, class: Class) -> usize {
        self.flash.sector_size() / slot::SIZE / SLOTS_PER_COUNTER / 32 * class.share()
    }

    /// How many counters of `class` are above 0.
    pub fn used(&self, class: Class) -> usize {
        self.values.range((class, [0; 32])..=(class, [0xff; 32])).count()
    }

    fn sector(&mut self) -> Sector<'_, F> {
        Sector::new(&mut self.flash, self.active)
    }

    fn other_sector(&mut self) -> Sector<'_, F> {
        Sector::new(&mut self.flash, 1 - self.active)
    }

    /// Leaves the log's header firm and the other void, so that older values never stand in for
    /// a damaged log.
    fn settle_headers(&mut self) -> Result<(), Error> {
        if !self.sector().read(HEADER).has_any_mark() {
            let header = Slot::header(self.generation);
            self.sector().write(HEADER, &header)?;
        }
        let mut other = self.other_sector();
        // A store in use must not pass for a new chip of zeros, either.
        if other.read(HEADER) == Slot([0; slot::SIZE]) {
            other.erase()?;
        }
        if !other.read(HEADER).is_void() {
            other.void(HEADER)?;
        }
        Ok(())
    }

    /// Takes a slot that is sure to be blank. Nothing goes after it until it is written.
    fn make_room(&mut self) -> Result<usize, Error> {
        let slots = self.sector().slots();
        match core::mem::replace(&mut self.next, Next::OtherSector) {
            Next::At(index) if index < slots => Ok(index),
            Next::After(index) if index + 1 < slots => {
                self.sector().void(index)?;
                Ok(index + 1)
            }
            _ => self.compact().and_then(|()| self.make_room()),
        }
    }

    /// Moves the values to the other sector, whose header comes last.
    fn compact(&mut self) -> Result<(), Error> {
        let generation = self.generation.checked_add(1);
        let offset = self.active * self.flash.sector_size();
        let mut target = Sector::new(&mut self.flash, 1 - self.active);
        let end = HEADER + 1 + self.values.len();
        // Only a store that something else wrote can fail this.
        let generation = generation.filter(|_| end < target.slots());
        let generation = generation.ok_or(Error::Damaged { offset })?;

        target.erase()?;
        for (index, ((class, id), value)) in (HEADER + 1..).zip(&self.values) {
            target.write_at_once(index, &Slot::value(*class, id, *value))?;
        }
        target.write(HEADER, &Slot::header(generation))?;
        (self.active, self.generation) = (1 - self.active, generation);
        self.other_sector().void(HEADER)?;
        self.next = Next::At(end);
        Ok(())
    }
}

/// Starts a log in the first sector of a chip that has never had one, and returns its generation.
fn format(flash: &mut impl Flash) -> Result<u64, Error> {
    const FIRST_GENERATION: u64 = 1;
    // An earlier attempt may have left anything in the first sector, but nothing in the second.
    let mut second = Sector::new(flash, 1);
    let is_untouched =
        [0, 0xff].iter().any(|&byte| second.all(|slot| slot.0 == [byte; slot::SIZE]));
    let mut first = Sector::new(flash, 0);
    if !is_untouched || !first.all(|slot| !slot.has_whole_mark()) {
        let is_first = first.read(HEADER).has_any_mark() && !first.read(HEADER).is_void();
        return Err(Error::Damaged { offset: if is_first { 0 } else { flash.sector_size() } });
    }
    first.erase()?;
    first.write(HEADER, &Slot::header(FIRST_GENERATION))?;
    Ok(FIRST_GENERATION)
}
