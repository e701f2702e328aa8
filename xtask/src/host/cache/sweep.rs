//! Keeps the cache from growing without bound.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use super::{BUILDS, Cache, DOWNLOADS, LOCKS, Lock, RUNS, key_of, kind_of};
use crate::host::files;

/// The lock in a run folder that its run holds.
pub(super) const IN_USE: &str = ".in-use";

const HOUR: Duration = Duration::from_secs(60 * 60);
const EXPIRY: Duration = HOUR.saturating_mul(24 * 60);
pub(super) const KEPT_OF_A_KIND: usize = 8;

impl Cache {
    /// Removes what killed runs left behind, and what has not been used for long.
    pub fn sweep(&self) {
        self.sweep_runs();
        self.sweep_attempts();
        self.sweep_entries();
        for download in files::list(&self.root.join(DOWNLOADS)) {
            if idle_time(&download) > EXPIRY {
                files::discard(&download);
            }
        }
    }

    fn lock_if_free(&self, name: &str) -> Option<Lock> {
        Lock::if_free(&self.root.join(LOCKS).join(name))
    }

    fn sweep_runs(&self) {
        let Some(_no_new_runs) = self.lock_if_free(RUNS) else {
            return;
        };
        for run in files::list(&self.root.join(RUNS)) {
            if Lock::if_free(&run.join(IN_USE)).is_some() {
                files::discard(&run);
            }
        }
    }

    fn sweep_attempts(&self) {
        for attempt in files::list(&self.root.join(BUILDS)) {
            let key = key_of(&attempt);
            let is_unpublished = || self.published(&key).as_ref() != Some(&attempt);
            if is_unpublished()
                && let Some(_not_being_built) = self.lock_if_free(&key)
                && is_unpublished()
            {
                files::discard(&attempt);
            }
        }
    }

    fn sweep_entries(&self) {
        let entries = self.entries().into_iter();
        let mut entries: Vec<_> = entries.map(|(key, path)| (idle_time(&path), key)).collect();
        entries.sort();
        let mut seen = HashMap::new();
        for (idle, key) in &entries {
            let rank = seen.entry(kind_of(key)).or_insert(0);
            *rank += 1;
            // An entry used within the hour may belong to a run that is still going.
            let is_surplus = *rank > KEPT_OF_A_KIND && *idle > HOUR;
            if (is_surplus || *idle > EXPIRY)
                && let Some(_lock) = self.lock_if_free(key)
            {
                self.remove_entry(key);
            }
        }
    }
}

fn idle_time(path: &Path) -> Duration {
    let used = path.metadata().and_then(|metadata| metadata.modified());
    let idle = used.ok().and_then(|time| time.elapsed().ok());
    idle.unwrap_or_default()
}
