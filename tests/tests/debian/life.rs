//! Installing, upgrading and removing the packages with apt, and changing the kernel under them.

use crate::{LONG, apt, package};
use lull::Toolchain;
use lull::emulate::qemu::Options;
use lull::emulate::qemu::debian;
use lull::host::debian::{Dependencies, GUEST_ARCH, SUITE};
use lull::host::{files, process};
use lull_system_tests::{Machine, assert_contains, scenarios};
use std::path::Path;
use std::process::Command;

const SIGN: &str = "lullctl key sign mine /etc/hostname -o /tmp/signature && notebook get note";
const NEXT: &str = "9.0";

#[test]
#[ignore = "needs --full"]
fn keys_outlast_all_that_apt_does() {
    let folder = tempfile::tempdir().unwrap();
    let [share, manifest] = ["share", "lull.toml"].map(|name| folder.path().join(name));
    // An emulated access point would only slow the guest's compiler down.
    let shipped = lull::build::system::shipped();
    let text = files::read_text(&shipped.join("debian.toml")).unwrap();
    let tables: Vec<_> = text.split("\n\n").filter(|table| !table.contains("[tee.wifi]")).collect();
    let text = tables.join("\n\n").replace("../..", shipped.join("../..").to_str().unwrap());
    let newer = folder.path().join("newer.toml");
    files::write(&newer, format!("{text}\n[boot]\nsecurity-version = 2\ntrial-seconds = 2000"))
        .unwrap();
    files::write(&manifest, text).unwrap();
    let next = ["--system", newer.to_str().unwrap(), "--package-version", NEXT];
    package(&share.join("next"), &next);
    package(&share.join("stranger"), &[&next[..], &["--signing-key", "development"]].concat());
    fetch_backports_kernel(&share.join("kernel"));

    let device = crate::device(&folder.path().join("device"));
    let linux =
        &mut Machine::boot(&Options { system: Some(manifest), share: Some(share), ..device });
    linux.ok("lullctl key create mine && echo kept | notebook put note");
    scenarios!(linux, [
        lull_is_upgraded
            => another_signers_package_is_refused
            => without_lull_the_units_are_quiet
            => it_is_installed_on_a_native_boot
            => the_backports_kernel_gets_the_module
            => purging_restores_the_native_boot_and_keeps_the_keys,
    ]);
}

fn lull_is_upgraded(linux: &mut Machine) {
    apt(linux, "install /share/next/*.deb");
    assert_eq!(linux.ok(SIGN), "kept");
    assert_contains(&linux.ok("lullctl update status"), "the next boot tries it");
    let modules = linux.ok("dkms status");
    assert!(modules.lines().all(|line| line.starts_with(&format!("lull/{NEXT},"))), "{modules}");
}

fn another_signers_package_is_refused(linux: &mut Machine) {
    let refusal = linux.fails("dpkg --install /share/stranger/lull-system_*.deb");
    assert_contains(&refusal, "would no longer open");
    reboot(linux);
    assert_contains(&linux.guest.console(), "this boot is a trial");
    assert_contains(&linux.ok("lullctl update status"), "confirmed  security version 2");
    linux.ok("cmp /usr/lib/lull/lull.efi /boot/efi/EFI/lull/lull.efi");
    assert_eq!(linux.ok(SIGN), "kept");
}

fn without_lull_the_units_are_quiet(linux: &mut Machine) {
    assert_eq!(linux.ok("findmnt --noheadings --types efivarfs --output FS-OPTIONS"), "ro");
    // In a native boot, where Linux drives QEMU's SMMU itself, apt never finishes reading the share.
    linux.ok("cp -r /share/next/lull-system_*.deb /share/kernel/debs /var/tmp");
    apt(linux, "remove lull-system");
    reboot(linux);
    assert_eq!(
        linux.ok(
            "systemctl list-units --no-legend 'lull*'; journalctl -q -b -p warning -g lull; true"
        ),
        ""
    );
    assert_contains(&linux.fails("lullctl list"), "not running on Lull");
}

fn it_is_installed_on_a_native_boot(linux: &mut Machine) {
    apt(linux, "install /var/tmp/lull-system_*.deb");
    let entries = linux.ok("efibootmgr");
    let order = entries.lines().find_map(|line| line.strip_prefix("BootOrder: ")).unwrap();
    for (number, label) in order.split(',').zip(["Lull", "debian"]) {
        assert_contains(&entries, &format!("Boot{number}* {label}"));
    }
    assert_eq!(entries.matches("* Lull").count(), 1, "{entries}");
    let secret = linux.ok("basenc --base16 --wrap 0 /boot/efi/device.bin");
    assert!(
        lull_keys::device_file::DeviceFile::parse(&hex::decode(secret).unwrap()).unwrap().is_some()
    );
}

fn the_backports_kernel_gets_the_module(linux: &mut Machine) {
    apt(linux, "install /var/tmp/debs/*.deb");
    let old = linux.ok("uname -r");
    reboot(linux);
    assert_ne!(linux.ok("uname -r"), old);
    assert_eq!(linux.ok(SIGN), "kept");
}

fn purging_restores_the_native_boot_and_keeps_the_keys(linux: &mut Machine) {
    let keys = "sha256sum /boot/efi/device.bin /var/lib/lull-keys/* && ls /var/lib/optee/optee";
    let before = linux.ok(keys);
    apt(linux, "purge lull lull-dkms lull-system tee-supplicant");
    reboot(linux);
    assert_contains(&linux.ok("dmesg | grep started"), "started at EL2");
    assert_eq!(linux.ok("dkms status; find /boot/efi -ipath '*lull*'"), "");
    assert_eq!(linux.ok(keys), before);
}

#[track_caller]
fn reboot(linux: &mut Machine) {
    linux.guest.reboot(LONG).unwrap();
    assert_eq!(linux.ok("systemctl --failed --no-legend; systemctl is-system-running"), "running");
}

/// Backports has only a part of what its kernel depends on, so apt cannot resolve it there.
fn fetch_backports_kernel(folder: &Path) {
    let (toolchain, suite) = (Toolchain::new().unwrap(), format!("{SUITE}-backports"));
    let mut wanted = vec!["linux-image-arm64".to_owned(), "linux-headers-arm64".into()];
    let (mut seen, mut from_stable) = (Vec::new(), Vec::new());
    while let Some(name) = wanted.pop() {
        if seen.contains(&name) {
            continue;
        }
        seen.push(name.clone());
        let found =
            toolchain.debian().download(&suite, GUEST_ARCH, &[&name], Dependencies::Omitted);
        let Some(deb) =
            found.ok().filter(|_| name.starts_with("linux-")).and_then(|mut debs| debs.pop())
        else {
            from_stable.push(name);
            continue;
        };
        debian::uncompress(&toolchain, &deb, &folder.join("debs")).unwrap();
        let mut show = Command::new("dpkg-deb");
        show.args(["--show", "--showformat=${Pre-Depends},${Depends}"]).arg(&deb.path);
        let needs = process::run(&mut show).unwrap();
        // Its first choice would be dracut, in place of the tool that Debian has.
        let needs = needs.split(',').filter(|need| !need.contains("initramfs-tool"));
        wanted.extend(needs.filter_map(|need| need.split_whitespace().next()).map(String::from));
    }
    debian::offer(&toolchain, &[], &from_stable, folder).unwrap();
}
