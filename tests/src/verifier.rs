//! Checks a machine's tokens with `cargo xtask verify`.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::{Machine, tool};

/// The nonce that [`token`] sends.
pub const NONCE: &str = "00112233445566778899aabbccddeeff";

/// A server that has recorded a device's key, and has the bundle that it should run.
pub struct Verifier {
    folder: TempDir,
}

impl Verifier {
    /// One that trusts `machine` as it is now.
    pub fn of(machine: &mut Machine) -> Self {
        let verifier = Self { folder: tempfile::tempdir().unwrap() };
        verifier.keep("device.pem", machine.ok("lullctl public-key"));
        verifier.expect_bundle_of(machine);
        verifier
    }

    /// Follows an update.
    pub fn expect_bundle_of(&self, machine: &Machine) {
        fs::copy(machine.guest.system().bundle_file().unwrap(), self.path("bundle")).unwrap();
    }

    /// Writes a file that arguments can name.
    pub fn keep(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs `verify` with further `arguments`, expects `status`, and returns the report.
    #[track_caller]
    pub fn verify(&self, token: &[u8], nonce: &str, arguments: &[&str], status: i32) -> String {
        self.keep("token", token);
        let mut verify = tool();
        verify.args(["verify", "token", "--key", "device.pem", "--bundle", "bundle"]);
        verify.args(["--nonce", nonce]).args(arguments).current_dir(&self.folder);
        let output = verify.output().unwrap();
        let report = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{report}");
        report
    }
}

/// What `lullctl COMMAND --nonce` writes for [`NONCE`].
#[track_caller]
pub fn token(machine: &mut Machine, command: &str) -> Vec<u8> {
    let output = machine.run(&format!("lullctl {command} --nonce {NONCE}"));
    assert_eq!(output.status, 0, "{output:?}");
    output.stdout
}
