//! Turns a folder of `guest-linux/debian` and some further files into a `.deb`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use miette::{Result, miette};

use crate::Toolchain;
use crate::host::files::{self, FileContext};
use crate::host::{process, workspace};

/// The date of every file, so that the same contents give the same package.
const EPOCH: &str = "1767225600";
const DATE: &str = "Thu, 01 Jan 2026 00:00:00 +0000";
const MAINTAINER: &str = "The Lull developers <lull@example.org>";

/// A package's tree, while it is being filled.
pub struct Tree<'a> {
    name: &'a str,
    version: &'a str,
    root: PathBuf,
}

/// A file or folder of `guest-linux/debian`.
pub fn source(path: &str) -> PathBuf {
    workspace::root().join("guest-linux/debian").join(path)
}

impl<'a> Tree<'a> {
    pub fn new(name: &'a str, version: &'a str, scratch: &Path) -> Result<Self> {
        let tree = Self { name, version, root: scratch.join("trees").join(name) };
        tree.add("/", &source(name)).map(|()| tree)
    }

    /// Where the installed `path` is kept meanwhile.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    /// Adds a file, or all that a folder holds.
    pub fn add(&self, path: &str, from: &Path) -> Result<()> {
        if from.is_dir() {
            files::copy_tree(from, &self.path(path))
        } else {
            files::copy(from, &self.path(path))
        }
    }

    /// Puts `value` in place of `mark` in the control files.
    pub fn fill(&self, mark: &str, value: &str) -> Result<()> {
        let fill =
            |file: &PathBuf| files::write(file, files::read_text(file)?.replace(mark, value));
        files::list(&self.path("DEBIAN")).iter().try_for_each(fill)
    }

    /// Writes the package into `folder`.
    pub fn pack(&self, toolchain: &Toolchain, folder: &Path) -> Result<PathBuf> {
        self.fill("@VERSION@", self.version)?;
        self.add_documents()?;
        let (mut size, mut settings) = (0, String::new());
        for entry in files::walk(&self.root)?.iter().filter(|entry| !entry.path_is_symlink()) {
            let path = entry.path();
            let metadata = fs::metadata(path).cannot("read", path)?;
            let is_program = metadata.permissions().mode() & 0o100 != 0 && !is_library(path);
            let mode = if is_program { 0o755 } else { 0o644 };
            fs::set_permissions(path, Permissions::from_mode(mode)).cannot("write", path)?;
            if metadata.is_file() {
                self.finish_file(toolchain, path)?;
                if let Ok(name) = path.strip_prefix(self.path("etc")) {
                    settings += &format!("/etc/{}\n", name.display());
                }
            }
            size += files::size(path).unwrap_or(0).div_ceil(1024);
        }
        if !settings.is_empty() {
            files::write(&self.path("DEBIAN/conffiles"), settings)?;
        }
        let control = files::read_text(&self.path("DEBIAN/control"))?;
        let version = self.version;
        let fields = format!(
            "Version: {version}\nMaintainer: {MAINTAINER}\nPriority: optional\nInstalled-Size: {size}\n"
        );
        files::write(
            &self.path("DEBIAN/control"),
            control.replacen("Section:", &(fields + "Section:"), 1),
        )?;

        let architecture = control.lines().find_map(|line| line.strip_prefix("Architecture: "));
        let architecture =
            architecture.ok_or_else(|| miette!("{} has no architecture", self.name))?;
        let deb = folder.join(format!("{}_{version}_{architecture}.deb", self.name));
        let mut dpkg = Command::new("dpkg-deb");
        dpkg.env("SOURCE_DATE_EPOCH", EPOCH).args([
            "--root-owner-group",
            "-Zgzip",
            "-z1",
            "--build",
        ]);
        files::replace(&deb, |unfinished| {
            process::run(dpkg.arg(&self.root).arg(unfinished)).map(drop)
        })?;
        Ok(deb)
    }

    fn add_documents(&self) -> Result<()> {
        let Self { name, version, .. } = self;
        let licence = files::read_text(&workspace::root().join("LICENSE-MIT"))?;
        let indent = |line: &str| format!(" {}\n", if line.is_empty() { "." } else { line });
        let copyright = files::read_text(&source("copyright"))?
            + &licence.lines().map(indent).collect::<String>();
        files::write(&self.path(&format!("usr/share/doc/{name}/copyright")), copyright)?;
        let entry = format!(
            "{name} ({version}) unstable; urgency=medium\n\n  * Built by `cargo xtask package`.\n\n -- {MAINTAINER}  {DATE}\n"
        );
        files::write(&self.path(&format!("usr/share/doc/{name}/changelog")), entry)
    }

    /// Does to one file what Debian's policy asks.
    fn finish_file(&self, toolchain: &Toolchain, path: &Path) -> Result<()> {
        let name = files::name(path);
        if name == "dkms.conf" {
            files::write(path, files::read_text(path)?.replace("@VERSION@", self.version))
        } else if path.starts_with(self.path("usr/share/man")) || name == "changelog" {
            process::run(Command::new("gzip").args(["--best", "--no-name"]).arg(path)).map(drop)
        } else if files::read(path)?.starts_with(&elf::abi::ELFMAGIC) {
            let mut strip = toolchain.c_tools()?.command("aarch64-linux-gnu-strip");
            process::run(strip.arg("--remove-section=.comment").arg(path)).map(drop)
        } else {
            Ok(())
        }
    }
}

fn is_library(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "so" || extension == "plugin")
}
