//! The USB channel, from a second guest's keyboard and disk to `usb-login`.

mod desk;
mod hostile;
mod own_keys;
mod password;
mod rig;
mod storage;

use lull::emulate::qemu::Options;
use lull_system_tests::scenarios;
use lull_system_tests::system;

use rig::Rig;

/// A boot is slow, so one serves many checks.
#[test]
fn usb_devices_reach_a_tee_and_nothing_between_is_trusted() {
    let keyboard = ["-device", "qemu-xhci", "-device", "usb-kbd"];
    let options = Options { qemu_args: keyboard.map(Into::into).into(), ..system("usb-channel") };
    let rig = &mut Rig::boot(options);
    scenarios!(rig, [
        password::enrol
            => password::check_right_and_wrong
            => password::check_linux_sees_no_key
            => storage::check_sectors
            => hostile::check_the_user_can_refuse
            => hostile::check_strangers_are_refused
            => hostile::check_an_uncertified_proxy_is_refused
            => hostile::check_meddling("to-tee")
            => hostile::check_bad_jobs
            => storage::check_a_mounted_disk_stays,
    ]);
}

#[test]
#[ignore = "needs --full"]
fn usb_channel_outlasts_meddling_unplugging_and_restarts() {
    let state = tempfile::tempdir().unwrap();
    let rig = &mut Rig::boot(Options { state: Some(state.path().into()), ..system("usb-channel") });
    password::enrol(rig);
    hostile::check_meddling(rig, "to-proxy");
    hostile::check_a_killed_relay_frees_the_keyboard(rig);
    rig.linux.ok("lullctl restart usb-login");
    password::check_editing(rig);
    password::check_right_and_wrong(rig);
    password::check_unplugging(rig);
}

#[test]
#[ignore = "needs --full"]
fn usb_channel_works_in_phone() {
    let rig = &mut Rig::boot(Options { system: Some("phone".into()), ..Options::default() });
    password::enrol(rig);
    password::check_right_and_wrong(rig);
    storage::check_sectors(rig);
}
