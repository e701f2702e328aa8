//! The flash that holds the counters: who reaches it, and how the state folder keeps it.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use lull::build::firmware::Firmware;
use lull::emulate::qemu::Options;
use lull_abi::{MIB, Region, Status, layout};
use lull_boards::QEMU_VIRT;
use lull_counters::{Class, Counters, MemoryFlash};
use lull_system_tests::assert_contains;
use lull_system_tests::monitor::{Monitor, READ_ABORT, WRITE_ABORT};

const TEES: &str = r#"
version = 1

[tee.vault]
builtin = "vault"
callers = ["linux", "user"]

[tee.user]
crate = "guests/tpm-user"

[tee.rogue]
crate = "guests/rogue-tee"
"#;
const VAULT: u64 = 1;
const USER: u64 = 2;
const ROGUE: u64 = 3;
const FLASH: Region = QEMU_VIRT.counter_flash.unwrap();

fn boot(state: &Path, firmware: Option<Firmware>) -> Monitor {
    let options = Options { state: Some(state.into()), firmware, ..Options::default() };
    Monitor::boot_beside(TEES, &options)
}

fn increment(linux: &mut Monitor) -> String {
    linux.call_with_services(USER, "increment").unwrap()
}

/// How many counters of TEEs the host's file holds.
fn counters_in(state: &Path) -> usize {
    let file = File::open(state.join("flash.img")).unwrap();
    let mut sectors = vec![0; FLASH.size as usize];
    file.read_exact_at(&mut sectors, file.metadata().unwrap().len() - FLASH.size).unwrap();
    Counters::open(MemoryFlash(sectors)).unwrap().used(Class::Tee)
}

#[test]
fn only_the_vault_reaches_the_flash() {
    let state = tempfile::tempdir().unwrap();
    let mut linux = boot(state.path(), None);
    assert_eq!(increment(&mut linux), "1");
    assert_eq!(counters_in(state.path()), 1);
    assert_contains(&linux.guest.monitor("info block lull-flash").unwrap(), "writethrough");

    for address in [QEMU_VIRT.shelf_flash.unwrap().start, FLASH.start, FLASH.end() - 8] {
        linux.assert_aborts("read", address, READ_ABORT);
        linux.assert_aborts("write", address, WRITE_ABORT);
    }
    // The second is where the vault sees it.
    for address in [FLASH.start, layout::DEVICES.start] {
        for verb in ["read", "write"] {
            let outcome = linux.call(ROGUE, &format!("{verb} {address:x}"));
            assert_eq!(outcome, format!("status {}", Status::Stopped as i64));
            assert_contains(&linux.ask(&format!("log {ROGUE}")), &format!("address {address:#x}"));
            linux.restart(ROGUE);
        }
    }
    linux.restart(VAULT);
    assert_eq!(increment(&mut linux), "2");
    linux.guest.kill();
    assert_eq!(increment(&mut boot(state.path(), None)), "3");
}

#[test]
#[ignore = "needs --full"]
fn counters_last_from_one_firmware_to_the_next() {
    use Firmware::{TfA, UBoot, Uefi};

    let state = tempfile::tempdir().unwrap();
    for (count, firmware) in (1..).zip([Some(UBoot), Some(Uefi), Some(TfA), Some(UBoot), None]) {
        assert_eq!(increment(&mut boot(state.path(), firmware)), format!("{count}"));
    }
    let blocks = fs::metadata(state.path().join("flash.img")).unwrap().blocks();
    assert!(blocks * 512 <= 2 * MIB, "{blocks}");
}
