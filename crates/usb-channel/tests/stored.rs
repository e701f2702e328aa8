//! The files of proxies and verifiers.

mod common;

use common::*;
use lull_usb_channel::allowed::{Allowed, HEADING, ListError};
use lull_usb_channel::{Appointment, Certificate, FormatError, Stored, files};

const APPOINTMENT: &str = include_str!("fixtures/appointment-1.pem");
const CERTIFICATE: &str = include_str!("fixtures/certificate-1.pem");
const ALLOWED: &str = include_str!("fixtures/allowed-1.txt");

fn as_saved(text: &str) -> String {
    format!("# Ours\n\n{text}").replace('\n', "\r\n")
}

#[test]
fn format_1_still_reads_and_is_still_written() {
    let World { proxy, allowed, system, .. } = World::new();
    let certificate = Certificate::from_pem(&as_saved(CERTIFICATE)).unwrap();
    assert_eq!(certificate.check(&system.signer), Ok(()));
    assert_eq!(Appointment::from_pem(&as_saved(APPOINTMENT)), Ok(certificate.appointment));
    assert_eq!(Allowed::parse(&as_saved(ALLOWED)).as_ref(), Ok(&allowed));

    assert_eq!(proxy.certificate.to_pem(), CERTIFICATE);
    assert_eq!(proxy.certificate.appointment.to_pem(), APPOINTMENT);
    let lines: String = allowed.0.iter().map(|entry| format!("{entry}\n")).collect();
    assert_eq!(format!("{HEADING}\n{lines}"), ALLOWED);
}

#[test]
fn each_wrong_certificate_is_told_apart() {
    let missing = FormatError::Missing(Certificate::LABEL);
    assert_eq!(Certificate::from_pem(APPOINTMENT), Err(missing));
    assert_eq!(Certificate::from_pem(&CERTIFICATE[..200]), Err(missing));
    let later = format!("-----BEGIN {0}-----\nAg==\n-----END {0}-----", Certificate::LABEL);
    assert_eq!(Certificate::from_pem(&later), Err(FormatError::Format(2)));
}

#[test]
fn a_mistake_in_a_list_is_given_with_its_line() {
    assert_eq!(Allowed::parse(""), Err(ListError::Heading));
    assert_eq!(Allowed::parse("lull-usb-allowed 2\nnew"), Err(ListError::Format));
    let key = "ab".repeat(32);
    for (line, expected) in [
        (format!("devise a {key}"), "`device`, `tee` or `proxy`"),
        (format!("device a {key} weak"), "a flag that `verify --tolerate` takes"),
        (format!("device a\x1b {key}"), "a name"),
        (format!("proxy a {key}0"), "64 hex digits"),
        (format!("tee a {key}"), "MEASUREMENT"),
    ] {
        let error = Allowed::parse(&format!("{HEADING}\n\n{line}")).unwrap_err().to_string();
        assert!(error.contains("line 3") && error.contains(expected), "{error}");
    }
}

#[test]
fn no_damaged_file_panics_or_passes_for_another_certificate() {
    let (world, mut random) = (World::new(), fastrand::Rng::with_seed(1));
    let mut damage = |text: &str| {
        let (mut text, at) = (text.to_owned(), random.usize(..text.len()));
        let new = if random.bool() { random.alphanumeric() } else { random.char(..) };
        text.replace_range(at..=at, &new.to_string());
        text
    };
    for _ in 0..1000 {
        if let Ok(read) = Certificate::from_pem(&damage(CERTIFICATE)) {
            assert_eq!(read.check(&world.system.signer).is_ok(), read == world.proxy.certificate);
        }
        assert!(Allowed::parse(&damage(ALLOWED)).map_or(0, |list| list.0.len()) <= 3);
    }
}

#[test]
fn a_files_error_names_it_and_an_endless_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("key.pem");
    assert!(files::key(&path).unwrap_err().to_string().contains("key.pem\" cannot be read"));
    std::fs::write(&path, CERTIFICATE).unwrap();
    assert!(files::key(&path).unwrap_err().to_string().contains("BEGIN PRIVATE KEY"));
    assert!(files::allowed("/dev/zero".as_ref()).unwrap_err().to_string().contains("1 MiB"));
}
