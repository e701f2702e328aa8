//! The TPM, with the stand-in for Linux.

mod commands;
mod lasting;

use commands::*;
use lull_system_tests::monitor::Monitor;
use lull_system_tests::{assert_contains, scenarios};

const SYSTEM: &str = r#"
version = 1

[tee.vault]
builtin = "vault"
memory = "2 MiB"
callers = ["tpm"]

[tee.tpm]
builtin = "tpm"
"#;

const STARTUP: u32 = 0x144;
const SHUTDOWN: u32 = 0x145;
const KEEP_STATE: &str = "0001";

#[test]
fn on_gic_v3() {
    let linux = &mut Monitor::boot_beside(SYSTEM, &crate::harness::machine(3, None));
    define_counters(linux);
    scenarios!(
        linux,
        [
            no_command_sets_a_pcr_back,
            the_platforms_hierarchy_is_out_of_reach,
            no_restart_sets_a_pcr_back,
            a_failed_try_cannot_be_undone,
        ],
        count
    );
}

fn no_command_sets_a_pcr_back(linux: &mut Monitor) {
    const PCR_RESET: u32 = 0x13d;
    extend(linux, 8);
    let before = pcrs(linux);
    for pcr in 0..16 {
        send(linux, &command(PCR_RESET, &[pcr], "", "")).unwrap_err();
    }
    send(linux, &command(SHUTDOWN, &[], "", "0000")).unwrap();
    send(linux, &command(STARTUP, &[], "", "0000")).unwrap_err();
    linux.restart(VAULT);
    assert_eq!(pcrs(linux), before);
    // The control: this one is for debugging.
    send(linux, &command(PCR_RESET, &[16], "", "")).unwrap();
}

fn the_platforms_hierarchy_is_out_of_reach(linux: &mut Monitor) {
    const BAD_PASSWORD: u32 = 0x9a2;
    let (change_seed, clear, allocate) = (0x124, 0x126, 0x12b);
    for (code, fields) in [(change_seed, ""), (clear, ""), (allocate, "00000001000403ffffff")] {
        assert_eq!(send(linux, &command(code, &[PLATFORM], "", fields)), Err(BAD_PASSWORD));
    }
    // A bank that nobody extends would take any values.
    let banks = send(linux, &command(0x17a, &[], "", "000000050000000000000001")).unwrap();
    assert!(banks.ends_with("000403000000000b03ffffff000c03000000000d03000000"), "{banks}");
}

fn no_restart_sets_a_pcr_back(linux: &mut Monitor) {
    let key = primary_key(linux);
    let mut seen = [pcrs(linux), vec!["00".repeat(32)]].concat();
    for saves_them in [false, true] {
        if saves_them {
            send(linux, &command(SHUTDOWN, &[], "", KEEP_STATE)).unwrap();
        }
        linux.restart(TPM);
        send(linux, &command(STARTUP, &[], "", KEEP_STATE)).unwrap_err();
        for _ in 0..2 {
            let now = pcrs(linux);
            assert!(now[..16].iter().all(|value| !seen.contains(value)), "{now:?}");
            seen.extend(now);
            (0..16).for_each(|pcr| extend(linux, pcr));
        }
    }
    assert_eq!(primary_key(linux), key);
}

fn a_failed_try_cannot_be_undone(linux: &mut Monitor) {
    let (wrong, right) = (increment(GUARDED, "wrong"), increment(GUARDED, PASSWORD));
    send(linux, &right).unwrap();
    let before = failed_tries(linux);
    assert_eq!(send(linux, &wrong), Err(WRONG_PASSWORD));
    assert_eq!(failed_tries(linux), before + 1);

    // Linux can keep one try from being stored. It then gets no other, and pays for that one.
    for guess in [&wrong, &wrong, &right] {
        assert_contains(&linux.ask(&order(linux, guess, false)), "cannot save its state");
    }
    linux.restart(TPM);
    assert_eq!(failed_tries(linux), before + 2);
}
