//! Who is let in, and what a relay can do to a handshake.

mod common;

use common::*;
use lull_attestation::Kind as VmKind;
use lull_usb_channel::{Content, Error, SigningKey};
use lull_usb_protocol::{Frame, Kind};

#[test]
fn both_ends_agree_and_the_proxy_learns_who_asks() {
    let (mut tee, mut proxy) = World::new().shake_hands(|frame| frame).unwrap();
    assert_eq!((&*proxy.tee, &*proxy.device, proxy.flags), ("login", "phone", 4));
    let (mut up, mut down) = (Vec::new(), Vec::new());
    tee.seal_data(b"up", &mut up);
    proxy.channel.seal_data(b"down", &mut down);
    assert_eq!(proxy.channel.open(&mut frames(&up)[0]), Ok(Some(Content::Data(b"up"))));
    assert_eq!(tee.open(&mut frames(&down)[0]), Ok(Some(Content::Data(b"down"))));
}

#[test]
fn each_stranger_is_refused_by_name() {
    type Change = fn(&mut World);
    let cases: [(Error, Change); 18] = [
        (Error::UnknownTee, |world| world.subject.name = "other"),
        (Error::UnknownTee, |world| world.subject.measurement[0] ^= 1),
        (Error::UnknownTee, |world| world.subject.kind = VmKind::Pal),
        (Error::UnknownTee, |world| world.system.hypervisor[0] ^= 1),
        (Error::UnknownTee, |world| world.system.manifest[0] ^= 1),
        (Error::UnknownTee, |world| world.system.security_version -= 1),
        (Error::UnknownDevice, |world| world.device = STRANGER),
        (Error::WeakDevice, |world| world.system.flags |= 1),
        (Error::WeakDevice, |world| world.system.flags |= 1 << 31),
        (Error::StaleToken, |world| world.is_asked_by_linux = true),
        (Error::RevokedProxy, |world| drop(world.allowed.0.pop())),
        (Error::FalseProxy, |world| world.proxy.key = key(STRANGER)),
        (Error::UncertifiedProxy, |world| world.verifier = key(STRANGER)),
        (Error::UncertifiedProxy, |world| world.proxy.certificate.name.push('2')),
        (Error::UncertifiedProxy, |world| world.proxy.certificate.key = key(STRANGER).public_key()),
        (Error::UncertifiedProxy, |world| {
            world.proxy.certificate = certificate(&key(STRANGER), VERIFIER);
        }),
        (Error::UncertifiedProxy, |world| {
            world.proxy.certificate = certificate(&SigningKey::development(), VERIFIER);
        }),
        (Error::UncertifiedProxy, |world| {
            let appointment = world.proxy.certificate.appointment.clone();
            world.proxy.certificate = certificate(&key(SIGNER), STRANGER);
            world.proxy.certificate.appointment = appointment;
        }),
    ];
    for (index, (error, change)) in cases.into_iter().enumerate() {
        let mut world = World::new();
        change(&mut world);
        assert_eq!(world.shake_hands(|frame| frame).err(), Some(error), "case {index}");
    }
}

#[test]
fn the_development_key_speaks_only_for_development_bundles() {
    let certificate = certificate(&SigningKey::development(), VERIFIER);
    assert_eq!(certificate.check(&[0; 32]), Ok(()));
    assert_eq!(World::new().proxy.certificate.check(&[0; 32]), Err(Error::UncertifiedProxy));
}

#[test]
fn an_appointment_for_one_device_is_void_on_any_other_and_from_any_other_signer() {
    use common::{DEVICE, PROXY};
    use lull_usb_channel::{Appointment, Certificate};

    let refused = Some(Error::UncertifiedProxy);
    for (signer, device, error) in
        [(SIGNER, DEVICE, None), (SIGNER, STRANGER, refused), (STRANGER, DEVICE, refused)]
    {
        let (mut world, verifier) = (World::new(), key(VERIFIER));
        let appointment =
            Appointment::for_device(&key(signer), verifier.public_key(), &key(device).public_key());
        world.proxy.certificate =
            Certificate::new(&verifier, appointment, "desk", key(PROXY).public_key());
        assert_eq!(world.shake_hands(|frame| frame).err(), error);
    }
}

#[test]
fn no_frame_of_an_earlier_handshake_serves_again() {
    let (world, mut earlier) = (World::new(), Vec::new());
    let keep = |frame: Frame| {
        earlier.push(frame.clone());
        frame
    };
    world.shake_hands(keep).unwrap();
    let errors = [Error::StaleToken, Error::StaleToken, Error::NotEndorsed, Error::FalseProxy];
    for (old, error) in earlier.iter().zip(errors) {
        let swap = |frame: Frame| if frame.kind == old.kind { old.clone() } else { frame };
        assert_eq!(world.shake_hands(swap).err(), Some(error), "{:?}", old.kind);
    }
}

#[test]
fn no_changed_frame_gives_a_channel() {
    let (world, mut random) = (World::new(), fastrand::Rng::with_seed(1));
    for kind in [Kind::Greeting, Kind::Offer, Kind::Endorsement, Kind::Acceptance] {
        for _ in 0..100 {
            let damage = |mut frame: Frame| {
                let at = random.usize(..frame.body.len());
                match random.u8(..8) {
                    _ if frame.kind != kind => {}
                    0 => frame.body.truncate(at),
                    1 => frame.body.push(0),
                    _ => frame.body[at] ^= 1 << random.u8(..8),
                }
                frame
            };
            assert!(world.shake_hands(damage).is_err(), "{kind:?}");
        }
    }
}

#[test]
fn a_later_version_is_told_from_damage() {
    let later = |frame: Frame| Frame { body: vec![2, 0xff], ..frame };
    assert_eq!(World::new().shake_hands(later).err(), Some(Error::Version));
}
