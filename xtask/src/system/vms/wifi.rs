//! What the WiFi sandbox is made of.

use super::Role;

pub const ROLE: Role = Role {
    agent: "lull-wifi",
    folder: "tee-vms/wifi",
    packages: &["wpasupplicant"],
    keep: &["/usr/sbin/wpa_supplicant"],
    // mac80211 asks for its ciphers by name, and gets `aes_ce_ccm` if the cores can run it.
    modules: &["e1000e", "mac80211_hwsim", "ccm", "cmac", "gcm", "ghash_generic", "aes_ce_ccm"],
    main_modules: &["tun"],
};
