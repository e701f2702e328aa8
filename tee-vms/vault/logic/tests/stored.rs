//! Users' stored data and verifiers' keys depend on the fixture. It comes from another
//! implementation of docs/reference/vault.md, so a failure here is never mended by changing it.

mod common;

use common::{A, Chip, Device, LINUX, SLOTS, boot_info};
use lull_abi::BootInfo;
use lull_counters::{Class, Counters};
use lull_vault::MAX_GUARDED_LABELS;
use lull_vault_protocol::{Refusal, Request};

fn fixture(name: &str) -> Vec<u8> {
    let mut lines = include_str!("fixtures/version-1.txt").lines();
    hex::decode(lines.find_map(|line| line.strip_prefix(name)).unwrap().trim()).unwrap()
}

fn chip_with(values: &[(&str, u64)]) -> Chip {
    let chip = Chip::new();
    let mut counters = Counters::open(chip.clone()).unwrap();
    for (id, value) in values {
        counters.raise(Class::Tee, &fixture(id).try_into().unwrap(), *value).unwrap();
    }
    chip
}

#[test]
fn version_1_still_opens() {
    let boot = boot_info();
    let values = [("counter-id", 41), ("guard-id", 6 << 32 | 3), ("labels-id", MAX_GUARDED_LABELS)];
    let mut device = Device::with_chip(&boot, chip_with(&values));
    assert_eq!(device.ask(LINUX, Request::PublicKey), Ok(fixture("public-key")));
    assert_eq!(device.unseal(A, &fixture("tee-plain")).unwrap(), b"of a TEE");
    device.load(SLOTS[0], 7);
    assert_eq!(device.unseal(SLOTS[0], &fixture("pal-bound")).unwrap(), b"of a PAL");
    assert_eq!(device.unseal_guarded(A, "state", &fixture("tee-guarded")).unwrap(), b"guarded");
    assert_eq!(device.ask(A, Request::Latest { label: "state" }).unwrap(), 5_u32.to_le_bytes());
    assert_eq!(device.ask(A, Request::IncrementCounter).unwrap(), 42_u64.to_le_bytes());
    assert_eq!(device.seal_guarded(A, "new", 0, b""), Err(Refusal::TooManyLabels));
}

#[test]
fn version_1_opens_on_a_disposable_machine_that_is_given_the_published_secret() {
    let flags = BootInfo::DEVELOPMENT_KEY | BootInfo::TEMPORARY_SECRET | BootInfo::WEAK_SEED;
    let boot = BootInfo { flags, seed: [9; 32], ..boot_info() };
    let mut device = Device::new(&boot);
    assert_eq!(device.ask(LINUX, Request::PublicKey), Ok(fixture("public-key")));
    assert_eq!(device.unseal(A, &fixture("tee-plain")).unwrap(), b"of a TEE");
    device.seal_guarded(A, "state", 0, b"").unwrap();
}

#[test]
fn no_counter_wraps() {
    let boot = boot_info();
    let values = [("counter-id", u64::MAX), ("guard-id", u64::MAX << 32 | 3)];
    let mut device = Device::with_chip(&boot, chip_with(&values));
    assert_eq!(device.ask(A, Request::IncrementCounter), Err(Refusal::CounterSpent));
    assert_eq!(device.seal_guarded(A, "state", 3, b""), Err(Refusal::CounterSpent));
}
