//! The secret's file, and what a boot makes of it.

use lull_keys::device_file::{DeviceFile, Error, blank};
use lull_keys::sources::{ON_CARD, ON_EMMC, Offer, Origin, PUBLISHED_SECRET};
use lull_keys::{DEVELOPMENT_SECRET, data_owner};

const VERSION_1: &[u8; 1024] = include_bytes!("fixtures/device-1.bin");
const BARE: Offer = Offer { hardware: None, file: None, entropy: &[], cmdline: "" };
const SEEDED: Offer = Offer { entropy: b"sixteen or more bytes", ..BARE };

fn file() -> DeviceFile {
    DeviceFile::parse(VERSION_1).unwrap().unwrap()
}

#[test]
fn version_1_opens_and_keeps_its_owner() {
    let from = |first| std::array::from_fn(|index| first + index as u8);
    assert_eq!(file(), DeviceFile { secret: from(0), seed: from(32), is_for_qemu: false });
    assert_eq!(&file().to_bytes(), VERSION_1);
    let owner = data_owner(&file().secret, &[7; 32]).map(|byte| format!("{byte:02x}")).concat();
    assert_eq!(owner, "ae351863770075250a1f3f0b18e69b8455e0852cab1c8c4b8baa3cea080d69bf");
}

#[test]
fn a_damaged_file_is_neither_blank_nor_another_secret() {
    assert_eq!(DeviceFile::parse(&blank()), Ok(None));
    for offset in 0..512 {
        for value in [!VERSION_1[offset], b'-', b'q'] {
            let mut bytes = *VERSION_1;
            bytes[offset] = value;
            assert!(bytes == *VERSION_1 || DeviceFile::parse(&bytes).is_err(), "{offset}");
        }
        assert_eq!(DeviceFile::parse(&VERSION_1[..offset]), Err(Error::Damaged));
    }
    assert_eq!(DeviceFile::parse(&[0; 1024]), Err(Error::Damaged));
    assert_eq!(DeviceFile::parse(b"lull-device 2\n"), Err(Error::Newer));
}

#[test]
fn hardware_comes_before_the_medium_and_the_published_secret_only_by_name() {
    let file = file();
    let chosen = |offer: Offer| offer.choose().map(|choice| (choice.origin, choice.secret));
    let on_card = Offer { file: Some(&file), cmdline: ON_CARD, ..SEEDED };
    assert_eq!(chosen(on_card), Some((Origin::Medium, file.secret)));
    let with_both = Offer { hardware: Some([9; 32]), ..on_card };
    assert_eq!(chosen(with_both), Some((Origin::Hardware, [9; 32])));
    for named in [
        Offer { cmdline: PUBLISHED_SECRET, ..with_both },
        Offer { hardware: Some(DEVELOPMENT_SECRET), ..BARE },
    ] {
        assert_eq!(chosen(named), Some((Origin::Published, DEVELOPMENT_SECRET)));
    }

    let [one, other] = [SEEDED, Offer { entropy: &[3; 16], ..BARE }].map(|o| chosen(o).unwrap());
    assert_eq!([one.0, other.0], [Origin::ThisBoot; 2]);
    assert_ne!(one.1, other.1);
}

#[test]
fn no_boot_has_entropy_that_could_be_guessed_or_repeat() {
    let (file, erased) = (file(), DeviceFile { seed: [0xff; 32], ..file() });
    let renewed = Offer { file: Some(&file), cmdline: ON_EMMC, ..BARE };
    for offer in [
        BARE,
        Offer { entropy: &[1; 15], ..BARE },
        Offer { hardware: Some([9; 32]), ..BARE },
        Offer { cmdline: ON_CARD, ..renewed },
        Offer { file: Some(&erased), ..renewed },
        Offer { file: None, ..renewed },
    ] {
        assert_eq!(offer.choose(), None);
    }
    assert_eq!(Offer { cmdline: PUBLISHED_SECRET, ..BARE }.choose().unwrap().entropy, None);

    let next = DeviceFile { seed: file.secret, ..file.clone() };
    let [first, second] = [renewed, Offer { file: Some(&next), ..renewed }];
    let [first, second] = [first, second].map(|offer| offer.choose().unwrap());
    assert_eq!(first.secret, second.secret);
    assert_ne!(first.entropy.unwrap(), second.entropy.unwrap());
}
