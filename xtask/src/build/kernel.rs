//! Debian's stock arm64 kernel, and modules built against it.

use std::path::{Path, PathBuf};
use std::process::Command;

use miette::{Result, miette};

use crate::Toolchain;
use crate::host::cache::Recipe;
use crate::host::debian::{self, Dependencies, GUEST_ARCH, SUITE, Tools};
use crate::host::{files, process};

/// The unpacked kernel, with its modules, headers and build tools.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The uncompressed arm64 `Image`.
    pub image: PathBuf,
    /// What `uname -r` prints.
    pub release: String,
    /// The folder that stands for `/` in the kernel's packages.
    pub root: PathBuf,
}

impl Kernel {
    /// The folder of stock modules.
    pub fn modules(&self) -> PathBuf {
        self.root.join("usr/lib/modules").join(&self.release)
    }

    /// The folder of stock device trees.
    pub fn device_trees(&self) -> PathBuf {
        let folder = format!("usr/lib/linux-image-{}", self.release);
        self.root.join(folder)
    }

    /// A command for `depmod` or `modprobe` that ignores the host's settings.
    pub(crate) fn kmod(&self, program: &str) -> Command {
        let mut command = Command::new(self.root.join("usr/sbin").join(program));
        command.args(["--config", "/dev/null"]);
        command
    }

    fn headers(&self, flavour: &str) -> PathBuf {
        let folder = format!("usr/src/linux-headers-{}-{flavour}", self.version());
        self.root.join(folder)
    }

    fn version(&self) -> &str {
        self.release.trim_end_matches("-arm64")
    }

    fn new(root: &Path, release: String) -> Self {
        Self { image: root.join(format!("boot/vmlinuz-{release}")), release, root: root.to_owned() }
    }
}

impl Toolchain {
    /// The stock kernel.
    pub fn kernel(&self) -> Result<Kernel> {
        let recipe = Recipe::new("linux", 1).with(SUITE);
        let recipe = recipe.with_path(self.cache().root());
        let fetch = |root: &Path| self.fetch_kernel(root);
        let root = self.cache().entry(&recipe, "Fetching Linux", fetch)?;
        Ok(Kernel::new(&root, files::read_text(&root.join("release"))?))
    }

    /// Builds the out-of-tree module in `source` and returns the path of `name.ko`.
    pub fn build_module(&self, source: &Path, name: &str) -> Result<PathBuf> {
        let kernel = self.kernel()?;
        let recipe = Recipe::new("module", 1).with_path(&kernel.root);
        self.build_module_against(&kernel.headers("arm64"), recipe, source, name)
    }

    /// The same for any kernel's build tree. `recipe` must change whenever that kernel does.
    pub fn build_module_against(
        &self,
        tree: &Path,
        recipe: Recipe,
        source: &Path,
        name: &str,
    ) -> Result<PathBuf> {
        let recipe = recipe.with(name).with_contents(source)?;
        let file = format!("{name}.ko");
        let label = format!("Building {file}");
        let entry = self.cache().entry(&recipe, &label, |entry| {
            let scratch = self.cache().run_folder()?;
            for input in files::walk(source)?.iter().filter(|e| e.path().is_file()) {
                let relative = input.path().strip_prefix(source).unwrap_or(input.path());
                files::copy(input.path(), &scratch.path().join(relative))?;
            }
            let tools = self.c_tools()?;
            make_modules(&tools, tree, scratch.path())?;
            let mut strip = tools.command("aarch64-linux-gnu-strip");
            strip.arg("--strip-debug").arg(scratch.path().join(&file));
            process::run(strip.arg("-o").arg(entry.join(&file))).map(drop)
        })?;
        Ok(entry.join(file))
    }

    /// Fetches the headers with the image, since the mirror may drop them before they are needed.
    fn fetch_kernel(&self, root: &Path) -> Result<()> {
        let debian = self.debian();
        let download = |names: &[&str]| -> Result<_> {
            debian.download(SUITE, GUEST_ARCH, names, Dependencies::Omitted)
        };
        let current_kernel = || -> Result<_> {
            let release = release_named_by(&download(&["linux-image-arm64"])?)?;
            let version = release.trim_end_matches("-arm64");
            let debs = download(&[
                &format!("linux-image-{release}"),
                &format!("linux-headers-{release}"),
                &format!("linux-headers-{version}-common"),
            ])?;
            Ok((release, debs))
        };
        // A failed download refreshes the index, which may then name a newer release.
        let (release, debs) = current_kernel().or_else(|_| current_kernel())?;
        let kernel = Kernel::new(root, release);
        let build_tools = format!("linux-kbuild-{}", kernel.version());
        debian.install_tools(SUITE, &[&build_tools, "kmod"], root)?;
        debian::unpack(&debs, root)?;

        // Debian's makefile includes the common one by its installed path.
        let common = kernel.headers("common").join("Makefile");
        let include = format!("include {}\n", common.display());
        files::write(&kernel.headers("arm64").join("Makefile"), include)?;
        let mut depmod = kernel.kmod("depmod");
        process::run(depmod.arg("--basedir").arg(root).arg(&kernel.release))?;
        files::write(&root.join("release"), &kernel.release)
    }
}

/// The kernel release that the `linux-image-arm64` package depends on.
fn release_named_by(metapackage: &[debian::Deb]) -> Result<String> {
    let mut query = Command::new("dpkg-deb");
    query.arg("--field");
    query.args(metapackage.iter().map(|deb| &deb.path));
    let depends = process::run(query.arg("Depends"))?;
    let mut words = depends.split([' ', ',', '\n']);
    let release = words.find_map(|word| word.strip_prefix("linux-image-"));
    let release = release.ok_or_else(|| miette!("linux-image-arm64 depends on no kernel"))?;
    Ok(release.to_owned())
}

fn make_modules(tools: &Tools, tree: &Path, folder: &Path) -> Result<()> {
    let mut make = tools.command("make");
    // Kbuild reads many variables, and a user's values are meant for other builds.
    make.env_clear().env("PATH", Tools::search_path(&[tools]));
    make.arg("-C").arg(tree).args(["ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-"]);
    make.arg(format!("M={}", folder.display()));
    // Type information for BPF is slow to make and of no use here.
    make.args(["-j2", "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules"]);
    process::run(&mut make).map(drop)
}
