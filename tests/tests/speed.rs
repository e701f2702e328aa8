//! Counts what the hypervisor does, from outside it. Counts do not depend on the host's speed.

use lull::commands::bench::{Bench, Peer, Settings};
use lull_bench_results::{Measurement, Run, rows};
use std::num::NonZeroU16;
use std::sync::LazyLock;

const MOST_AT_EL2: f64 = 500.0;
const MOST_FROM_USER_SPACE: f64 = 2000.0;
const MOST_EXTRA_WAIT: f64 = 1000.0;
/// System calls, faults, new processes, and wake-ups between cores.
const LINUX_ROWS: [&str; 4] = ["syscall-null", "signal-fault", "fork-2", "probe-pipe"];
const TEE_ROWS: [&str; 8] = [
    "tee-null",
    "tee-4k",
    "tee-64k",
    "tee-1m",
    "ta-null",
    "wait-user",
    "wait-tee",
    "wait-tee-null",
];

/// The system with 2 TEEs and the one with 16, each booted once for all the tests.
static RUNS: LazyLock<[Run; 2]> = LazyLock::new(|| {
    measure([(Peer::Lull, &[&LINUX_ROWS[..], &TEE_ROWS].concat()), (Peer::Lull16, &["tee-null"])])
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
fn assert_short_path(row: &str) {
    let call = measured(&RUNS[0], row);
    // One exit each way, which also shows that the counter can see exits.
    assert_eq!(call.exits_per_operation(), Some(2.0));
    let path = call.monitor_instructions_per_operation().unwrap();
    assert!(
        path > 0.0 && path <= MOST_AT_EL2,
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
    assert_short_path("tee-null");
}

#[test]
fn the_path_to_optee_is_short() {
    assert_short_path("ta-null");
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
#[ignore = "needs --full"]
fn a_pal_costs_its_hash_to_register_and_a_tees_call_to_call() {
    let [run] = &measure([(Peer::LullPals, &["pals"])]);
    let of = |row: &str| measured(run, row).value().unwrap();
    for size in ["64k", "1m", "4m"] {
        let ratio = of(&format!("register-{size}")) / of(&format!("hash-{size}"));
        assert!(ratio <= 2.0, "{size}: {ratio}");
    }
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
fn a_ta_costs_no_more_than_in_trustzone() {
    const TA_ROWS: &[&str] = &["ta-null", "ta-4k", "ta-1m"];
    let runs = measure([(Peer::Lull, TA_ROWS), (Peer::Trustzone, TA_ROWS)]);
    for row in TA_ROWS {
        // One sample in a few meets Linux's refill of its random numbers, which would hide the gap.
        let least = |run| measured(run, row).samples.iter().copied().reduce(f64::min).unwrap();
        let [lull, trustzone] = runs.each_ref().map(least);
        assert!(lull <= trustzone, "{row}: {lull} on Lull, {trustzone} in TrustZone");
    }
}

#[test]
#[ignore = "needs --full"]
fn the_usb_channel_adds_a_tenth_at_most_to_its_cipher() {
    const ROWS: [&str; 3] = ["usb-cipher-4k", "usb-record-4k", "usb-plain-4k"];
    let [run] = &measure([(Peer::LullUsb, &ROWS)]);
    let [cipher, record, plain] = ROWS.map(|row| measured(run, row).value().unwrap());
    assert!(record > cipher && record <= cipher * 1.1, "{record} beside {cipher}");
    assert!(plain <= cipher * 0.1, "{plain} beside {cipher}");
}
