//! Debian's EDK2 with Secure Boot on. Its "snakeoil" test key stands for the user's.

use super::{Device, await_text};
use lull::Toolchain;
use lull::build::{firmware, secure_boot};
use lull::host::{files, process};
use lull_bundle::{Bundle, SigningKey};
use lull_system_tests::assert_contains;

const FIRMWARE_REFUSES: &str = "Access Denied";

#[test]
#[ignore = "needs --full"]
fn the_firmware_refuses_a_changed_loader() {
    let (toolchain, keys) = (Toolchain::new().unwrap(), tempfile::tempdir().unwrap());
    let share = firmware::packaged(&toolchain, "qemu-efi-aarch64", "usr/share").unwrap();
    let snakeoil = share.join("qemu-efi-aarch64/PkKek-1-snakeoil");
    let (key, certificate) = (keys.path().join("db.key"), snakeoil.with_extension("pem"));
    let mut openssl = toolchain.debian().tools("openssl", &["openssl"]).unwrap().command("openssl");
    openssl.args(["pkey", "-passin", "pass:snakeoil", "-in"]).arg(snakeoil.with_extension("key"));
    process::run(openssl.arg("-out").arg(&key)).unwrap();

    let device = Device::new(&format!(
        "secure-boot-key = {key:?}\nsecure-boot-certificate = {certificate:?}"
    ));
    let (unsigned, signed) = (&device.system.kernel, device.file("next.efi"));
    files::copy(unsigned, &signed).unwrap();
    secure_boot::sign(&toolchain, &signed, &key, &certificate).unwrap();
    files::copy(&share.join("AAVMF/AAVMF_VARS.snakeoil.fd"), &device.file("variables")).unwrap();
    let code = share.join("AAVMF/AAVMF_CODE.snakeoil.fd");
    let secure =
        ["-bios", code.to_str().unwrap(), "-drive", "if=pflash,index=1,format=raw,file=variables"];

    let bundle = device.bundle();
    await_text(&mut device.start(&bundle, Some(&signed), &secure), "ready\n");

    // Without Secure Boot this would start: its loader trusts the key that it is signed with.
    let (loader, contents) =
        (Bundle::loader(&bundle).unwrap(), Bundle::parse(&bundle).unwrap().contents);
    let forged =
        lull_bundle::write_signed(&loader, &contents, &SigningKey::from_seed(&[7; 32])).unwrap();
    let forged = [&forged, &bundle[forged.len()..]].concat();
    lull_bundle::verify(&forged).unwrap();
    let mut guest = device.start(&forged, Some(&signed), &secure);
    await_text(&mut guest, FIRMWARE_REFUSES);
    let console = guest.console();
    assert!(!console.contains("lull: "), "{console}");
    drop(guest);

    let mut guest = device.start(&bundle, Some(unsigned), &secure);
    await_text(&mut guest, "is refused by Secure Boot");
    assert_contains(&guest.console(), "lull: boot failed: no next loader");
}
