//! A stand-in for OP-TEE ignores requests to yield, and reaches for memory that is not its own.

use lull::Toolchain;
use lull::build::firmware::tf_a;
use lull::build::rootfs::Extras;
use lull::build::{program, system};
use lull::emulate::qemu::Options;
use lull_abi::{Function, Kind, MIB, State};
use lull_bundle::Bundle;
use lull_system_tests::monitor::{Monitor, with_stand_in};
use lull_system_tests::{Machine, assert_contains, fixture};
use std::path::Path;
use std::time::Duration;

const STANDARD_CALL: u64 = 0x3200_0004;
const NOT_AVAILABLE: i64 = 7;
/// What `rogue-optee` does for these values of x1.
const SPIN: u64 = 0;
const YIELD: u64 = 0x11;
const READ: u64 = 0x22;

const ROGUE: u64 = 2;

/// A manifest can only name the real OP-TEE, so this one calls the stand-in a native TEE.
const MANIFEST: &str = include_str!("../../systems/rogue-optee.toml");

/// Builds the system, and has QEMU boot a copy in which the stand-in is an OP-TEE.
fn as_optee(mut options: Options, folder: &Path) -> Options {
    let manifest = system::load(options.system.as_ref().unwrap()).unwrap();
    let extras = Extras { agent: true, ..Extras::default() };
    let wanted = system::Options { extras, ..system::Options::default() };
    let built = system::build(&Toolchain::new().unwrap(), &manifest, &wanted).unwrap();
    let built = built.bundle.as_ref().unwrap();
    let original = std::fs::read(&built.path).unwrap();
    let mut contents = Bundle::parse(&original).unwrap().contents;
    let rogue = &mut contents.tees[ROGUE as usize - 1];
    (rogue.kind, rogue.shared_memory, rogue.watchdog_ms) = (Kind::Optee, Some(2 * MIB), Some(1000));

    let loader = program::flatten_file(&built.loader_elf).unwrap();
    let bundle = folder.join("bundle.img");
    std::fs::write(&bundle, lull_bundle::write(&loader, &contents).unwrap()).unwrap();
    options.qemu_args = vec!["-kernel".into(), bundle.clone().into()];
    // The tool would put its own bundle where TF-A looks for one.
    if options.firmware.take().is_some() {
        let entry = system::Options::default().board_for(&manifest).load_address;
        let flash = tf_a::flash(&Toolchain::new().unwrap(), options.gic.unwrap(), entry).unwrap();
        let loader = format!("loader,file={},addr={entry:#x},force-raw=on", bundle.display());
        options.qemu_args.extend(["-M", "secure=on", "-device", &loader, "-bios"].map(Into::into));
        options.qemu_args.push(flash.into());
    }
    options
}

on_each_machine!(attack);

fn attack(options: Options) {
    let (options, folder) = with_stand_in(MANIFEST, &options);
    let linux = &mut Monitor::start(&as_optee(options, folder.path()));
    linux.ask("retire");
    linux.start_timer(Duration::from_millis(4));
    lull_system_tests::scenarios!(
        linux,
        [the_watchdog_stops_an_optee_that_does_not_yield, optee_reaches_only_its_window],
        |linux: &mut Monitor| assert_eq!(linux.call(1, "still here"), "still here")
    );
}

fn the_watchdog_stops_an_optee_that_does_not_yield(linux: &mut Monitor) {
    // The second call shows that the first gave Linux its priority mask back.
    for _ in 0..2 {
        assert_eq!(linux.status("smc", &[STANDARD_CALL, YIELD]), 0);
    }
    assert_eq!(linux.status("smc", &[STANDARD_CALL, SPIN]), NOT_AVAILABLE);
    assert_contains(&linux.ask(&format!("log {ROGUE}")), "fault: watchdog");
    let described = linux.ask(&format!("hvc {:x} {ROGUE}", Function::Describe as u32));
    assert!(described.starts_with(&format!("0 {:#x} ", State::Faulted as u64)), "{described}");
    assert_eq!(linux.status("smc", &[STANDARD_CALL, YIELD]), NOT_AVAILABLE);
    linux.restart(ROGUE);
}

fn optee_reaches_only_its_window(linux: &mut Monitor) {
    let (window, plan) = (linux.window(0, ROGUE), linux.plan().clone());
    linux.ask(&format!("write {:x} 77", window.end() - 8));
    assert_eq!(
        linux
            .ask(&format!("smc {STANDARD_CALL:x} {READ:x} {:x}", window.end() - 8))
            .split(' ')
            .nth(1),
        Some("0x77")
    );
    for foreign in [window.end(), window.start - 8, plan.hypervisor.start, 0x4020_0000] {
        assert_eq!(linux.status("smc", &[STANDARD_CALL, READ, foreign]), NOT_AVAILABLE);
        assert_contains(&linux.ask(&format!("log {ROGUE}")), &format!("address {foreign:#x}"));
        linux.restart(ROGUE);
    }
}

#[test]
fn the_real_linux_outlives_it() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(fixture("guests"), folder.path().join("guests")).unwrap();
    let manifest = folder.path().join("lull.toml");
    std::fs::write(&manifest, format!("{MANIFEST}\n[linux]\nmodules = [\"optee\"]\n")).unwrap();
    let options = as_optee(Options { system: Some(manifest), ..Options::default() }, folder.path());

    let mut linux = Machine::boot(&options);
    linux.ok("modprobe optee");
    assert_eq!(linux.state("rogue"), "faulted");
    assert_contains(&linux.ok("lullctl log rogue"), "fault: watchdog");
    assert_eq!(
        linux.ok("for core in 1 2; do taskset $core sleep 0.1; done; echo hi | lullctl call echo"),
        "hi"
    );
}
