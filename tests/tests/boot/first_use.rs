//! What a newcomer gets with no flag: keys of their own, and a device that keeps what they make.

use lull_system_tests::{assert_contains, tool};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use tempfile::NamedTempFile;

/// The tool, for a user whose data is in `home`.
fn tool_of(home: &Path, arguments: &str) -> Command {
    let mut command = tool();
    command.env("XDG_DATA_HOME", home).current_dir(home).args(arguments.split_whitespace());
    command
}

/// An interactive `qemu` at its prompt.
struct Shell {
    child: Child,
    screen: BufReader<ChildStdout>,
    notes: NamedTempFile,
    boot: String,
}

impl Shell {
    fn open(home: &Path, flags: &str) -> Self {
        let notes = NamedTempFile::new().unwrap();
        let mut qemu = tool_of(home, &format!("qemu --timeout 900 {flags}"));
        qemu.stderr(File::create(&notes).unwrap());
        let mut child = qemu.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let screen = BufReader::new(child.stdout.take().unwrap());
        let mut shell = Self { child, screen, notes, boot: String::new() };
        let mut shown = Vec::new();
        while !shell.boot.contains("root@") {
            let length = shell.screen.read_until(b'#', &mut shown).unwrap();
            assert_ne!(length, 0, "{}\n{}", shell.boot, shell.notes());
            shell.boot = String::from_utf8_lossy(&shown).into_owned();
        }
        shell
    }

    /// What the tool has said itself.
    fn notes(&self) -> String {
        fs::read_to_string(&self.notes).unwrap()
    }

    /// Types `commands`, powers off, and returns what the screen showed meanwhile.
    fn finish(mut self, commands: &str) -> String {
        writeln!(self.child.stdin.as_mut().unwrap(), "{commands}; poweroff").unwrap();
        let mut shown = Vec::new();
        std::io::copy(&mut self.screen, &mut shown).unwrap();
        assert!(self.child.wait().unwrap().success(), "{}", self.notes());
        String::from_utf8_lossy(&shown).into_owned()
    }
}

fn ssh_key(shown: &str) -> Option<&str> {
    shown.lines().find_map(|line| line.strip_prefix("ssh-ed25519 ")?.split(' ').next())
}

#[test]
fn the_default_system_gives_a_root_shell_on_a_device_that_is_kept() {
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    let first = Shell::open(home, "");
    assert_contains(&first.notes(), home.join("lull/signing-key.pem").to_str().unwrap());
    assert!(!first.boot.contains("lull: warning"), "{}", first.boot);
    let made =
        first.finish("echo $(id -un)-$((6 * 7)) | lullctl call echo; lullctl key create mine");
    assert_contains(&made, "root-42");
    assert!(ssh_key(&made).is_some() && !made.contains("warning"), "{made}");

    let again = Shell::open(home, "");
    assert!(!again.notes().contains("Back them up"), "{}", again.notes());
    assert_eq!(ssh_key(&again.finish("lullctl key public mine")), ssh_key(&made));

    let mistyped = "qemu --timeout 900 --state lull/devices/default --signing-key development";
    let refusal = tool_of(home, mistyped).output().unwrap();
    assert!(!refusal.status.success() && refusal.stdout.is_empty());
    assert_contains(&String::from_utf8_lossy(&refusal.stderr), "would not open");
}

#[test]
#[ignore = "needs --full"]
fn a_second_shell_a_fresh_one_and_a_command_each_get_another_device() {
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    let device_key = |shown: &str| {
        let (_, rest) = shown.split_once("-----BEGIN PUBLIC KEY-----").expect(shown);
        rest.split_whitespace().next().unwrap().to_owned()
    };
    let key_of = |shell: Shell| device_key(&shell.finish("lullctl public-key"));
    let key_under_run = |flags: &str| {
        let mut qemu = tool_of(home, &format!("qemu --timeout 900 {flags} --run"));
        device_key(&String::from_utf8_lossy(
            &qemu.arg("lullctl public-key").output().unwrap().stdout,
        ))
    };

    let (first, second) = (Shell::open(home, ""), Shell::open(home, ""));
    assert_contains(&second.notes(), "is running, so this is another");
    let mut keys = vec![key_of(second), key_of(first), key_of(Shell::open(home, "--fresh"))];
    assert_eq!(key_under_run("--state lull/devices/default"), keys[1]);
    keys.extend([key_under_run(""), key_under_run("")]);
    assert_eq!(keys.iter().collect::<std::collections::BTreeSet<_>>().len(), 5, "{keys:?}");
}
