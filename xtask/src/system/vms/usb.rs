//! What the USB sandbox is made of.

use super::Role;

pub const ROLE: Role = Role {
    agent: "lull-usb",
    folder: "tee-vms/usb",
    packages: &[],
    keep: &[],
    modules: &["evdev", "hid_generic", "usbhid", "xhci_pci"],
    main_modules: &["evdev", "uinput"],
};
