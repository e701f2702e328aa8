//! Tells whether an OP-TEE trusts a TA key whose private half OP-TEE has published.

use crate::Contents;
use lull_abi::Kind;

/// The start of each such key's modulus.
const PUBLISHED: [[u8; 16]; 1] = [0xe9ee_8263_9f0b_cdde_d5c5_bfc1_f64e_3b5f_u128.to_be_bytes()];

/// Whether `bytes`, a core's image or a modulus, hold a published key.
pub fn has_published_ta_key(bytes: &[u8]) -> bool {
    PUBLISHED.iter().any(|start| bytes.windows(start.len()).any(|window| window == start))
}

impl Contents<'_> {
    /// Whether anyone can sign a TA for one of the OP-TEEs.
    pub fn has_published_ta_key(&self) -> bool {
        self.tees.iter().any(|tee| tee.kind == Kind::Optee && has_published_ta_key(tee.image))
    }
}
