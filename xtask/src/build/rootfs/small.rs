//! A root file system with nothing to spare, for a Linux that has one job and little memory.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use miette::Result;

use super::archive::Archive;
use super::pick::Picker;
use super::{AGENT_PATH, Package, layers};
use crate::Toolchain;
use crate::build::cross::Build;
use crate::host::cache::Recipe;
use crate::host::debian::Tools;
use crate::host::files::{self, FileContext};
use crate::host::{process, workspace};

/// What every small root keeps: busybox, and the libraries of an ordinary C or Rust program.
const ESSENTIALS: [&str; 3] = [
    "/usr/bin/busybox",
    "/usr/lib/aarch64-linux-gnu/libgcc_s.so.1",
    "/usr/lib/aarch64-linux-gnu/libm.so.6",
];
const LAYER: &str = "layer.cpio.lz4";
const UNPACKED_SIZE: &str = "unpacked-size";

/// The contents of a small root file system. Its init, from `tee-vms/linux/rootfs`, runs
/// `/etc/init.d/S*` and then the agent, and resets the machine if that ends.
#[derive(Clone, Debug, Default)]
pub struct SmallRoot {
    /// Debian packages to install whole.
    pub packages: Vec<Package>,
    /// Debian packages of which only `keep` is installed.
    pub sources: Vec<Package>,
    /// Programs, libraries, files and folders of `sources`. The libraries they link come too.
    pub keep: Vec<String>,
    /// Stock modules. What they depend on comes too.
    pub modules: Vec<String>,
    /// The program that init runs. It is stripped.
    pub agent: Option<Build>,
    /// Pairs of a path in Linux and the host's file or folder to put there. Later ones win.
    pub files: Vec<(String, PathBuf)>,
}

impl Toolchain {
    /// Writes the initramfs to the file `output`, and returns its size once unpacked.
    pub fn build_small_root(&self, root: &SmallRoot, output: &Path) -> Result<u64> {
        let entry = self.debian_layer(root)?;
        let layer = entry.join(LAYER);
        let mut archive = Archive::undated_after(&[&layer], output)?;
        archive.add("/", &workspace::root().join("tee-vms/linux/rootfs"))?;
        if let Some(agent) = &root.agent {
            let stripped = output.with_extension("agent");
            self.build_stripped(agent, &stripped)?;
            archive.add(AGENT_PATH, &stripped)?;
        }
        for (path, source) in &root.files {
            archive.add(path, source)?;
        }
        archive.finish()?;

        let record = entry.join(UNPACKED_SIZE);
        let unpacked: u64 = files::read_text(&record)?.parse().cannot("read", &record)?;
        Ok(files::size(output)? - files::size(&layer)? + unpacked)
    }

    /// Builds a Linux program and writes it to `output` without its symbols.
    pub fn build_stripped(&self, build: &Build, output: &Path) -> Result<()> {
        let mut strip = self.c_tools()?.command("aarch64-linux-gnu-strip");
        process::run(strip.arg(self.build(build)?).arg("-o").arg(output)).map(drop)
    }

    /// The cache entry with all that comes from Debian.
    fn debian_layer(&self, root: &SmallRoot) -> Result<PathBuf> {
        let kernel = self.kernel()?;
        let SmallRoot { packages, sources, keep, modules, .. } = root;
        let recipe = Recipe::new("small-root", 1).with_path(&kernel.root);
        let recipe = recipe.with(format!("{packages:?} {sources:?} {keep:?} {modules:?}"));
        self.cache().entry(&recipe, "Making a small root file system", |entry| {
            let packers = self.debian().tools("packers", &["lz4", "xz-utils"])?;
            let [tree, whole, archive] = ["tree", "whole", "layer.cpio"].map(|n| entry.join(n));
            if packages.is_empty() {
                layers::make_skeleton(&tree)?;
            } else {
                layers::unpack_packages(self, packages, &tree)?;
            }
            layers::unpack_packages(self, sources, &whole)?;
            let mut picker = Picker::new(&whole, &tree);
            for path in ESSENTIALS.into_iter().chain(keep.iter().map(String::as_str)) {
                picker.keep(path.as_ref())?;
            }
            let names = BTreeSet::from_iter(modules.iter().map(String::as_str));
            layers::copy_modules(&kernel, names, &tree)?;
            unpack_modules(&packers, &tree)?;
            layers::index_modules(&kernel, &tree)?;
            drop_unread_indexes(&tree.join("usr/lib/modules").join(&kernel.release));

            layers::pack(&tree, &archive)?;
            files::write(&entry.join(UNPACKED_SIZE), files::size(&archive)?.to_string())?;
            compress(&packers, &archive, &entry.join(LAYER))?;
            [whole, archive].iter().for_each(|path| files::discard(path));
            Ok(())
        })
    }
}

/// Every restart would pay for xz, which is many times slower than the archive's own LZ4.
fn unpack_modules(packers: &Tools, tree: &Path) -> Result<()> {
    let entries = files::walk(&tree.join("usr/lib/modules"))?;
    let mut packed = entries.iter().filter(|entry| files::name(entry.path()).ends_with(".ko.xz"));
    packed.try_for_each(|module| {
        process::run(packers.command("xz").arg("--decompress").arg(module.path())).map(drop)
    })
}

/// Busybox's modprobe reads only the lists in text.
fn drop_unread_indexes(modules: &Path) {
    for path in files::list(modules) {
        let name = files::name(&path);
        if name.ends_with(".bin") || name.ends_with(".modinfo") || name == "modules.order" {
            files::discard(&path);
        }
    }
}

fn compress(packers: &Tools, archive: &Path, output: &Path) -> Result<()> {
    // Linux reads only LZ4's legacy format, which has no end mark but a block of length 0.
    process::run(packers.command("lz4").args(["-l", "-9", "-q"]).args([archive, output]))?;
    files::write(output, [files::read(output)?, vec![0; 4]].concat())
}
