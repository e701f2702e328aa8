//! An identity's monotonic counters: its own, those that it names, and one for each label that it guards.

use crate::identity::Identity;
use crate::secret::{Secret, derive};
use lull_counters::{Class, Counters, Error, Flash, Id};
use lull_vault_protocol::{Refusal, Serial};

/// How many labels one identity can guard. The flash has room for that many of every TEE's.
pub const MAX_GUARDED_LABELS: u64 = 8;
/// How many counters it can name.
pub const MAX_NAMED_COUNTERS: u64 = 64;

/// A guarded copy's place in its label's history.
#[derive(Clone, Copy, Default)]
pub struct Link {
    /// No other copy has this serial, so committing it rules out each of its siblings.
    pub serial: Serial,
    /// The copy that it replaces.
    pub parent: Serial,
}

/// What a label's counter holds. Each half only rises, so the whole does.
#[derive(Clone, Copy)]
struct Guard {
    issued: Serial,
    committed: Serial,
}

impl From<u64> for Guard {
    fn from(value: u64) -> Self {
        Self { issued: (value >> 32) as Serial, committed: value as Serial }
    }
}

impl From<Guard> for u64 {
    fn from(guard: Guard) -> Self {
        u64::from(guard.issued) << 32 | u64::from(guard.committed)
    }
}

pub struct Account<'a, F> {
    counters: &'a mut Result<Counters<F>, Refusal>,
    class: Class,
    key: &'a Secret,
}

impl<'a, F: Flash> Account<'a, F> {
    pub fn new(
        counters: &'a mut Result<Counters<F>, Refusal>,
        identity: Identity,
        key: &'a Secret,
    ) -> Self {
        let class = match identity {
            Identity::Tee(_) => Class::Tee,
            Identity::Pal(_) => Class::Pal,
        };
        Self { counters, class, key }
    }

    pub fn counter(&self) -> Result<u64, Refusal> {
        self.read(&self.counter_id())
    }

    pub fn increment(&mut self) -> Result<u64, Refusal> {
        let value = self.counter()?.checked_add(1).ok_or(Refusal::CounterSpent)?;
        self.raise(&self.counter_id(), value).map(|()| value)
    }

    /// Returns what the counter holds afterwards.
    pub fn raise_named(&mut self, label: &str, value: u64) -> Result<u64, Refusal> {
        let id = *derive(self.key, "named", &[label.as_bytes()]);
        let held = self.read(&id)?;
        if value <= held {
            return Ok(held);
        } else if held == 0 {
            self.count_new("names", MAX_NAMED_COUNTERS, Refusal::TooManyCounters)?;
        }
        self.raise(&id, value).map(|()| value)
    }

    pub fn latest(&self, label: &str) -> Result<Serial, Refusal> {
        Ok(Guard::from(self.read(&self.guard_id(label))?).committed)
    }

    /// Takes a serial for a copy that is to replace `parent`. This retires nothing.
    pub fn issue(&mut self, label: &str, parent: Serial) -> Result<Link, Refusal> {
        let id = self.guard_id(label);
        let guard = Guard::from(self.read(&id)?);
        if parent != guard.committed {
            return Err(Refusal::Stale);
        }
        if guard.issued == 0 {
            self.count_new("labels", MAX_GUARDED_LABELS, Refusal::TooManyLabels)?;
        }
        let serial = guard.issued.checked_add(1).ok_or(Refusal::CounterSpent)?;
        self.raise(&id, Guard { issued: serial, ..guard }.into())?;
        Ok(Link { serial, parent })
    }

    /// Succeeds only if the copy is the committed one from now on.
    pub fn commit(&mut self, label: &str, copy: Link) -> Result<(), Refusal> {
        let id = self.guard_id(label);
        let guard = Guard::from(self.read(&id)?);
        // A serial that was never issued means that the flash has been replaced.
        let is_next = copy.parent == guard.committed && copy.serial <= guard.issued;
        if copy.serial != guard.committed && !is_next {
            return Err(Refusal::Stale);
        }
        self.raise(&id, Guard { committed: copy.serial, ..guard }.into())
    }

    /// Adds one to the `tally` of a kind of counter, of which an identity may have `limit`.
    fn count_new(&mut self, tally: &str, limit: u64, too_many: Refusal) -> Result<(), Refusal> {
        let id = *derive(self.key, tally, &[]);
        let count = self.read(&id)?;
        let counters = self.counters.as_ref().map_err(|refusal| *refusal)?;
        let needed = 1 + usize::from(count == 0);
        if count >= limit {
            Err(too_many)
        } else if counters.used(self.class) + needed > counters.quota(self.class) {
            Err(Refusal::CountersFull)
        } else {
            self.raise(&id, count + 1)
        }
    }

    fn counter_id(&self) -> Id {
        *derive(self.key, "counter", &[])
    }

    fn guard_id(&self, label: &str) -> Id {
        *derive(self.key, "guard", &[label.as_bytes()])
    }

    fn read(&self, id: &Id) -> Result<u64, Refusal> {
        Ok(self.counters.as_ref().map_err(|refusal| *refusal)?.read(self.class, id))
    }

    fn raise(&mut self, id: &Id, value: u64) -> Result<(), Refusal> {
        let counters = self.counters.as_mut().map_err(|refusal| *refusal)?;
        counters.raise(self.class, id, value).map_err(|error| match error {
            Error::Full { .. } => Refusal::CountersFull,
            _ => Refusal::Flash,
        })
    }
}
