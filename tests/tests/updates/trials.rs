//! An update is kept only if it works.

use lull::build::firmware::Firmware;
use lull_system_tests::{Machine, PATIENCE, assert_contains, scenarios};

use crate::{Product, SIGN, status, versions};

#[test]
fn under_u_boot() {
    let (product, linux) = &mut Product::ship(Firmware::UBoot);
    scenarios!(linux, [
        what_does_not_suit_the_device_is_not_written(product)
            => one_that_its_loader_refuses_falls_back(product)
            => a_sound_one_confirms_itself(product),
    ], |linux: &mut Machine| linux.ok(SIGN));
}

#[test]
#[ignore = "needs --full"]
fn under_edk2() {
    let (product, linux) = &mut Product::ship(Firmware::Uefi);
    scenarios!(linux, [
        one_that_its_loader_refuses_falls_back(product)
            => one_whose_linux_panics_falls_back(product)
            => one_that_hangs_falls_back(product)
            => one_with_a_broken_tee_falls_back(product)
            => only_the_owners_bundles_are_tried(product)
            => a_sound_one_confirms_itself(product)
            => a_manual_one_waits_to_be_confirmed(product),
    ], |linux: &mut Machine| linux.ok(SIGN));
}

fn what_does_not_suit_the_device_is_not_written(linux: &mut Machine, product: &Product) {
    let written =
        "awk '{ print $7 }' /sys/block/$(basename $(readlink /run/lull-boot-medium))/stat";
    let before = linux.ok(written);
    product.release(0, |_| ());
    assert_contains(&linux.fails("lullctl update /share/next"), "is a downgrade");
    assert_contains(&linux.fails("lullctl update - </share/lull.img"), "not signed");
    assert_eq!(linux.ok(written), before);
}

#[track_caller]
fn assert_fell_back(linux: &mut Machine, last_words: &str) {
    assert_contains(&linux.guest.console(), last_words);
    assert_eq!(versions(linux), [1, 1, 1]);
    assert_eq!(status(linux)["update_state"], "failed");
}

fn one_that_its_loader_refuses_falls_back(linux: &mut Machine, product: &Product) {
    product.try_out(linux, 9, |it| (it.runtime, it.initrd) = (&[0; 8], &[]));
    assert_fell_back(linux, "lull: the update failed: the bundle's runtime is damaged");
}

fn one_whose_linux_panics_falls_back(linux: &mut Machine, product: &Product) {
    product.try_out(linux, 9, |it| it.initrd = &[]);
    assert_fell_back(linux, "Kernel panic");
}

fn one_that_hangs_falls_back(linux: &mut Machine, product: &Product) {
    const BRANCH_TO_ITSELF: [u8; 4] = 0x1400_0000_u32.to_le_bytes();
    product.try_out(linux, 9, |it| {
        (it.kernel, it.initrd) = ([&BRANCH_TO_ITSELF, &it.kernel[4..64]].concat().leak(), &[]);
        it.trial.seconds = 11;
    });
    assert_fell_back(linux, "unless it is confirmed in 11 s");
}

fn one_with_a_broken_tee_falls_back(linux: &mut Machine, product: &Product) {
    product.try_out(linux, 9, |it| (it.tees[0].image, it.trial.seconds) = (&[0; 4], 60));
    assert_eq!(versions(linux), [9, 1, 1]);
    assert_contains(&linux.guest.console(), "this boot is not confirmed");
    linux.guest.wait_for_console("it was not confirmed in time", PATIENCE).unwrap();
    linux.guest.wait_for_agent(PATIENCE).unwrap();
    assert_fell_back(linux, "it was not confirmed in time");
}

/// Root can write the medium without `lullctl`.
fn only_the_owners_bundles_are_tried(linux: &mut Machine, product: &Product) {
    product.release(9, |it| it.initrd = &[]);
    linux.ok("lullctl update /share/next && mount -t vfat $(readlink /run/lull-boot-medium) /mnt");
    linux.ok("cp /share/lull.img /mnt/EFI/lull/trial.efi && umount /mnt");
    linux.guest.reboot(PATIENCE).unwrap();
    assert_contains(&linux.guest.console(), "its file is not a bundle of this owner");
    assert_eq!(versions(linux), [1, 1, 1]);
}

fn a_sound_one_confirms_itself(linux: &mut Machine, product: &Product) {
    product.try_out(linux, 2, |_| ());
    assert_eq!(versions(linux), [2, 2, 2]);
    assert!(status(linux)["update"].is_null());
    linux.ok("while ps | grep -q '[u]pdate watch'; do sleep 0.2; done");
}

fn a_manual_one_waits_to_be_confirmed(linux: &mut Machine, product: &Product) {
    let watchdog = "cat /sys/class/watchdog/watchdog0/state";
    product.try_out(linux, 3, |it| it.trial.is_manual = true);
    assert_eq!((versions(linux), linux.ok(watchdog)), ([3, 2, 2], "active".into()));
    linux.ok("lullctl update confirm");
    lull_system_tests::wait_until("the watchdog to stop", || linux.ok(watchdog) == "inactive");
    linux.guest.reboot(PATIENCE).unwrap();
    assert_eq!(versions(linux), [3, 3, 3]);
}
