//! The WiFi sandbox's agent: runs wpa_supplicant, and passes Ethernet frames to the main Linux.
//!
//! `lull-wifi air INTERFACE` runs only the emulated air, as the access point in QEMU needs.

#![deny(unsafe_code)]

mod air;
mod choice;
#[allow(unsafe_code, reason = "rustix does not cover BPF")]
mod ingress;
mod interface;
mod known;
#[allow(unsafe_code, reason = "rustix does not cover packet sockets")]
mod packet;
mod radio;
mod station;
mod supplicant;
mod system;

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments[..] {
        [mode, wire] if mode == "air" => {
            let Err(cause) = air::run(wire);
            eprintln!("lull-wifi: {cause}");
            ExitCode::FAILURE
        }
        _ => lull_vm_agent::serve(station::Station::start),
    }
}

/// The same few cases in every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
