//! Counts what the hypervisor does, from outside it. Counts do not depend on the host's speed.

use lull::commands::bench::{Bench, Peer, Settings};
use lull_bench_results::{Measurement, Run, rows};
use std::num::NonZeroU16;
use std::sync::LazyLock;

const MOST_FROM_USER_SPACE: f64 = 1600.0;
const MOST_BESIDE_OPENSSL: f64 = 1.25;
const MOST_EXTRA_WAIT: f64 = 1000.0;
/// System calls, faults, new processes, and wake-ups between cores.
const LINUX_ROWS: [&str; 4] = ["syscall-null", "signal-fault", "fork-2", "probe-pipe"];
const TEE_ROWS: [&str; 9] = [
    "tee-null",
    "tee-4k",
    "tee-64k",
    "tee-1m",
    "ta-null",
    "ta-1m",
    "wait-user",
    "wait-tee",
    "wait-tee-null",
];

const CRYPTOGRAPHY_ROWS: [&str; 7] = [
    "sha256-openssl",
    "sha256-tee",
    "sha256-ta",
    "gcm-openssl",
    "gcm-tee",
    "gcm-ta",
    "sign-keystore",
];

/// The usual system and the one with 16 TEEs, each booted once for all the tests.
static RUNS: LazyLock<[Run; 2]> = LazyLock::new(|| {
    measure([
        (Peer::Lull, &[&LINUX_ROWS[..], &TEE_ROWS, &CRYPTOGRAPHY_ROWS].concat()),
        (Peer::Lull16, &["tee-null"]),
    ])
});

fn measure<const N: usize>(work: [(Peer, &[&str]); N]) -> [Run; N] {
    let settings = Settings { samples: NonZeroU16::new(3).unwrap(), xen: None, profile: false };
    let mut bench = Bench::new(settings).unwrap();
    work.map(|(peer, names)| {
        let names: Vec<_> = names.iter().map(ToString::to_string).collect();
        bench.measure(peer, &rows::select(&names).unwrap())
    })
}

#[track_caller]
fn measured<'a>(run: &'a Run, row: &str) -> &'a Measurement {
    let measurement = run.row(row).unwrap();
    assert_eq!(measurement.failure, None, "{row} on {}", run.system);
    measurement
}

fn cost(row: &str) -> f64 {
    measured(&RUNS[0], row).value().unwrap()
}

#[track_caller]
fn assert_short_path(row: &str, most: f64) {
    let call = measured(&RUNS[0], row);
    // One exit each way, which also shows that the counter can see exits.
    assert_eq!(call.exits_per_operation(), Some(2.0));
    let path = call.monitor_instructions_per_operation().unwrap();
    assert!(
        path > 0.0 && path <= most,
        "{row} runs {path} instructions at EL2; \
         see `cargo xtask bench --peers lull --rows {row} --profile`"
    );
}

#[test]
fn linux_runs_without_the_hypervisor() {
    for row in LINUX_ROWS {
        let measurement = measured(&RUNS[0], row);
        assert_eq!(measurement.total_exits(), Some(0), "{row}");
        assert_eq!(measurement.monitor_instructions, [0; 3], "{row}");
    }
    let ipis = measured(&RUNS[0], "probe-pipe").ipis.unwrap();
    assert!(ipis >= 1.0, "with {ipis} IPIs a round trip, the probe did not cross cores");
}

#[test]
fn the_path_to_a_rust_tee_is_short() {
    assert_short_path("tee-null", 440.0);
}

#[test]
fn the_path_to_optee_is_short() {
    assert_short_path("ta-null", 491.0);
}

#[test]
fn a_call_from_user_space_is_cheap() {
    assert!(cost("tee-null") <= MOST_FROM_USER_SPACE, "{}", cost("tee-null"));
}

#[test]
fn a_tee_barely_delays_an_interrupt() {
    for row in ["wait-tee", "wait-tee-null"] {
        let extra = cost(row) - cost("wait-user");
        assert!(extra <= MOST_EXTRA_WAIT, "{row}: {extra}");
    }
}

#[test]
fn more_tees_do_not_lengthen_the_path() {
    let path = |run| measured(run, "tee-null").monitor_instructions_per_operation().unwrap();
    assert_eq!(path(&RUNS[0]), path(&RUNS[1]));
}

#[test]
fn a_calls_cost_is_linear_in_its_payload() {
    let per_byte = |row, bytes: u32| (cost(row) - cost("tee-null")) / f64::from(bytes);
    let small = per_byte("tee-4k", 4 << 10);
    for large in [per_byte("tee-64k", 64 << 10), per_byte("tee-1m", 1 << 20)] {
        assert!(large > 0.0 && large <= small * 1.05, "{large} a byte, beside {small} for 4 KiB");
    }
}

#[test]
fn a_large_call_costs_half_a_tas() {
    assert!(cost("tee-1m") <= cost("ta-1m") / 2.0, "{} beside {}", cost("tee-1m"), cost("ta-1m"));
}

#[test]
fn cryptography_costs_little_more_than_in_linux() {
    for work in ["sha256", "gcm"] {
        for place in ["tee", "ta"] {
            let ratio = cost(&format!("{work}-{place}")) / cost(&format!("{work}-openssl"));
            assert!(ratio > 0.5 && ratio <= MOST_BESIDE_OPENSSL, "{work} in a {place}: {ratio}");
        }
    }
}

#[test]
#[ignore = "needs --full"]
fn a_stage_2_of_blocks_costs_the_tlbs_model_little_and_one_of_pages_much() {
    const ROW: &[&str] = &["tlb-write-small"];
    let runs = measure([(Peer::TlbNative, ROW), (Peer::TlbBlocks, ROW), (Peer::TlbPages, ROW)]);
    let [native, blocks, pages] = runs.each_ref().map(|run| measured(run, ROW[0]).value().unwrap());
    assert!(
        native > 0.0 && blocks < native * 1.1 && pages > native * 3.5,
        "{native} {blocks} {pages}"
    );
}

#[test]
#[ignore = "needs --full"]
fn a_pal_costs_its_hash_to_register_and_a_tees_call_to_call() {
    let [run] = &measure([(Peer::LullPals, &["pals"])]);
    let of = |row: &str| measured(run, row).value().unwrap();
    for size in ["64k", "1m", "4m"] {
        let ratio = of(&format!("register-{size}")) / of(&format!("hash-{size}"));
        assert!(ratio <= 2.0, "{size}: {ratio}");
    }
    assert!(of("register-1m") <= 4e6 && of("unregister") <= 1.5e6);
    let per_kib = |row, kib: f64| (of(row) - of("register-4k")) / (kib - 4.0);
    let slopes = [per_kib("register-64k", 64.0), per_kib("register-1m", 1024.0)];
    let largest = per_kib("register-4m", 4096.0);
    assert!(
        slopes.iter().all(|slope| (slope / largest - 1.0).abs() < 0.05),
        "{slopes:?} {largest}"
    );

    let path = |run, row| measured(run, row).monitor_instructions_per_operation().unwrap();
    assert_eq!(path(run, "pal-null"), path(&RUNS[0], "tee-null"));
    assert!(of("pal-null") <= cost("tee-null") * 1.05, "{}", of("pal-null"));
}

#[test]
#[ignore = "needs --full"]
fn a_ta_costs_no_more_than_in_trustzone_and_a_signature_a_fifth() {
    const TA_ROWS: &[&str] = &["ta-null", "ta-4k", "ta-1m"];
    let runs =
        measure([(Peer::Lull, TA_ROWS), (Peer::Trustzone, &[TA_ROWS, &["sign-pkcs11"]].concat())]);
    assert!(cost("sign-keystore") <= measured(&runs[1], "sign-pkcs11").value().unwrap() / 5.0);
    for row in TA_ROWS {
        // One sample in a few meets Linux's refill of its random numbers, which would hide the gap.
        let least = |run| measured(run, row).samples.iter().copied().reduce(f64::min).unwrap();
        let [lull, trustzone] = runs.each_ref().map(least);
        assert!(lull <= trustzone, "{row}: {lull} on Lull, {trustzone} in TrustZone");
    }
}

#[test]
#[ignore = "needs --full"]
fn the_usb_channel_adds_little_to_its_cipher() {
    const ROWS: [&str; 2] = ["usb-cipher-4k", "usb-record-4k"];
    let [run] = &measure([(Peer::LullUsb, &ROWS)]);
    let [cipher, record] = ROWS.map(|row| measured(run, row).value().unwrap());
    assert!(record > cipher && record - cipher <= 18_000.0, "{record} beside {cipher}");
}

#[test]
#[ignore = "needs --full"]
fn a_sandbox_adds_little_to_wifi() {
    const ROWS: &[&str] = &["wifi-download", "wifi-upload"];
    let runs = measure([(Peer::Unsandboxed, ROWS), (Peer::TimeShared, ROWS)]);
    for row in ROWS {
        let [alone, sandboxed] = runs.each_ref().map(|run| measured(run, row).value().unwrap());
        assert!(sandboxed <= alone * 1.15, "{row}: {sandboxed} beside {alone}");
    }
}
