//! Bundles as files of the user's. The tool boots whatever it is given: the loader is the judge.

use std::path::Path;

use lull_bundle::{Bundle, Part};
use lull_manifest::Manifest;
use miette::{Result, bail};

use super::{BuiltSystem, program};
use crate::files::{self, FileContext};
use crate::{Toolchain, rootfs};

/// A bundle that was built earlier.
pub struct SavedBundle<'a> {
    path: &'a Path,
    bytes: Vec<u8>,
}

impl<'a> SavedBundle<'a> {
    /// Reads a file that starts as a bundle does.
    pub fn read(path: &'a Path) -> Result<Self> {
        let bytes = program::read(path).map_err(|problem| format!("it {problem}"));
        let bytes = bytes.cannot("boot", path)?;
        // With a part of the loader missing, nothing would be left to say so.
        if lull_bundle::table_offset(&bytes).cannot("boot", path)? > bytes.len() as u64 {
            bail!("{path:?} is truncated: it ends inside the loader");
        }
        Ok(Self { path, bytes })
    }

    /// The manifest in it, which tells what machine it needs. If that cannot be read, one that
    /// asks for nothing.
    pub fn manifest(&self) -> Manifest {
        let text = self.part(&Part::Manifest);
        let parse = |text| Manifest::parse(self.path, text).ok();
        text.and_then(parse).or_else(|| parse(b"version = 1")).expect("that is a manifest")
    }

    fn part(&self, wanted: &Part) -> Option<&[u8]> {
        let parts = lull_bundle::parts(&self.bytes).ok()?;
        let (_, range) = parts.iter().find(|(part, _)| part == wanted)?;
        self.bytes.get(range.start as usize..range.end() as usize)
    }

    /// Makes this run's copy. With `agent`, it must be one that can run commands.
    pub fn into_system(self, toolchain: &Toolchain, agent: bool) -> Result<BuiltSystem> {
        let name = rootfs::AGENT_PATH[1..].to_owned() + "\0";
        let has_agent = |Bundle { contents, .. }| {
            contents.initrd.windows(name.len()).rev().any(|bytes| bytes == name.as_bytes())
        };
        if agent && lull_bundle::verify(&self.bytes).is_ok_and(|found| !has_agent(found.bundle)) {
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
