//! `lullctl storage`: keeps each TEE's sealed file for the vault.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use lull_abi::{Errand, Name};
use lull_client::{Escaped, Lull};
use lull_durable::{Locked, RenameFlags};
use lull_vault_protocol::disk::{Outcome, Question};
use lull_vault_protocol::{MAX_SEALED_DATA, SEAL_OVERHEAD};

use crate::Failure;

const DEVICE: &str = "/dev/lull-storage";

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for the files
    #[arg(long, default_value = "/var/lib/lull/storage")]
    dir: PathBuf,
    /// Creates this file once TEEs can use their storage
    #[arg(long, value_name = "FILE")]
    ready: Option<PathBuf>,
}

pub fn serve(lull: &Lull, arguments: &Arguments) -> Result<(), Failure> {
    let (device_path, folder) = (Path::new(DEVICE), &arguments.dir);
    let device = File::options().read(true).write(true).open(device_path);
    let mut device = device.map_err(Failure::file("open", device_path))?;
    let was_in_ram = lull_client::is_in_ram(folder);
    if let Some(file) = &arguments.ready {
        fs::write(file, "").map_err(Failure::file("write", file))?;
    }
    let mut question = vec![0; Errand::MAX_LENGTH];
    loop {
        let length = device.read(&mut question).map_err(Failure::file("read", device_path))?;
        let answer = match lull.check_storage_lasts(folder) {
            Err(refusal) => Err(io::Error::other(refusal)),
            _ if lull_client::is_in_ram(folder) != was_in_ram => {
                Err(io::Error::other("its disk has been mounted or unmounted"))
            }
            _ => answer(folder, &question[..length]),
        };
        let answer = answer.unwrap_or_else(|cause| {
            let line = format!("lullctl storage: cannot use {}: {cause}", folder.display());
            let _ = fs::write("/dev/kmsg", format!("{}\n", Escaped::line(line.as_bytes())));
            vec![Outcome::Failed as u8]
        });
        device.write_all(&answer).map_err(Failure::file("write", device_path))?;
    }
}

fn answer(folder: &Path, question: &[u8]) -> io::Result<Vec<u8>> {
    let question = Question::decode(question).ok().filter(|it| Name::new(it.owner).is_some());
    let Question { owner, replacement } = question.ok_or(ErrorKind::InvalidInput)?;
    // On a machine with no counters, only this tells a lost file from a first start.
    let (name, mark) = (format!("{owner}.sealed"), format!("{owner}.used"));
    let is_marked = folder.join(&mark).try_exists()?;
    if let Some(file) = replacement {
        let folder = Locked::open(folder)?;
        folder.store(&name, file, RenameFlags::empty())?;
        if !is_marked {
            folder.store(&mark, &[], RenameFlags::empty())?;
        }
        return Ok(vec![Outcome::Done as u8]);
    }
    match lull_durable::read(&folder.join(name), MAX_SEALED_DATA + SEAL_OVERHEAD) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            Ok(vec![if is_marked { Outcome::Lost } else { Outcome::NeverWritten } as u8])
        }
        file => {
            // The vault retires the older copy now, and an earlier daemon may have died too soon.
            lull_durable::sync_folder(folder)?;
            Ok([&[Outcome::Done as u8], &file?[..]].concat())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_file_is_told_from_one_that_never_was_and_no_name_leaves_the_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = &scratch.path().join("storage");
        let ask = |owner, replacement| answer(folder, &Question { owner, replacement }.encode());
        assert_eq!(ask("a", None).unwrap(), [Outcome::NeverWritten as u8]);
        assert_eq!(ask("a", Some(b"xy")).unwrap(), [Outcome::Done as u8]);
        assert_eq!(ask("a", None).unwrap(), b"\0xy");
        fs::remove_file(folder.join("a.sealed")).unwrap();
        assert_eq!(ask("a", None).unwrap(), [Outcome::Lost as u8]);
        assert!(ask("../a", Some(b"xy")).is_err());
    }
}
