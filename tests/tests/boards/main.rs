//! Real machines, as near as one gets without them, and the tool that ships Lull.

mod any_machine;
mod card;
mod efi;
mod every_tree;
mod fastboot;
mod firmware;
mod hikey_images;
mod otp;
mod pi_device;
mod pi_images;
mod radios;
mod raspi4b;
mod shipping;
mod trees;
mod updates;

use lull::Toolchain;
use lull::build::image::fat;
use lull::build::image::login::PASSWORD_FILE;
use lull::emulate::qemu::{Guest, Options};
use lull_system_tests::{PATIENCE, fixture, system, tool};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// A quick system for any board, with one TEE and `tests/scripts` in `/host`.
fn small_system() -> Options {
    Options { add: vec![fixture("scripts")], ..system("echo") }
}

/// Runs `image` with `arguments` into a new folder.
fn image(arguments: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::Builder::new().prefix("my @@ images").tempdir().unwrap();
    succeeds(tool().arg("image").args(arguments).arg("--out").arg(folder.path()));
    folder
}

/// Logs in with the password that `image` left in `folder`, once the console shows `prompt`.
fn log_in(guest: &mut Guest, folder: &Path, prompt: &str) {
    guest.wait_for_console("lull login: ", PATIENCE).unwrap();
    assert!(!guest.console().contains("root@lull"));
    guest.type_text("root\n").unwrap();
    guest.wait_for_console(prompt, PATIENCE).unwrap();
    guest.type_text(std::fs::read(folder.join(PASSWORD_FILE)).unwrap()).unwrap();
    guest.wait_for_console("root@lull", PATIENCE).unwrap();
}

/// A FAT volume at some offset of a file.
struct Volume(PathBuf, u64);

impl Volume {
    fn mcopy(&self, from: &Path, to: &Path) {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(&self.0, folder.path().join("image")).unwrap();
        let mut mcopy = fat::command(&Toolchain::new().unwrap(), "bin/mcopy").unwrap();
        mcopy.current_dir(&folder).args(["-o", "-i", &format!("image@@{}", self.1)]);
        succeeds(mcopy.args([from, to]));
    }

    fn read(&self, name: &str) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        self.mcopy(format!("::{name}").as_ref(), &folder.path().join("file"));
        std::fs::read(folder.path().join("file")).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        self.mcopy(file.path(), format!("::{name}").as_ref());
    }
}

/// Runs a command that must succeed, and returns all that it printed.
#[track_caller]
fn succeeds(command: &mut Command) -> String {
    ends(command, true)
}

/// Runs a command that must fail, and returns all that it printed.
#[track_caller]
fn fails(command: &mut Command) -> String {
    ends(command, false)
}

#[track_caller]
fn ends(command: &mut Command, success: bool) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
    assert_eq!(status.success(), success, "{command:?}\n{printed}");
    printed
}
