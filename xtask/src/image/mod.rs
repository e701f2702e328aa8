//! The `image` command: writes what a board boots from.

pub mod card;
pub mod config;
pub mod data;
pub mod fat;
pub mod hikey;
pub mod login;
pub mod rpi4;

use std::path::PathBuf;

use lull_keys::sources::{ON_CARD, ON_EMMC, PUBLISHED_SECRET};
use miette::{Result, bail};

use crate::boards::{self, Model, rpi4::Uart};
use crate::firmware::Firmware;
use crate::qemu::DeviceSecret;
use crate::rootfs::{self, Extras};
use crate::system::{self, BuiltSystem};
use crate::{Toolchain, files, text, workspace};
use login::Login;

/// The names of the bundle, and of the same Linux without Lull, on every board.
pub(crate) const BUNDLE: &str = "lull.img";
pub(crate) const KERNEL: &str = "Image";
pub(crate) const INITRD: &str = "initrd.img";

/// The command's arguments.
#[derive(Debug, clap::Args)]
pub struct Image {
    /// rpi4 or hikey [default: the manifest's]
    #[arg(long, value_enum, hide_possible_values = true)]
    board: Option<Model>,
    /// The folder for the images, which is made if need be
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// A system in hyp/systems, or the path of a manifest [default: the board's name]
    #[arg(long, value_name = "NAME|FILE")]
    system: Option<PathBuf>,
    /// Copies a folder's contents to /host; may be repeated
    #[arg(long, value_name = "DIR")]
    add: Vec<PathBuf>,
    /// Signs the bundle with this key, or `development` [default: the manifest's, or your own]
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
    /// Gives every device the published secret [default: each has its own]
    #[arg(long, value_enum)]
    device_secret: Option<DeviceSecret>,
    /// On the Pi, starts Lull from tf-a or u-boot [default: the Pi's firmware starts it]
    #[arg(long, value_enum)]
    firmware: Option<Firmware>,
    /// On the Pi, the console [default: mini, or pl011 under tf-a]
    #[arg(long, value_enum)]
    uart: Option<Uart>,
}

impl Image {
    /// Builds the system, writes its images and says how to flash them.
    pub fn run(&self) -> Result<()> {
        let (mut manifest, model) = boards::choose(self.system.as_deref(), self.board)?;
        self.check(model)?;
        let uart = Uart::choose(self.uart, self.firmware, Uart::Mini)?;
        if model == Model::Rpi4 {
            uart.check_is_free(&manifest)?;
        }
        let has_own_init = manifest.linux.initrd.is_some();
        let medium = if model == Model::Rpi4 { ON_CARD } else { ON_EMMC };
        let words = [(!has_own_init, medium), (self.device_secret.is_some(), PUBLISHED_SECRET)];
        let words = words.into_iter().filter_map(|(applies, word)| applies.then_some(word.into()));
        if model == Model::Hikey && self.device_secret.is_none() {
            hikey::check_own_init(&manifest)?;
        }
        let toolchain = Toolchain::new()?;
        let scratch = toolchain.cache().run_folder()?;
        files::create_folder(&self.out)?;
        let Login { files, mut advice } = Login::prepare(&mut manifest, &self.out, scratch.path())?;
        let extras = Extras { host_folders: self.add.clone(), agent: false, files };
        let options = system::Options {
            board: Some(model.board()),
            kernel_arguments: words.collect(),
            extras,
            signing_key: self.signing_key.clone(),
            ..Default::default()
        };

        let system = system::build(&toolchain, &manifest, &options)?;
        let (names, device) = if model == Model::Rpi4 {
            rpi4::write(&toolchain, &system, self.firmware, uart, &self.out.join(rpi4::CARD))?;
            if rpi4::hides_the_card(&manifest) && !has_own_init {
                advice += "This system takes the SD slot from Linux, so it boots from USB.\n";
                (rpi4::CARD.to_owned(), " --device /dev/USB-DISK")
            } else {
                (rpi4::CARD.to_owned(), " --device /dev/CARD")
            }
        } else {
            hikey::write(&toolchain, &system, &self.out)?;
            (hikey::PARTITIONS.map(hikey::file_of).join(" and "), "")
        };
        let (tool, out) =
            (workspace::tool_command(), text::shell_word(&self.out.to_string_lossy()));
        let flash = format!("To flash:\n\n    {tool} flash {out}{device}");
        text::print(&format!("Wrote {names}.\n{advice}{flash}"))
    }

    fn check(&self, model: Model) -> Result<()> {
        match model {
            Model::QemuVirt => {
                bail!(
                    help = "give --board rpi4 or --board hikey; `check --save-bundle FILE` keeps a bundle",
                    "QEMU's virt needs no image"
                )
            }
            Model::Rpi4 if self.firmware == Some(Firmware::Uefi) => {
                bail!(help = "use tf-a or u-boot", "Debian has no UEFI for the Raspberry Pi 4")
            }
            Model::Hikey if self.firmware.is_some() || self.uart.is_some() => bail!(
                help = "leave them out: HiKey keeps the firmware that it has",
                "--firmware and --uart are for the Raspberry Pi 4"
            ),
            Model::Rpi4 | Model::Hikey => rootfs::check_host_folders(&self.add),
        }
    }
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
