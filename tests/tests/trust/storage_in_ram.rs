//! A boot without its disk raises no counter that would lock the disk's data out.

use lull::emulate::qemu::Options;
use lull_system_tests::{Machine, PATIENCE, assert_contains, system};

const LEDGER: &str = "ta-call 91c3d5a8-4e27-4b06-8f1d-7a52e0b9c364";
const STORAGE: &str = "/var/lib/optee/optee";

/// Starts the supplicant again with `/var/lib` in RAM, as an initrd that mounts no disk would.
fn assert_ram_is_refused(linux: &mut Machine) {
    linux.ok(&format!(
        "/etc/lull/supervise --stop optee-optee; \
         umount -l /var/lib && mkdir -p {STORAGE} && lullctl restart optee && \
         /etc/init.d/S50optee start"
    ));
    linux.fails(&format!("{LEDGER} 0 8"));
    assert_contains(&linux.ok("dmesg"), &format!("{STORAGE} is in RAM"));
    linux.guest.reboot(PATIENCE).unwrap();
}

#[test]
#[ignore = "needs --full"]
fn op_tees_storage_on_the_disk_opens_after_a_boot_in_ram() {
    let state = tempfile::tempdir().unwrap();
    let options = Options { state: Some(state.path().into()), ..system("rollback") };
    let linux = &mut Machine::boot(&options);
    // With the counter at 0, OP-TEE itself has no reason to refuse.
    assert_ram_is_refused(linux);
    linux.ok(&format!("{LEDGER} 0 4"));
    assert_ram_is_refused(linux);
    assert_eq!(linux.ok(&format!("{LEDGER} 1 0")), "4");
}
