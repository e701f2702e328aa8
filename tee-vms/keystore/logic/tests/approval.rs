//! Keys that need the user.

mod common;

use common::{Device, Script, cancelled};
use lull_keystore::{Error, PIN_TRIES, Unusable, VaultError};
use lull_keystore_protocol::{
    Algorithm, Approval, Created, Description, PIN_PLACES, Request, Stored, decode,
};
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

fn revoke(device: &mut Device, file: &[u8]) -> Result<(), Error> {
    device.ask(Request::Revoke(Stored { name: "a", file })).map(drop)
}

#[track_caller]
fn assert_revoked(device: &mut Device, file: &[u8]) {
    assert_eq!(sign(device, file, &[PIN]), Err(Unusable::Revoked.into()));
    assert!(device.0.user.seen.is_empty());
    assert_eq!(device.public("a", file), Err(Unusable::Revoked.into()));
}

#[test]
fn deleting_a_key_frees_its_place_and_ends_its_copies() {
    let device = &mut Device::with_flash(1);
    let make = |device: &mut Device| create(device, Approval::Pin, &[PIN]);
    let mut files: Vec<_> = (0..PIN_PLACES).map(|_| make(device).unwrap()).collect();
    assert_eq!(make(device), Err(Error::NoPlace));
    assert!(device.0.user.seen.is_empty());
    sign(device, &files[1], &["1", "2"]).unwrap_err();

    let mut deleted = Vec::new();
    for _ in 0..2 * PIN_PLACES {
        let old = files.pop().unwrap();
        sign(device, &old, &["wrong"]).unwrap_err();
        revoke(device, &old).unwrap();
        assert_revoked(device, &old);
        let new = make(device).unwrap();
        assert_eq!(describe(device, &new).tries_left, Some(PIN_TRIES));
        // Deleting a copy once more does nothing to the next key in its place.
        sign(device, &new, &["wrong"]).unwrap_err();
        revoke(device, &old).unwrap();
        assert_eq!(describe(device, &new).tries_left, Some(PIN_TRIES - 1));
        files.push(new);
        deleted.push(old);
    }
    deleted.iter().for_each(|file| assert_revoked(device, file));
    assert_eq!(describe(device, &files[1]).tries_left, Some(3));
}

#[test]
fn a_deletion_that_the_power_cuts_short_gives_no_try_back() {
    let device = &mut Device::with_flash(1);
    let file = &create(device, Approval::Pin, &[PIN]).unwrap();
    sign(device, file, &["1", "2"]).unwrap_err();
    device.0.vault.1 = 0;
    revoke(device, file).unwrap_err();
    assert_eq!(describe(device, file).tries_left, Some(3));
    device.0.vault.1 = 1;
    revoke(device, file).unwrap();
    assert_revoked(device, file);
}

#[test]
fn the_places_of_lost_keys_are_freed_only_with_the_users_approval() {
    let device = &mut Device::with_flash(1);
    let [lost, kept] = &[(); 2].map(|()| create(device, Approval::Pin, &[PIN]).unwrap());
    let place = device.ask(Request::Locate(Stored { name: "renamed", file: kept })).unwrap();
    let prune = Request::Prune(decode(&place).unwrap());
    assert_eq!(answering(device, &[]).ask(prune), Err(cancelled().into()));
    assert_eq!(sign(device, lost, &[PIN]), Ok(()));
    assert_eq!(decode(&answering(device, &["yes"]).ask(prune).unwrap()), Some(1_u8));
    assert_revoked(device, lost);
    assert_eq!(sign(device, kept, &[PIN]), Ok(()));
    assert_eq!(decode(&answering(device, &[]).ask(prune).unwrap()), Some(0_u8));
}

#[test]
fn a_key_of_policy_2_is_revoked_too_and_has_no_place() {
    let device = &mut Device::with_flash(1);
    let line = include_str!("fixtures/approval-1.txt").lines().last().unwrap();
    let file = &hex::decode(line).unwrap();
    (0..PIN_PLACES).for_each(|_| _ = create(device, Approval::Pin, &[PIN]).unwrap());
    assert_eq!(sign(device, file, &[PIN]), Ok(()));
    revoke(device, file).unwrap();
    assert_revoked(device, file);
}

/// The first key with a PIN that the device of `Device::new(1)` made.
#[test]
fn a_file_of_policy_3_still_opens() {
    let device = &mut Device::with_flash(1);
    let first = create(device, Approval::Pin, &[PIN]).unwrap();
    let file = &hex::decode(include_str!("fixtures/place-1.txt").trim()).unwrap();
    assert_eq!(sign(device, file, &["1", PIN]), Ok(()));
    revoke(device, &first).unwrap();
    assert_revoked(device, file);
}
