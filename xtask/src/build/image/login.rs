//! The files that make a board's image ask for a login.

use std::path::{Path, PathBuf};

use lull_manifest::{Located, Manifest, Password};
use miette::Result;
use sha_crypt::{Sha512Params, sha512_crypt_b64};
use sha2::{Digest, Sha256};

use crate::host::files::{self, FileContext};

/// Where `image` keeps the password that it made, beside the images.
pub const PASSWORD_FILE: &str = "password.txt";
/// What busybox's `login` and a terminal's line both take with room to spare.
const LONGEST_PASSWORD: usize = 128;

/// What an image needs for its login.
#[derive(Default)]
pub(crate) struct Login {
    /// For the root file system.
    pub files: Vec<(String, PathBuf)>,
    /// Tells the user how to log in.
    pub advice: String,
}

impl Login {
    /// Writes the files into `scratch`, and adds to `manifest` the packages that they need.
    pub fn prepare(manifest: &mut Manifest, out: &Path, scratch: &Path) -> Result<Self> {
        let mut login = Self::default();
        if manifest.linux.initrd.is_some() {
            return Ok(login);
        }
        // A random salt would give each build of the same files another measurement.
        let salt = &hex::encode(Sha256::digest(&manifest.bytes.0))[..16];
        login.advice = "Log in as root, with the manifest's password.\n".into();
        let hash = match &manifest.login.password {
            Some(Password::Hash(hash)) => hash.clone(),
            Some(Password::File(path)) => {
                let help = "put the password on its first line";
                let refusal =
                    |problem| path.at.error(format!("the password's file {problem}"), help);
                hash(&read_password(path).map_err(refusal)?, salt)
            }
            None => {
                let path = out.join(PASSWORD_FILE);
                login.advice = format!("Log in as root, with the password in {path:?}.\n");
                hash(&own_password(&path)?, salt)
            }
        };
        login.add(scratch, "/etc/shadow", &format!("root:{hash}:::::::\nnobody:*:::::::\n"))?;

        if let keys @ [first, ..] = &manifest.login.ssh_keys[..] {
            let lines: String = keys.iter().flat_map(|key| [key.as_str(), "\n"]).collect();
            login.add(scratch, "/root/.ssh/authorized_keys", &lines)?;
            let server = if manifest.linux.is_debian { "openssh-server" } else { "dropbear-bin" };
            manifest.linux.packages.push(Located { value: server.into(), at: first.at.clone() });
        }
        Ok(login)
    }

    fn add(&mut self, scratch: &Path, path: &str, text: &str) -> Result<()> {
        let source = scratch.join(files::name(path.as_ref()));
        files::create_private(&source, text)?;
        self.files.push((path.into(), source));
        Ok(())
    }
}

/// The password in `path`, which is made first if need be. An update so keeps it.
fn own_password(path: &Path) -> Result<String> {
    if path.symlink_metadata().is_err() {
        let mut random = [0; 10];
        getrandom::fill(&mut random).cannot("get random bytes for", path)?;
        let groups: Vec<_> = random.chunks(2).map(hex::encode).collect();
        files::create_private(path, format!("{}\n", groups.join("-")))?;
    }
    let way_out = |problem| format!("it {problem}; put a password in it, or delete it");
    read_password(path).map_err(way_out).cannot("use", path)
}

/// An error continues the sentence "the file ...".
fn read_password(path: &Path) -> Result<String, String> {
    if !path.is_file() {
        return Err("does not exist, or is not a file".into());
    }
    let text =
        lull_text::read_text(path, 64 << 10).map_err(|cause| format!("cannot be read: {cause}"))?;
    match text.lines().next().unwrap_or_default() {
        line if line.contains(char::REPLACEMENT_CHARACTER) => Err("is not UTF-8 text".into()),
        "" => Err("has an empty first line".into()),
        line if line.len() > LONGEST_PASSWORD => {
            Err(format!("has a line of more than {LONGEST_PASSWORD} bytes"))
        }
        line if line.contains(char::is_control) => Err("holds a control character".into()),
        line => Ok(line.into()),
    }
}

fn hash(password: &str, salt: &str) -> String {
    let digest = sha512_crypt_b64(password.as_bytes(), salt.as_bytes(), &Sha512Params::default());
    format!("$6${salt}${}", digest.expect("the default number of rounds is valid"))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    /// From `openssl passwd -6 -salt lull secret`.
    #[test]
    fn the_hash_is_crypts() {
        assert_eq!(
            hash("secret", "lull"),
            "$6$lull$6.HHfdHXbCLVkmOq7IIzBtVuBPAgBR2VNCrtkZXuMvYf.aZg1/uADdrtAMltq.TGmPFAE7nSKgEN6LFzFWxus/"
        );
    }

    #[test]
    fn a_password_is_made_once_for_each_folder_and_only_its_owner_reads_it() {
        let folder = tempfile::tempdir().unwrap();
        let [one, other] = ["one", "other"].map(|name| folder.path().join(name));
        let made = own_password(&one).unwrap();
        assert_eq!((made.len(), own_password(&one).unwrap()), (24, made.clone()));
        assert_ne!(own_password(&other).unwrap(), made);
        assert_eq!(one.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn a_file_reads_however_it_was_saved_but_never_as_no_password() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |text: &str| {
            files::write(file.path(), text).unwrap();
            read_password(file.path())
        };
        for text in ["a b", "a b\n", "\u{feff}a b\r\nnotes\r\n"] {
            assert_eq!(read(text).unwrap(), "a b");
        }
        for text in ["", "\nsecond", "a\tb", &"a".repeat(129)] {
            assert!(read(text).is_err(), "{text:?}");
        }
    }
}
