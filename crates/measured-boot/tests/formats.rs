//! The system's events, the log and the digest of an image.

use lull_abi::{MAX_TEES, Measurements, Name};
use lull_measured_boot::{Event, LOG_ROOM, Log, digest_of, image_digest, system_events};

fn system(linux: u8) -> Measurements {
    let mut vms = [[4; 32]; _];
    vms[0] = [linux; 32];
    Measurements {
        signer: [1; 32],
        security_version: 7,
        hypervisor: [2; 32],
        manifest: [3; 32],
        vms,
    }
}

#[test]
fn the_events_that_users_keys_are_bound_to_stay_as_they_are() {
    let line = |pcr: u8, words: &str, digest: &str| {
        (pcr, digest_of(&[format!("lull {words}{}", digest.repeat(32)).as_bytes()]))
    };
    let mut expected = vec![
        line(0, "hypervisor ", "02"),
        line(1, "manifest ", "03"),
        line(1, "security-version 7", ""),
        line(2, "vm tpm ", "04"),
        line(7, "signer ", "01"),
        line(7, "flags 0x14", ""),
    ];
    let events = |linux| {
        let events = system_events(&system(linux), ["tpm"].into_iter(), 0x94);
        events.iter().map(|event| (event.pcr, event.digest())).collect::<Vec<_>>()
    };
    assert_eq!(events(0), expected);
    expected.extend((0..8).map(|pcr| (pcr, digest_of(&[&[0; 4]]))));
    expected.push(line(4, "linux ", "05"));
    assert_eq!(events(5), expected);
}

#[test]
fn the_largest_system_fits_and_a_full_log_gets_no_gap() {
    let (name, mut room) = ("n".repeat(Name::MAX_LEN), [0; LOG_ROOM]);
    let mut log = Log::new(&mut room);
    let system = Measurements { security_version: u64::MAX, ..system(5) };
    for event in system_events(&system, [name.as_str(); MAX_TEES].into_iter(), u32::MAX) {
        event.log(&mut log);
    }
    assert!(!log.is_truncated());
    let event = Event { pcr: 8, kind: 13, digest: [0; 32], data: &[] };
    assert!(!log.append(&Event { data: &[&[0; LOG_ROOM]], ..event }) && !log.append(&event));
    assert!(log.last_entry().ends_with(b"0505"));
}

#[test]
fn only_signing_leaves_an_images_digest_as_it_is() {
    let mut file = vec![0; 1024];
    let mut set = |at: usize, bytes: &[u8]| file[at..][..bytes.len()].copy_from_slice(bytes);
    set(0, b"MZ");
    set(0x3c, &[0x40]);
    set(0x40, b"PE");
    set(0x58, &[0x0b, 2]);
    set(0xc4, &[16]);
    let digest = image_digest(&file).unwrap();
    let (checksum, certificates) = (0x98..0x9c, 0xe8..0xf0);
    for at in (0..file.len()).filter(|at| !checksum.contains(at) && !certificates.contains(at)) {
        let mut changed = file.clone();
        changed[at] ^= 1;
        assert_ne!(image_digest(&changed), Some(digest), "{at}");
    }
    let mut signed = [&file[..], &[9; 16]].concat();
    signed[checksum].fill(5);
    signed[certificates].copy_from_slice(&[0, 4, 0, 0, 16, 0, 0, 0]);
    assert_eq!(image_digest(&signed), Some(digest));

    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let mut damaged = signed[..random.usize(1..300)].to_vec();
        let at = random.usize(..damaged.len());
        damaged[at] = random.u8(..);
        assert_ne!(image_digest(&damaged), Some(digest));
    }
}
