//! What the keystore's prompts say. Its own words come first, so that no message can pose as them.

use crate::approval::{MIN_PIN, PIN_TRIES, sha256};
use alloc::{format, string::String};
use lull_console_protocol::text::{self, hex};
use lull_keystore_protocol::split_ssh_string;

const SSH_FILE_SIGNATURE: &[u8] = b"SSHSIG";
const SSH_LOGIN: u8 = 50;
/// The longest user name or namespace that is shown.
const MAX_WORD: usize = 64;

pub fn creation(name: &str) -> String {
    format!("Create the key \"{name}\"?\n\nIt will sign only what you approve on this screen.")
}

pub fn new_pin(name: &str) -> String {
    format!(
        "Choose a PIN for the new key \"{name}\", and type it twice.\n\n\
         Use {MIN_PIN} characters or more. {PIN_TRIES} wrong PINs in a row will block the key for good."
    )
}

pub fn pruning(caller: &str, count: usize) -> String {
    format!(
        "Revoke keys with a PIN, for good? How many: {count}.\n\n\
         \"{caller}\" says that their files are lost. No copy of them will ever sign again, \
         whoever made them."
    )
}

/// Asks for approval, or for the PIN if there are `tries`. It shows the message if that is text
/// that fits, and otherwise describes it.
pub fn signing(name: &str, message: &[u8], tries: Option<u8>) -> String {
    let ask = |what: &str, details: &str| match tries {
        None => format!("Sign {what} with the key \"{name}\"?\n\n{details}"),
        Some(PIN_TRIES) => {
            format!("Enter the PIN of the key \"{name}\" to sign {what}.\n\n{details}")
        }
        Some(tries) => format!(
            "Wrong PIN. Tries left: {tries}.\nEnter the PIN of the key \"{name}\" to sign {what}.\n\n{details}"
        ),
    };
    let whole = str::from_utf8(message).ok().filter(|whole| text::lines(whole).is_ok());
    let shown =
        whole.map(|whole| ask("this text", whole)).filter(|shown| text::lines(shown).is_ok());
    shown.unwrap_or_else(|| {
        let what = ssh_purpose(message).unwrap_or_else(|| format!("{} bytes", message.len()));
        let digest = hex(&sha256(message));
        let (first, second) = digest.split_at(digest.len() / 2);
        ask(&what, &format!("The SHA-256 of what is signed:\n{first}\n{second}"))
    })
}

/// What an SSH program would take a signature of `message` for.
fn ssh_purpose(message: &[u8]) -> Option<String> {
    if let Some(fields) = message.strip_prefix(SSH_FILE_SIGNATURE) {
        return Some(format!("a file for SSH (namespace {})", word(fields)?));
    }
    let (_session, rest) = split_ssh_string(message)?;
    Some(format!("an SSH login (user {})", word(rest.strip_prefix(&[SSH_LOGIN])?)?))
}

/// The first SSH string in `fields`, if it is one plain word.
fn word(fields: &[u8]) -> Option<&str> {
    let (word, _) = split_ssh_string(fields)?;
    let is_plain = (1..=MAX_WORD).contains(&word.len()) && word.iter().all(u8::is_ascii_graphic);
    str::from_utf8(word).ok().filter(|_| is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;
    use lull_keystore_protocol::MAX_NAME;

    #[test]
    fn text_is_shown_whole_or_not_at_all() {
        assert_eq!(signing("a", b"Pay 5\n", None), "Sign this text with the key \"a\"?\n\nPay 5\n");
        for hidden in [&b""[..], b" ", b"Pay\x1b[2J", b"\xff", &b"line\n".repeat(11)] {
            let start = format!("Sign {} bytes with", hidden.len());
            assert!(signing("a", hidden, None).starts_with(&start), "{hidden:?}");
        }
    }

    #[test]
    fn ssh_requests_are_named() {
        let file = signing("a", b"SSHSIG\0\0\0\x03git\0\0", None);
        assert!(file.starts_with("Sign a file for SSH (namespace git) with"));
        let login = signing("a", b"\0\0\0\x02id\x32\0\0\0\x04root\0", None);
        assert!(login.starts_with("Sign an SSH login (user root) with"));
        assert!(signing("a", b"SSHSIG\0\0\0\x03a\nb", None).starts_with("Sign 13 bytes"));
    }

    #[test]
    fn every_prompt_fits_the_screen() {
        let name = &"n".repeat(MAX_NAME);
        let longest = [SSH_FILE_SIGNATURE, &[0, 0, 0, MAX_WORD as u8], &[b'w'; MAX_WORD]].concat();
        let signings = [None, Some(1), Some(PIN_TRIES)].map(|tries| signing(name, &longest, tries));
        for prompt in signings.into_iter().chain([creation(name), new_pin(name), pruning(name, 64)])
        {
            assert!(text::lines(&prompt).is_ok(), "{prompt}");
        }
    }
}
