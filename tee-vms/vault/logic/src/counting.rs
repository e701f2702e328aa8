//! An identity's monotonic counters: its own, those that it names, and one for each label that it guards.

use crate::identity::Identity;
use crate::ledger::Ledger;
use crate::secret::{Secret, derive};
use crate::shares::Payer;
use lull_counters::{Class, Flash};
use lull_vault_protocol::{Refusal, Serial};

/// How many labels one identity can guard. The flash has room for that many of every TEE's.
pub const MAX_GUARDED_LABELS: u64 = 8;
/// How many counters a TEE can name.
pub const MAX_NAMED_COUNTERS: u64 = 128;
/// How many a PAL can.
pub const MAX_NAMED_BY_PAL: u64 = 64;

/// A kind of counter of which an identity may have only so many.
struct Limit {
    /// Names the counter that counts them.
    tally: &'static str,
    most: u64,
    too_many: Refusal,
}

const LABELS: Limit =
    Limit { tally: "labels", most: MAX_GUARDED_LABELS, too_many: Refusal::TooManyLabels };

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
    ledger: &'a mut Ledger<F>,
    class: Class,
    key: &'a Secret,
    payer: Option<Payer<'a>>,
}

impl<'a, F: Flash> Account<'a, F> {
    pub fn new(
        ledger: &'a mut Ledger<F>,
        identity: Identity,
        key: &'a Secret,
        payer: Option<Payer<'a>>,
    ) -> Self {
        let class = match identity {
            Identity::Tee(_) => Class::Tee,
            Identity::Pal(_) => Class::Pal,
        };
        Self { ledger, class, key, payer }
    }

    pub fn counter(&self) -> Result<u64, Refusal> {
        self.read(&self.counter_id())
    }

    pub fn increment(&mut self) -> Result<u64, Refusal> {
        let value = self.counter()?.checked_add(1).ok_or(Refusal::CounterSpent)?;
        self.raise(&self.counter_id(), value, None)
    }

    /// Returns what the counter holds afterwards.
    pub fn raise_named(&mut self, label: &str, value: u64) -> Result<u64, Refusal> {
        let most = if self.class == Class::Pal { MAX_NAMED_BY_PAL } else { MAX_NAMED_COUNTERS };
        let limit = Limit { tally: "names", most, too_many: Refusal::TooManyCounters };
        self.raise(&derive(self.key, "named", &[label.as_bytes()]), value, Some(limit))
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
        let serial = guard.issued.checked_add(1).ok_or(Refusal::CounterSpent)?;
        self.raise(&id, Guard { issued: serial, ..guard }.into(), Some(LABELS))?;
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
        self.raise(&id, Guard { committed: copy.serial, ..guard }.into(), None).map(drop)
    }

    /// Returns what the counter holds afterwards. A new one counts towards `limit`.
    fn raise(&mut self, id: &Secret, value: u64, limit: Option<Limit>) -> Result<u64, Refusal> {
        let held = self.read(id)?;
        if value <= held {
            return Ok(held);
        }
        let (mut new, mut tally) = (usize::from(held == 0), None);
        if let Some(limit) = limit.filter(|_| held == 0) {
            let id = derive(self.key, limit.tally, &[]);
            let count = self.read(&id)?;
            if count >= limit.most {
                return Err(limit.too_many);
            }
            new += usize::from(count == 0);
            tally = Some((id, count + 1));
        }
        if new > 0 && new > self.ledger.room(self.class)?.0 {
            return Err(Refusal::CountersFull);
        }
        if let Some(payer) = &mut self.payer {
            payer.pay(self.ledger, new)?;
        }
        self.ledger.raise(self.class, id, value)?;
        // Last, so that neither a refusal nor a power cut costs the identity a label.
        if let Some((id, count)) = tally {
            self.ledger.raise(self.class, &id, count)?;
        }
        Ok(value)
    }

    fn counter_id(&self) -> Secret {
        derive(self.key, "counter", &[])
    }

    fn guard_id(&self, label: &str) -> Secret {
        derive(self.key, "guard", &[label.as_bytes()])
    }

    fn read(&self, id: &Secret) -> Result<u64, Refusal> {
        self.ledger.read(self.class, id)
    }
}
