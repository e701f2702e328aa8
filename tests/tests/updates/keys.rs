//! Keys that have a passphrase or are in an HSM.

use std::path::Path;
use std::process::Command;

use lull::Toolchain;
use lull::host::debian::Tools;
use lull::host::{files, process};
use lull_system_tests::{assert_contains, fixture, tool};

/// A machine that has SoftHSM, and whose user types what is in the file `secret`.
struct Desk<'a> {
    folder: &'a Path,
    tools: Tools,
}

impl Desk<'_> {
    fn command(&self, mut command: Command, arguments: &str) -> Command {
        command.current_dir(self.folder).args(arguments.split(' '));
        command.env("SOFTHSM2_CONF", "softhsm.conf").env("LULL_PASSPHRASE_FILE", "secret");
        command
    }

    /// The module needs the C library that it came with.
    fn lull(&self, arguments: &str) -> Result<String, String> {
        let libraries =
            self.tools.root().join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH));
        let is_loader = |path: &_| files::name(path).starts_with("ld-linux");
        let mut lull = Command::new(
            files::list(&libraries).into_iter().find(|it| is_loader(it.as_path())).unwrap(),
        );
        lull.arg("--library-path").arg(libraries).arg(tool().get_program());
        process::run(&mut self.command(lull, arguments)).map_err(|error| format!("{error:?}"))
    }

    fn write(&self, name: &str, text: &str) {
        files::write(&self.folder.join(name), text).unwrap();
    }
}

#[test]
#[ignore = "needs --full"]
fn an_owner_with_a_passphrase_certifies_a_key_in_an_hsm_which_signs() {
    let scratch = tempfile::tempdir().unwrap();
    let tools =
        Toolchain::new().unwrap().debian().tools("softhsm", &["softhsm2", "openssl"]).unwrap();
    let desk = Desk { folder: scratch.path(), tools };
    desk.write("softhsm.conf", "directories.tokendir = .\n");
    desk.write("secret", "\u{feff}123456\r\n");
    let module = desk.tools.root().join("usr/lib/softhsm/libsofthsm2.so").display().to_string();
    for (program, arguments) in [
        (
            "softhsm2-util",
            &*format!(
                "--module {module} --init-token --free --label lab --pin 123456 --so-pin 654321"
            ),
        ),
        ("openssl", "genpkey -algorithm ed25519 -aes256 -pass pass:123456 -out theirs.pem"),
    ] {
        process::run(&mut desk.command(desk.tools.command(program), arguments)).unwrap();
    }
    desk.lull("public-key theirs.pem").unwrap();
    let owner = desk.lull("keygen owner.pem --passphrase").unwrap();
    let open = "pkey -in owner.pem -passin pass:123456 -noout";
    process::run(&mut desk.command(desk.tools.command("openssl"), open)).unwrap();

    let uri = format!("pkcs11:token=lab;object=release?module-path={module}");
    let key = desk.lull(&format!("keygen {uri}")).unwrap();
    assert_contains(&desk.lull(&format!("keygen {uri}")).unwrap_err(), "never replaces");
    let certificate =
        desk.lull(&format!("certify {} --serial 3 --signing-key owner.pem", key.trim())).unwrap();
    desk.write("release.txt", &format!("{uri}\n{certificate}"));

    let mut build = tool();
    build.args(["build", "--unsigned", "--efi", "--system"]).arg(fixture("systems/updates.toml"));
    process::run(build.arg("--out").arg(desk.folder)).unwrap();
    let sign = "sign lull.efi --signing-key release.txt";
    assert_contains(&desk.lull(sign).unwrap(), "release key 3");
    let mut bundle = files::read(&desk.folder.join("lull.efi")).unwrap();
    assert_eq!(hex::encode(lull_bundle::verify(&bundle).unwrap().label.signer), owner.trim());

    bundle[8192] ^= 1;
    files::write(&desk.folder.join("lull.efi"), &bundle).unwrap();
    assert_contains(&desk.lull(sign).unwrap_err(), "has been tampered with");
    desk.write("secret", "000000");
    assert_contains(&desk.lull(sign).unwrap_err(), "that PIN");
    assert_contains(&desk.lull("public-key owner.pem").unwrap_err(), "that passphrase");
    assert!(files::read(&desk.folder.join("lull.efi")).unwrap() == bundle);
}
