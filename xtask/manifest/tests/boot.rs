//! What the `[boot]` table says of UEFI.

mod cases;
mod common;

use cases::assert_refused;
use common::parse;

const START: &str = "version = 1\n[boot]\n";

#[test]
fn next_loaders_are_spelt_for_uefi_however_they_were_written() {
    let cmdline = |table: &str| parse(format!("{START}{table}")).unwrap().boot.efi_cmdline();
    let own = cmdline(r"next = ['EFI/a.efi', '\EFI\b.efi', '/c.efi']");
    assert_eq!(own, r"next=\EFI\a.efi next=\EFI\b.efi next=\c.efi");
    assert!(
        cmdline("").starts_with(r"next=\EFI\debian\shimaa64.efi next=\EFI\debian\grubaa64.efi")
    );
}

#[test]
fn what_uefi_could_not_use_is_refused() {
    assert_refused(
        START,
        &[
            ("next = ['/a.efi state.secret=development']", "3:9", "no path", "no space"),
            ("next = ['/EFI/debian/']", "3:9", "no path", "name a file"),
            ("next = ['/boot/efi/EFI/a.efi']", "3:9", "top of the EFI partition", "mounts"),
            ("secure-boot-key = 'db.key'", "3:19", "its certificate", "secure-boot-certificate"),
        ],
    );
}
