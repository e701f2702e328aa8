//! Writes the manual pages and the shells' completions, on the host, for the Debian package.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use clap::Command;
use clap_complete::Shell;

const COMPLETIONS: [(Shell, &str, &str); 3] = [
    (Shell::Bash, "bash-completion/completions", "lullctl"),
    (Shell::Fish, "fish/vendor_completions.d", "lullctl.fish"),
    (Shell::Zsh, "zsh/vendor-completions", "_lullctl"),
];

/// `share` stands for `/usr/share`.
pub fn write(command: Command, share: &Path) -> io::Result<()> {
    let create = |folder| fs::create_dir_all(share.join(folder)).map(|()| share.join(folder));
    for (shell, folder, name) in COMPLETIONS {
        let mut file = File::create(create(folder)?.join(name))?;
        clap_complete::generate(shell, &mut command.clone(), "lullctl", &mut file);
    }
    clap_mangen::generate_to(command.disable_help_subcommand(true), create("man/man1")?)
}
