//! Keys that need the user.

mod common;

use common::{Device, Script, cancelled};
use lull_keystore::{Error, PIN_TRIES, VaultError};
use lull_keystore_protocol::{Algorithm, Approval, Created, Description, Request, Stored, decode};
use lull_vault_protocol::{Refusal, Request as VaultRequest};

const PIN: &str = "2468";

fn answering<'a>(device: &'a mut Device, answers: &[&'static str]) -> &'a mut Device {
    device.0.user = Script { answers: answers.iter().copied().collect(), seen: Vec::new() };
    device
}

fn create(
    device: &mut Device,
    approval: Approval,
    answers: &[&'static str],
) -> Result<Vec<u8>, Error> {
    let reply =
        answering(device, answers).ask(Request::CreateWith("a", Algorithm::Ed25519, approval))?;
    Ok(decode::<Created>(&reply).unwrap().file)
}

fn sign(device: &mut Device, file: &[u8], answers: &[&'static str]) -> Result<(), Error> {
    answering(device, answers).ask(Request::Sign(Stored { name: "a", file }, b"hello")).map(drop)
}

fn describe(device: &mut Device, file: &[u8]) -> Description {
    decode(&device.ask(Request::Describe(Stored { name: "a", file })).unwrap()).unwrap()
}

#[test]
fn a_confirmed_key_asks_about_each_signature_and_nothing_else() {
    let device = &mut Device::new(1);
    assert_eq!(create(device, Approval::Confirm, &[]), Err(cancelled().into()));
    let file = &create(device, Approval::Confirm, &["yes"]).unwrap();
    assert_eq!(sign(device, file, &["yes"]), Ok(()));
    assert_eq!(device.0.user.seen, ["Sign this text with the key \"a\"?\n\nhello"]);
    let refusal = sign(device, file, &[]).unwrap_err();
    assert_eq!((refusal.code(), refusal), (cancelled().code, cancelled().into()));
    let Description { approval, tries_left, .. } = describe(device, file);
    assert_eq!((approval, tries_left), (Approval::Confirm, None));
}

#[test]
fn a_pin_has_a_least_length_and_needs_counters() {
    let device = &mut Device::with_flash(1);
    assert_eq!(create(device, Approval::Pin, &["123"]), Err(Error::ShortPin));
    let short = create(device, Approval::Pin, &[PIN]).unwrap();
    let long = create(device, Approval::Pin, &["a much longer one"]).unwrap();
    assert_eq!(short.len(), long.len());

    let device = &mut Device::new(1);
    let no_counters = VaultError::Refused(Refusal::NoCounters).into();
    assert_eq!(create(device, Approval::Pin, &[PIN]), Err(no_counters));
    assert!(device.0.user.seen.is_empty());
}

#[test]
fn wrong_pins_in_a_row_block_that_key_alone() {
    let device = &mut Device::with_flash(1);
    let [file, other] = &[(); 2].map(|()| create(device, Approval::Pin, &[PIN]).unwrap());
    for _ in 0..3 {
        assert_eq!(sign(device, file, &["1", "2", "3", "4", PIN]), Ok(()));
        assert!(device.0.user.seen[4].starts_with("Wrong PIN. Tries left: 1."));
        assert_eq!(describe(device, file).tries_left, Some(PIN_TRIES));
    }
    assert_eq!(sign(device, file, &["1", "2"]), Err(cancelled().into()));
    assert_eq!(sign(device, other, &[PIN]), Ok(()));
    assert_eq!(describe(device, file).tries_left, Some(3));
    assert_eq!(sign(device, file, &["3", "4", "5", PIN]), Err(Error::Blocked));
    assert_eq!(sign(device, file, &[PIN]), Err(Error::Blocked));
    assert!(device.0.user.seen.is_empty());
    assert_eq!(sign(device, other, &[PIN]), Ok(()));
}

#[test]
fn no_guess_is_judged_before_it_is_counted() {
    let device = &mut Device::with_flash(1);
    let file = &create(device, Approval::Pin, &[PIN]).unwrap();
    device.0.vault.1 = 0;
    let outcomes = [PIN, "0000"].map(|guess| sign(device, file, &[guess]).unwrap_err());
    assert_eq!(outcomes[0], outcomes[1]);
    device.0.vault.1 = 1;
    assert!(sign(device, file, &[PIN]).is_err());
    assert_eq!(describe(device, file).tries_left, Some(PIN_TRIES - 1));
}

#[test]
fn a_keys_token_says_what_it_needs() {
    let device = &mut Device::new(1);
    let file = &create(device, Approval::Confirm, &["yes"]).unwrap();
    let reply = device.ask(Request::Attest(Stored { name: "a", file }, b"a fresh nonce")).unwrap();
    let token: Vec<u8> = decode(&reply).unwrap();
    let key = device.0.vault.ask(VaultRequest::PublicKey).unwrap().try_into().unwrap();
    let expected = [&describe(device, file).public.to_der()[..], b"confirm"].concat();
    assert_eq!(lull_attestation::verify(&token, &key).unwrap().data(), Some(&*expected));
}

/// Each line is a key's file from the device of `Device::new(1)`.
#[test]
fn files_of_version_1_keep_their_conditions() {
    let device = &mut Device::with_flash(1);
    let check = |line| {
        let file = &hex::decode(line).unwrap();
        assert_eq!(sign(device, file, &[]), Err(cancelled().into()));
        assert_eq!(sign(device, file, &[PIN]), Ok(()));
        describe(device, file).approval
    };
    let approvals: Vec<_> = include_str!("fixtures/approval-1.txt").lines().map(check).collect();
    assert_eq!(approvals, [Approval::Confirm, Approval::Pin]);
}
