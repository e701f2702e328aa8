//! What each real board boots from.

pub mod card;
pub mod compare;
pub mod config;
pub mod data;
pub mod esp;
pub mod fat;
pub mod grub;
pub mod hikey;
pub mod login;
pub mod rpi4;
pub mod update;

use std::path::{Path, PathBuf};

use lull_manifest::Manifest;
use miette::Result;

use crate::Toolchain;
use crate::build::boards::{Model, rpi4::Uart};
use crate::build::firmware::Firmware;
use crate::build::rootfs::Extras;
use crate::build::system::{self, BuiltSystem};
use login::Login;
use lull_keys::sources::PUBLISHED_SECRET;

/// The names of the bundle, and of the same Linux without Lull, on every board.
pub(crate) const BUNDLE: &str = "lull.img";
pub(crate) const KERNEL: &str = "Image";
pub(crate) const INITRD: &str = "initrd.img";

/// Where Debian's package puts the bundle on the EFI system partition.
pub(crate) const EFI_BUNDLE: &str = "EFI/lull/lull.efi";

/// All that a real board must provide for `image` and `flash`.
pub trait Images {
    /// Where the images go.
    fn medium(&self) -> Medium;

    /// Refuses what the board cannot do, or what would lose data in `folder`, before anything is built.
    fn check(&self, manifest: &Manifest, choices: &Choices, folder: &Path) -> Result<()>;

    /// Writes the files of [`Medium::files`] into `folder`, and returns any advice for the user.
    fn write(&self, job: &Job, folder: &Path) -> Result<Written>;
}

/// How `model` gets its images, unless it needs none.
pub fn of(model: Model) -> Option<&'static dyn Images> {
    match model {
        Model::QemuVirt => None,
        // Their own firmware starts a bundle from `build` or `package`.
        Model::Rpi5 | Model::Rock5b | Model::Generic | Model::Zcu102 | Model::Imx8mp => None,
        Model::Rpi4 => Some(&rpi4::Rpi4),
        Model::Hikey => Some(&hikey::Hikey),
    }
}

/// What the flags of `image` ask of a board.
#[derive(Clone, Copy, Debug)]
pub struct Choices {
    /// `--firmware`.
    pub firmware: Option<Firmware>,
    /// `--uart`.
    pub uart: Option<Uart>,
    /// `--device-secret development`.
    pub has_published_secret: bool,
}

/// A system to make images of.
pub struct Job<'a> {
    /// Provides the board's firmware.
    pub toolchain: &'a Toolchain,
    /// What the system was built from.
    pub manifest: &'a Manifest,
    /// The result.
    pub system: &'a BuiltSystem,
    /// The flags, which [`Images::check`] has passed.
    pub choices: &'a Choices,
    /// The Debian that has the system's packages, if its manifest names that distribution.
    pub debian: Option<&'a Partitions>,
}

/// The images of an installed Debian's two partitions.
#[derive(Debug)]
pub struct Partitions {
    /// The EFI system partition.
    pub boot: PathBuf,
    /// The root file system.
    pub root: PathBuf,
}

/// What to tell the user about new images.
#[derive(Debug, Default)]
pub struct Written {
    /// Whole lines.
    pub advice: &'static str,
    /// What follows the folder in the `flash` command.
    pub flash_flags: &'static str,
}

/// How images reach a board.
#[derive(Clone, Copy, Debug)]
pub enum Medium {
    /// The image in this file is written to a card or a USB disk.
    Card(&'static str),
    /// `fastboot` writes partitions of its eMMC.
    Fastboot(&'static Emmc),
}

/// An eMMC, as `fastboot` sees it.
#[derive(Debug)]
pub struct Emmc {
    /// How the name of the product ends, in any case.
    pub product: &'static str,
    /// The partitions that get an image.
    pub partitions: &'static [&'static str],
    /// Those that hold the secret and the data.
    pub kept: &'static [&'static str],
}

impl Medium {
    /// The word of Linux's command line that has init keep the secret and the data there.
    pub fn kernel_argument(self) -> &'static str {
        match self {
            Self::Card(_) => lull_keys::sources::ON_CARD,
            Self::Fastboot(_) => lull_keys::sources::ON_EMMC,
        }
    }

    /// The names of the images.
    pub fn files(self) -> Vec<String> {
        match self {
            Self::Card(name) => vec![name.into()],
            Self::Fastboot(emmc) => emmc.partitions.iter().map(|name| file_of(name)).collect(),
        }
    }
}

/// How to build `manifest` for devices that keep it on their boot medium, and lines for the user.
/// A board's Linux gets a login if there is a folder for its password.
pub fn for_devices(
    manifest: &mut Manifest,
    model: Model,
    has_published_secret: bool,
    folder: Option<&Path>,
    scratch: &Path,
) -> Result<(system::Options, String)> {
    let login =
        folder.filter(|_| !model.is_virtual()).map(|it| Login::prepare(manifest, it, scratch));
    let Login { files, advice } = login.transpose()?.unwrap_or_default();
    let medium = of(model).filter(|_| manifest.linux.initrd.is_none());
    let medium = medium.map(|images| images.medium().kernel_argument());
    let words = medium.into_iter().chain(has_published_secret.then_some(PUBLISHED_SECRET));
    let options = system::Options {
        board: Some(model.board()),
        is_release: true,
        kernel_arguments: words.map(String::from).collect(),
        extras: Extras { files, ..Extras::default() },
        ..Default::default()
    };
    Ok((options, advice))
}

/// The name of a partition's image.
pub fn file_of(partition: &str) -> String {
    format!("{partition}.img")
}

/// The files that boot `system` with Lull and without.
fn files_of(toolchain: &Toolchain, system: &BuiltSystem) -> Result<fat::Contents> {
    let bundle = system.bundle_file().expect("only a native build has no bundle");
    let contents = fat::Contents::new(toolchain)?;
    contents.copy(BUNDLE, bundle)?;
    contents.copy(KERNEL, &system.kernel)?;
    contents.copy(INITRD, &system.initrd)?;
    Ok(contents)
}
