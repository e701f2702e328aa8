//! The data that the console binds into a token: who asked, and the text that the user approved.

use crate::text;
use alloc::{format, string::String};
use core::fmt;

/// Its last character is the format's version.
const FIRST_LINE: &str = "lull-confirmed-1";

/// Who asks, as the hypervisor and the vault vouch.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Asker<'a> {
    /// Any program in Linux.
    Linux,
    /// The TEE of this name.
    Tee(&'a str),
    /// The PAL whose image has this SHA-256.
    Pal([u8; 32]),
}

/// One word: `linux`, a TEE's name, or `pal:` and a digest. No TEE can have the other two as a name.
impl fmt::Display for Asker<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Linux => f.write_str("linux"),
            Self::Tee(name) => f.write_str(name),
            Self::Pal(digest) => write!(f, "pal:{}", text::hex(digest)),
        }
    }
}

/// What a user has approved.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Statement<'a> {
    /// The [`Asker`], as it prints.
    pub asker: &'a str,
    /// The text, as it was asked. A token leaves out a blank end, which does not show.
    pub text: &'a str,
}

impl<'a> Statement<'a> {
    /// The token's data.
    pub fn write(&self) -> String {
        format!("{FIRST_LINE}\n{}\n{}", self.asker, self.text.trim_end())
    }

    /// Reads a token's data. It means something only in a token about the console.
    pub fn read(data: &'a [u8]) -> Option<Self> {
        let rest = str::from_utf8(data).ok()?.strip_prefix(FIRST_LINE)?.strip_prefix('\n')?;
        rest.split_once('\n').map(|(asker, text)| Self { asker, text })
    }
}
