//! With `rollback-protection`, only the latest secure storage opens, and a refusal loses nothing.

use std::fs;
use std::path::Path;

use lull::Toolchain;
use lull::build::cross::{Build, Target};
use lull::emulate::qemu::Options;
use lull_system_tests::{Machine, PATIENCE, assert_contains, system};
use tempfile::tempdir;

use crate::storage::{self, LEDGER, STORAGE, assert_refused, entries};
use crate::{error, keeping};

const NOT_LATEST: &str = "it is not the latest";
const NO_ANSWER: &str = "brought no answer from the vault";

fn protected(folder: &Path) -> Options {
    Options { state: Some(folder.into()), ..system("rollback") }
}

fn store(linux: &mut Machine, entry: u32) {
    linux.ok(&format!("{LEDGER} 0 {entry}"));
}

fn save(linux: &mut Machine, copy: &str) {
    linux.ok(&format!("cp -a {STORAGE} /var/lib/{copy} && sync"));
}

/// The supplicant holds its folder open, so the files change and the folder stays.
fn restore(linux: &mut Machine, copy: &str) {
    linux.ok(&format!("rm -f {STORAGE}/* && cp -a /var/lib/{copy}/. {STORAGE} && sync"));
}

/// Without `lull-teed`, as in an initrd of the user's own.
fn restart_supplicant(linux: &mut Machine, plugins: &str) {
    linux.ok(&format!(
        "/etc/lull/supervise --stop optee-optee; killall -q tee-supplicant; \
         while pidof tee-supplicant; do sleep 0.1; done; \
         tee-supplicant --daemonize --ta-path /usr/lib/lull/optee/optee --plugin-path {plugins} \
         --fs-parent-path {STORAGE} /dev/teepriv0 >/dev/null 2>&1"
    ));
}

#[test]
fn only_the_latest_storage_opens() {
    let (state, host) = (tempdir().unwrap(), tempdir().unwrap());
    let relay = Toolchain::new().unwrap().build(&Build::package("unreliable-relay", Target::Linux));
    fs::copy(relay.unwrap(), host.path().join("relay")).unwrap();
    let options = Options { add: vec![host.path().into()], ..protected(state.path()) };
    let linux = &mut Machine::boot(&options);

    store(linux, 4);
    save(linux, "older");
    store(linux, 8);
    save(linux, "latest");
    restore(linux, "older");
    assert_refused(linux, error::SECURITY, NOT_LATEST);
    linux.ok("lullctl restart vault && lullctl restart optee");
    assert_refused(linux, error::SECURITY, NOT_LATEST);
    linux.ok(&format!("rm {STORAGE}/*"));
    assert_refused(linux, error::SECURITY, "is missing");
    restore(linux, "latest");
    assert_eq!(entries(linux), [8, 0, 0, 0]);
    keeping::nothing_is_lost(linux);

    restarts_of_the_vault_lose_no_write(linux);
    restart_supplicant(linux, "/nowhere");
    assert_refused(linux, error::STORAGE_NOT_AVAILABLE, NO_ANSWER);
    restart_supplicant(linux, "/host");
    a_lost_raise_loses_no_object(linux);
    a_lost_raise_leaves_no_second_latest(linux);
    linux.ok("echo replay >/tmp/relay");
    assert_refused(linux, error::STORAGE_NOT_AVAILABLE, "did not come from the vault");
}

fn restarts_of_the_vault_lose_no_write(linux: &mut Machine) {
    linux.ok(&format!(
        "(until [ -e /tmp/done ]; do lullctl restart vault; sleep 0.2; done) & \
         seq 9 20 | sed 's/^/0 /' | {LEDGER}; status=$?; touch /tmp/done; wait; exit $status"
    ));
    assert_eq!(entries(linux), [20, 17, 18, 19]);
}

/// Replaces object 0 on the disk, and keeps the vault from hearing of it.
fn store_unheard(linux: &mut Machine, entry: u32) {
    linux.ok("echo drop >/tmp/relay");
    assert_contains(&linux.fails(&format!("{LEDGER} 0 {entry}")), error::STORAGE_NOT_AVAILABLE);
    // Nothing can be built on that write, either.
    assert_refused(linux, error::STORAGE_NOT_AVAILABLE, NO_ANSWER);
    linux.ok("rm /tmp/relay");
}

fn a_lost_raise_loses_no_object(linux: &mut Machine) {
    store_unheard(linux, 24);
    assert_eq!(entries(linux), [24, 17, 18, 19]);
}

fn a_lost_raise_leaves_no_second_latest(linux: &mut Machine) {
    save(linux, "parent");
    store_unheard(linux, 28);
    save(linux, "unheard");
    restore(linux, "parent");
    store(linux, 32);
    save(linux, "heard");
    restore(linux, "unheard");
    assert_refused(linux, error::SECURITY, NOT_LATEST);
    restore(linux, "heard");
    assert_eq!(entries(linux), [32, 17, 18, 19]);
}

#[test]
#[ignore = "needs --full"]
fn protection_can_be_switched_on_and_off() {
    let (state, other) = (tempdir().unwrap(), tempdir().unwrap());
    let (on, off) = (protected(state.path()), storage::with_state(state.path()));
    let mut linux = Machine::boot(&off);
    store(&mut linux, 4);
    save(&mut linux, "older");
    store(&mut linux, 5);
    drop(linux);

    // Reading is enough to start it.
    let mut linux = Machine::boot(&on);
    assert_eq!(entries(&mut linux), [4, 5, 0, 0]);
    save(&mut linux, "latest");
    restore(&mut linux, "older");
    drop(linux);
    let mut linux = Machine::boot(&on);
    assert_refused(&mut linux, error::SECURITY, NOT_LATEST);
    restore(&mut linux, "latest");
    drop(linux);

    let mut linux = Machine::boot(&off);
    store(&mut linux, 6);
    store(&mut linux, 7);
    drop(linux);
    let mut linux = Machine::boot(&on);
    assert_eq!(entries(&mut linux), [4, 5, 6, 7]);
    let archive = linux.run(&format!("tar -c -C {STORAGE} .")).stdout;
    drop(linux);

    let host = tempdir().unwrap();
    fs::write(host.path().join("storage.tar"), archive).unwrap();
    let options = Options { add: vec![host.path().into()], ..protected(other.path()) };
    let mut linux = Machine::boot(&options);
    linux.ok(&format!("mkdir -p {STORAGE} && tar -x -C {STORAGE} -f /host/storage.tar"));
    assert_refused(&mut linux, error::CORRUPT_OBJECT, "from another device");
    linux.ok(&format!("rm {STORAGE}/*"));
    store(&mut linux, 4);
}

#[test]
#[ignore = "needs --full"]
fn a_machine_without_state_has_new_storage_after_a_reboot() {
    let mut linux = Machine::boot(&system("rollback"));
    store(&mut linux, 4);
    linux.guest.reboot(PATIENCE).unwrap();
    store(&mut linux, 5);
    assert_eq!(entries(&mut linux), [0, 5, 0, 0]);
}

#[test]
#[ignore = "needs --full"]
fn power_cuts_never_make_the_storage_look_old() {
    let state = tempdir().unwrap();
    storage::survive_power_cuts(&protected(state.path()), 6);
}
