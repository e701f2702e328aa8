//! Sectors, from the proxy's disk.

use lull::commands::usb::QUESTION;
use lull::emulate::peers::usb_proxy::{SECTORS, sector};
use lull_system_tests::assert_contains;
use lull_usb_protocol::Error;
use serde_json::json;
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

/// Comes last, since it swaps the disk for one with a partition, which the proxy's machine mounts.
pub fn check_a_mounted_disk_stays(rig: &mut Rig) {
    let files = tempfile::tempdir().unwrap();
    let drive =
        json!({ "driver": "vvfat", "node-name": "fat", "dir": files.path(), "read-only": true });
    rig.desk.qmp("device_del", json!({ "id": "stick" })).unwrap();
    rig.desk.qmp("blockdev-add", drive).unwrap();
    let disk = json!({ "driver": "usb-storage", "port": "3", "drive": "fat" });
    rig.desk.qmp("device_add", disk).unwrap();
    rig.see("is mounted at /media/");

    rig.start("usb-login sector 0");
    rig.expect_error(&format!("the proxy closed the channel: {}", Error::DeviceBusy));
    assert!(!rig.see("is in use: it is mounted").contains(QUESTION));
}
