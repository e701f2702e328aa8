//! What the Bluetooth sandbox is made of.

use super::Role;

pub const ROLE: Role = Role {
    agent: "lull-bluetooth",
    folder: "tee-vms/bluetooth",
    packages: &["bluez"],
    keep: &["/usr/bin/btattach", "/usr/libexec/bluetooth/bluetoothd"],
    modules: &["hci_uart"],
    main_modules: &["evdev", "uinput"],
};
