//! The TPM's state from one boot to the next.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use lull::emulate::qemu::Options;
use lull::host::files;
use lull_abi::Region;
use lull_boards::QEMU_VIRT;
use lull_system_tests::monitor::{Monitor, with_stand_in};
use lull_system_tests::{assert_contains, hand_over, wait_until};

use super::SYSTEM;
use super::commands::*;

const SHELF: Region = QEMU_VIRT.shelf_flash.unwrap();
/// Where the state folder's flash starts.
const BANK: u64 = 64 << 20;

fn device(state: &Path) -> Options {
    Options { state: Some(state.into()), ..crate::harness::machine(3, None) }
}

fn flash(state: &Path) -> File {
    File::options().read(true).write(true).open(state.join("flash.img")).unwrap()
}

fn shelf(state: &Path) -> Vec<u8> {
    let mut bytes = vec![0; SHELF.size as usize];
    flash(state).read_exact_at(&mut bytes, SHELF.start - BANK).unwrap();
    bytes
}

#[test]
fn an_update_keeps_the_state_and_an_older_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let state = &folder.path().join("device");
    let mut linux = Monitor::boot_beside(SYSTEM, &device(state));
    define_counters(&mut linux);
    let (key, older) = (primary_key(&mut linux), shelf(state));
    assert_eq!(send(&mut linux, &increment(GUARDED, "wrong")), Err(WRONG_PASSWORD));
    drop(linux);

    let latest = shelf(state);
    for (bytes, complaint) in [(older, "not the latest copy"), (vec![0; latest.len()], "is gone")] {
        flash(state).write_all_at(&bytes, SHELF.start - BANK).unwrap();
        let mut linux = Monitor::boot_beside(SYSTEM, &device(state));
        assert_contains(&linux.ask(&order(&linux, &increment(FREE, PASSWORD), true)), complaint);
    }
    flash(state).write_all_at(&latest, SHELF.start - BANK).unwrap();
    let update = format!("{SYSTEM}\n[tee.echo]\nbuiltin = 'echo'\n[boot]\nsecurity-version = 2");
    let mut linux = Monitor::boot_beside(&update, &device(state));
    assert_eq!(primary_key(&mut linux), key);
    assert!(failed_tries(&mut linux) >= 1);
}

#[test]
#[ignore = "needs --full"]
fn a_full_tpm_fits_its_memory_and_the_shelf() {
    const NO_ROOM: u32 = 0x14b;
    let folder = tempfile::tempdir().unwrap();
    let options = device(&folder.path().join("device"));
    let mut linux = Monitor::boot_beside(SYSTEM, &options);
    define_counters(&mut linux);
    let mut define = |index: u32, size: u16| {
        let public = format!("0000000e{:08x}000b020400040000{size:04x}", 0x0110_0000 + index);
        send(&mut linux, &command(0x12a, &[OWNER], "", &public))
    };
    let refusal = (0..).find_map(|index| Some((index, define(index, 2048).err()?))).unwrap();
    assert!(refusal.0 >= 64 && refusal.1 == NO_ROOM, "{refusal:x?}");
    let key = primary_key(&mut linux);
    drop(linux);
    let linux = &mut Monitor::boot_beside(SYSTEM, &options);
    send(linux, &increment(FREE, PASSWORD)).unwrap();
    assert_eq!((primary_key(linux), count(linux)), (key, 2));
}

#[test]
#[ignore = "needs --full"]
fn each_device_and_signer_has_seeds_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let [state, other] = ["one", "other"].map(|name| folder.path().join(name));
    let key_of = |options: &Options| primary_key(&mut Monitor::boot_beside(SYSTEM, options));
    let first = key_of(&device(&state));
    assert_ne!(key_of(&device(&other)), first);

    let signer = files::read(&state.join("signer")).unwrap();
    hand_over(&state, &lull_bundle::DEVELOPMENT_IDENTITY);
    assert_ne!(
        key_of(&Options { signing_key: Some("development".into()), ..device(&state) }),
        first
    );
    files::write(&state.join("signer"), signer).unwrap();
    assert_eq!(key_of(&device(&state)), first);
}

/// The fixture is the flash of a device with the published secret and signer, less its blank rows.
/// Its first line is the primary key.
#[test]
fn version_1_still_opens() {
    let folder = tempfile::tempdir().unwrap();
    let state = &folder.path().join("device");
    let options = Options { signing_key: Some("development".into()), ..device(state) };
    drop(Monitor::boot_beside(SYSTEM, &options));
    std::fs::remove_file(state.join("disk.img")).unwrap();
    std::fs::write(state.join("device-secret"), lull_keys::DEVELOPMENT_SECRET).unwrap();
    flash(state).write_all_at(&vec![0xff; 2 * SHELF.size as usize], SHELF.start - BANK).unwrap();
    let (key, rows) = include_str!("fixtures/version-1.txt").split_once('\n').unwrap();
    for (offset, bytes) in rows.lines().map(|row| row.split_once(' ').unwrap()) {
        let offset = SHELF.start - BANK + u64::from_str_radix(offset, 16).unwrap();
        flash(state).write_all_at(&hex::decode(bytes).unwrap(), offset).unwrap();
    }
    let linux = &mut Monitor::boot_beside(SYSTEM, &options);
    assert_eq!((primary_key(linux), count(linux)), (key.into(), 2));
}

#[test]
#[ignore = "needs --full"]
fn fifty_power_cuts_lose_nothing_that_was_answered() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let (options, _manifest) = with_stand_in(SYSTEM, &device(&folder.path().join("device")));
    let mut linux = Monitor::start(&options);
    define_counters(&mut linux);
    let (key, mut answered) = (primary_key(&mut linux), count(&mut linux));
    for cut in 0..50 {
        drop(linux);
        linux = Monitor::start(&options);
        // Some of the cuts come as the TPM starts, when the shelf moves to its other sector.
        if cut % 3 != 0 {
            let found = count(&mut linux);
            // One may have been stored and not answered, in this boot and in the last.
            assert!((answered..=answered + 2).contains(&found), "{found} after {answered}");
            answered = found;
        }
        let before = linux.guest.console().matches("reply 8002").count();
        let line = format!("#0 {}\n", order(&linux, &increment(FREE, PASSWORD), true));
        linux.guest.type_text(line.repeat(40)).unwrap();
        wait_until("the first order", || linux.guest.console().contains("#0: "));
        std::thread::sleep(Duration::from_millis(random.u64(..400)));
        linux.guest.kill();
        answered += (linux.guest.console().matches("reply 8002").count() - before) as u64;
    }
    drop(linux);
    assert_eq!(primary_key(&mut Monitor::start(&options)), key);
    assert!(answered > 50, "{answered}");
}
