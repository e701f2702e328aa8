//! Debian's GRUB for UEFI, with its usual modules built in.

use std::path::PathBuf;

use miette::Result;

use crate::Toolchain;
use crate::build::firmware;

/// Where it looks for its settings and further modules.
pub const FOLDER: &str = "EFI/debian";

/// The EFI application.
pub fn program(toolchain: &Toolchain) -> Result<PathBuf> {
    packaged(toolchain, "grub-efi-arm64-unsigned", "monolithic/grubaa64.efi")
}

/// One that is not built in, such as `hashsum.mod`.
pub fn module(toolchain: &Toolchain, name: &str) -> Result<PathBuf> {
    packaged(toolchain, "grub-efi-arm64-bin", name)
}

fn packaged(toolchain: &Toolchain, package: &str, path: &str) -> Result<PathBuf> {
    firmware::packaged(toolchain, package, &format!("usr/lib/grub/arm64-efi/{path}"))
}

/// Linux's command line as words that GRUB does not interpret. GRUB puts double quotes back
/// around a word that holds a space.
pub fn quoted(cmdline: &str) -> String {
    let mut is_quoted = false;
    let ends_word = |character| {
        is_quoted ^= character == '"';
        character == ' ' && !is_quoted
    };
    let words = cmdline.split(ends_word).filter(|word| !word.is_empty());
    let quote = |word: &str| format!("'{}'", word.replace('"', "").replace('\'', r"'\''"));
    words.map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_line_stays_text() {
        assert_eq!(quoted("a=1  b=\"c d\" $e;} it's"), r"'a=1' 'b=c d' '$e;}' 'it'\''s'");
    }
}
