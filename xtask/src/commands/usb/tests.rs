//! The commands that edit a verifier's folder.

use clap::Parser;
use lull_usb_channel::allowed::Entry;
use lull_usb_channel::files as read;
use lull_usb_verifier::{ALLOWED, APPOINTMENT, KEY};
use miette::IntoDiagnostic;

use super::*;
use crate::host::files;

/// Without the flag, it would use the keys of whoever runs the tests.
const INIT: &str = "init DIR --signing-key development";

#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    usb: Usb,
}

/// `DIR` stands for `folder`, and `KEY` for a key in hex.
fn run(folder: &Path, line: &str) -> Result<()> {
    let line = line.replace("KEY", &"ab".repeat(32));
    let words = line.split(' ').map(|word| word.replace("DIR", folder.to_str().unwrap()));
    Cli::try_parse_from(["usb".into()].into_iter().chain(words)).into_diagnostic()?.usb.run()
}

#[test]
fn edits_keep_the_key_the_other_entries_and_the_comments() {
    let root = tempfile::tempdir().unwrap();
    let folder = &root.path().join("new");
    run(folder, INIT).unwrap();
    let (list, key) = (folder.join(ALLOWED), files::read(&folder.join(KEY)).unwrap());
    files::write(&list, "\u{feff}lull-usb-allowed 1\r\n# Ours").unwrap();
    for line in [
        "allow-device DIR a --key KEY --tolerate weak-seed",
        "allow-device DIR a --key KEY --tolerate unconfined-dma,no-counters",
        "certify DIR a --key KEY",
        INIT,
        "revoke DIR proxy a",
    ] {
        run(folder, line).unwrap();
    }
    let device = Entry::Device { name: "a".into(), key: [0xab; 32], tolerated: 0b10100 };
    assert_eq!(read::allowed(&list).unwrap().0, [device]);
    assert!(files::read_text(&list).unwrap().contains("# Ours\n"));
    assert_eq!(files::read(&folder.join(KEY)).unwrap(), key);
}

#[test]
fn each_mistake_is_named_and_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), INIT).unwrap();
    for (line, cause) in [
        ("certify DIR/none a --key KEY", "not a verifier's folder"),
        ("certify DIR a\nproxy --key KEY", "not a valid name"),
        ("certify DIR a --key DIR/key.pem", "no Ed25519 public key"),
        (&format!("certify DIR a --key {}", "0".repeat(64)), "no Ed25519 public key"),
        ("allow-device DIR a --key KEY --tolerate all", "unconfined-dma"),
        ("allow-tee DIR a --bundle DIR/allowed.txt", "cannot use the bundle"),
        ("revoke DIR tee a", "lists no tee"),
        ("serve DIR/none", "cannot be read"),
        ("desk DIR", "cannot reach a proxy"),
    ] {
        let error = run(folder.path(), line).unwrap_err().to_string();
        assert!(error.contains(cause), "{line}: {error}");
    }
    assert_eq!(read::allowed(&folder.path().join(ALLOWED)).unwrap().0, []);
}

#[test]
fn a_newer_releases_files_are_never_overwritten() {
    let label = lull_usb_channel::Appointment::LABEL;
    let appointment = format!("-----BEGIN {label}-----\nAgA=\n-----END {label}-----\n");
    for (name, newer) in [(APPOINTMENT, &*appointment), (ALLOWED, "lull-usb-allowed 2\n")] {
        let folder = tempfile::tempdir().unwrap();
        run(folder.path(), INIT).unwrap();
        files::write(&folder.path().join(name), newer).unwrap();
        for line in [INIT, "certify DIR a --key KEY"] {
            let error = run(folder.path(), line).unwrap_err().to_string();
            assert!(error.contains(name), "{line}: {error}");
            assert_eq!(files::read_text(&folder.path().join(name)).unwrap(), newer);
        }
    }
}

#[test]
fn the_desk_can_type_all_of_ascii() {
    let strokes = keystrokes(&String::from_iter(' '..='~')).unwrap();
    let distinct: std::collections::BTreeSet<_> = strokes.iter().map(ToString::to_string).collect();
    assert_eq!(distinct.len(), 95);
    assert!(keystrokes("é").is_err());
}
