//! A card that `image` or `flash` wrote, which makes QEMU's Pi that device.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use lull_boards::RPI4;
use lull_bundle::{Bundle, Contents};
use lull_keys::device_file;
use lull_keys::sources::{ON_CARD, PUBLISHED_SECRET};
use lull_manifest::Manifest;
use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};

use super::options::first_refused;
use super::raspi4b::{self, Load};
use super::{Options, screen};
use crate::Toolchain;
use crate::build::boards::Model;
use crate::build::firmware::Firmware;
use crate::build::image::card::{self, Card, Owner};
use crate::build::image::rpi4::{DEVICE_FILE_ADDRESS, hides_the_card};
use crate::build::image::{BUNDLE, EFI_BUNDLE, INITRD, KERNEL};
use crate::build::rootfs::{self, Extras};
use crate::build::system::saved::SavedBundle;
use crate::build::system::{self, BuiltSystem};
use crate::build::{boards, signing};
use crate::host::files::{self, FileContext};

const WAY_OUT: &str = "write another card with `image`";

/// The card that the options name, if it has Lull's layout. Any other is only a disk to Linux.
pub(super) fn find(options: &Options) -> Result<Option<Card>> {
    let Some(path) = options.card.clone().or_else(|| in_slot(&options.qemu_args)) else {
        return Ok(None);
    };
    let card = Card::read(&File::open(&path).cannot("open", &path)?, &path, WAY_OUT)?;
    if card.is_none() && options.card.is_some() {
        bail!(help = WAY_OUT, "{path:?} is not a card with a data partition of Lull's");
    }
    let Some(card) = card else { return Ok(None) };
    let file = File::options().read(true).write(true).open(&path).cannot("write", &path)?;
    card::lock(&file, &path)?;
    Ok(Some(Card { file, ..card }))
}

/// The file that QEMU's own arguments put in the SD slot.
fn in_slot(arguments: &[OsString]) -> Option<PathBuf> {
    arguments.windows(2).find_map(|pair| match pair[0].to_str()?.trim_start_matches('-') {
        "sd" => Some(PathBuf::from(&pair[1])),
        "drive" => {
            let settings = settings(&pair[1]);
            settings.iter().find(|setting| *setting == b"if=sd")?;
            let file = settings.iter().find_map(|setting| {
                setting.strip_prefix(b"file=").or(setting.strip_prefix(b"file.filename="))
            })?;
            Some(OsString::from_vec(file.into()).into())
        }
        _ => None,
    })
}

/// Splits one of QEMU's options at its commas, of which two stand for one.
fn settings(option: &OsStr) -> Vec<Vec<u8>> {
    let (mut all, mut current) = (Vec::new(), Vec::new());
    let mut bytes = option.as_encoded_bytes().iter().peekable();
    while let Some(&byte) = bytes.next() {
        if byte == b',' && bytes.next_if_eq(&&b',').is_none() {
            all.push(std::mem::take(&mut current));
        } else {
            current.push(byte);
        }
    }
    all.push(current);
    all
}

/// QEMU as the device on `card`, and the system that it boots.
pub(super) fn prepare(
    toolchain: &Toolchain,
    options: &Options,
    agent: bool,
    card: Card,
) -> Result<(Command, BuiltSystem)> {
    check(options)?;
    let scratch = toolchain.cache().run_folder()?;
    let changes_linux =
        agent || options.native || options.system.is_some() || !options.add.is_empty();
    if options.tryboot && agent {
        bail!(
            help = "leave out --run, and log in",
            "--run would change the bundle that is on trial"
        );
    }
    if card.has_debian() && changes_linux {
        bail!(
            help = "leave out --run, --add, --native and --system, and log in",
            "a card with Debian boots only as it is"
        );
    }
    let name = if card.has_debian() { EFI_BUNDLE } else { BUNDLE };
    let stored = options.system.is_none().then(|| copy_out(&card, name, scratch.path()));
    let stored = stored.transpose()?;
    let saved = stored.as_deref().map(SavedBundle::read).transpose()?;
    let extras = Extras { host_folders: options.add.clone(), agent, ..Extras::default() };
    let is_extended = agent || !options.add.is_empty();
    let manifest = match &saved {
        Some(saved) => saved.manifest(),
        None => system::choose(options.system.as_deref(), Some(Model::Rpi4))?.0,
    };
    if manifest.linux.is_debian && !card.has_debian() {
        bail!(help = WAY_OUT, "this card has no Debian for that system");
    }
    raspi4b::check(options, &manifest)?;
    screen::check(options, &manifest)?;
    let is_on_usb = hides_the_card(&manifest);
    if is_on_usb && options.card.is_none() {
        bail!(
            help = "give it with --card, which puts it on USB",
            "this system takes the SD slot from Linux, which could not mount the card's data"
        );
    }
    provide_secret(&card)?;

    let system = match saved {
        Some(saved) => saved.into_system(toolchain, false)?,
        None => build(toolchain, options, &manifest, extras.clone(), card.layout.owner)?,
    };
    if let Some(stored) = &stored {
        // This spares reading it from the card again.
        files::rename(stored, &place_of(BUNDLE, system.folder()))?;
    }
    let mut load = Load::of(&card, system.folder(), options.tryboot)?;
    let is_native = options.native || (load.is_native && options.system.is_none());
    if is_native {
        load = native(toolchain, options, &card, &extras, &system, load)?;
    } else if is_extended || options.system.is_some() {
        let bundle = system.bundle_file().expect("only a native build has none").to_owned();
        if options.system.is_none() {
            extend(toolchain, options, &manifest, &extras, &bundle)?;
        }
        card.check_owner(Owner::of(&bundle)?, WAY_OUT)?;
        let device = copy_out(&card, device_file::NAME, system.folder())?;
        let initramfs = Some((device, DEVICE_FILE_ADDRESS));
        load = Load { stub: load.stub, initramfs, ..Load::at(bundle, RPI4.load_address) };
    }
    if options.firmware == Some(Firmware::TfA) {
        load.stub = Some(boards::rpi4::bl31(toolchain)?);
    }

    options.save_bundle.iter().try_for_each(|path| system.save_bundle(path))?;

    let mut qemu = screen::qemu(toolchain, options, system.folder())?;
    raspi4b::start(&mut qemu, toolchain, options, &load, system.folder())?;
    // QEMU reaches the card through this, and holds its lock.
    let descriptor = crate::host::process::hand_over(&mut qemu, card.file.into());
    if options.card.is_some() {
        let drive = format!("format=raw,file=/proc/self/fd/{descriptor}");
        if is_on_usb {
            qemu.args(["-drive", &format!("if=none,id=card,{drive}")]);
            qemu.args(["-device", "usb-storage,drive=card"]);
        } else {
            qemu.args(["-drive", &format!("if=sd,{drive}")]);
        }
    }
    Ok((qemu, system))
}

fn check(options: &Options) -> Result<()> {
    let refused = [
        ("another --board", options.board.is_some_and(|model| model != Model::Rpi4)),
        ("--bundle", options.bundle.is_some()),
        ("--fresh", options.fresh),
        ("--device-secret", options.device_secret.is_some()),
        ("--firmware u-boot", options.firmware == Some(Firmware::UBoot)),
    ];
    if let Some(flag) = first_refused(&refused) {
        bail!(
            help = "leave it out: the card decides what boots, and under which secret",
            "a Pi's card cannot be booted with {flag}"
        );
    }
    rootfs::check_host_folders(&options.add)
}

/// Does for a new card what its first boot would, and so saves a restart.
fn provide_secret(card: &Card) -> Result<()> {
    if card.device(WAY_OUT)?.is_some() {
        return Ok(());
    }
    if card.path.is_file() {
        let private = card.file.set_permissions(Permissions::from_mode(0o600));
        private.cannot("set the mode of", &card.path)?;
    }
    let device = card::new_device(card.path.is_file())?;
    card::store_device(&card.file, card.layout.boot, &device).cannot("write", &card.path)
}

/// The system of `--system`, for this run alone.
fn build(
    toolchain: &Toolchain,
    options: &Options,
    manifest: &Manifest,
    extras: Extras,
    owner: Owner,
) -> Result<BuiltSystem> {
    let words = [ON_CARD].into_iter().chain(owner.has_published_secret.then_some(PUBLISHED_SECRET));
    let wanted = system::Options {
        board: Some(&RPI4),
        memory: Some(raspi4b::MEMORY),
        native: options.native,
        kernel_arguments: words.map(String::from).collect(),
        extras,
        signing_key: options.signing_key.clone(),
        ..Default::default()
    };
    system::build(toolchain, manifest, &wanted)
}

/// Linux without Lull: that of `--system`, the one in `config.txt`, or else the card's usual one.
fn native(
    toolchain: &Toolchain,
    options: &Options,
    card: &Card,
    extras: &Extras,
    system: &BuiltSystem,
    configured: Load,
) -> Result<Load> {
    let folder = system.folder();
    if options.system.is_some() {
        return Load::linux(system.kernel.clone(), system.initrd.clone(), system.cmdline.clone());
    }
    let mut load = configured;
    if !load.is_native {
        let [kernel, initrd] = [KERNEL, INITRD].map(|name| copy_out(card, name, folder));
        load = Load { stub: load.stub, ..Load::linux(kernel?, initrd?, system.cmdline.clone())? };
    }
    if let Some((initrd, _)) = &mut load.initramfs {
        let base = std::mem::replace(initrd, folder.join("extended.cpio"));
        toolchain.extend_rootfs(&base, extras, initrd)?;
    }
    Ok(load)
}

/// Adds `extras` to this run's copy of the card's bundle, and signs that.
fn extend(
    toolchain: &Toolchain,
    options: &Options,
    manifest: &Manifest,
    extras: &Extras,
    path: &Path,
) -> Result<()> {
    if extras.agent && manifest.linux.initrd.is_some() {
        bail!(help = "boot without --run", "the card's own /init owns the console");
    }
    let key = signing::choose(options.signing_key.as_deref(), manifest);
    let key = key.wrap_err("--run and --add need the card's key; name it with --signing-key")?;
    let bytes = files::read(path)?;
    // Signing what was not checked would vouch for whatever the card holds.
    let found = lull_bundle::verify(&bytes).map_err(|cause| miette!("on the card, {cause}"))?;
    if found.measurements.signer != key.identity() {
        bail!(
            help = "name the key that `image` signed with, by --signing-key",
            "--run and --add change the card's bundle, and this key is not its signer's"
        );
    }
    let Bundle { contents, .. } = found.bundle;
    let [base, extended] = ["base", "extended"].map(|ending| path.with_extension(ending));
    files::write(&base, contents.initrd)?;
    toolchain.extend_rootfs(&base, extras, &extended)?;
    let contents = Contents { initrd: &files::read(&extended)?, ..contents };
    let loader = Bundle::loader(&bytes).into_diagnostic()?;
    let mut bundle = lull_bundle::write_unsigned(&loader, &contents).into_diagnostic()?;
    key.sign_bundle(&mut bundle)?;
    files::write(path, bundle)
}

/// Where a copy of the card's file goes, under a name that QEMU's options can take.
fn place_of(name: &str, folder: &Path) -> PathBuf {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '.';
    folder.join(format!("card-{}", name.replace(|c| !is_plain(c), "-")))
}

/// Copies a file of the card into `folder`, unless it is there.
pub(super) fn copy_out(card: &Card, name: &str, folder: &Path) -> Result<PathBuf> {
    let path = place_of(name, folder);
    if !path.exists() {
        let mut copy = BufWriter::new(File::create(&path).cannot("write", &path)?);
        let copied = card.copy_out(name, &mut copy).and_then(|()| copy.flush());
        copied.cannot(&format!("read {name:?} from"), &card.path)?;
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_card_is_found_among_qemus_arguments() {
        let found = |line: &str| in_slot(&line.split(' ').map(Into::into).collect::<Vec<_>>());
        for line in [
            "-device usb-kbd -drive if=sd,format=raw,file=a,,b",
            "-drive if=none,file=c --drive file=a,,b,if=sd",
            "-sd a,b",
        ] {
            assert_eq!(found(line), Some("a,b".into()), "{line}");
        }
        assert_eq!(found("-drive if=none,file=x,,if=sd"), None);
    }
}
