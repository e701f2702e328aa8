//! The large, cached parts of the root file system.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use miette::{Result, miette};

use super::archive::Archive;
use super::{DEFAULT_MODULES, Package};
use crate::Toolchain;
use crate::build::kernel::Kernel;
use crate::host::cache::Recipe;
use crate::host::debian::{self, Deb, GUEST_ARCH, SUITE, VERSIONS};
use crate::host::{files, process};

const LAYER: &str = "layer.cpio";
const BASE_PACKAGES: [&str; 3] = ["busybox", "libc6", "libgcc-s1"];
/// These would only take up Linux's memory.
const UNUSED_FOLDERS: [&str; 6] = [
    "usr/lib/aarch64-linux-gnu/gconv",
    "usr/share/doc",
    "usr/share/info",
    "usr/share/lintian",
    "usr/share/locale",
    "usr/share/man",
];
const EMPTY_FOLDERS: [&str; 11] = [
    "dev", "mnt", "proc", "root", "run", "sys", "tmp", "usr/bin", "usr/lib", "usr/sbin", "var/log",
];
const LINKS: [(&str, &str); 4] =
    [("bin", "usr/bin"), ("lib", "usr/lib"), ("sbin", "usr/sbin"), ("var/run", "../run")];

/// The archive of busybox, the C library and `extra` packages.
pub(super) fn packages(toolchain: &Toolchain, extra: &[Package]) -> Result<PathBuf> {
    let recipe = Recipe::new("rootfs", 1).with(format!("{:?}", with_base(extra)));
    let label = "Fetching the root file system's packages";
    layer(toolchain, &recipe, label, |tree, entry| {
        unpack_packages(toolchain, extra, tree)?;
        files::copy(&tree.join("etc/lull").join(VERSIONS), &entry.join(VERSIONS))
    })
}

fn with_base(extra: &[Package]) -> BTreeSet<Package> {
    BASE_PACKAGES.map(Package::new).into_iter().chain(extra.iter().cloned()).collect()
}

/// Makes `tree` a root with busybox, the C library and `extra` packages.
pub(super) fn unpack_packages(toolchain: &Toolchain, extra: &[Package], tree: &Path) -> Result<()> {
    debian::unpack(&download(toolchain, &with_base(extra))?, tree)?;
    for folder in UNUSED_FOLDERS {
        files::discard(&tree.join(folder));
    }
    make_skeleton(tree)?;
    files::create_folder(&tree.join("etc/lull"))?;
    files::rename(&tree.join(VERSIONS), &tree.join("etc/lull").join(VERSIONS))
}

/// Gives `tree` the folders and links that every root has.
pub(super) fn make_skeleton(tree: &Path) -> Result<()> {
    for folder in EMPTY_FOLDERS {
        files::create_folder(&tree.join(folder))?;
    }
    for (link, target) in LINKS {
        if tree.join(link).symlink_metadata().is_err() {
            files::symlink(target, &tree.join(link))?;
        }
    }
    Ok(())
}

/// Where two suites bring the same package, the one from outside the usual suite is kept.
fn download(toolchain: &Toolchain, packages: &BTreeSet<Package>) -> Result<Vec<Deb>> {
    let mut groups = BTreeMap::<_, Vec<&str>>::new();
    for package in packages {
        let group = (package.suite != SUITE, &package.suite, package.dependencies);
        groups.entry(group).or_default().push(&package.name);
    }
    let mut debs = BTreeMap::new();
    let debian = toolchain.debian();
    for ((_, suite, dependencies), names) in groups {
        let group = debian.download(suite, GUEST_ARCH, &names, dependencies)?;
        debs.extend(group.into_iter().map(|deb| (deb.name.clone(), deb)));
    }
    Ok(debs.into_values().collect())
}

/// The archive of the default and `extra` stock modules, indexed for modprobe.
pub(super) fn modules(toolchain: &Toolchain, extra: &[String]) -> Result<PathBuf> {
    let kernel = toolchain.kernel()?;
    let mut names = BTreeSet::from(DEFAULT_MODULES);
    names.extend(extra.iter().map(String::as_str));
    let recipe = Recipe::new("modules", 1).with_path(&kernel.root);
    let recipe = recipe.with(format!("{names:?}"));
    layer(toolchain, &recipe, "Collecting modules", |tree, _| {
        copy_modules(&kernel, names, tree)?;
        index_modules(&kernel, tree)
    })
}

/// Copies stock modules into `tree`, with those that they depend on.
pub(super) fn copy_modules(kernel: &Kernel, names: BTreeSet<&str>, tree: &Path) -> Result<()> {
    let folder = tree.join("usr/lib/modules").join(&kernel.release);
    let lists = ["modules.builtin", "modules.builtin.modinfo", "modules.order"];
    let mut wanted = Vec::from(lists.map(String::from));
    for name in names {
        wanted.extend(module_files(kernel, name)?);
    }
    wanted.iter().try_for_each(|file| files::copy(&kernel.modules().join(file), &folder.join(file)))
}

/// Writes the lists by which modprobe finds the modules in `tree`.
pub(super) fn index_modules(kernel: &Kernel, tree: &Path) -> Result<()> {
    let mut depmod = kernel.kmod("depmod");
    depmod.arg("--basedir").arg(tree.join("usr"));
    process::run(depmod.arg(&kernel.release)).map(drop)
}

/// The files that loading a module takes, relative to the kernel's module folder.
fn module_files(kernel: &Kernel, name: &str) -> Result<Vec<String>> {
    let mut modprobe = kernel.kmod("modprobe");
    modprobe.arg("--dirname").arg(&kernel.root);
    modprobe.args(["--set-version", &kernel.release]);
    let plan = process::run(modprobe.args(["--show-depends", "--", name])).map_err(|_| {
        miette!(
            help = format!("its modules are in {}", kernel.modules().display()),
            "Linux {} has no module called {name:?}",
            kernel.release
        )
    })?;
    let folder = format!("/modules/{}/", kernel.release);
    let paths = plan.split_whitespace();
    let files = paths.filter_map(|path| Some(path.split_once(&folder)?.1.to_owned()));
    Ok(files.collect())
}

/// Caches the archive of a tree. `fill` is given the tree and the cache entry.
fn layer(
    toolchain: &Toolchain,
    recipe: &Recipe,
    label: &str,
    fill: impl FnOnce(&Path, &Path) -> Result<()>,
) -> Result<PathBuf> {
    let entry = toolchain.cache().entry(recipe, label, |entry| {
        let tree = entry.join("tree");
        fill(&tree, entry)?;
        pack(&tree, &entry.join(LAYER))
    })?;
    Ok(entry.join(LAYER))
}

/// Replaces `tree` with an archive of it.
pub(super) fn pack(tree: &Path, output: &Path) -> Result<()> {
    let mut archive = Archive::after(&[], output)?;
    archive.add("/", tree)?;
    files::discard(tree);
    archive.finish()
}
