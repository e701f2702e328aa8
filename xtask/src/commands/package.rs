//! The `package` command.

use std::path::PathBuf;

use miette::Result;

use crate::Toolchain;
use crate::build::boards::Model;
use crate::build::{packages, signing, system};
use crate::host::text;

/// The command's arguments.
#[derive(Debug, clap::Args)]
pub struct Package {
    /// A manifest, or the name of a system in hyp/systems
    #[arg(long, value_name = "FILE|NAME", default_value = "debian")]
    system: PathBuf,
    /// The machine: qemu-virt, rpi4, rpi5, rock5b or generic [default: the manifest's]
    #[arg(long, value_enum, hide_possible_values = true)]
    board: Option<Model>,
    /// The folder for the three .deb files
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The packages' version, which apt upgrades by [default: Lull's]
    #[arg(long, value_name = "VERSION", value_parser = parse_version)]
    package_version: Option<String>,
    /// Signs the bundle with this key, or `development` [default: the manifest's, or your own]
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
}

impl Package {
    /// Writes the packages and prints their paths.
    pub fn run(&self) -> Result<()> {
        let (manifest, model) = system::choose(Some(&self.system), self.board)?;
        let key = signing::choose(self.signing_key.as_deref(), &manifest)?;
        let toolchain = Toolchain::new()?;
        let options = system::Options { board: Some(model.board()), ..Default::default() };
        let version = self.package_version.as_deref().unwrap_or(packages::VERSION);
        let (made, _) = packages::build(&toolchain, &manifest, &options, &key, version, &self.out)?;
        let paths = [made.module, made.tools, made.system];
        paths.iter().try_for_each(|path| text::print(&text::escape(&path.to_string_lossy())))
    }
}

/// It goes into file names and scripts, so only Debian's plainest form will do.
fn parse_version(text: &str) -> Result<String, &'static str> {
    let is_plain = text.starts_with(|first: char| first.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || ".+~".contains(c));
    is_plain
        .then(|| text.into())
        .ok_or("start with a digit, and use letters, digits, `.`, `+` and `~`")
}
