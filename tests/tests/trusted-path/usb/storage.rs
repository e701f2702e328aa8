//! Sectors, from the proxy's disk.

use lull::peers::usb_proxy::{SECTORS, sector};
use lull_system_tests::assert_contains;
use sha2::{Digest, Sha256};

use super::rig::{Rig, holds};

pub fn check_sectors(rig: &mut Rig) {
    let last = SECTORS - 1;
    rig.start_meddled(&format!("usb-login sector {last}"), "to-tee", "none");
    assert_contains(&rig.answer("y"), "Device:  QEMU USB HARDDRIVE");
    assert_eq!(rig.output(), hex::encode(Sha256::digest(sector(last))));
    let relayed = rig.relayed("to-tee");
    assert!(relayed.len() > sector(last).len() && !holds(&relayed, &sector(last)[..8]));

    rig.start(&format!("usb-login sector {SECTORS}"));
    rig.answer("y");
    rig.expect_error(&format!("there is no sector {SECTORS}: the disk's last is {last}"));
}
