//! The `[login]` table. The manifest goes into the bundle as it is, so this holds nothing secret,
//! and no error here quotes a value.

use crate::error::{Error, Located};
use crate::linux::Linux;
use crate::value::Value;
use std::path::PathBuf;

/// The kinds of key that the images' SSH server knows.
const KEY_KINDS: [&str; 7] = [
    "ssh-ed25519",
    "ssh-rsa",
    "ecdsa-sha2-nistp256",
    "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521",
    "sk-ssh-ed25519@openssh.com",
    "sk-ecdsa-sha2-nistp256@openssh.com",
];
/// The number of characters in a SHA-512 of crypt(3).
const DIGEST_LENGTH: usize = 86;

/// How root logs in to a board's image.
#[derive(Clone, Debug, Default)]
pub struct Login {
    /// The consoles' password. Without one, `image` makes one.
    pub password: Option<Password>,
    /// Public keys for SSH, each a line of `authorized_keys`.
    pub ssh_keys: Vec<Located<String>>,
}

/// Root's password.
#[derive(Clone, Debug)]
pub enum Password {
    /// Its hash, as in `/etc/shadow`.
    Hash(String),
    /// A file whose first line it is. That need not exist until an image is made.
    File(Located<PathBuf>),
}

impl Login {
    pub(crate) fn read(value: &Value, linux: &Linux) -> Result<Self, Error> {
        let table = value.table("login")?;
        if let Some(plain) = table.get("password") {
            return Err(plain.key_location().error(
                "a manifest cannot hold a password, since it goes into the bundle unencrypted",
                "name a file with `password-file`, or give `password-hash` from `openssl passwd -6`",
            ));
        }
        table.allow(&["password-file", "password-hash", "ssh-keys"])?;
        if linux.initrd.is_some() {
            let message = "your own `initrd` decides who logs in";
            return Err(table.location().error(message, "remove `[login]`, or `initrd`"));
        }
        let file = table.read("password-file", Value::path)?;
        let hash = table.read("password-hash", hash)?;
        if let (Some(file), Some(_)) = (&file, &hash) {
            let help = "keep `password-file` or `password-hash`";
            return Err(file.at.error("root can have only one password", help));
        }
        Ok(Self {
            password: file.map(Password::File).or(hash.map(Password::Hash)),
            ssh_keys: table.read_list("ssh-keys", "ssh-ed25519 AAAA...", ssh_key)?,
        })
    }
}

fn hash(value: &Value) -> Result<String, Error> {
    let text = value.string("$6$...")?.trim();
    let is_base64 =
        |part: &str| part.chars().all(|c| c.is_ascii_alphanumeric() || "./".contains(c));
    let is_count = |rounds: &str| {
        rounds.strip_prefix("rounds=").is_some_and(|count| count.parse::<u32>().is_ok())
    };
    let parts = match text.split('$').collect::<Vec<_>>()[..] {
        ["", "6", salt, digest] => Some([salt, digest]),
        ["", "6", rounds, salt, digest] if is_count(rounds) => Some([salt, digest]),
        _ => None,
    };
    match parts {
        Some([salt, digest])
            if (1..=16).contains(&salt.len())
                && digest.len() == DIGEST_LENGTH
                && is_base64(salt)
                && is_base64(digest) =>
        {
            Ok(text.into())
        }
        _ => Err(value.error(
            "`password-hash` is not a whole SHA-512 hash, which starts with `$6$`",
            "copy what `openssl passwd -6` prints",
        )),
    }
}

fn ssh_key(value: &Value) -> Result<Located<String>, Error> {
    let text = value.string("ssh-ed25519 AAAA...")?.trim();
    let is_key = |key: &str| {
        key.starts_with("AAAA")
            && key.len().is_multiple_of(4)
            && key.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c))
    };
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        [kind, key, ..] if KEY_KINDS.contains(&kind) && is_key(key) && !text.contains('\n') => {
            Ok(value.locate(format!("{kind} {key}")))
        }
        _ => Err(value.error(
            "this is not one public key in OpenSSH's form",
            "copy the line in a file such as ~/.ssh/id_ed25519.pub, and never a private key",
        )),
    }
}
