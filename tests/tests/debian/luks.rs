//! Debian's root on LUKS, and a service's secret, both bound to the TPM by the guide's commands.

use crate::{LONG, long};
use lull::Toolchain;
use lull::emulate::qemu::{Options, debian};
use lull_system_tests::{Machine, assert_contains, guide, scenarios};
use std::fs::File;

const PACKAGES: [&str; 5] =
    ["cryptsetup-bin", "dmsetup", "dracut", "systemd-cryptsetup", "tpm2-tools"];
const PASSPHRASE: &str = "first passphrase";

/// Does what Debian's installer would have. The old root stays, as the disk that holds `/boot`.
const MOVE_THE_ROOT: &str = r#"set -e
cryptsetup luksFormat --batch-mode --pbkdf pbkdf2 --pbkdf-force-iterations 1000 $DISK /run/passphrase
cryptsetup open --key-file /run/passphrase $DISK root
mkfs.ext4 -q /dev/mapper/root
mount /dev/mapper/root /mnt
systemctl stop lull.service
tar -C / -c --one-file-system --anchored --exclude './boot/*' --exclude ./usr/src --exclude './usr/lib*/gcc' \
    --exclude ./usr/include --exclude './usr/share/doc*' --exclude ./usr/share/locale --exclude ./usr/share/man \
    --exclude './usr/share/perl*' --exclude './usr/lib/modules/*/kernel/drivers/[gin][pie][uot]' . | tar -C /mnt -x
printf '/dev/mapper/root / ext4 defaults 0 0\nLABEL=root /mnt ext4 defaults 0 0\n' >/mnt/etc/fstab
uuid=$(cryptsetup luksUUID $DISK)
sed -i "s|root=UUID=[^ ]*|root=/dev/mapper/root rd.luks.name=$uuid=root|" /boot/grub/grub.cfg
umount /mnt"#;

#[test]
#[ignore = "needs --full"]
fn the_root_unlocks_by_itself_until_the_command_line_changes() {
    let folder = tempfile::tempdir().unwrap();
    let [share, disk] = ["share", "luks.img"].map(|name| folder.path().join(name));
    debian::offer(&Toolchain::new().unwrap(), &[], &PACKAGES.map(String::from), &share).unwrap();
    File::create(&disk).unwrap().set_len(2 << 30).unwrap();
    let drive = format!("if=none,id=luks,format=raw,cache=unsafe,file={}", disk.display());
    let qemu_args = ["-drive", &drive, "-device", "virtio-blk-pci,drive=luks,serial=luks"];
    let linux = &mut Machine::boot(&Options {
        system: Some(lull_system_tests::fixture("systems/debian-tpm.toml")),
        share: Some(share),
        qemu_args: qemu_args.map(Into::into).into(),
        ..crate::device(&folder.path().join("device"))
    });
    scenarios!(linux, [a_service_gets_its_secret => the_root_is_bound_to_the_boot]);
}

fn a_service_gets_its_secret(linux: &mut Machine) {
    long(linux, "INITRD=No DEBIAN_FRONTEND=noninteractive apt-get --yes install /share/debs/*.deb");
    let [commands] = &guide::commands("tpm", "Seal a service's secret")[..] else { panic!() };
    assert_eq!(linux.ok(&format!("cd /root; echo swordfish >password\n{commands}")), "swordfish");
    linux.ok("tpm2_pcrextend 7:sha256=$(printf %064d 1)");
    linux.fails("systemd-creds decrypt /etc/credstore.encrypted/password");
}

fn the_root_is_bound_to_the_boot(linux: &mut Machine) {
    let [initramfs, enrol] = &guide::commands("tpm", "Unlock the root")[..] else { panic!() };
    let disk = format!("DISK=/dev/disk/by-id/virtio-luks; printf '{PASSPHRASE}' >/run/passphrase");
    // Every driver, and the best compression, would take an emulator many minutes.
    let quick =
        r#"printf 'hostonly=yes\ncompress="zstd -1"\nadd_drivers+=" dm-crypt xts aes-ce-blk "\n'"#;
    long(linux, &format!("{quick} >/etc/dracut.conf.d/quick.conf\n{initramfs}"));
    long(linux, &format!("{disk}\n{MOVE_THE_ROOT}"));
    reboot_and_type(linux, PASSPHRASE);

    let recovery_key = long(linux, &format!("{disk}; export PASSWORD='{PASSPHRASE}'\n{enrol}"));
    let prompts = linux.guest.console().matches(PROMPT).count();
    linux.guest.reboot(LONG).unwrap();
    assert_eq!(linux.ok("findmnt -no SOURCE /"), "/dev/mapper/root");
    assert_eq!(linux.guest.console().matches(PROMPT).count(), prompts);

    linux.ok("sed -i 's/ quiet / quiet changed /' /mnt/boot/grub/grub.cfg");
    reboot_and_type(linux, recovery_key.trim());
    assert_contains(&linux.ok("cat /proc/cmdline"), "changed");
    assert_contains(&linux.guest.console(), "recovery key for disk");
}

const PROMPT: &str = "Please enter";

#[track_caller]
fn reboot_and_type(linux: &mut Machine, answer: &str) {
    let prompts = linux.guest.console().matches(PROMPT).count();
    // The machine may stop before it answers.
    let _ = linux.guest.run("systemctl reboot", LONG);
    lull_system_tests::wait_until("a prompt", || {
        linux.guest.console().matches(PROMPT).count() > prompts
    });
    linux.guest.type_text(format!("{answer}\n")).unwrap();
    linux.guest.wait_for_agent(LONG).unwrap();
}
