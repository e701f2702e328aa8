//! The `refresh` command.

use miette::Result;

use crate::Toolchain;
use crate::host::{debian, text, workspace};

/// Moves the cache to Debian's current packages, and says what that dropped.
pub fn main() -> Result<()> {
    let dropped = debian::refresh::drop_superseded(Toolchain::new()?.cache())?;
    if dropped.is_empty() {
        return text::print("The cache has Debian's current packages.");
    }
    text::print(&format!(
        "Dropped these, which Debian has superseded:\n  {}\n\
         `{} qemu` and the other commands fetch and build again what they need.",
        dropped.join("\n  "),
        workspace::tool_command()
    ))
}
