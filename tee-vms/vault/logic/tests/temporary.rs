//! A machine with a temporary secret keeps its flash through a reboot, and must start afresh.

mod common;

use common::{A, Chip, Device, LINUX, SLOTS, boot_info};
use lull_abi::BootInfo;
use lull_counters::{Class, Counters};
use lull_ring::hmac::{self, HMAC_SHA256, Key};
use lull_vault_protocol::{Refusal, Request};

fn temporary(seed: u8) -> BootInfo {
    BootInfo { flags: BootInfo::TEMPORARY_SECRET, seed: [seed; 32], ..boot_info() }
}

/// Offers OP-TEE's storage at `version`, and returns the version that the vault then holds.
fn offer(device: &mut Device, version: u64) -> u64 {
    let link = Key::new(HMAC_SHA256, &lull_keys::vault_link(&boot_info().key, "optee"));
    let question = [&b"O\x01\x06\0\0\0\0\0"[..], &(version << 32).to_le_bytes(), &[0; 16]].concat();
    let request = [&question, hmac::sign(&link, &question).as_ref()].concat();
    u64::from_le_bytes(*device.send(LINUX, &request).unwrap().first_chunk().unwrap()) >> 32
}

/// Raises a counter of each class, and returns what they hold.
fn count(device: &mut Device) -> [u64; 3] {
    device.load_for(SLOTS[0], 7, 1000);
    let [tee, pal] = [A, SLOTS[0]].map(|vm| device.ask(vm, Request::IncrementCounter).unwrap()[0]);
    let version = offer(device, 0) + 1;
    [tee.into(), pal.into(), offer(device, version)]
}

#[test]
fn any_number_of_reboots_start_afresh_and_leave_lasting_counters_alone() {
    let (lasting, chip) = (boot_info(), Chip::new());
    assert_eq!(count(&mut Device::with_chip(&lasting, chip.clone())), [1; 3]);
    let mut earlier: Option<Vec<u8>> = None;
    for seed in 0..100 {
        let boot = temporary(seed);
        let device = &mut Device::with_chip(&boot, chip.clone());
        assert_eq!(count(device), [1; 3]);
        device.restart_vault();
        assert_eq!(count(device), [2; 3]);
        let sealed = device.seal_guarded(A, "x", 0, b"").unwrap();
        device.commit(A, "x", &sealed).unwrap();
        if let Some(earlier) = earlier.replace(sealed) {
            assert_eq!(device.unseal_guarded(A, "x", &earlier), Err(Refusal::Foreign));
        }
    }
    assert_eq!(count(&mut Device::with_chip(&lasting, chip)), [2; 3]);
}

#[test]
fn a_lasting_secret_keeps_the_id_of_op_tees_counter() {
    let (boot, chip) = (boot_info(), Chip::new());
    let parts: [&[u8]; 3] = [b"optee storage", b"optee", b""];
    let message = parts.map(|part| [&(part.len() as u64).to_le_bytes(), part].concat()).concat();
    let id = hmac::sign(&Key::new(HMAC_SHA256, &boot.key), &message).as_ref().try_into().unwrap();
    Counters::open(chip.clone()).unwrap().raise(Class::Optee, &id, 9 << 32).unwrap();
    assert_eq!(offer(&mut Device::with_chip(&boot, chip), 1), 9);
}
