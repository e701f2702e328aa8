//! Checks a TEE's AES-GCM and SHA-256 against the host's, on a system that has slots for PALs.

use crate::Machine;
use lull::Toolchain;
use lull::build::cross::{Build, Target};
use lull::host::files;
use lull_ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use sha2::{Digest, Sha256};
use std::path::Path;

/// Puts what [`check`] needs in `folder`, which must become `/host`.
pub fn prepare(folder: &Path) {
    let elf = Toolchain::new().unwrap().build(&Build::package("cipher", Target::BareMetal));
    files::copy(&elf.unwrap(), &folder.join("cipher.elf")).unwrap();
}

/// Tries a part of a block, whole blocks, and many with a rest.
pub fn check(linux: &mut Machine) {
    let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &[7; 32]).unwrap());
    for size in [5, 32, 4099] {
        let mut expected: Vec<_> = b"plain\n".iter().copied().cycle().take(size).collect();
        let (digest, nonce) = (Sha256::digest(&expected), Nonce::assume_unique_for_key([7; 12]));
        key.seal_in_place_append_tag(nonce, Aad::from(b"associated"), &mut expected).unwrap();
        expected.extend(digest);
        let output =
            linux.run(&format!("yes plain | head -c {size} | lullctl load /host/cipher.elf"));
        assert!(output.stdout == expected, "{size} bytes: {}", output.error_text());
    }
}
