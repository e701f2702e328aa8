//! The `image` command: writes what a board boots from.

use std::path::PathBuf;

use miette::{Result, bail, ensure};

use crate::Toolchain;
use crate::build::boards::{Model, rpi4::Uart};
use crate::build::firmware::Firmware;
use crate::build::image::{self, Choices, Job, Written};
use crate::build::rootfs;
use crate::build::{signing, system};
use crate::emulate::qemu::debian;
use crate::emulate::state::DeviceSecret;
use crate::host::{files, text, workspace};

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
        let (mut manifest, model) = system::choose(self.system.as_deref(), self.board)?;
        let Some(images) = image::of(model) else {
            let name = model.board().name;
            ensure!(
                model.is_virtual(),
                help = format!("use `package --board {name}` or `build --board {name}`"),
                "`{name}` keeps its own firmware and boot medium, and so needs no image"
            );
            bail!(
                help =
                    "give --board rpi4 or --board hikey; `check --save-bundle FILE` keeps a bundle",
                "QEMU's virt needs no image"
            )
        };
        let has_published_secret = self.device_secret.is_some();
        let choices = &Choices { firmware: self.firmware, uart: self.uart, has_published_secret };
        images.check(&manifest, choices, &self.out)?;
        if manifest.linux.is_debian && !self.add.is_empty() {
            bail!(
                help = "name the folder in the manifest's `add`",
                "Debian's card cannot take --add"
            );
        }
        rootfs::check_host_folders(&self.add)?;

        let toolchain = &Toolchain::new()?;
        let scratch = toolchain.cache().run_folder()?;
        files::create_folder(&self.out)?;
        let (mut options, login) = image::for_devices(
            &mut manifest,
            model,
            has_published_secret,
            Some(&self.out),
            scratch.path(),
        )?;
        options.extras.host_folders.clone_from(&self.add);
        options.signing_key.clone_from(&self.signing_key);
        let (system, debian) = if manifest.linux.is_debian {
            let key = &signing::choose(self.signing_key.as_deref(), &manifest)?;
            let order = debian::Order { manifest: &manifest, options: &options, key };
            let (system, partitions) = order.for_board(toolchain, &options.extras.files)?;
            (system, Some(partitions))
        } else {
            (system::build(toolchain, &manifest, &options)?, None)
        };
        let (manifest, system, debian) = (&manifest, &system, debian.as_ref());
        let job = Job { toolchain, manifest, system, choices, debian };
        let Written { advice, flash_flags } = images.write(&job, &self.out)?;

        let names = images.medium().files().join(" and ");
        let (tool, out) =
            (workspace::tool_command(), text::shell_word(&self.out.to_string_lossy()));
        let flash = format!("To flash:\n\n    {tool} flash {out}{flash_flags}");
        text::print(&format!("Wrote {names}.\n{login}{advice}{flash}"))
    }
}
