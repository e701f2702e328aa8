//! What the Bluetooth sandbox is made of.

use super::Role;

pub const ROLE: Role = Role {
    agent: "lull-bluetooth",
    folder: "tee-vms/bluetooth",
    packages: &["bluez", "dbus-daemon"],
    keep: &["/usr/bin/btattach", "/usr/bin/dbus-daemon", "/usr/libexec/bluetooth/bluetoothd"],
    modules: &["cmac", "evdev", "hci_uart", "hid-generic", "uhid"],
    main_modules: &["evdev", "uinput"],
};
