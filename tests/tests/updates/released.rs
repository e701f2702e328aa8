//! A device whose state folder, key file and counters are of the released formats.

use std::fs::{File, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use lull::Toolchain;
use lull::emulate::qemu::Options;
use lull::emulate::state::State;
use lull::host::{files, process, workspace};
use lull_system_tests::{Machine, assert_contains, fixture, tool};

/// Makes that device at `state`, and returns the file of the key that it has made.
fn unpack(state: &Path) -> Vec<u8> {
    let fixtures = workspace::root().join("xtask/src/emulate/state/fixtures");
    let from_hex = |name| {
        hex::decode(files::read_text(&fixtures.join(name)).unwrap().replace('\n', "")).unwrap()
    };
    files::copy(&fixtures.join("v2/format"), &state.join("format")).unwrap();
    files::copy(&fixtures.join("v1/device-secret"), &state.join("device-secret")).unwrap();
    std::fs::set_permissions(state.join("device-secret"), Permissions::from_mode(0o600)).unwrap();
    State::open(&Toolchain::new().unwrap(), state).unwrap();
    let mut counters = from_hex("v2/counters.hex");
    counters.resize(lull_boards::QEMU_VIRT.counter_flash.unwrap().size as usize, 0xff);
    let flash = File::options().write(true).open(state.join("flash.img")).unwrap();
    flash.write_all_at(&counters, flash.metadata().unwrap().len() - counters.len() as u64).unwrap();
    from_hex("v2/mine.key.hex")
}

#[test]
#[ignore = "needs --full"]
fn it_moves_to_a_release_key_and_keeps_its_keys() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let lull = |arguments: &str| {
        process::run(tool().current_dir(folder.path()).args(arguments.split(' '))).unwrap()
    };
    files::write(&path("share/mine.key"), unpack(&path("device"))).unwrap();
    let public = lull("keygen release.pem");
    let certificate =
        lull(&format!("certify {} --serial 1 --signing-key development", public.trim()));
    let key = files::read_text(&path("release.pem")).unwrap();
    files::write(&path("release.pem"), key + &certificate).unwrap();

    let signed_by = |key| Options {
        system: Some(fixture("systems/updates.toml")),
        state: Some(path("device")),
        share: Some(path("share")),
        signing_key: Some(key),
        ..Options::default()
    };
    let keys = "lullctl public-key && lullctl key public mine";
    let mut linux = Machine::boot(&signed_by("development".into()));
    linux.ok("install -D -m 600 /share/mine.key /var/lib/lull-keys/mine.key && sync");
    let before = linux.ok(keys);
    drop(linux);

    let mut linux = Machine::boot(&signed_by(path("release.pem")));
    assert_eq!(linux.ok(keys), before);
    linux.ok(super::SIGN);
    assert_contains(&linux.ok("lullctl update confirm; lullctl update status"), "release key 1");
}
