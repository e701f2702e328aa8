//! Keys, and how one gives another.

use lull_ring::hmac::{Context, HMAC_SHA256, Key};
use zeroize::Zeroizing;

/// A key, which is wiped when it is dropped.
pub type Secret = Zeroizing<[u8; 32]>;

/// HMAC-SHA256 of `purpose` and `parts`, each after its length, so that no two inputs look alike.
///
/// Stored data depends on this, so it must never change.
pub fn derive(key: &[u8; 32], purpose: &str, parts: &[&[u8]]) -> Secret {
    let mut context = Context::with_key(&Key::new(HMAC_SHA256, key));
    for part in [purpose.as_bytes()].iter().chain(parts) {
        context.update(&(part.len() as u64).to_le_bytes());
        context.update(part);
    }
    let mut derived = Secret::default();
    derived.copy_from_slice(context.sign().as_ref());
    derived
}
