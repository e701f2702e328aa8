//! One sector, as a row of slots: a header, then values in the order of their writing.

use crate::slot::{self, BODY_SIZE, Entry, Slot};
use crate::{Class, Error, Flash, FlashError, Id};
use alloc::collections::BTreeMap;

pub(crate) const HEADER: usize = 0;

pub(crate) type Values = BTreeMap<(Class, Id), u64>;

pub(crate) struct Sector<'a, F> {
    flash: &'a mut F,
    start: usize,
}

/// What a sector holds after its header.
pub(crate) struct Log {
    pub values: Values,
    /// The first slot that reads blank.
    pub end: usize,
    /// Whether the slot before that was cut short, and so may read differently next time.
    pub is_torn: bool,
}

impl<'a, F: Flash> Sector<'a, F> {
    pub fn new(flash: &'a mut F, index: usize) -> Self {
        Self { start: index * flash.sector_size(), flash }
    }

    pub fn slots(&self) -> usize {
        self.flash.sector_size() / slot::SIZE
    }

    fn offset(&self, index: usize) -> usize {
        self.start + index * slot::SIZE
    }

    pub fn read(&mut self, index: usize) -> Slot {
        let mut slot = Slot([0; slot::SIZE]);
        self.flash.read(self.offset(index), &mut slot.0);
        slot
    }

    pub fn all(&mut self, test: impl Fn(Slot) -> bool) -> bool {
        (0..self.slots()).all(|index| test(self.read(index)))
    }

    /// The generation in its header, if that is valid.
    pub fn generation(&mut self) -> Result<Option<u64>, Error> {
        match self.read(HEADER).entry() {
            Some(Entry::Header { version: slot::VERSION, generation }) => Ok(Some(generation)),
            Some(Entry::Header { version, .. }) => Err(Error::Version(version)),
            _ => Ok(None),
        }
    }

    /// Reads each slot once, since a weakly programmed one need not read the same twice.
    pub fn log(&mut self) -> Result<Log, Error> {
        let mut log = Log { values: Values::new(), end: HEADER + 1, is_torn: false };
        let mut unreadable = None;
        for index in HEADER + 1..self.slots() {
            let slot = self.read(index);
            if slot.is_blank() {
                continue;
            }
            // Nothing is ever written after a gap, or after a slot that was cut short.
            if let Some(bad) = unreadable.or((index != log.end).then_some(log.end)) {
                return Err(Error::Damaged { offset: self.offset(bad) });
            }
            match slot.entry() {
                Some(Entry::Value { class, id, value }) => {
                    let known = log.values.entry((class, id)).or_default();
                    *known = value.max(*known);
                }
                _ if slot.has_any_mark() => {
                    return Err(Error::Damaged { offset: self.offset(index) });
                }
                _ if slot.is_void() => {}
                _ => unreadable = Some(index),
            }
            (log.end, log.is_torn) = (index + 1, !slot.has_any_mark());
        }
        Ok(log)
    }

    /// Writes the body, and then the mark.
    pub fn write(&mut self, index: usize, slot: &Slot) -> Result<(), FlashError> {
        self.program(self.offset(index), slot.body())?;
        self.program(self.offset(index) + BODY_SIZE, slot.mark())
    }

    /// Writes a slot in one step, which is safe while the sector has no header.
    pub fn write_at_once(&mut self, index: usize, slot: &Slot) -> Result<(), FlashError> {
        self.program(self.offset(index), &slot.0)
    }

    pub fn void(&mut self, index: usize) -> Result<(), FlashError> {
        self.program(self.offset(index), &[0; BODY_SIZE])
    }

    pub fn erase(&mut self) -> Result<(), FlashError> {
        // A header must not outlast the values, as it might if the erase were cut short.
        self.void(HEADER)?;
        self.flash.erase(self.start)?;
        match (0..self.slots()).find(|&index| !self.read(index).is_blank()) {
            Some(index) => Err(FlashError::Worn { offset: self.offset(index) }),
            None => Ok(()),
        }
    }

    fn program(&mut self, offset: usize, bytes: &[u8]) -> Result<(), FlashError> {
        self.flash.program(offset, bytes)?;
        let found = &mut [0; slot::SIZE][..bytes.len()];
        self.flash.read(offset, found);
        if found == bytes { Ok(()) } else { Err(FlashError::Worn { offset }) }
    }
}
