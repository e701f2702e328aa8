//! The TPM under the real Linux, with Debian's own programs. The `guards` suite attacks it.

mod attestation;
mod outside_suite;
mod software;

use lull::build::boards::Model;
use lull::emulate::qemu::{Firmware, Options};
use lull_system_tests::{Machine, PATIENCE, assert_contains, event_log, scenarios, wait_until};

fn shipped() -> Options {
    Options { system: Some("tpm".into()), ..Options::default() }
}

#[test]
fn after_grub_linux_has_a_tpm_and_the_log_of_its_boot() {
    let linux = &mut Machine::boot(&Options { efi: true, ..shipped() });
    scenarios!(linux, [
        every_loader_is_in_the_log
            => attestation::a_token_vouches_for_the_endorsement_key
            => killed_programs_leave_it_whole
            => keys_work_after_a_restart,
    ]);
    assert_eq!(linux.ok("dmesg | grep -E -A 40 'WARNING:|BUG:|Oops' || true"), "");
}

#[test]
#[ignore = "needs --full"]
fn u_boots_uefi_is_measured_too() {
    let options = Options { efi: true, firmware: Some(Firmware::UBoot), ..shipped() };
    every_loader_is_in_the_log(&mut Machine::boot(&options));
}

#[test]
#[ignore = "needs --full"]
fn a_bundles_own_linux_gets_a_log_and_keeps_its_keys() {
    let folder = tempfile::tempdir().unwrap();
    let linux = &mut Machine::boot(&Options { state: Some(folder.path().into()), ..shipped() });
    assert_contains(&event_log::check(linux), "lull linux ");
    linux.ok("tpm2_createprimary -G ecc -c /tmp/parent && echo kept | \
              tpm2_create -C /tmp/parent -i - -c /tmp/sealed && tpm2_evictcontrol -c /tmp/sealed");
    linux.ok("tpm2_unseal -c 0x81000000");
    linux.guest.reboot(PATIENCE).unwrap();
    assert_eq!(linux.ok("tpm2_unseal -c 0x81000000"), "kept");
    assert_contains(&linux.ok("tpm2_getcap properties-variable"), "LOCKOUT_COUNTER: 0x0\n");
    event_log::check(linux);
    linux.ok("/etc/lull/supervise --stop storage && rmmod lull && test ! -e /dev/tpm0");
}

#[test]
#[ignore = "needs --full"]
fn a_board_without_flash_has_it_once_there_is_storage() {
    let linux = &mut Machine::boot(&Options { board: Some(Model::Rpi4), ..shipped() });
    wait_until("the TPM", || linux.run("test -c /dev/tpmrm0").status == 0);
    event_log::check(linux);
    keys_work_after_a_restart(linux);
    linux.ok("test -s /var/lib/lull/storage/tpm.sealed");
}

fn every_loader_is_in_the_log(linux: &mut Machine) {
    linux.ok("test -c /dev/tpm0 && test -c /dev/tpmrm0");
    let events = event_log::check(linux);
    for text in ["lull vm tpm ", "SecureBoot", "kernel_cmdline: /Image", "Exit Boot Services"] {
        assert_contains(&events, text);
    }
    // The kernel's stub measures the initrd, after it has read the log.
    assert_contains(&events, "EV_EVENT_TAG");
    assert_contains(&events, "EV_EFI_BOOT_SERVICES_APPLICATION");
}

fn killed_programs_leave_it_whole(linux: &mut Machine) {
    for delay in [300, 500, 700, 900] {
        linux.ok(&format!("tpm2_createprimary -G rsa & usleep {delay}000; kill -KILL $!; wait"));
    }
    assert_eq!(linux.ok("tpm2_getcap -T device:/dev/tpm0 handles-transient"), "");
}

fn keys_work_after_a_restart(linux: &mut Machine) {
    let key = "tpm2_createprimary -G ecc | grep ^x:";
    let before = linux.ok(key);
    linux.ok("lullctl restart tpm && lullctl restart vault");
    assert_eq!(linux.ok(key), before);
}
