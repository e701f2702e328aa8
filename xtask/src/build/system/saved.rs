//! Bundles as files of the user's. The tool boots whatever it is given: the loader is the judge.

use std::path::Path;

use lull_boards::STATE_DISK_ARGUMENT;
use lull_bundle::{Part, PublicKey, Verified};
use lull_manifest::Manifest;
use miette::{Result, bail};

use super::BuiltSystem;
use crate::Toolchain;
use crate::build::program;
use crate::build::rootfs;
use crate::host::files::{self, FileContext};

/// A bundle that was built earlier.
pub struct SavedBundle<'a> {
    path: &'a Path,
    bytes: Vec<u8>,
    checked: Option<Checked>,
}

/// What is known of a bundle that passes verification.
struct Checked {
    signer: PublicKey,
    has_agent: bool,
    takes_host_files: bool,
    asks_for_the_disk: bool,
}

impl Checked {
    fn new(bytes: &[u8], loader: &[u8]) -> Option<Self> {
        let Verified { bundle, measurements, .. } = lull_bundle::verify(bytes).ok()?;
        let holds = |part: &[u8], text: &str| {
            part.windows(text.len()).rev().any(|bytes| bytes == text.as_bytes())
        };
        // Either the loader adds the word, or the bundle was saved with it.
        let places = [loader, bundle.contents.cmdline.as_bytes()];
        Some(Self {
            signer: measurements.signer,
            has_agent: holds(bundle.contents.initrd, &format!("{}\0", &rootfs::AGENT_PATH[1..])),
            takes_host_files: holds(
                bundle.contents.initrd,
                &format!("{}\0", &super::linux::HOST_SCRIPT[1..]),
            ),
            asks_for_the_disk: places.iter().any(|part| holds(part, STATE_DISK_ARGUMENT)),
        })
    }
}

impl<'a> SavedBundle<'a> {
    /// Reads a file that starts as a bundle does.
    pub fn read(path: &'a Path) -> Result<Self> {
        let bytes = program::read(path).map_err(|problem| format!("it {problem}"));
        let bytes = bytes.cannot("boot", path)?;
        // With a part of the loader missing, nothing would be left to say so.
        let table = lull_bundle::table_offset(&bytes).cannot("boot", path)?;
        let Some(loader) = bytes.get(..table as usize) else {
            bail!("{path:?} is truncated: it ends inside the loader");
        };
        Ok(Self { path, checked: Checked::new(&bytes, loader), bytes })
    }

    /// The manifest in it, which tells what machine it needs. If that cannot be read, one that
    /// asks for nothing.
    pub fn manifest(&self) -> Manifest {
        let text = self.part(&Part::Manifest);
        let parse = |text| Manifest::parse(self.path, text).ok();
        text.and_then(parse).or_else(|| parse(b"version = 1")).expect("that is a manifest")
    }

    /// Who signed it, unless the loader will refuse it anyway.
    pub fn signer(&self) -> Option<PublicKey> {
        self.checked.as_ref().map(|checked| checked.signer)
    }

    /// Whether its Linux would keep `/var/lib` in RAM beside a state folder's disk.
    pub fn ignores_the_state_disk(&self) -> bool {
        self.checked.as_ref().is_some_and(|checked| !checked.asks_for_the_disk)
    }

    /// Whether it is a release for QEMU, which takes the agent and shared folders from the host.
    pub fn takes_host_files(&self) -> bool {
        self.checked.as_ref().is_some_and(|checked| checked.takes_host_files)
    }

    fn part(&self, wanted: &Part) -> Option<&[u8]> {
        let parts = lull_bundle::parts(&self.bytes).ok()?;
        let (_, range) = parts.iter().find(|(part, _)| part == wanted)?;
        self.bytes.get(range.start as usize..range.end() as usize)
    }

    /// Makes this run's copy. With `agent`, it must be one that can run commands.
    pub fn into_system(self, toolchain: &Toolchain, agent: bool) -> Result<BuiltSystem> {
        if agent && self.checked.as_ref().is_some_and(|it| !it.has_agent && !it.takes_host_files) {
            bail!(
                help = "leave --run out, or save the bundle from a run that has --run",
                "{:?} puts a shell on its console, so it cannot take commands from --run",
                self.path
            );
        }
        let folder = toolchain.cache().run_folder()?;
        let [image, kernel, initrd] =
            ["lull.img", "Image", "initrd.cpio"].map(|name| folder.path().join(name));
        files::write(&image, &self.bytes)?;
        // They are inside it, and only a native boot needs them apart.
        files::write(&kernel, [])?;
        files::write(&initrd, [])?;
        let cmdline = self.part(&Part::Cmdline(Part::LINUX.into())).unwrap_or_default();
        let cmdline = String::from_utf8_lossy(cmdline).into_owned();
        Ok(BuiltSystem { bundle: None, saved: Some(image), kernel, initrd, cmdline, folder })
    }
}

impl BuiltSystem {
    /// The bundle to boot, built or saved. A native system has none.
    pub fn bundle_file(&self) -> Option<&Path> {
        self.saved.as_deref().or(self.bundle.as_ref().map(|bundle| bundle.path.as_path()))
    }

    /// Copies the bundle to `path`, where it appears whole or not at all.
    pub fn save_bundle(&self, path: &Path) -> Result<()> {
        let Some(bundle) = self.bundle_file() else { bail!("a native system has no bundle") };
        let path = std::path::absolute(path).cannot("write", path)?;
        files::replace(&path, |unfinished| files::copy(bundle, unfinished))
    }
}
