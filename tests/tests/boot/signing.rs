//! Keys and saved bundles, as a user handles them.

use lull_system_tests::{assert_contains, tool};
use std::fs;
use std::path::Path;

const MANIFEST: &str = "version = 1
[boot]
signing-key = \"signing-key.pem\"
security-version = 3
[tee.echo]
builtin = \"echo\"
";

/// Runs the tool in `folder`. Returns its output if it succeeds, and otherwise its errors.
fn run(folder: &Path, arguments: &str) -> Result<String, String> {
    let output = tool().current_dir(folder).args(arguments.split(' ')).output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

#[test]
fn a_new_key_signs_what_check_shows_and_saves() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments| run(folder.path(), arguments);
    fs::write(folder.path().join("lull.toml"), MANIFEST).unwrap();
    let missing = run("check lull.toml").unwrap_err();
    assert_contains(&missing, "signing-key.pem\" does not exist");
    assert_contains(&missing, "lull.toml:3");

    let signer = run("keygen").unwrap();
    assert_contains(&run("keygen").unwrap_err(), "never replaces");
    assert_contains(&run("keygen development").unwrap_err(), "the published key");
    let shown = run("check lull.toml --save-bundle lull.img").unwrap();
    assert_contains(&shown, &format!("Signer: {signer}Security version: 3\n"));
    assert_contains(&shown, &hex::encode(lull_bundle::sha256(MANIFEST.as_bytes())));
    let mut bundle = fs::read(folder.path().join("lull.img")).unwrap();
    let measured = lull_bundle::verify(&bundle).unwrap().measurements;
    assert_contains(&shown, &hex::encode(measured.vms[1]));

    let other = run("keygen other.pem").unwrap();
    let again = run("check lull.toml --signing-key other.pem").unwrap();
    assert_eq!(again, shown.replace(&signer, &other), "only the signer may differ");
    let published = run("check lull.toml --signing-key development").unwrap();
    assert_contains(&published, "Signer: the development key");
    for command in ["qemu", "check", "image --board rpi4 --out ."] {
        let refusal = self::run(folder.path(), &format!("{command} --signing-key lull.toml"));
        assert_contains(&refusal.unwrap_err(), "is not a private key");
    }

    let boot = "qemu --timeout 600 --run true --bundle lull.img";
    assert_contains(&run(boot).unwrap_err(), "cannot take commands");
    for (length, reason) in [
        (bundle.len() / 2, "boot failed: the bundle is truncated"),
        (5000, "it ends inside the loader"),
        (10, "not a Lull bundle"),
    ] {
        bundle.truncate(length);
        fs::write(folder.path().join("lull.img"), &bundle).unwrap();
        assert_contains(&run(boot).unwrap_err(), reason);
    }
}
