//! Whether this boot is an update's trial. If so, a failure resets the machine, which then starts the confirmed bundle.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use lull_bundle::trial::WORD;
use lull_keys::sources::has_word;

static IS_TRIAL: AtomicBool = AtomicBool::new(false);

/// Looks at words that the firmware has passed. They are not signed, and can only cost a boot.
pub fn note(words: &str) {
    if has_word(words, WORD) {
        IS_TRIAL.store(true, Relaxed);
    }
}

pub fn is_running() -> bool {
    IS_TRIAL.load(Relaxed)
}

/// How the last message starts.
pub fn failure() -> &'static str {
    if is_running() { "the update failed" } else { "boot failed" }
}
