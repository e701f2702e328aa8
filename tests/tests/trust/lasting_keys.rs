//! Keys outlast reboots, signed updates and power cuts, and stay with their device and signer.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Instant;

use lull::emulate::qemu::Options;
use lull_system_tests::verifier::{NONCE, Verifier, token};
use lull_system_tests::{Machine, PATIENCE, assert_contains, system};
use tempfile::tempdir;

use crate::keystore::{FOLDER, assert_keys_sign, create_keys, list};

/// Writes a manifest in `folder`, whose keystore runs `program`.
fn release(folder: &Path, version: u32, signer: &str, program: &str) -> Options {
    let manifest = folder.join("release.toml");
    let text = format!(
        "version = 1\n\
         boot = {{ signing-key = '{signer}', security-version = {version} }}\n\
         linux = {{ packages = ['openssl'], cmdline = 'quiet' }}\n\
         tee.vault = {{ builtin = 'vault', callers = ['linux', 'keystore'] }}\n\
         tee.keystore = {{ {program} }}\n"
    );
    fs::write(&manifest, text).unwrap();
    Options { system: Some(manifest), state: Some(folder.join("device")), ..Options::default() }
}

/// The running keystore's program, with one of its messages in capitals.
fn next_keystore(machine: &Machine) -> Vec<u8> {
    let programs = &machine.guest.system().bundle.as_ref().unwrap().tee_elfs;
    let (_, path) = programs.iter().find(|(name, _)| name == "keystore").unwrap();
    let (mut program, words) = (fs::read(path).unwrap(), b"request that the keystore");
    let at = program.windows(words.len()).position(|bytes| bytes == words).unwrap();
    program[at..at + words.len()].make_ascii_uppercase();
    program
}

#[track_caller]
fn assert_keys_are_foreign(machine: &mut Machine) {
    assert_contains(
        &machine.fails("lullctl key sign p256"),
        "another device, or under another signer",
    );
    machine.ok("lullctl key create own");
    let usable: Vec<_> = list(machine).iter().map(|key| key.get("error").is_none()).collect();
    assert_eq!(usable, [false, true, false]);
}

#[test]
#[ignore = "needs --full"]
fn keys_outlast_reboots_and_updates_and_stay_with_their_device_and_signer() {
    const BUILTIN: &str = "builtin = 'keystore'";
    let scratch = tempdir().unwrap();
    let folder = scratch.path();
    for signer in ["ours.pem", "theirs.pem"] {
        lull::build::signing::generate(&folder.join(signer)).unwrap();
    }

    let machine = &mut Machine::boot(&release(folder, 1, "ours.pem", BUILTIN));
    let verifier = Verifier::of(machine);
    create_keys(machine);
    machine.guest.reboot(PATIENCE).unwrap();
    assert_keys_sign(machine);
    let report = verifier.verify(&token(machine, "attest keystore"), NONCE, &["--strict"], 0);
    assert!(report.ends_with("\nVERIFIED\n"), "{report}");
    fs::write(folder.join("next.elf"), next_keystore(machine)).unwrap();
    fs::create_dir(folder.join("copy")).unwrap();
    let archive = machine.run(&format!("tar -c {FOLDER}")).stdout;
    fs::write(folder.join("copy/keys.tar"), archive).unwrap();
    machine.guest.power_off(PATIENCE).unwrap();

    let machine = &mut Machine::boot(&release(folder, 2, "ours.pem", "image = 'next.elf'"));
    assert_contains(&machine.call_fails("keystore", "?"), "REQUEST THAT THE KEYSTORE");
    assert_keys_sign(machine);
    let updated = token(machine, "attest keystore");
    let report = verifier.verify(&updated, NONCE, &[], 1);
    for words in ["a newer one, 2", "another manifest", "another image of `keystore`"] {
        assert_contains(&report, words);
    }
    assert_eq!(report.matches("MISMATCH").count(), 3, "{report}");
    verifier.expect_bundle_of(machine);
    verifier.verify(&updated, NONCE, &["--production"], 0);
    machine.guest.power_off(PATIENCE).unwrap();

    let by_them = release(folder, 2, "theirs.pem", BUILTIN);
    assert_contains(
        &lull::emulate::qemu::Guest::boot(&by_them).err().unwrap().to_string(),
        "would not open",
    );
    let theirs = lull::build::signing::named_by_flag(&folder.join("theirs.pem")).unwrap();
    lull_system_tests::hand_over(&folder.join("device"), &theirs.identity());
    let machine = &mut Machine::boot(&by_them);
    assert_keys_are_foreign(machine);
    let report = verifier.verify(&token(machine, "attest keystore"), NONCE, &[], 1);
    assert_contains(&report, "MISMATCH: another signer");
    machine.guest.kill();

    let machine = &mut Machine::boot(&Options {
        state: Some(folder.join("another device")),
        add: vec![folder.join("copy")],
        ..release(folder, 1, "ours.pem", BUILTIN)
    });
    machine.ok("tar -x -C / -f /host/keys.tar");
    assert_keys_are_foreign(machine);
    let report = verifier.verify(&token(machine, "attest keystore"), NONCE, &[], 1);
    assert_contains(&report, "MISMATCH: another device");
}

/// `LULL_CUTS` sets another number of cuts.
#[test]
#[ignore = "needs --full"]
fn power_cuts_lose_no_acknowledged_key_or_count() {
    let cuts = std::env::var("LULL_CUTS").map_or(50, |cuts| cuts.parse().unwrap());
    let scratch = tempdir().unwrap();
    let (state, bundle) =
        (Some(scratch.path().join("device")), Some(scratch.path().join("bundle")));
    let first =
        Options { state: state.clone(), save_bundle: bundle.clone(), ..system("power-cuts") };
    let again = Options { state, bundle, ..Options::default() };

    let mut random = fastrand::Rng::with_seed(50);
    let mut promised = Promises::default();
    let mut machine = Machine::boot(&first);
    for cut in 0..cuts {
        promised.note(&cut_power_while_writing(machine, cut, random.f64()));
        machine = Machine::boot(&again);
        promised.check(&mut machine);
        println!("cut {cut}: {} keys, and the counter at {}", promised.keys.len(), promised.count);
    }
    assert!(promised.keys.len() >= 2 * cuts && promised.count > 0);
}

/// Cuts at `phase`, from 0 to 1, of the time that two keys take. Returns the console's text.
fn cut_power_while_writing(mut machine: Machine, cut: usize, phase: f64) -> String {
    // The counter rises in bursts, or nearly every cut would find the shell starting a program.
    machine.ok(&format!(
        "exec >/dev/console 2>&1
         (for n in $(seq 9999); do for type in ed25519 p256; do
             key=$(lullctl key create {cut}-$n-$type --type $type 2>/tmp/error) || break 2
             echo \"key $key;\"
         done; done; cat /tmp/error; echo stopped) &
         (while echo repeat increment 0 30 | lullctl call user >/dev/null &&
             count=$(echo increment | lullctl call user)
         do echo \"count $count;\"; done; echo stopped) &"
    ));
    machine.guest.wait_for_console("count ", PATIENCE).unwrap();
    let made = machine.guest.console().matches("-p256;").count();
    let mut await_pair = |n| {
        machine.guest.wait_for_console(&format!(" {cut}-{}-p256;", made + n), PATIENCE).unwrap();
        Instant::now()
    };
    // Timing a round spreads the cuts whatever the host's speed.
    let (start, end) = (await_pair(1), await_pair(2));
    std::thread::sleep((end - start).mul_f64(phase));
    machine.guest.kill();
    let console = machine.guest.console();
    assert!(!console.contains("stopped"), "a writer had stopped:\n{console}");
    console
}

/// What the device has acknowledged.
#[derive(Default)]
struct Promises {
    /// Each key's line for SSH, by its name.
    keys: BTreeMap<String, String>,
    count: u64,
}

impl Promises {
    fn note(&mut self, console: &str) {
        // A line without its semicolon was cut short.
        for line in console.lines().filter_map(|line| line.trim_end().strip_suffix(';')) {
            if let Some(key) = line.strip_prefix("key ") {
                self.keys.insert(key.rsplit(' ').next().unwrap().into(), key.into());
            } else if let Some(count) = line.strip_prefix("count ") {
                let count = count.parse().unwrap();
                assert!(count > self.count, "{count} came after {}", self.count);
                self.count = count;
            }
        }
    }

    /// Whatever is found becomes a promise too.
    fn check(&mut self, machine: &mut Machine) {
        let entry = |key: &serde_json::Value| {
            let public = key["public"].as_str().unwrap_or_else(|| panic!("a key is torn: {key}"));
            (key["name"].as_str().unwrap().to_owned(), public.to_owned())
        };
        let found: BTreeMap<_, _> = list(machine).iter().map(entry).collect();
        for (name, public) in &self.keys {
            assert_eq!(found.get(name), Some(public), "the key {name} was lost");
        }
        let count = machine.call("user", "counter").parse().unwrap();
        assert!(count >= self.count, "the counter went from {} back to {count}", self.count);
        *self = Self { keys: found, count };
    }
}
