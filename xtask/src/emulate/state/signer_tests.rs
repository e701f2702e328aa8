//! Which signers a folder takes, whether this release made it or an earlier one.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use lull_bundle::{DEVELOPMENT_IDENTITY as DEVELOPER, PublicKey, SigningKey};
use lull_counters::MemoryFlash;
use lull_manifest::Manifest;
use tempfile::TempDir;

use super::tests::{complete_folder, contents, fixture, open, version_1_folder};
use super::*;
use crate::build::vault::DeviceVault;
use crate::host::files;

const STRANGER: PublicKey = [2; 32];

fn owner() -> PublicKey {
    SigningKey::from_seed(&[7; 32]).public_key()
}

fn manifest() -> Manifest {
    Manifest::parse("lull.toml".as_ref(), b"version = 1").unwrap()
}

/// What a run does before it starts QEMU.
fn boot(folder: &TempDir, signer: PublicKey) -> Result<()> {
    let state = open(folder.path())?;
    state.check_signer(&signer, &manifest())?;
    state.record_signer(&signer, &manifest())
}

fn needs_the_development_key(folder: &TempDir) -> bool {
    open(folder.path()).unwrap().has_development_signer(&manifest()).unwrap()
}

#[track_caller]
fn assert_refuses(folder: &TempDir, signer: PublicKey, way_out: &str) {
    let before = contents(folder.path());
    let error = boot(folder, signer).unwrap_err();
    assert!(error.help().unwrap().to_string().contains(way_out), "{error:?}");
    assert_eq!(contents(folder.path()), before);
}

fn from_hex(name: &str) -> Vec<u8> {
    hex::decode(files::read_text(&fixture(name)).unwrap().replace('\n', "")).unwrap()
}

fn write_at(file: &Path, offset: u64, bytes: &[u8]) {
    File::options().write(true).open(file).unwrap().write_all_at(bytes, offset).unwrap();
}

/// A folder of format 2, with `key` as a file on its disk and `counters` as the log in its flash.
fn version_2_folder(key: &[u8], counters: &[u8]) -> TempDir {
    let folder = version_1_folder();
    open(folder.path()).unwrap();
    let block = crate::build::ext4::BLOCK_SIZE as u64;
    write_at(&folder.path().join(disk::NAME), 9 * block, key);
    write_at(&folder.path().join(disk::NAME), 20 * block, &[0]);
    if !counters.is_empty() {
        let mut chip = vec![0xff; MemoryFlash::default().0.len()];
        chip[..counters.len()].copy_from_slice(counters);
        write_at(&folder.path().join(flash::NAME), FLASH_SIZE - chip.len() as u64, &chip);
    }
    folder
}

#[test]
fn a_new_folder_takes_its_first_signer_and_no_other() {
    let [own, published] = [complete_folder(), complete_folder()];
    assert!(!needs_the_development_key(&own));
    for _ in 0..2 {
        boot(&own, owner()).unwrap();
        boot(&published, DEVELOPER).unwrap();
        assert_refuses(&own, STRANGER, "name that key with --signing-key");
        assert_refuses(&own, DEVELOPER, "name that key with --signing-key");
        assert_refuses(&published, owner(), "`--signing-key development`");
    }
    assert_eq!([&own, &published].map(needs_the_development_key), [false, true]);
    for name in [marker::NAME, signer::NAME] {
        let written = files::read(&own.path().join(name)).unwrap();
        assert_eq!(written, files::read(&fixture("v3").join(name)).unwrap());
    }
}

#[test]
fn a_version_2_folder_keeps_the_development_key_if_its_data_is_that_keys() {
    let (key, counters) = (from_hex("v2/mine.key.hex"), from_hex("v2/counters.hex"));
    for folder in [version_2_folder(&key, &[]), version_2_folder(&[], &counters)] {
        for _ in 0..2 {
            assert!(needs_the_development_key(&folder));
            assert_refuses(&folder, owner(), "development");
            boot(&folder, DEVELOPER).unwrap();
        }
        assert_eq!(open(folder.path()).unwrap().version, marker::VERSION);
    }
}

#[test]
fn a_version_2_folder_keeps_the_key_that_its_user_named() {
    let secret = files::read(&fixture("v1/device-secret")).unwrap().try_into().unwrap();
    let sealed = DeviceVault::new(&secret, &owner(), "vault").start_of_sealed_data("keystore");
    let folder = version_2_folder(&[&b"LULLKEY\x01"[..], &sealed.unwrap()].concat(), &[]);
    for _ in 0..2 {
        assert!(!needs_the_development_key(&folder));
        assert_refuses(&folder, DEVELOPER, "--signing-key");
        assert_refuses(&folder, STRANGER, "--signing-key");
        boot(&folder, owner()).unwrap();
    }
}

#[test]
fn a_mistyped_boot_cannot_claim_a_version_2_folder_whose_signer_is_unknown() {
    let folder = version_2_folder(&[], &[]);
    for signer in [STRANGER, DEVELOPER, owner()] {
        boot(&folder, signer).unwrap();
        assert!(needs_the_development_key(&folder));
    }
}

#[test]
fn the_signers_file_is_read_as_editors_save_it_and_never_guessed() {
    let folder = complete_folder();
    let (file, line) = (folder.path().join(signer::NAME), hex::encode(owner()));
    for text in [format!("\u{feff}{line}\r\n"), line.to_uppercase(), format!(" {line} \n\n")] {
        fs::write(&file, text).unwrap();
        boot(&folder, owner()).unwrap();
    }
    for text in ["", &line[1..], "mine"] {
        fs::write(&file, text).unwrap();
        assert_refuses(&folder, owner(), "public key");
    }
}
