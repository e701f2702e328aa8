//! What each kind of caller gets: sessions, tokens and random bytes.

mod common;

use common::{A, B, Chip, Device, LINUX, NAMES, SLOTS, boot_info};
use lull_abi::BootInfo;
use lull_attestation::{Asker, Kind, MAX_DATA, verify};
use lull_ring::digest::{SHA256, digest};
use lull_vault::MAX_NAMED_COUNTERS;
use lull_vault_protocol::{Entropy, MAX_RANDOM, PcrPolicy, Refusal, Request};
use std::collections::BTreeSet;

const NONCE: &[u8] = b"8 bytes!";
const SLOT: usize = SLOTS[0];

fn public_key(device: &mut Device) -> [u8; 32] {
    device.ask(LINUX, Request::PublicKey).unwrap().try_into().unwrap()
}

#[test]
fn only_the_first_request_of_a_slot_registers() {
    let boot = boot_info();
    let mut device = Device::new(&boot);
    let register = Request::Register { digest: [7; 32] };
    for vm in [LINUX, A] {
        assert_eq!(device.ask(vm, register), Err(Refusal::NotForCaller));
    }
    device.load(SLOT, 1);
    assert_eq!(device.ask(SLOT, register), Err(Refusal::NotForCaller));
    device.restart_vault();
    assert_eq!(device.ask(SLOT, register), Err(Refusal::NotRegistered));

    // Even a first request that cannot be read ends the last PAL's session.
    device.load(SLOT, 1);
    device.restart(SLOT);
    assert_eq!(device.send(SLOT, &[]), Err(Refusal::Malformed));
    assert_eq!(device.ask(SLOT, Request::ReadCounter), Err(Refusal::NotRegistered));
}

#[test]
fn a_tee_learns_which_pal_is_in_a_slot() {
    let boot = boot_info();
    let mut device = Device::new(&boot);
    let identify = |slot: usize| Request::Identify { slot: slot as u8 };
    assert_eq!(device.ask(A, identify(SLOT)), Err(Refusal::NotRegistered));
    for image in [1, 2] {
        device.load(SLOT, image);
        assert_eq!(device.ask(A, identify(SLOT)), Ok(vec![image; 32]));
    }
    for vm in [LINUX, SLOT] {
        assert_eq!(device.ask(vm, identify(SLOT)), Err(Refusal::NotForCaller));
    }
    assert_eq!(device.ask(A, identify(A)), Err(Refusal::NotRegistered));
    assert_eq!(device.ask(A, identify(255)), Err(Refusal::NoSuchVm));
}

#[test]
fn named_counters_only_rise_and_are_each_callers_own() {
    let boot = boot_info();
    let mut device = Device::with_chip(&boot, Chip::with_sectors_of(128 * 1024));
    let raise = |device: &mut Device, vm, label: &str, value| {
        let reply = device.ask(vm, Request::Raise { label, value })?;
        Ok(u64::from_le_bytes(reply.try_into().unwrap()))
    };
    assert_eq!([0, 5, 3].map(|value| raise(&mut device, A, "0", value)), [Ok(0), Ok(5), Ok(5)]);
    device.reboot();
    assert_eq!([A, B].map(|vm| raise(&mut device, vm, "0", 0)), [Ok(5), Ok(0)]);
    for number in 1..MAX_NAMED_COUNTERS {
        assert_eq!(raise(&mut device, A, &number.to_string(), 1), Ok(1));
    }
    assert_eq!(raise(&mut device, A, "one more", 1), Err(Refusal::TooManyCounters));
    assert_eq!([A, B].map(|vm| raise(&mut device, vm, "0", 6)), [Ok(6), Ok(6)]);
}

#[test]
fn a_pals_quote_has_its_measurement() {
    let boot = boot_info();
    let mut device = Device::new(&boot);
    device.load(SLOT, 7);
    let quote = Request::Token { nonce: NONCE, data: Some(b"mine"), with_pcrs: true };
    let token = device.ask(SLOT, quote).unwrap();
    let claims = verify(&token, &public_key(&mut device)).unwrap();
    assert_eq!((claims.subject.kind, claims.subject.measurement), (Kind::Pal, [7; 32]));
    assert_eq!(claims.data(), Some(&b"mine"[..]));
    let [first, rest @ ..] = *claims.pcrs().unwrap();
    assert_eq!(first, digest(&SHA256, &[[0; 32], [7; 32]].concat()).as_ref());
    assert_eq!(rest, [[0; 32]; 7]);
}

#[test]
fn linux_gets_only_what_the_loader_measured() {
    let boot = boot_info();
    let mut device = Device::new(&boot);
    device.load(SLOT, 0xee);
    let key = public_key(&mut device);
    for (number, name) in NAMES.into_iter().enumerate() {
        let token = device.ask(LINUX, Request::Attest { name, nonce: NONCE }).unwrap();
        let claims = verify(&token, &key).unwrap();
        assert_eq!((claims.subject.name, claims.subject.measurement), (name, [number as u8; 32]));
        assert!(claims.asker == Asker::Linux && claims.subject.kind != Kind::Pal);
    }
    for name in ["", "nobody"] {
        let request = Request::Attest { name, nonce: NONCE };
        assert_eq!(device.ask(LINUX, request), Err(Refusal::NoSuchVm));
    }
    let own = Request::Token { nonce: NONCE, data: None, with_pcrs: false };
    assert_eq!(device.ask(LINUX, own), Err(Refusal::NotForCaller));
    let as_linux = Request::Attest { name: "b", nonce: NONCE };
    assert_eq!(device.ask(A, as_linux), Err(Refusal::NotForCaller));
}

#[test]
fn a_token_keeps_to_its_limits() {
    let boot = boot_info();
    let mut device = Device::new(&boot);
    let mut ask = |nonce, data| {
        let (nonce, data) = (&vec![0; nonce], Some(&vec![0; data][..]));
        device.ask(A, Request::Token { nonce, data, with_pcrs: true }).err()
    };
    assert_eq!([ask(8, 0), ask(64, MAX_DATA)], [None; 2]);
    assert_eq!([ask(7, 0), ask(65, 0)], [Some(Refusal::NonceSize); 2]);
    assert_eq!(ask(8, MAX_DATA + 1), Some(Refusal::TokenDataSize));
}

#[test]
fn random_bytes_never_come_again() {
    let boot = boot_info();
    let reseeded = BootInfo { seed: [3; 32], ..boot_info() };
    let mut blocks = BTreeSet::new();
    let mut draw = |device: &mut Device, length: usize, entropy: Entropy| {
        let reply = device.ask(A, Request::Random { length: length as u32 }).unwrap();
        assert_eq!((reply[0], reply.len()), (entropy as u8, 1 + length));
        assert!(reply[1..].chunks(16).all(|block| blocks.insert(block.to_vec())));
    };
    let device = &mut Device::new(&boot);
    [48, 48, 0, MAX_RANDOM].into_iter().for_each(|length| draw(device, length, Entropy::Good));
    device.restart_vault();
    draw(device, 48, Entropy::Good);
    device.reboot();
    device.time = 1;
    draw(device, 48, Entropy::Good);
    draw(&mut Device::new(&reseeded), 48, Entropy::Good);
}

#[test]
fn nothing_is_made_from_a_seed_that_can_be_guessed() {
    let seal = Request::Seal { label: "", policy: PcrPolicy::ANY, replaces: None, data: b"" };
    let token = Request::Token { nonce: NONCE, data: None, with_pcrs: false };
    let refusals = |flags| {
        let boot = BootInfo { flags, ..boot_info() };
        let requests = [Request::Random { length: 32 }, seal, token, Request::PublicKey];
        requests.map(|request| Device::new(&boot).ask(A, request).err())
    };
    let refused = Some(Refusal::NoEntropy);
    assert_eq!(refusals(BootInfo::TEMPORARY_SECRET), [None; 4]);
    assert_eq!(refusals(BootInfo::WEAK_SEED), [refused, None, None, None]);
    assert_eq!(refusals(BootInfo::WEAK_SEED | BootInfo::TEMPORARY_SECRET), [refused; 4]);
}
