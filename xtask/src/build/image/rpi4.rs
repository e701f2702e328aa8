//! The SD card of a Raspberry Pi 4.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use lull_abi::{MIB, Region};
use lull_boards::RPI4;
use lull_bundle::trial::{self, TICKET, WORD};
use lull_keys::device_file;
use lull_manifest::Manifest;
use miette::{Result, bail};

use super::card::{self, Card, Layout, Owner};
use super::data::{self, DATA};
use super::fat::Contents;
use super::update::Writes;
use super::{
    BUNDLE, Choices, EFI_BUNDLE, INITRD, Images, Job, KERNEL, Medium, Partitions, Written, esp,
};
use crate::Toolchain;
use crate::build::boards::rpi4::{self, Uart};
use crate::build::ext4;
use crate::build::firmware::{self, Firmware, u_boot};
use crate::build::system::BuiltSystem;
use crate::host::files::{self, FileContext};
use crate::host::progress;

/// The name of the card's image.
pub const CARD: &str = "sdcard.img";
/// Where its boot partition starts.
pub const PARTITION_START: u64 = MIB;
/// Where the secret's file is loaded: clear of the bundle, and below the device tree.
pub const DEVICE_FILE_ADDRESS: u64 = 720 * MIB;
/// The name of U-Boot on the card.
pub const U_BOOT: &str = "u-boot.bin";
/// That of a native Linux's command line.
pub const CMDLINE: &str = "cmdline.txt";

/// The card's name and Debian's for each file of the GPU's firmware.
const GPU_FIRMWARE: [(&str, &str); 3] = [
    ("start4.elf", "usr/lib/raspi-firmware/start4.elf"),
    ("fixup4.dat", "usr/lib/raspi-firmware/fixup4.dat"),
    ("firmware-licence.txt", "usr/share/doc/raspi-firmware/copyright"),
];
/// That of Debian's stable release is from before the firmware could lock the OTP's key.
const GPU_FIRMWARE_SUITE: &str = "sid";
/// Debian's U-Boot runs only where it was linked.
const U_BOOT_ADDRESS: u64 = 0x8_0000;
const WAY_OUT: &str = "give another --out, or delete it and its data";
/// Clear of the device tree, wherever the Pi's firmware or QEMU has put it.
const ADDRESS_UNDER_U_BOOT: u64 = 256 * MIB;
/// U-Boot's command that reads a file from beside its script.
const LOAD: &str = "load ${devtype} ${devnum}:${distro_bootpart}";
const VOLUME: &str = "${devtype} ${devnum}:${distro_bootpart}";
/// Leaves room for a `lull.efi` with sandboxes, twice.
const DEBIANS_BOOT_SIZE: u64 = 511 * MIB;

/// The Pi's images.
pub struct Rpi4;

impl Images for Rpi4 {
    fn medium(&self) -> Medium {
        Medium::Card(CARD)
    }

    fn check(&self, manifest: &Manifest, choices: &Choices, folder: &Path) -> Result<()> {
        if choices.firmware == Some(Firmware::Uefi) {
            bail!(help = "use tf-a or u-boot", "Debian has no UEFI for the Raspberry Pi 4");
        }
        let is_debian = manifest.linux.is_debian;
        if is_debian && (choices.firmware == Some(Firmware::TfA) || hides_the_card(manifest)) {
            bail!(
                help = "leave out --firmware tf-a, and any TEE that takes `emmc2`",
                "Debian starts through U-Boot, from the card"
            );
        }
        if let Some(old) = open(&folder.join(CARD))?
            && old.device(WAY_OUT)?.is_some()
        {
            old.check_kind(is_debian, WAY_OUT)?;
        }
        Uart::choose(choices.uart, choices.firmware, Uart::Mini)?.check_is_free(manifest)
    }

    fn write(&self, job: &Job, folder: &Path) -> Result<Written> {
        let Choices { firmware, uart, .. } = *job.choices;
        let uart = Uart::choose(uart, firmware, Uart::Mini)?;
        match job.debian {
            Some(debian) => write_debian(job.toolchain, debian, uart, &folder.join(CARD))?,
            None => drop(write(job.toolchain, job.system, firmware, uart, &folder.join(CARD))?),
        }
        Ok(if hides_the_card(job.manifest) && job.manifest.linux.initrd.is_none() {
            Written {
                advice: "This system takes the SD slot from Linux, so it boots from USB.\n",
                flash_flags: " --device /dev/USB-DISK",
            }
        } else {
            Written { advice: "", flash_flags: " --device /dev/CARD" }
        })
    }
}

/// Whether `manifest` takes the SD slot from Linux, whose data must then be on USB.
pub fn hides_the_card(manifest: &Manifest) -> bool {
    let mut devices = manifest.tees.iter().flat_map(|tee| &tee.devices);
    devices.any(|device| device.get() == Some("emmc2"))
}

/// Writes the image of a card that boots `system` to the file `path`, and an empty data partition
/// beside it. An image there that has become a device keeps its secret and its data.
pub fn write(
    toolchain: &Toolchain,
    system: &BuiltSystem,
    firmware: Option<Firmware>,
    uart: Uart,
    path: &Path,
) -> Result<Card> {
    let contents = super::files_of(toolchain, system)?;
    contents.write(CMDLINE, format!("{}\n", system.cmdline))?;
    add_firmware(toolchain, &contents, firmware, uart, &u_boot_commands())?;
    let initrd = format!("initramfs {INITRD} followkernel\n");
    contents.write("native.txt", start(KERNEL, RPI4.load_address) + &initrd)?;
    let owner = Owner::of(&contents.path(BUNDLE))?;
    let old = open(path)?;
    let device = old.as_ref().map(|old| old.device(WAY_OUT)).transpose()?.flatten();
    let kept = old.as_ref().zip(device);
    kept.iter().try_for_each(|(old, _)| old.check_owner(owner, WAY_OUT))?;

    let _step = progress::step(format!("Writing {CARD}"));
    let data = path.with_file_name(DATA);
    files::replace(&data, |file| data::format(toolchain, file))?;
    let data_size = files::size(&data)?;
    let size =
        (PARTITION_START + contents.size_for_updates(BUNDLE)? + data_size).next_power_of_two();
    let boot = Region::between(PARTITION_START, size - data_size);
    let layout = Layout { boot, data: Region::new(boot.end(), data_size), owner };
    let make = |image: &Path| {
        contents.format(toolchain, "LULL", image, boot.start, boot.end())?;
        add_data(image, &layout, &data).cannot("write", path)
    };
    if let Some((old, device)) = kept {
        let image = system.folder().join("update.img");
        make(&image)?;
        let image = Card { file: File::open(&image).cannot("read", &image)?, path: image, layout };
        let writes = Writes::update(&image, old, &device)?;
        let size = files::size(path)?.max(writes.end().next_power_of_two());
        old.file.set_len(size).cannot("extend", path)?;
        writes.apply(&old.file, path)?;
    } else {
        files::replace(path, make)?;
    }
    drop(old);
    Ok(open(path)?.expect("it has just got its label"))
}

/// Writes the image of a card with `debian` to the file `path`, and its root beside it.
fn write_debian(toolchain: &Toolchain, debian: &Partitions, uart: Uart, path: &Path) -> Result<()> {
    let _step = progress::step(format!("Writing {CARD}"));
    let contents = Contents::of_volume(toolchain, &debian.boot)?;
    // U-Boot would start this before it looks for the script.
    files::discard(&contents.path("EFI/BOOT"));
    let start = |loader| {
        let address = format!("{ADDRESS_UNDER_U_BOOT:x}");
        format!("{LOAD} {address} {loader} && bootefi {address} ${{fdt_addr}}\n")
    };
    let commands = start(EFI_BUNDLE) + &start(esp::GRUB);
    add_firmware(toolchain, &contents, Some(Firmware::UBoot), uart, &commands)?;
    // Debian's own entry is the way to boot without Lull.
    let config = files::read_text(&contents.path("config.txt"))?;
    contents.write("config.txt", config.split_once('\n').map_or("", |(_, rest)| rest))?;

    ext4::shrink(toolchain, &debian.root)?;
    let root = path.with_file_name(DATA);
    files::replace(&root, |file| files::copy(&debian.root, file))?;
    let boot = Region::between(PARTITION_START, PARTITION_START + DEBIANS_BOOT_SIZE);
    let data = Region::new(boot.end(), files::size(&root)?);
    let layout = Layout { boot, data, owner: Owner::of(&contents.path(EFI_BUNDLE))? };
    files::replace(path, |image| {
        contents.format(toolchain, "LULL", image, boot.start, boot.end())?;
        add_data(image, &layout, &root).cannot("write", path)
    })
}

fn open(path: &Path) -> Result<Option<Card>> {
    if !path.exists() {
        return Ok(None);
    }
    let file = File::options().read(true).write(true).open(path).cannot("write", path)?;
    card::lock(&file, path)?;
    Card::read(&file, path, WAY_OUT)
}

/// Adds the table, the label and the data partition to an image that has its boot partition.
fn add_data(image: &Path, layout: &Layout, data: &Path) -> io::Result<()> {
    let (mut image, data) = (File::options().write(true).open(image)?, File::open(data)?);
    image.write_all(&layout.to_bytes())?;
    // QEMU takes a card of no other size.
    image.set_len(layout.size().next_power_of_two())?;
    let zeros = vec![0; MIB as usize];
    let mut chunk = zeros.clone();
    for offset in (0..layout.data.size).step_by(chunk.len()) {
        data.read_exact_at(&mut chunk, offset)?;
        // The image stays sparse.
        if chunk != zeros {
            image.write_all_at(&chunk, layout.data.start + offset)?;
        }
    }
    Ok(())
}

fn add_firmware(
    toolchain: &Toolchain,
    contents: &Contents,
    firmware: Option<Firmware>,
    uart: Uart,
    u_boot_commands: &str,
) -> Result<()> {
    contents.write(device_file::NAME, device_file::blank())?;
    for (name, path) in GPU_FIRMWARE {
        let root = firmware::unpacked(toolchain, GPU_FIRMWARE_SUITE, "raspi-firmware")?;
        contents.copy(name, &root.join(path))?;
    }
    contents.write(rpi4::TREE, rpi4::tree_file(toolchain, uart)?)?;
    let mut config = include_str!("config.txt").to_owned();
    if uart == Uart::Pl011 {
        config += "gpio=14,15=a0\ninit_uart_baud=115200\n";
    }
    let secret = format!("initramfs {} {DEVICE_FILE_ADDRESS:#x}\n", device_file::NAME);
    let mut on_lull = start(BUNDLE, RPI4.load_address) + &secret;
    match firmware {
        Some(Firmware::TfA) => {
            config += "armstub=bl31.bin\n";
            contents.copy("bl31.bin", &rpi4::bl31(toolchain)?)?;
        }
        Some(Firmware::UBoot) => {
            on_lull = start(U_BOOT, U_BOOT_ADDRESS);
            contents.copy(U_BOOT, &rpi4::u_boot(toolchain)?)?;
            contents.write("boot.scr", u_boot::script(u_boot_commands))?;
        }
        Some(Firmware::Uefi) | None => {}
    }
    contents.write("config.txt", config)?;
    contents.write("lull.txt", on_lull)
}

/// The lines of `config.txt` that start `kernel`.
fn start(kernel: &str, address: u64) -> String {
    format!("kernel={kernel}\nkernel_address={address:#x}\n")
}

/// The firmware's own tree, at `fdt_addr`, is the one that knows the board's memory.
fn u_boot_commands() -> String {
    let (bundle, secret) = (ADDRESS_UNDER_U_BOOT, DEVICE_FILE_ADDRESS);
    let start = |name: &str| {
        format!(
            "{LOAD} {bundle:x} {name} && {LOAD} {secret:x} {} && \
             booti {bundle:x} {secret:x}:${{filesize}} ${{fdt_addr}}",
            device_file::NAME
        )
    };
    // A copy that U-Boot moved would be left in Linux's memory. Debian's U-Boot has no boot
    // counter, so the script counts an update's one try, by deleting its ticket.
    format!(
        "setenv initrd_high ffffffffffffffff\n\
         if test -e {VOLUME} {TICKET} && {LOAD} {bundle:x} {TICKET} && \
         env import -t {bundle:x} ${{filesize}} lull_trial && test \"${{lull_trial}}\" = 1 && \
         fatrm {VOLUME} {TICKET}; then\n\
         setenv bootargs {WORD}\n{}\nsetenv bootargs\nfi\n{}\n",
        start(trial::IMAGE),
        start(BUNDLE)
    )
}
