//! Records what each entry took from outside, so that those which are out of date can be dropped.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use miette::{Result, bail};

use super::{Cache, INPUTS, RUNS};
use crate::host::files;

/// Stands for the inputs of an entry that has no record. It is never current.
const UNKNOWN: &str = "unknown";

thread_local! {
    /// The inputs so far of each entry that this thread is building, the innermost last.
    static BUILDING: RefCell<Vec<BTreeSet<String>>> = RefCell::default();
}

/// Notes an input, a line of text, of the entry that is being built.
pub fn note(input: &str) {
    BUILDING.with_borrow_mut(|entries| entries.last_mut().map(|last| last.insert(input.into())));
}

/// Runs `work`, and takes the inputs that it notes.
pub fn collect<T>(work: impl FnOnce() -> T) -> (T, BTreeSet<String>) {
    BUILDING.with_borrow_mut(|entries| entries.push(BTreeSet::new()));
    let outcome = work();
    (outcome, BUILDING.with_borrow_mut(Vec::pop).unwrap_or_default())
}

impl Cache {
    /// Drops each entry with an input that `is_current` denies, and returns their keys. After an
    /// error it has dropped none.
    pub fn drop_outdated(
        &self,
        mut is_current: impl FnMut(&str) -> Result<bool>,
    ) -> Result<Vec<String>> {
        let mut verdicts = BTreeMap::from([(UNKNOWN.to_owned(), false)]);
        let mut outdated = BTreeSet::new();
        for (key, _) in self.entries() {
            for input in self.inputs_of(&key).lines() {
                if !verdicts.contains_key(input) {
                    verdicts.insert(input.into(), is_current(input)?);
                }
                outdated.extend((!verdicts[input]).then(|| key.clone()));
            }
        }
        self.sweep();
        let _no_new_runs = self.lock(RUNS)?;
        if !outdated.is_empty() && !files::list(&self.root.join(RUNS)).is_empty() {
            bail!(help = "run this again when it has ended", "another run is using the cache");
        }
        outdated.iter().for_each(|key| self.remove_entry(key));
        Ok(outdated.into_iter().collect())
    }

    pub(super) fn record_inputs(&self, key: &str, inputs: BTreeSet<String>) -> Result<()> {
        let lines: String = inputs.into_iter().map(|input| input + "\n").collect();
        files::write(&self.root.join(INPUTS).join(key), lines)
    }

    /// An entry that is built with another's help is out of date when that one is.
    pub(super) fn pass_inputs_on(&self, key: &str) {
        if BUILDING.with_borrow(|entries| !entries.is_empty()) {
            self.inputs_of(key).lines().for_each(note);
        }
    }

    fn inputs_of(&self, key: &str) -> String {
        files::read_text(&self.root.join(INPUTS).join(key)).unwrap_or_else(|_| UNKNOWN.into())
    }
}
