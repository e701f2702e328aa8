//! Writes an instance's settings into a built core, so that a new key needs no new build.
//!
//! tee-vms/optee/plat-lull/settings.S has the same layout.

use lull_bundle::PUBLISHED_TA_KEY_MARK;
use miette::{Result, bail};
use rsa::pkcs8::EncodePublicKey;
use rsa::traits::PublicKeyParts;
use rsa::{BigUint, RsaPublicKey};

use super::encryption::EncryptionKey;
use super::key::{Key, MOST_BITS};

const LABEL: &[u8] = b"Lull's settings:";
/// Too short for OP-TEE, so a core that came to use it would load no TA.
const UNUSED_MODULUS: [u8; 128] = [0xa5; 128];

/// A public key for OP-TEE's makefiles, which insist on one. The linker drops it.
pub(super) fn unused_key() -> String {
    let key = RsaPublicKey::new(BigUint::from_bytes_be(&UNUSED_MODULUS), 65537_u32.into());
    let der = key.expect("it is odd and short").to_public_key_der().expect("it is a key");
    crate::host::text::pem("PUBLIC KEY", der.as_bytes())
}

/// Refuses a core that would not take its key from the settings.
pub(super) fn check(image: &[u8]) -> Result<()> {
    if !places(image, &UNUSED_MODULUS).is_empty() || lull_bundle::has_published_ta_key(image) {
        bail!("this OP-TEE has a TA key of its own, beside the one that Lull gives it");
    }
    Ok(())
}

/// Replaces all the settings in `image`.
pub(super) fn write(
    image: &mut [u8],
    key: &Key,
    encryption: Option<&EncryptionKey>,
    guards_rollback: bool,
) -> Result<()> {
    let mut modulus = key.public.n().to_bytes_be();
    let mut exponent = key.public.e().to_bytes_le();
    let size = modulus.len() as u64;
    modulus.resize(MOST_BITS / 8, 0);
    exponent.resize(size_of::<u32>(), 0);
    let mark = if key.is_development { PUBLISHED_TA_KEY_MARK } else { [0; _] };
    let guard = u32::from(guards_rollback).to_le_bytes();
    let (secret_size, secret) = encryption.map_or((0, [0; _]), |key| (key.0.len() as u64, key.0));
    let secret = [&secret_size.to_le_bytes()[..], &secret].concat();
    let settings =
        [LABEL, &size.to_le_bytes(), &exponent, &guard, &mark, &secret, &modulus].concat();

    match places(image, LABEL)[..] {
        [start] if settings.len() <= image.len() - start => {
            image[start..][..settings.len()].copy_from_slice(&settings);
            Ok(())
        }
        _ => bail!("OP-TEE's image does not have exactly one place for its TA key"),
    }
}

fn places(image: &[u8], wanted: &[u8]) -> Vec<usize> {
    let windows = image.windows(wanted.len()).enumerate();
    windows.filter(|(_, window)| *window == wanted).map(|(place, _)| place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::optee::key::public_key;

    fn blank() -> Vec<u8> {
        let source = include_str!("../../../../tee-vms/optee/plat-lull/settings.S");
        let fields = source.lines().filter_map(|line| line.strip_prefix("\tfield "));
        let size = fields.map(|field| field.split_once(", ").unwrap().1.parse::<usize>().unwrap());
        [b"before", LABEL, &vec![0; size.sum()]].concat()
    }

    #[test]
    fn new_settings_leave_nothing_of_the_old() {
        let own = Key::users_own().unwrap();
        let public = public_key(&[0xff; MOST_BITS / 8], &[0xff; 4]).unwrap();
        let development = Key { public, is_development: true, ..own.clone() };
        let (mut fresh, mut shipped) = (blank(), blank());
        write(&mut shipped, &development, Some(&EncryptionKey([7; 32])), true).unwrap();
        assert!(lull_bundle::has_published_ta_key(&shipped));
        assert_eq!(shipped.last(), Some(&0xff));

        write(&mut fresh, &own, None, false).unwrap();
        write(&mut shipped, &own, None, false).unwrap();
        assert_eq!(shipped, fresh);
        assert!(!lull_bundle::has_published_ta_key(&fresh));
    }

    #[test]
    fn an_image_without_one_whole_place_or_with_another_key_is_refused() {
        let key = Key::users_own().unwrap();
        for mut image in [vec![0; 9000], blank().repeat(2), blank()[..100].to_vec()] {
            assert!(write(&mut image, &key, None, false).is_err());
        }
        assert!(check(&blank()).is_ok());
        assert!(check(&[&blank()[..], &UNUSED_MODULUS].concat()).is_err());
    }
}
