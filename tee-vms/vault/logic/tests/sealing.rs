//! Sealed data: whom it opens for, its format, and its guard against rollback.

mod common;

use common::{A, B, Chip, Device, SLOTS, boot_info};
use lull_abi::BootInfo;
use lull_vault::{MAX_GUARDED_LABELS, Vault};
use lull_vault_protocol::{MAX_SEALED_DATA, PcrPolicy, Refusal, Request, SEAL_OVERHEAD};
use std::collections::BTreeSet;

const ANY: PcrPolicy = PcrPolicy::ANY;

#[test]
fn every_size_comes_back() {
    let boot = boot_info();
    let mut device = Device::new(&boot);
    for size in [0, 1, 63, 64, 4097, MAX_SEALED_DATA] {
        let data: Vec<u8> = (0..size).map(|index| (index % 251) as u8).collect();
        let sealed = device.seal(A, ANY, &data).unwrap();
        assert_eq!(sealed.len(), size + SEAL_OVERHEAD);
        assert!(device.unseal(A, &sealed) == Ok(data));
    }
    assert_eq!(device.seal(A, ANY, &vec![0; MAX_SEALED_DATA + 1]), Err(Refusal::SealSize));
}

#[test]
fn any_change_to_sealed_data_is_refused() {
    let boot = boot_info();
    let mut device = Device::new(&boot);
    let sealed = device.seal(A, ANY, b"secret").unwrap();
    for bit in 0..sealed.len() * 8 {
        let mut flipped = sealed.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        let expected = match bit / 8 {
            0..4 => Refusal::NotSealed,
            4..6 => Refusal::SealFormat,
            6..14 => Refusal::Foreign,
            _ => Refusal::Damaged,
        };
        assert_eq!(device.unseal(A, &flipped), Err(expected), "bit {bit}");
    }
    assert!((0..sealed.len()).all(|length| device.unseal(A, &sealed[..length]).is_err()));
    assert_eq!(device.unseal(A, &[&sealed[..], &[0]].concat()), Err(Refusal::Damaged));
    assert_eq!(device.unseal(A, &sealed).unwrap(), b"secret");
}

#[test]
fn data_follows_a_name_through_an_update_but_not_to_another_key() {
    let (boot, mut update) = (boot_info(), boot_info());
    let sealed = Device::new(&boot).seal(A, ANY, b"mine").unwrap();
    update.names.swap(A, B);
    (update.measurements.vms, update.seed) = ([[9; 32]; _], [9; 32]);
    assert_eq!(Device::new(&update).unseal(B, &sealed).unwrap(), b"mine");
    assert_eq!(Device::new(&update).unseal(A, &sealed), Err(Refusal::Foreign));
    let elsewhere = BootInfo { key: [9; 32], ..boot };
    assert_eq!(Device::new(&elsewhere).unseal(A, &sealed), Err(Refusal::Foreign));
}

#[test]
fn a_repeated_seed_and_clock_never_give_two_messages_one_salt() {
    let boot = boot_info();
    let mut device = Device::new(&boot);
    let mut salt_after_reboot = |data: &[u8]| {
        device.reboot();
        device.seal(A, ANY, data).unwrap()[14..46].to_vec()
    };
    // The control: the generator does repeat itself here.
    assert_eq!(salt_after_reboot(b"same"), salt_after_reboot(b"same"));
    let salts: BTreeSet<_> = (0..20).map(|byte| salt_after_reboot(&[byte])).collect();
    assert_eq!(salts.len(), 20);
    assert_ne!(device.seal(A, ANY, b"same"), device.seal(A, ANY, b"same"));
}

#[test]
fn guarded_and_plain_data_never_stand_in_for_each_other() {
    let boot = boot_info();
    let mut device = Device::new(&boot);
    let plain = device.seal(A, ANY, b"plain").unwrap();
    let guarded = device.seal_guarded(A, "plain", 0, b"guarded").unwrap();
    assert_eq!(device.unseal_guarded(A, "plain", &plain), Err(Refusal::Damaged));
    assert_eq!(device.commit(A, "plain", &plain), Err(Refusal::Damaged));
    assert_eq!(device.unseal(A, &guarded), Err(Refusal::Damaged));
    assert_eq!(device.unseal_guarded(A, "another", &guarded), Err(Refusal::Damaged));
    assert_eq!(device.unseal_guarded(A, "plain", &guarded).unwrap(), b"guarded");
}

#[test]
fn two_instances_of_a_pal_cannot_fork_its_state() {
    let boot = boot_info();
    let mut device = Device::new(&boot);
    SLOTS.iter().for_each(|&slot| device.load(slot, 7));
    let [first, second] = SLOTS.map(|slot| device.seal_guarded(slot, "x", 0, b"").unwrap());
    let serial = device.commit(SLOTS[1], "x", &second).unwrap();
    assert_eq!(device.commit(SLOTS[0], "x", &first), Err(Refusal::Stale));
    assert_eq!(device.seal_guarded(SLOTS[0], "x", 0, b""), Err(Refusal::Stale));
    assert_eq!(device.ask(SLOTS[0], Request::Latest { label: "x" }).unwrap(), serial.to_le_bytes());
}

#[test]
fn a_power_cut_at_any_write_leaves_the_stored_copy_good() {
    let boot = boot_info();
    for writes in 0.. {
        let mut device = Device::new(&boot);
        let old = device.seal_guarded(A, "x", 0, b"old").unwrap();
        let serial = device.commit(A, "x", &old).unwrap();
        device.chip.writes_left.set(writes);
        let new = device.seal_guarded(A, "x", serial, b"new");
        let is_committed = new.as_ref().is_ok_and(|new| device.commit(A, "x", new).is_ok());

        device.reboot();
        let Ok(new) = new else {
            assert_eq!(device.unseal_guarded(A, "x", &old).unwrap(), b"old");
            continue;
        };
        assert!(!is_committed || device.unseal_guarded(A, "x", &old) == Err(Refusal::Stale));
        assert_eq!(device.unseal_guarded(A, "x", &new).unwrap(), b"new");
        assert_eq!(device.unseal_guarded(A, "x", &old), Err(Refusal::Stale));
        if is_committed {
            return assert!(writes >= 2);
        }
    }
}

#[test]
fn nobody_takes_the_counters_of_a_tee() {
    let boot = boot_info();
    let mut device = Device::new(&boot);
    for label in 0..MAX_GUARDED_LABELS {
        device.seal_guarded(A, &label.to_string(), 0, b"").unwrap();
    }
    assert_eq!(device.seal_guarded(A, "more", 0, b""), Err(Refusal::TooManyLabels));
    let mut counts = (0..=u8::MAX).map(|image| {
        device.load(SLOTS[0], image);
        device.ask(SLOTS[0], Request::IncrementCounter)
    });
    assert_eq!(counts.find_map(Result::err), Some(Refusal::CountersFull));
    assert_eq!(device.seal_guarded(SLOTS[0], "x", 0, b""), Err(Refusal::CountersFull));
    device.seal_guarded(A, "0", 0, b"").unwrap();
    device.seal_guarded(B, "more", 0, b"").unwrap();
}

#[test]
fn without_counters_only_guarded_data_is_refused() {
    let boot = boot_info();
    let mut device = Device::new(&boot);
    let guarded = device.seal_guarded(A, "x", 0, b"").unwrap();
    assert_eq!(Device::new(&boot).unseal_guarded(A, "x", &guarded), Err(Refusal::Stale));

    device.vault = Vault::<Chip>::new(&boot, 2, Err(Refusal::NoCounters));
    assert_eq!(device.unseal_guarded(A, "x", &guarded), Err(Refusal::NoCounters));
    assert_eq!(device.seal_guarded(A, "x", 0, b""), Err(Refusal::NoCounters));
    assert_eq!(device.ask(A, Request::ReadCounter), Err(Refusal::NoCounters));
    let plain = device.seal(A, ANY, b"plain").unwrap();
    assert_eq!(device.unseal(A, &plain).unwrap(), b"plain");
}
