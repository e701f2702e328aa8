//! A Pi's card as one device: its secret, its data and its login, through updates and mishaps.

use crate::pi_images::{small_image, volume};
use crate::{fails, image, log_in, succeeds};
use lull::build::boards::rpi4;
use lull::build::image::card::Card;
use lull::build::image::rpi4::CARD;
use lull::emulate::qemu::{Guest, Model, Options};
use lull_devicetree::Tree;
use lull_system_tests::{Machine, PATIENCE, assert_contains, fixture, tool};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

fn open(path: &Path) -> Card {
    let file = File::options().read(true).write(true).open(path).unwrap();
    Card::read(&file, path, "").unwrap().unwrap()
}

fn secret(path: &Path) -> Option<[u8; 32]> {
    open(path).device("").unwrap().map(|device| device.secret)
}

fn flash(folder: &Path, card: &Path) -> Command {
    File::options().append(true).create(true).open(card).unwrap();
    let mut flash = tool();
    flash.arg("flash").arg(folder).arg("--yes").arg("--device").arg(card);
    flash
}

fn with_card(card: &Path) -> Options {
    Options { card: Some(card.into()), ..Options::default() }
}

fn words(printed: String) -> String {
    printed.replace('│', " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn flash_gives_a_card_a_secret_and_keeps_it_from_another_signer_unless_told_to_erase() {
    let (own, other) = (small_image(&[]), small_image(&["--signing-key", "development"]));
    let card = own.path().join("card");
    assert_contains(&succeeds(&mut flash(own.path(), &card)), "will be lost");
    let first = secret(&card).unwrap();
    assert_eq!(secret(&own.path().join(CARD)), None);

    let refusal = words(fails(&mut flash(other.path(), &card)));
    for part in ["would no longer open", "not development", "--signing-key", "--erase"] {
        assert_contains(&refusal, part);
    }
    assert_eq!(secret(&card), Some(first));
    succeeds(flash(other.path(), &card).arg("--erase"));
    assert_ne!(secret(&card).unwrap(), first);
}

#[test]
#[ignore = "needs --full"]
fn a_card_keeps_its_keys_through_updates_and_asks_for_a_login() {
    let system = fixture("systems/board-device.toml");
    let arguments = ["--board", "rpi4", "--system", system.to_str().unwrap()];
    let folder = image(&arguments);
    let card = folder.path().join(CARD);
    let again = || {
        let mut image = tool();
        image.arg("image").args(arguments).arg("--out").arg(folder.path());
        image
    };

    let mut linux = Machine::boot(&with_card(&card));
    linux.ok("lullctl key create mine && echo signed >/var/lib/note");
    let ssh = "dbclient -y -y -i /tmp/key root@127.0.0.1 'echo in' </dev/null";
    let public = linux.ok("dropbearkey -t ed25519 -f /tmp/key | grep ^ssh-");
    linux.fails(ssh);
    assert_contains(&linux.ok("cat /root/.ssh/authorized_keys"), "ssh-ed25519 AAAAC3");
    assert_eq!(linux.ok(&format!("echo {public} >>/root/.ssh/authorized_keys; {ssh}")), "in");
    linux.ok("ls /var/lib/dropbear/*_host_key");
    assert_contains(&linux.ok("ps | grep '[b]usybox login'"), "login");
    assert_contains(&words(fails(&mut again())), "another run is using");
    assert!(linux.guest.power_off(PATIENCE).unwrap().success());
    drop(linux);

    let own = secret(&card).unwrap();
    assert_contains(&words(fails(again().args(["--signing-key", "development"]))), "another --out");
    succeeds(&mut again());
    let update = image(&arguments);
    assert_contains(&succeeds(&mut flash(update.path(), &card)), "its data stay");
    assert_eq!(secret(&card), Some(own));

    let mut guest = Guest::start(&with_card(&card)).unwrap();
    guest.wait_for_console("login: ", PATIENCE).unwrap();
    guest.type_text("root\n").unwrap();
    guest.wait_for_console("Password: ", PATIENCE).unwrap();
    guest.type_text("wrong\n").unwrap();
    guest.wait_for_console("on 'ttyAMA0'\nlull login: ", PATIENCE).unwrap();
    log_in(&mut guest, update.path(), "'\nlull login: root\nPassword: ");
    guest
        .type_text("lullctl key sign mine /var/lib/note -o /tmp/raw && cat /var/lib/note\n")
        .unwrap();
    guest.wait_for_console("\nsigned\n", PATIENCE).unwrap();
    guest.type_text("poweroff\n").unwrap();
    guest.wait_for_exit(PATIENCE).unwrap();
    drop(guest);

    // As if the OTP had been programmed since.
    let other = lull::build::image::card::new_device(true).unwrap();
    volume(folder.path()).write("device.bin", &other.to_bytes());
    let mut guest = Guest::start(&with_card(&card)).unwrap();
    guest.wait_for_console("written under another signing key or secret", PATIENCE).unwrap();
    guest.wait_for_exit(PATIENCE).unwrap();
}

#[test]
#[ignore = "needs --full"]
fn a_damaged_data_partition_is_neither_formatted_nor_replaced_by_ram() {
    let folder = small_image(&[]);
    let card = folder.path().join(CARD);
    let Card { file, layout, .. } = open(&card);
    file.write_all_at(&[0xa5; 4096], layout.data.start).unwrap();
    let mut guest = Guest::start(&with_card(&card)).unwrap();
    guest.wait_for_console("lull: no data partition: cannot mount", PATIENCE).unwrap();
    guest.wait_for_exit(PATIENCE).unwrap();
    assert!(!guest.console().contains("login:"));
    drop(guest);

    let boot = volume(folder.path());
    let native = boot.text("config.txt").replace("include lull.txt", "include native.txt");
    boot.write("config.txt", native.as_bytes());
    let mut guest = Guest::start(&with_card(&card)).unwrap();
    log_in(&mut guest, folder.path(), "Password: ");
    guest.type_text("lullctl list; touch /var/lib/a\n").unwrap();
    guest.wait_for_console("/var/lib/a: Read-only file system", PATIENCE).unwrap();
    assert_contains(&guest.console(), "not running on Lull");
    let mut start = [0; 4096];
    file.read_exact_at(&mut start, layout.data.start).unwrap();
    assert_eq!(start, [0xa5; 4096]);
}

/// The tool does not see a disk on USB, so init finds it as an imaging program left it.
#[test]
#[ignore = "needs --full"]
fn a_first_boot_makes_a_secret_of_its_own_whatever_the_image_had() {
    let folder = small_image(&[]);
    let [card, bundle, tree] = [CARD, "lull.img", "tree"].map(|name| folder.path().join(name));
    let boot = volume(folder.path());
    fs::write(&bundle, boot.read("lull.img")).unwrap();
    let drive = format!("if=none,id=disk,format=raw,file={}", card.display());
    let disk = ["-no-reboot", "-drive", &drive, "-device", "usb-storage,drive=disk"];
    let first_boot = |more: &[&str]| {
        let options = Options {
            board: Some(Model::Rpi4),
            bundle: Some(bundle.clone()),
            qemu_args: disk.iter().chain(more).map(Into::into).collect(),
            ..Options::default()
        };
        let mut guest = Guest::start(&options).unwrap();
        guest.wait_for_console("the device has its secret, and restarts", PATIENCE).unwrap();
        guest.wait_for_exit(PATIENCE).unwrap();
        // The next boot's tree no longer says that the Pi is emulated.
        let used = fs::read(guest.system().folder().join(rpi4::TREE)).unwrap();
        let mut used = Tree::parse(&used).unwrap();
        used.root = used.root.without("lull,emulated");
        fs::write(&tree, used.flatten()).unwrap();
        open(&card).device("").unwrap().unwrap()
    };
    let mut made = first_boot(&[]);
    assert!(!made.is_for_qemu && made.secret != [0; 32] && made.seed != made.secret);

    made.is_for_qemu = true;
    boot.write("device.bin", &made.to_bytes());
    let next = first_boot(&["-dtb", tree.to_str().unwrap()]);
    assert!(!next.is_for_qemu && next.secret != made.secret);
}
