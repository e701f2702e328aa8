//! When Lull cannot start, it says why, leaves no secret, and the firmware boots the next disk.

use super::{Device, NATIVE_BOOT, SECRET, await_text};
use lull::emulate::qemu::Guest;
use lull_bundle::{Bundle, Contents, DEVELOPMENT_IDENTITY, Part};
use lull_system_tests::{assert_contains, count_in_memory, scenarios};

#[track_caller]
fn assert_refused(mut guest: Guest, reason: &str) -> Guest {
    await_text(&mut guest, NATIVE_BOOT);
    let console = guest.console();
    let (_, said) = console.split_once("lull: boot failed: ").expect(&console);
    assert_contains(said.lines().next().unwrap(), reason);
    guest
}

#[test]
fn a_late_failure() {
    scenarios!(&mut Device::new(""), [a_failed_start_leaves_no_secret_and_a_machine_that_boots]);
}

/// This fails as late as a start can: the SMMU is taken, and every TEE has its key.
fn a_failed_start_leaves_no_secret_and_a_machine_that_boots(device: &mut Device) {
    let sound = device.bundle();
    let contents = Contents { runtime: &[0; 8], ..Bundle::parse(&sound).unwrap().contents };
    let bundle = lull_bundle::write(&Bundle::loader(&sound).unwrap(), &contents).unwrap();
    let guest = device.start(&bundle, Some(&device.system.kernel), &[]);
    let guest = &mut assert_refused(guest, "runtime is damaged");

    let key = lull_keys::vm_key(&SECRET, &DEVELOPMENT_IDENTITY, contents.tees[0].name);
    let ram = lull_abi::Region::new(1 << 30, 1 << 30);
    let found = count_in_memory(guest, ram, &[&SECRET[..8], &key[..8], NATIVE_BOOT.as_bytes()]);
    assert!(found[..2] == [0, 0] && found[2] > 0, "{found:?}");
}

#[test]
fn a_bundle_that_fails_verification_is_never_started() {
    let device = Device::new("");
    let mut bundle = device.bundle();
    let parts = lull_bundle::parts(&bundle).unwrap();
    let (_, runtime) = parts.iter().find(|(part, _)| *part == Part::Runtime).unwrap();
    bundle[runtime.end() as usize - 1] ^= 1;
    let guest = device.start(&bundle, Some(&device.system.kernel), &[]);
    assert!(!assert_refused(guest, "has been tampered with").console().contains("ready\n"));
}

#[test]
#[ignore = "needs --full"]
fn each_reason_is_named() {
    let device = Device::new("");
    let (bundle, next) = (device.bundle(), device.system.kernel.as_path());
    for (arguments, reason) in [
        (["-M", "virtualization=off"], "did not start Lull at EL2"),
        (["-M", "acpi=on"], "offers no device tree"),
        (["-m", "192M"], "MiB"),
        (["-M", "dtb-randomness=off"], "there is no entropy"),
        (["-device", "virtio-rng-pci,iommu_platform=off"], "SMMU"),
    ] {
        assert_refused(device.start(&bundle, Some(next), &arguments), reason);
    }
    assert_refused(device.start(&bundle, None, &[]), r"\EFI\debian\grubaa64.efi is not there");
}
