//! Where the supplicant that has loaded this plug-in keeps OP-TEE's files.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// What Debian builds into it.
const DEFAULT_FOLDER: &str = "/var/lib/optee-client/data/tee";

/// It tells a plug-in nothing, so this reads `-f` or `--fs-parent-path` from its `arguments`.
pub fn storage_folder(mut arguments: impl Iterator<Item = OsString>) -> PathBuf {
    let mut folder = OsString::from(DEFAULT_FOLDER);
    while let Some(argument) = arguments.next() {
        // `getopt_long` takes any start of a name, and `-d` with more options in one word.
        let attached = match argument.as_bytes() {
            [b'-', b'-', b'f', rest @ ..] => rest.splitn(2, |&byte| byte == b'=').nth(1),
            [b'-', b'f', rest @ ..] | [b'-', b'd', b'f', rest @ ..] => {
                Some(rest).filter(|rest| !rest.is_empty())
            }
            _ => continue,
        };
        let attached = attached.map(|value| OsStr::from_bytes(value).into());
        folder = attached.or_else(|| arguments.next()).unwrap_or(folder);
    }
    folder.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_the_option_is_found() {
        let folder = |line: &str| storage_folder(line.split(' ').map(OsString::from));
        for option in ["-f /a=b", "-f/a=b", "-df /a=b", "--fs-parent-path /a=b", "-f x --fs=/a=b"] {
            assert_eq!(folder(&format!("tee-supplicant {option} /dev/teepriv0")), *"/a=b");
        }
        assert_eq!(folder("tee-supplicant -d --ta-path /tas"), *DEFAULT_FOLDER);
    }
}
