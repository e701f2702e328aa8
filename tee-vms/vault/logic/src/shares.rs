//! Keeps an ordinary user's PALs from filling the flash, or wearing it out.
//!
//! Linux says whose a PAL is. A lie only moves the charge: it opens no data and lowers no counter.

use crate::ledger::Ledger;
use crate::secret::{Secret, derive};
use lull_counters::{Class, Flash};
use lull_vault_protocol::{ROOT, Refusal, User};

/// One in so many of the PALs' counters is kept for root.
const KEPT_FOR_ROOT: usize = 6;
/// A user leaves so many free for each that they hold, so the next user finds some too.
const LEFT_FOR_OTHERS: u64 = 4;

/// How many raises a user can make at once. Each second gives one back.
pub const BURST: u64 = 10_000;
const SECOND: u64 = 1_000_000_000;

/// For each user, when all of [`BURST`] is back. Users with equal remainders share an entry.
#[derive(Default)]
pub struct Paces([u64; 32]);

/// The ordinary user who pays for what a PAL does to the flash in one request.
pub struct Payer<'a> {
    /// Names the counter that holds how many they have taken.
    tally: Secret,
    rested_at: &'a mut u64,
    now: u64,
}

impl Paces {
    /// Root pays nothing.
    pub fn payer(&mut self, vault_key: &[u8; 32], user: User, now: u64) -> Option<Payer<'_>> {
        let rested_at = &mut self.0[user as usize % self.0.len()];
        let tally = || derive(vault_key, "user", &[&user.to_le_bytes()]);
        (user != ROOT).then(|| Payer { tally: tally(), rested_at, now })
    }
}

impl Payer<'_> {
    /// Pays for a raise that needs `new` more counters.
    pub fn pay<F: Flash>(&mut self, ledger: &mut Ledger<F>, new: usize) -> Result<(), Refusal> {
        let rested_at = self.now.max(*self.rested_at).saturating_add(SECOND);
        if rested_at - self.now > BURST * SECOND {
            return Err(Refusal::TooFast);
        }
        if new > 0 {
            let held = ledger.read(Class::Pal, &self.tally)?;
            let new = new + usize::from(held == 0);
            let (free, quota) = ledger.room(Class::Pal)?;
            let left = free.saturating_sub(new + quota / KEPT_FOR_ROOT) as u64;
            let held = held + new as u64;
            if held > left / LEFT_FOR_OTHERS {
                return Err(Refusal::ShareSpent);
            }
            ledger.raise(Class::Pal, &self.tally, held)?;
        }
        *self.rested_at = rested_at;
        Ok(())
    }
}
