//! The `[login]` table.

mod cases;
mod common;

use cases::assert_refused;
use common::parse;
use lull_manifest::Password;

const START: &str = "version = 1\n[login]\n";

#[test]
fn a_hash_and_keys_are_read_without_their_comments() {
    for settings in ["salt", "rounds=9000$salt"] {
        let hash = format!("$6${settings}${}", "x".repeat(86));
        let keys = "ssh-keys = ['ssh-ed25519 AAAAC3Nz me@home']";
        let login = parse(format!("{START}password-hash = '{hash}'\n{keys}")).unwrap().login;
        assert!(matches!(login.password, Some(Password::Hash(found)) if found == hash));
        assert_eq!(login.ssh_keys[0].value, "ssh-ed25519 AAAAC3Nz");
    }
}

#[test]
fn what_is_secret_or_would_lock_root_out_is_refused() {
    let both = format!("password-file = 'a'\npassword-hash = '$6$salt${}'", "x".repeat(86));
    let spliced = format!("password-hash = '$6$a:b${}'", "x".repeat(86));
    assert_refused(
        START,
        &[
            ("password = 'hunter2'", "3:1", "unencrypted", "password-file"),
            ("password-hash = 'hunter2'", "3:17", "SHA-512", "openssl passwd -6"),
            ("password-hash = '$6$salt$short'", "3:17", "whole", "openssl passwd -6"),
            (&spliced, "3:17", "SHA-512", "openssl passwd -6"),
            (&both, "3:17", "only one password", "keep"),
            ("ssh-keys = ['-----BEGIN OPENSSH']", "3:13", "public key", "never a private"),
            ("ssh-keys = [\"ssh-rsa AAAA\\nssh-rsa AAAA\"]", "3:13", "one public key", ".pub"),
            ("[linux]\ninitrd = 'mine'", "2:2", "your own `initrd`", "remove"),
        ],
    );
}
