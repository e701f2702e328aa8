//! The `flash` command: puts what `image` wrote on a card or a board.

mod card;
mod disks;
mod fastboot;

use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use miette::{IntoDiagnostic, Report, Result, bail, miette};

use crate::build::boards::Model;
use crate::build::image::{self, Medium};
use crate::host::{text, workspace};

/// The command's arguments.
#[derive(Debug, clap::Args)]
pub struct Flash {
    /// The folder that `image` wrote
    #[arg(value_name = "DIR")]
    images: PathBuf,
    /// The card, such as /dev/sdb; for HiKey, fastboot's serial number if several are connected
    #[arg(long)]
    device: Option<PathBuf>,
    /// rpi4 or hikey [default: the one whose images are in DIR]
    #[arg(long, value_enum, hide_possible_values = true)]
    board: Option<Model>,
    /// Makes a new device of it: its secret and its data are lost [default: both are kept]
    #[arg(long)]
    erase: bool,
    /// Does not ask before it writes
    #[arg(long, short)]
    yes: bool,
}

impl Flash {
    /// Shows the target, asks, writes and verifies.
    pub fn run(&self) -> Result<()> {
        let device = self.device.as_deref();
        let confirm = |what: &str| self.confirm(what);
        match self.find_medium()? {
            Medium::Card(name) => card::flash(&self.images.join(name), device, self.erase, confirm),
            Medium::Fastboot(emmc) => {
                fastboot::flash(emmc, &self.images, device, self.erase, confirm)
            }
        }
    }

    fn find_medium(&self) -> Result<Medium> {
        let wanted = Model::value_variants().iter().filter(|&&it| self.board.unwrap_or(it) == it);
        let mut boards = wanted
            .filter_map(|&model| Some(image::of(model)?.medium()))
            .filter(|medium| medium.files().iter().all(|name| self.images.join(name).is_file()));
        match (boards.next(), boards.next()) {
            (Some(board), None) => Ok(board),
            (Some(_), Some(_)) => {
                bail!(help = "choose with --board", "{:?} has both boards' images", self.images)
            }
            (None, _) => bail!(
                help = format!("give the folder that `{} image` wrote", workspace::tool_command()),
                "{:?} is not a folder with the images for {}",
                self.images,
                self.board.map_or("rpi4 or hikey", |model| model.board().name)
            ),
        }
    }

    /// Says what is about to be lost, and fails unless the user agrees.
    fn confirm(&self, consequence: &str) -> Result<()> {
        eprintln!("{}", text::escape(consequence));
        if self.yes {
            return Ok(());
        }
        eprint!("Type yes to go on: ");
        let mut answer = Vec::new();
        io::stdin().lock().take(80).read_until(b'\n', &mut answer).into_diagnostic()?;
        if !answer.trim_ascii().eq_ignore_ascii_case(b"yes") {
            bail!(help = "answer yes, or give --yes in a script", "nothing was written");
        }
        Ok(())
    }
}

fn damaged(image: &Path) -> Report {
    let help = format!("make it again with `{} image`", workspace::tool_command());
    miette!(help = help, "{image:?} is missing, cut short or damaged")
}
