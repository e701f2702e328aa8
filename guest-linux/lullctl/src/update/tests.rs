use std::fs;

use lull_bundle::{Contents, SigningKey, trial};

use super::*;

const OWNER: u8 = 1;

fn image() -> Vec<u8> {
    let mut image = vec![0; 4096];
    image[17] = 0x10;
    image[56..60].copy_from_slice(b"ARM\x64");
    image
}

fn bundle(seed: u8, change: impl FnOnce(&mut Contents)) -> Vec<u8> {
    let mut contents = Contents {
        runtime: b"runtime",
        kernel: image().leak(),
        initrd: b"",
        cmdline: ON_CARD,
        small_pages: false,
        tees: Vec::new(),
        devices: Default::default(),
        manifest: b"",
        security_version: 5,
        board: Some("rpi4"),
        trial: Default::default(),
    };
    change(&mut contents);
    lull_bundle::write_signed(&image(), &contents, &SigningKey::from_seed(&[seed; 32])).unwrap()
}

fn version(number: u64) -> (Vec<u8>, Label) {
    let bytes = bundle(OWNER, |it| it.security_version = number);
    let label = lull_bundle::label(&bytes).unwrap();
    (bytes, label)
}

#[test]
fn a_bundle_that_does_not_suit_the_device_is_refused_by_name() {
    let (same, Label { id, signer, rank, .. }) = version(5);
    let (board, confirmed, trial, vault) = ("rpi4".into(), None, None, None);
    let boot = Boot { id, signer, board, rank, confirmed, trial, vault };
    let rotated = Boot { confirmed: Some(Rank { serial: 1, version: 0 }), ..boot.clone() };
    assert!(check(&same, &boot, ON_CARD).is_ok());
    for (bytes, boot, words) in [
        (bundle(2, |_| ()), &boot, "signer"),
        (bundle(OWNER, |it| it.board = Some("hikey")), &boot, "is for hikey"),
        (bundle(OWNER, |it| it.cmdline = ""), &boot, "would not find this device's data"),
        (version(4).0, &boot, "downgrade"),
        (version(9).0, &rotated, "revoked"),
        (same[..same.len() - 1].into(), &boot, "truncated"),
        (b"text".into(), &boot, "not a Lull bundle"),
    ] {
        let refusal = check(&bytes, boot, ON_CARD).unwrap_err().to_string();
        assert!(refusal.contains(words), "{words}: {refusal}");
    }
}

#[test]
fn an_update_replaces_the_permanent_bundle_only_once_it_runs() {
    let default = "EFI/BOOT/BOOTAA64.EFI";
    for names in [&["lull.img"][..], &[default], &["EFI/lull/lull.efi", default]] {
        let root = tempfile::tempdir().unwrap();
        let [(old, _), (new, running), (newer, other)] = [5, 6, 7].map(version);
        let paths = Vec::from_iter(names.iter().map(|name| root.path().join(name)));
        for path in &paths {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, &old).unwrap();
        }
        let all_hold = |bytes: &[u8]| paths.iter().all(|path| fs::read(path).unwrap() == bytes);
        let medium = Medium::at(root.path()).unwrap();
        assert!(medium.install(&version(4).0, &version(4).1).is_err() && !medium.is_due());
        medium.install(&newer, &other).unwrap();
        assert!(medium.make_permanent(&running.id).is_err());
        medium.install(&new, &running).unwrap();
        assert!(all_hold(&old) && medium.is_due() && medium.update() == Some(running));

        for _twice in 0..2 {
            medium.make_permanent(&running.id).unwrap();
            assert!(all_hold(&new) && medium.update().is_none());
        }
    }
}

#[test]
fn a_ticket_is_as_it_ever_was() {
    let start = "# GRUB Environment Block\nlull_trial=1\n";
    assert_eq!(trial::ticket(true), format!("{start:#<1024}").as_bytes());
}
