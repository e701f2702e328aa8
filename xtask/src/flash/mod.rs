//! The `flash` command: puts what `image` wrote on a card or a board.

mod card;
mod disks;
mod fastboot;
mod update;

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Report, Result, bail, miette};

use crate::boards::Model;
use crate::image::{hikey, rpi4};
use crate::{text, workspace};
pub use update::Writes;

/// How much is written or compared at once.
const CHUNK: u64 = 1 << 20;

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
        if self.find_board()? == Model::Rpi4 {
            card::flash(&self.images.join(rpi4::CARD), device, self.erase, |what| {
                self.confirm(what)
            })
        } else {
            fastboot::flash(&self.images, device, self.erase, |what| self.confirm(what))
        }
    }

    fn find_board(&self) -> Result<Model> {
        let has = |name: &str| self.images.join(name).is_file();
        let has_hikeys = hikey::PARTITIONS.iter().all(|partition| has(&hikey::file_of(partition)));
        let present = [(Model::Rpi4, has(rpi4::CARD)), (Model::Hikey, has_hikeys)];
        let mut boards = present.into_iter().filter_map(|(board, is_present)| {
            (is_present && self.board.is_none_or(|wanted| wanted == board)).then_some(board)
        });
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

/// The offset of the first byte in `copy` that is not as in `image`, which was put at `place`.
fn first_difference(image: &File, copy: &File, place: u64) -> io::Result<Option<u64>> {
    let size = image.metadata()?.len();
    for start in (0..size).step_by(CHUNK as usize) {
        let mut wanted = vec![0; CHUNK.min(size - start) as usize];
        let mut found = wanted.clone();
        image.read_exact_at(&mut wanted, start)?;
        copy.read_exact_at(&mut found, place + start)?;
        if wanted != found {
            let same = wanted.iter().zip(found).take_while(|&(&a, b)| a == b).count();
            return Ok(Some(place + start + same as u64));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_bit_or_a_short_copy_is_noticed() {
        let [image, copy] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let compare = || first_difference(image.as_file(), copy.as_file(), 0);
        image.as_file().set_len(CHUNK + 10).unwrap();
        copy.as_file().set_len(CHUNK + 9).unwrap();
        assert!(compare().is_err());
        copy.as_file().write_all_at(&[0, 1], CHUNK + 9).unwrap();
        assert_eq!(compare().unwrap(), None);
        copy.as_file().write_all_at(&[1], CHUNK + 9).unwrap();
        assert_eq!(compare().unwrap(), Some(CHUNK + 9));
    }
}
