//! The eMMC partitions of a HiKey that has UEFI and the usual partition table.

use std::path::Path;

use lull_abi::MIB;
use lull_bundle::trial;
use lull_keys::device_file;
use lull_keys::sources::{ON_EMMC, has_word};
use lull_manifest::Manifest;
use miette::{Result, bail};
use sha2::{Digest, Sha256};

use super::fat::Contents;
use super::grub::{self, FOLDER as GRUB_FOLDER};
use super::{BUNDLE, Choices, Emmc, INITRD, Images, Job, KERNEL, Medium, Written, data, file_of};
use crate::Toolchain;
use crate::build::boards::hikey::{TREE, stock_tree};
use crate::build::system::BuiltSystem;
use crate::host::{files, progress};

/// The partitions' names for fastboot.
pub const PARTITIONS: [&str; 2] = ["boot", "system"];
/// Those that the first boot takes for the secret's file and for `/var/lib`. Every usual table has
/// them, with 256 MiB each.
pub const KEPT_PARTITIONS: [&str; 2] = ["reserved", "cache"];

const BOOT_SIZE: u64 = 64 * MIB;
/// The size of `system` in the smallest of the board's partition tables.
const SYSTEM_LIMIT: u64 = 1536 * MIB;

/// HiKey's images.
pub struct Hikey;

impl Images for Hikey {
    fn medium(&self) -> Medium {
        Medium::Fastboot(&Emmc {
            product: "HiKey",
            partitions: &PARTITIONS,
            kept: &KEPT_PARTITIONS,
        })
    }

    fn check(&self, manifest: &Manifest, choices: &Choices, _: &Path) -> Result<()> {
        if manifest.linux.is_debian {
            bail!(
                help = "install Debian on it, and then what `package` writes",
                "HiKey has no image with Debian"
            );
        }
        if choices.firmware.is_some() || choices.uart.is_some() {
            bail!(
                help = "leave them out: HiKey keeps the firmware that it has",
                "--firmware and --uart are for the Raspberry Pi 4"
            );
        }
        if choices.has_published_secret { Ok(()) } else { check_own_init(manifest) }
    }

    fn write(&self, job: &Job, folder: &Path) -> Result<Written> {
        write(job.toolchain, job.system, folder).map(|()| Written::default())
    }
}

/// Refuses an init of the user's that would leave the stored seed as it is.
fn check_own_init(manifest: &Manifest) -> Result<()> {
    let cmdline = manifest.linux.cmdline.as_ref().map_or("", |words| words.as_str());
    match &manifest.linux.initrd {
        Some(initrd) if !has_word(cmdline, ON_EMMC) => {
            let message = "HiKey has no source of entropy but a seed that init must renew";
            let help = format!(
                "have your init do as /etc/lull/mount-board does, and say so with `{ON_EMMC}` in \
                 `cmdline`; or give `--device-secret development`"
            );
            Err(initrd.at.error(message, help).into())
        }
        _ => Ok(()),
    }
}

/// Writes the images that boot `system` into `folder`.
pub fn write(toolchain: &Toolchain, system: &BuiltSystem, folder: &Path) -> Result<()> {
    let payload = super::files_of(toolchain, system)?;
    payload.copy(TREE, &stock_tree(toolchain)?)?;
    add_empty_partitions(toolchain, &payload)?;
    let size = payload.size_for_updates(BUNDLE)?;
    if size > SYSTEM_LIMIT {
        bail!(
            help = "put less in the root file system",
            "the system takes {} MiB, and HiKey's partition may have only {}",
            size >> 20,
            SYSTEM_LIMIT >> 20
        );
    }
    let _step = progress::step("Writing the partitions' images");
    let grub = grub(toolchain, &system.cmdline, &payload)?;
    let [boot, system] = PARTITIONS.map(|partition| folder.join(file_of(partition)));
    // The two belong together, so neither is replaced until both are complete.
    files::replace(&boot, |image| {
        grub.format(toolchain, "LULLBOOT", image, 0, BOOT_SIZE)?;
        files::replace(&system, |image| payload.format(toolchain, "LULLSYSTEM", image, 0, size))
    })
}

/// Fastboot cannot read, so only the board can tell whether it is new. It then writes these.
fn add_empty_partitions(toolchain: &Toolchain, payload: &Contents) -> Result<()> {
    let data = data::packed(toolchain, "empty-data", |image| data::format(toolchain, image))?;
    let device = data::packed(toolchain, "blank-device", |image| {
        let contents = Contents::new(toolchain)?;
        contents.write(device_file::NAME, device_file::blank())?;
        contents.format(toolchain, "LULLDEVICE", image, 0, contents.volume_size()?)
    })?;
    payload.copy("data.img.gz", &data)?;
    payload.copy("device.img.gz", &device)
}

fn grub(toolchain: &Toolchain, cmdline: &str, payload: &Contents) -> Result<Contents> {
    let contents = Contents::new(toolchain)?;
    let program = grub::program(toolchain)?;
    // HiKey's firmware asks for the first name, and other UEFI firmware for the second.
    contents.copy("EFI/BOOT/GRUBAA64.EFI", &program)?;
    contents.copy(super::esp::DEFAULT_LOADER, &program)?;
    let hashsum = grub::module(toolchain, "hashsum.mod")?;
    contents.copy(&format!("{GRUB_FOLDER}/arm64-efi/hashsum.mod"), &hashsum)?;

    // An update replaces the bundle, which its loader checks.
    for (entry, names) in [("lull", &[TREE][..]), ("native", &[TREE, KERNEL, INITRD])] {
        let mut list = String::new();
        for name in names {
            list += &format!("{:x}  {name}\n", Sha256::digest(files::read(&payload.path(name))?));
        }
        contents.write(&format!("{GRUB_FOLDER}/{entry}.sha256"), list)?;
    }
    let settings = include_str!("grub.cfg")
        .replace("@TREE@", TREE)
        .replace("@BUNDLE@", BUNDLE)
        .replace("@UPDATE@", trial::IMAGE)
        .replace("@TICKET@", trial::TICKET)
        .replace("@TRIAL@", trial::WORD)
        .replace("@KERNEL@", KERNEL)
        .replace("@INITRD@", INITRD)
        .replace("@DEVICE@", device_file::NAME)
        .replace("@NEW_BOARD@", if has_word(cmdline, ON_EMMC) { "native" } else { "lull" })
        .replace("@CMDLINE@", &grub::quoted(cmdline));
    contents.write(&format!("{GRUB_FOLDER}/grub.cfg"), settings)?;
    Ok(contents)
}
