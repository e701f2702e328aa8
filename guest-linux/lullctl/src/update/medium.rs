//! The files on the FAT volume that a device starts from.
//!
//! FAT has no journal. So the permanent bundle is never written: it is only replaced by a file that
//! is whole, in an order of writes that leaves one of the two under its name.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use lull_bundle::trial::{EFI_IMAGE, EFI_TICKET, IMAGE, TICKET, WORD, ticket};
use lull_bundle::{Digest, Label};
use rustix::fs::{Advice, fadvise, statvfs, syncfs};

use super::refusal;
use crate::{Failure, durable};

const BUNDLE: &str = "lull.img";
/// Either may be what UEFI starts. The first is, if it is a bundle.
const EFI_BUNDLES: [&str; 2] = ["EFI/BOOT/BOOTAA64.EFI", "EFI/lull/lull.efi"];
const TRYBOOT: &str = "/sys/module/lull/parameters/tryboot";
/// The Pi's firmware forgets its flag at any reset, as Linux forgets this file.
const TRYBOOT_TICKET: &str = "/run/lull-tryboot";
/// More than any loader and table take.
const LABEL_WITHIN: u64 = 8 << 20;

/// A mounted volume.
pub struct Medium {
    root: PathBuf,
    permanent: Vec<PathBuf>,
    update: PathBuf,
    ticket: PathBuf,
    /// Whether the Pi's firmware starts the bundle itself.
    uses_tryboot: bool,
}

impl Medium {
    pub fn at(root: &Path) -> Result<Self, Failure> {
        let in_efi = EFI_BUNDLES.iter().map(|name| root.join(name));
        let in_efi: Vec<_> = in_efi.filter(|path| label(path).is_some()).collect();
        let (permanent, update, ticket) = match label(&root.join(BUNDLE)) {
            _ if !in_efi.is_empty() => (in_efi, EFI_IMAGE, EFI_TICKET),
            Some(_) => (vec![root.join(BUNDLE)], IMAGE, TICKET),
            None => return Err(Failure::Vm(format!("{} holds no bundle", root.display()))),
        };
        let uses_tryboot = root.join("config.txt").exists() && !root.join("boot.scr").exists();
        let ticket = if uses_tryboot { TRYBOOT_TICKET.into() } else { root.join(ticket) };
        Ok(Self { root: root.into(), permanent, update: root.join(update), ticket, uses_tryboot })
    }

    pub fn permanent(&self) -> Option<Label> {
        label(&self.permanent[0])
    }

    pub fn update(&self) -> Option<Label> {
        label(&self.update)
    }

    pub fn is_due(&self) -> bool {
        fs::read(&self.ticket).is_ok_and(|found| found == ticket(true))
    }

    /// Takes away any update.
    pub fn cancel(&self) -> Result<(), Failure> {
        if self.is_due() {
            self.set_due(false)?;
        }
        match fs::remove_file(&self.update) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.and_then(|()| self.sync()),
        }
        .map_err(Failure::file("remove", &self.update))
    }

    /// Stores a bundle that has been checked, and has the next boot try it.
    pub fn install(&self, bundle: &[u8], new: &Label) -> Result<(), Failure> {
        let old =
            start_of(&self.permanent[0]).map_err(Failure::file("read", &self.permanent[0]))?;
        match (lull_bundle::holds_linux(&old), lull_bundle::holds_linux(bundle)) {
            (true, false) => return Err(refusal("the bundle has no Linux, and this device's has")),
            (false, true) => {
                return Err(refusal("the bundle has a Linux, and this device starts lull.efi"));
            }
            _ => {
                self.permanent().map_or(Ok(()), |old| new.rank.check(old.rank)).map_err(refusal)?
            }
        }
        let volume =
            statvfs(&self.root).map_err(|cause| Failure::file("read", &self.root)(cause.into()))?;
        let free =
            volume.f_bavail * volume.f_frsize + self.update.metadata().map_or(0, |it| it.len());
        // A second name gets a copy of its own at the confirmation.
        let needed = (bundle.len() * self.permanent.len()) as u64 + (1 << 20);
        if free < needed {
            let (free, needed) = (free >> 20, needed.div_ceil(1 << 20));
            return Err(refusal(format!(
                "the boot medium has {free} MiB free, and needs {needed}"
            )));
        }
        self.cancel()?;
        self.store(&self.update, bundle).map_err(Failure::file("write", &self.update))?;
        if self.uses_tryboot {
            self.configure_tryboot(new)
                .map_err(Failure::file("write tryboot.txt in", &self.root))?;
        }
        self.set_due(true)
    }

    /// Has the firmware start the bundle `running` from now on.
    pub fn make_permanent(&self, running: &Digest) -> Result<(), Failure> {
        let is_running = |path: &Path| label(path).is_some_and(|label| label.id == *running);
        let stale: Vec<_> = self.permanent.iter().filter(|path| !is_running(path)).collect();
        let Some((last, others)) = stale.split_last() else { return Ok(()) };
        if !is_running(&self.update) {
            let why =
                "the running bundle is no longer on the boot medium, so it cannot be confirmed";
            return Err(Failure::Vm(why.into()));
        }
        for path in others {
            let copy = path.with_extension("new");
            let stored = fs::read(&self.update).and_then(|bundle| self.store(&copy, &bundle));
            stored
                .and_then(|()| self.replace(path, &copy))
                .map_err(Failure::file("replace", path))?;
        }
        self.replace(last, &self.update).map_err(Failure::file("replace", last))
    }

    /// Writes a file, and reads it back from the medium.
    fn store(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        path.parent().iter().try_for_each(fs::create_dir_all)?;
        let mut file = File::create(path)?;
        file.write_all(bytes)?;
        self.sync()?;
        fadvise(&file, 0, None, Advice::DontNeed)?;
        let (mut stored, mut found) = (File::open(path)?, vec![0; 1 << 20]);
        for chunk in bytes.chunks(found.len()) {
            stored.read_exact(&mut found[..chunk.len()])?;
            if found[..chunk.len()] != *chunk {
                return Err(io::Error::other("it reads back differently, so the medium is worn"));
            }
        }
        Ok(())
    }

    /// The old name goes first, or a cut could leave two names for one file. While the old file is
    /// open, its clusters are not freed.
    fn replace(&self, old: &Path, new: &Path) -> io::Result<()> {
        let held = File::open(old)?;
        fs::rename(new, old)?;
        new.parent().into_iter().try_for_each(durable::sync_folder)?;
        File::open(old)?.sync_all()?;
        drop(held);
        self.sync()
    }

    fn configure_tryboot(&self, update: &Label) -> io::Result<()> {
        const WORDS: &str = "trial.txt";
        let config = lull_text::read_text(&self.root.join("config.txt"), 1 << 20)?;
        let seconds = update.trial.seconds;
        let changes = format!("kernel={IMAGE}\ncmdline={WORDS}\nkernel_watchdog_timeout={seconds}");
        self.store(&self.root.join(WORDS), format!("{WORD}\n").as_bytes())?;
        self.store(
            &self.root.join("tryboot.txt"),
            format!("{config}\n[all]\n{changes}\n").as_bytes(),
        )
    }

    fn set_due(&self, is_due: bool) -> Result<(), Failure> {
        if self.uses_tryboot {
            let flag = if is_due { "1" } else { "0" };
            fs::write(TRYBOOT, flag).map_err(Failure::file("write", TRYBOOT.as_ref()))?;
        }
        let file = File::options().write(true).create(true).truncate(false).open(&self.ticket);
        let written = file.and_then(|mut file| file.write_all(&ticket(is_due)));
        written.and_then(|()| self.sync()).map_err(Failure::file("write", &self.ticket))
    }

    /// On FAT, `syncfs` alone does not empty the disk's own cache.
    fn sync(&self) -> io::Result<()> {
        let root = File::open(&self.root)?;
        syncfs(&root)?;
        root.sync_all()
    }
}

fn start_of(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(LABEL_WITHIN).read_to_end(&mut start).map(|_| start)
}

fn label(path: &Path) -> Option<Label> {
    lull_bundle::label(&start_of(path).ok()?).ok()
}
