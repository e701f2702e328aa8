//! With `--state`, secure storage outlasts reboots and power cuts, and stays with its device.

use std::fs::{self, File};
use std::path::Path;
use std::time::Instant;

use lull::emulate::qemu::Options;
use lull_system_tests::{Machine, PATIENCE, assert_contains, fixture, is_full, system, tool};
use serde_json::Value;
use tempfile::tempdir;

use crate::{error, keeping};

/// Calls the TA in `tests/tas/ledger`, which stores entry n in object n % [`OBJECTS`].
pub const LEDGER: &str = "ta-call 91c3d5a8-4e27-4b06-8f1d-7a52e0b9c364";
const OBJECTS: u32 = 4;
/// A multiple of [`OBJECTS`], and so large that an entry's number cut short is a smaller one.
const FIRST_ENTRY: u32 = 1_000_000_000;

pub const STORAGE: &str = "/var/lib/optee/optee";
/// What a machine with the published secret announces.
pub const KEY_WARNINGS: [&str; 2] = ["public development keys", "development hardware key"];

pub fn with_state(folder: &Path) -> Options {
    Options { state: Some(folder.into()), ..system("storage") }
}

/// Each object's entry, or 0 if it has none. The TA fails on an object that is not whole.
#[track_caller]
pub fn entries(linux: &mut Machine) -> Vec<u32> {
    let printed = linux.ok(&format!("seq 0 {} | sed 's/^/1 /' | {LEDGER}", OBJECTS - 1));
    printed.lines().map(|entry| entry.parse().unwrap()).collect()
}

/// Checks that a write fails with `code`, that the log says `reason`, and that no file changes.
#[track_caller]
pub fn assert_refused(linux: &mut Machine, code: &str, reason: &str) {
    let files = format!("find {STORAGE} -type f | sort | xargs -r sha256sum");
    let (before, log) = (linux.ok(&files), linux.ok("lullctl log optee"));
    assert_contains(&linux.fails(&format!("{LEDGER} 0 99")), code);
    assert_contains(&linux.ok("lullctl log optee")[log.len()..], reason);
    assert_eq!(linux.ok(&files), before);
}

/// What `cargo xtask qemu --state` says as it refuses to run a command.
#[track_caller]
fn refusal(folder: &Path) -> String {
    let mut qemu = tool();
    qemu.args(["qemu", "--timeout", "900", "--run", "echo ran", "--state"]).arg(folder);
    let output = qemu.arg("--system").arg(fixture("systems/storage.toml")).output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(125), 0), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn storage_lasts_and_opens_on_its_own_device_only() {
    let scratch = tempdir().unwrap();
    let [own, other, backup] = ["a, b=c", "other", "backup"].map(|name| scratch.path().join(name));

    let mut linux = Machine::boot(&with_state(&own));
    let console = linux.guest.console();
    assert!(!KEY_WARNINGS.iter().any(|warning| console.contains(warning)), "{console}");
    assert_contains(&refusal(&own), "another run is using");
    a_write_flushes_the_hosts_file(&mut linux, 5);
    with_a_file_open(&mut linux).guest.reboot(PATIENCE).unwrap();
    assert_was_unmounted(&mut linux);
    assert_eq!(entries(&mut linux), [0, 5, 0, 0]);
    linux.ok(&format!("{LEDGER} 0 6"));
    assert!(with_a_file_open(&mut linux).guest.power_off(PATIENCE).unwrap().success());

    let mut linux = Machine::boot(&with_state(&own));
    assert_was_unmounted(&mut linux);
    assert_eq!(entries(&mut linux), [0, 5, 6, 0]);
    let archive = linux.run(&format!("tar -c -C {STORAGE} . | tee /tmp/storage.tar")).stdout;
    fs::create_dir(&backup).unwrap();
    fs::write(backup.join("storage.tar"), archive).unwrap();
    // The same steps as on the other device, so that only the secret can make them fail there.
    linux.ok(&format!("rm {STORAGE}/* && tar -x -C {STORAGE} -f /tmp/storage.tar"));
    assert_eq!(entries(&mut linux), [0, 5, 6, 0]);
    drop(linux);

    let mut linux = Machine::boot(&Options { add: vec![backup], ..with_state(&other) });
    linux.ok(&format!("mkdir -p {STORAGE} && tar -x -C {STORAGE} -f /host/storage.tar"));
    assert_contains(&linux.fails(&format!("{LEDGER} 1 1")), error::CORRUPT_OBJECT);
    assert_refused(&mut linux, error::CORRUPT_OBJECT, "from another device");
    linux.ok(&format!("tar -x -O -f /host/storage.tar ./dirf.db | cmp - {STORAGE}/dirf.db"));
    drop(linux);

    let disk = || fs::metadata(own.join("disk.img")).unwrap().modified().unwrap();
    let before = disk();
    fs::copy(other.join("device-secret"), own.join("device-secret")).unwrap();
    assert_contains(&refusal(&own), "from another device");
    assert_eq!(disk(), before);
}

/// Killing QEMU leaves the host's cache intact, and so cannot show this.
fn a_write_flushes_the_hosts_file(linux: &mut Machine, entry: u32) {
    let flushes = |linux: &mut Machine| {
        let disks = linux.guest.qmp("query-blockstats", Value::Null).unwrap();
        let disk = disks.as_array().unwrap().iter().find(|disk| disk["device"] == "lull-state");
        disk.unwrap()["stats"]["flush_operations"].as_u64().unwrap()
    };
    let before = flushes(linux);
    linux.ok(&format!("{LEDGER} 0 {entry}"));
    // More than the journal's own timer could account for.
    assert!(flushes(linux) >= before + 10);
    assert_contains(&linux.guest.monitor("info block lull-state").unwrap(), "writeback\n");
}

/// As the supplicant has while any TA holds an object.
fn with_a_file_open(linux: &mut Machine) -> &mut Machine {
    linux.ok("exec 3>/var/lib/busy; sleep 1000 &");
    linux
}

#[track_caller]
fn assert_was_unmounted(linux: &mut Machine) {
    let messages = linux.ok("dmesg | grep EXT4-fs");
    assert!(!messages.contains("recovery"), "{messages}");
}

#[test]
fn a_disk_that_does_not_mount_stops_the_boot() {
    let folder = tempdir().unwrap();
    drop(
        lull::emulate::state::State::open(&lull::Toolchain::new().unwrap(), folder.path()).unwrap(),
    );
    let disk = File::options().write(true).open(folder.path().join("disk.img")).unwrap();
    disk.set_len(1 << 20).unwrap();
    assert_contains(&refusal(folder.path()), "no state disk: cannot mount /dev/vda");
}

#[test]
#[ignore = "needs --full"]
fn power_cuts_tear_no_object_and_lose_no_acknowledged_write() {
    let folder = tempdir().unwrap();
    survive_power_cuts(&with_state(folder.path()), if is_full() { 20 } else { 2 });
}

pub fn survive_power_cuts(options: &Options, cuts: u32) {
    let mut linux = Machine::boot(options);
    let mut next = FIRST_ENTRY;
    for cut in 0..cuts {
        let phase = (f64::from(cut) + 0.8) / f64::from(cuts);
        let acknowledged = cut_power_while_writing(linux, next, phase);
        linux = Machine::boot(options);
        let found = entries(&mut linux);
        let newest = *found.iter().max().unwrap();
        println!("cut {cut}: acknowledged {acknowledged}, found {found:?}");
        assert!(newest >= acknowledged, "an acknowledged write was lost");
        assert_eq!(found, entries_up_to(newest));
        next = newest + 1;
    }
}

/// Cuts at `phase`, from 0 to 1, of a round of writes. Returns the last entry reported as stored.
fn cut_power_while_writing(mut linux: Machine, first: u32, phase: f64) -> u32 {
    let last = first + 100_000;
    linux.ok(&format!("seq {first} {last} | sed 's/^/0 /' | {LEDGER} >/dev/console 2>&1 &"));
    // A round is one write of each kind. Timing it spreads the cuts whatever the host's speed.
    linux.guest.wait_for_console(&first.to_string(), PATIENCE).unwrap();
    let round = Instant::now();
    linux.guest.wait_for_console(&(first + 2).to_string(), PATIENCE).unwrap();
    std::thread::sleep(round.elapsed().mul_f64(phase));
    linux.guest.kill();

    let console = linux.guest.console();
    assert!(!console.contains("ta-call:"), "the writer had stopped:\n{console}");
    let numbers = console.lines().filter_map(|line| line.parse().ok());
    numbers.filter(|entry| (first..last).contains(entry)).max().unwrap()
}

/// What the objects hold once every entry up to `newest` is stored, and no later one.
fn entries_up_to(newest: u32) -> Vec<u32> {
    let mut objects = vec![0; OBJECTS as usize];
    for entry in FIRST_ENTRY..=newest {
        objects[(entry % OBJECTS) as usize] = entry;
    }
    objects
}

/// That moment is too short to hit by timing, so this leaves what a cut in it would.
#[test]
#[ignore = "needs --full"]
fn a_power_cut_as_the_index_is_first_created_leaves_working_storage() {
    let folder = tempdir().unwrap();
    let mut linux = Machine::boot(&with_state(folder.path()));
    linux.ok(&format!("mkdir -p {STORAGE} && touch {STORAGE}/dirf.db && sync"));
    linux.guest.kill();

    let mut linux = Machine::boot(&with_state(folder.path()));
    linux.ok(&format!("{LEDGER} 0 4"));
    assert_eq!(entries(&mut linux), [4, 0, 0, 0]);
    keeping::nothing_is_lost(&mut linux);
}
