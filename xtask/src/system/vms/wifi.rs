//! What the WiFi sandbox is made of.

use super::Role;

pub const ROLE: Role = Role {
    agent: "lull-wifi",
    folder: "tee-vms/wifi",
    packages: &["wpasupplicant"],
    keep: &["/usr/sbin/wpa_supplicant"],
    modules: &["e1000e", "mac80211_hwsim"],
    main_modules: &["tun"],
};
