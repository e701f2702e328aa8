//! What is on the Pi's card. Nothing here can run the GPU's firmware, which reads it.

use crate::{Volume, fails, image};
use lull::Toolchain;
use lull::build::boards::rpi4;
use lull::build::image::rpi4::{CARD, PARTITION_START};
use lull_abi::Uart;
use lull_bundle::Bundle;
use lull_devicetree::{Tree, find_console};
use lull_system_tests::{assert_contains, fixture, tool};
use std::collections::BTreeMap;
use std::path::Path;

pub fn volume(folder: &Path) -> Volume {
    Volume(folder.join(CARD), PARTITION_START)
}

/// The settings that the firmware would read from `text`.
fn settings(card: &Volume, text: &str) -> BTreeMap<String, String> {
    let mut all = BTreeMap::new();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.split_once(['=', ' ']).unwrap() {
            ("include", file) => all.extend(settings(card, &card.text(file))),
            (name, value) => drop(all.insert(name.into(), value.into())),
        }
    }
    all
}

pub fn small_image(arguments: &[&str]) -> tempfile::TempDir {
    let system = fixture("systems/echo.toml");
    image(&[&["--board", "rpi4", "--system", system.to_str().unwrap()], arguments].concat())
}

#[test]
fn one_line_switches_between_lull_and_the_same_linux_without_it() {
    let folder = small_image(&[]);
    let card = volume(folder.path());
    let config = card.text("config.txt");
    let on_lull = settings(&card, &config);
    let native = settings(&card, &config.replace("include lull.txt", "include native.txt"));
    for name in ["arm_64bit", "enable_gic", "enable_uart"] {
        assert_eq!([&on_lull[name], &native[name]], ["1"; 2]);
    }
    assert_eq!(on_lull["initramfs"], "device.bin 0x2d000000");
    assert_eq!([&on_lull["kernel_address"], &native["kernel_address"]], ["0x200000"; 2]);

    let bundle = card.read(&on_lull["kernel"]);
    let bundle = Bundle::parse(&bundle).unwrap().contents;
    let (initrd, _) = native["initramfs"].split_once(' ').unwrap();
    assert!(card.read(&native["kernel"]) == bundle.kernel && card.read(initrd) == bundle.initrd);
    assert_eq!(card.text("cmdline.txt").trim_end(), bundle.cmdline);

    let stock = std::fs::read(rpi4::stock_tree(&Toolchain::new().unwrap()).unwrap()).unwrap();
    assert!(card.read(rpi4::TREE) == stock);
    assert!(card.read("start4.elf").starts_with(b"\x7fELF") && !card.read("fixup4.dat").is_empty());
    let setting = b"lock_device_private_key";
    assert!(card.read("start4.elf").windows(setting.len()).any(|bytes| bytes == setting));
}

#[test]
#[ignore = "needs --full"]
fn u_boot_is_loaded_where_it_was_linked() {
    let folder = small_image(&["--firmware", "u-boot"]);
    let card = volume(folder.path());
    let settings = settings(&card, &card.text("config.txt"));
    // Its `_TEXT_BASE`.
    let linked = u64::from_le_bytes(card.read(&settings["kernel"])[8..16].try_into().unwrap());
    assert_eq!(settings["kernel_address"], format!("{linked:#x}"));
}

#[test]
#[ignore = "needs --full"]
fn bl31_comes_with_the_console_that_it_names() {
    let folder = small_image(&["--firmware", "tf-a"]);
    let card = volume(folder.path());
    let settings = settings(&card, &card.text("config.txt"));
    // The firmware tells the stub where things are only if it finds this mark.
    assert_eq!(card.read(&settings["armstub"])[0xf0..0xf4], 0x5afe_570b_u32.to_le_bytes());
    assert_eq!(settings["gpio"], "14,15=a0");
    let tree = Tree::parse(&card.read(rpi4::TREE)).unwrap();
    assert_eq!(find_console(&tree), Some(Uart::pl011(0xfe20_1000)));
}

#[test]
fn a_refused_image_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let cases: [(&[&str], &str); 4] = [
        (&[], "give --board rpi4 or --board hikey"),
        (&["--board", "rpi4", "--firmware", "uefi"], "no UEFI"),
        (&["--board", "hikey", "--uart", "mini"], "are for the Raspberry Pi 4"),
        (&["--board", "rpi4", "--add", "nothing"], "is not a folder"),
    ];
    for (arguments, reason) in cases {
        let mut image = tool();
        image.current_dir(&folder).args(["image", "--out", "out"]).args(arguments);
        assert_contains(&fails(&mut image), reason);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
