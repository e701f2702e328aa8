//! What tells two tables apart for a model checker.

use super::{TeeRecord, Tees};
use core::fmt::Debug;
use core::hash::Hash;

impl Tees {
    /// All that a decision about a native TEE rests on, and that can change. The counts of calls,
    /// replies and generations are only reported, and would make the states endless.
    pub fn identity(&self) -> impl Iterator<Item = impl Hash + Eq + Debug> {
        self.0.iter().filter(|tee| tee.kind.is_some()).map(|tee| {
            let TeeRecord { phase, cores_inside, client, service, known_to, inbox, .. } = *tee;
            let inbox = inbox.map(|answer| (answer.0 as i64, answer.1[0]));
            (phase, cores_inside, client, service, known_to.0, inbox)
        })
    }
}
