//! Tells whether an OP-TEE trusts a TA key whose private half OP-TEE has published.

use crate::Contents;
use lull_abi::Kind;

/// The host tool puts this in a core that trusts the key in OP-TEE's source, whichever that is.
pub const PUBLISHED_TA_KEY_MARK: [u8; 16] = *b"published TA key";

/// That mark, and the start of each published key's modulus or point.
const PUBLISHED: [u128; 7] = [
    u128::from_be_bytes(PUBLISHED_TA_KEY_MARK),
    // optee_os: keys/default_ta.pem, with 4096 bits and, in older releases, with 2048.
    0xe9ee_8263_9f0b_cdde_d5c5_bfc1_f64e_3b5f,
    0xa65a_18ad_c0b3_cee3_0c90_2b7d_409b_acbb,
    // optee_os: keys/default_ecdsa.pem.
    0xb572_8910_dabc_0c63_a2da_5c4e_e04f_62d9,
    // optee_test: the three subkeys in its `ta` folder.
    0xeb5f_0cc0_c965_5177_6215_178d_8abb_efc6,
    0xa5d6_c091_33e8_ced2_99f1_ef5a_21e9_3656,
    0xbbeb_7201_bb72_06af_a224_110d_3907_7038,
];

/// Whether `bytes`, a core's image or a modulus, hold a published key.
pub fn has_published_ta_key(bytes: &[u8]) -> bool {
    let mut last_16 = 0_u128;
    bytes.iter().any(|&byte| {
        last_16 = last_16 << 8 | u128::from(byte);
        PUBLISHED.contains(&last_16)
    })
}

impl Contents<'_> {
    /// Whether anyone can sign a TA for one of the OP-TEEs.
    pub fn has_published_ta_key(&self) -> bool {
        self.tees.iter().any(|tee| tee.kind == Kind::Optee && has_published_ta_key(tee.image))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_found_wherever_it_lies_but_only_whole() {
        for key in PUBLISHED.map(u128::to_be_bytes) {
            for place in 0..=24 {
                let mut image = [0x5a; 40];
                image[place..][..16].copy_from_slice(&key);
                assert!(has_published_ta_key(&image));
                assert!(!has_published_ta_key(&image[place + 1..]));
                assert!(!has_published_ta_key(&image[..place + 15]));
            }
        }
    }
}
