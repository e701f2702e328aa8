//! `borrows`, and the trusted console.

mod cases;
mod common;

use cases::assert_refused;
use common::parse;
use lull_abi::VmSet;
use lull_bundle::Role;

const CONSOLE: &str = "version = 1\n[tee.console]\nbuiltin = 'console'\n";

#[test]
fn the_console_borrows_and_pals_may_call_it() {
    let vault = "[tee.vault]\nbuiltin = 'vault'\ncallers = ['console']";
    let manifest =
        parse(format!("{CONSOLE}borrows = ['PCI:4', '00:05.0']\n{vault}\n[pals]\nslots = 1"))
            .unwrap();
    let console = &manifest.tees[0];
    assert_eq!((console.role(), console.callers), (Role::Borrower, VmSet(0b1001)));
    let lent: Vec<_> =
        manifest.devices().assignments.iter().map(|it| it.device.to_string()).collect();
    assert_eq!(lent, ["pci:04.0", "pci:05.0"]);
}

#[test]
fn a_console_needs_its_name_its_devices_and_the_vault() {
    assert_refused(
        CONSOLE,
        &[
            ("", "2:6", "must borrow a display and a keyboard", "borrows = ["),
            ("devices = ['pci:4', 'pci:5']", "2:6", "must borrow", "borrows = ["),
            ("borrows = ['pci:4', 'pci:5']", "2:6", "needs the vault", "`callers`"),
        ],
    );
    assert_refused(
        "version = 1\n",
        &[("[tee.ui]\nbuiltin = 'console'", "2:6", "another name", "[tee.console]")],
    );
}

#[test]
fn only_a_plain_native_tee_borrows_and_only_pci_devices() {
    let watch = "builtin = 'echo'\nborrows = ['pci:4']\n[[watch]]\ndevice = 'gpio'\noffset = 0\nreport-to = 'a'";
    assert_refused(
        "version = 1\n[tee.a]\n",
        &[
            ("builtin = 'echo'\nborrows = ['rtc']", "4:12", "no PCI device", "`devices`"),
            (
                "builtin = 'echo'\nborrows = ['pci:4']\ndevices = ['rtc']",
                "4:12",
                "of its own",
                "another TEE",
            ),
            ("builtin = 'vault'\nborrows = ['pci:4']", "4:12", "of its own", "another TEE"),
            ("kind = 'linux'\nborrows = ['pci:4']", "4:1", "native TEEs only", "remove it"),
            (watch, "8:13", "both watch registers and borrow", "another TEE"),
        ],
    );
}
