//! The Pi's device secret, as far as QEMU shows it: its firmware gives the key and has no lock.

use crate::small_system;
use lull::emulate::qemu::{Guest, Model, Options};
use lull_system_tests::PATIENCE;

const SET_PRIVATE_KEY: u32 = 0x0003_8081;
const MAILBOX_WRITE: u32 = 0xfe00_b8a0;
const PROPERTY_CHANNEL: u32 = 8;
const FREE_RAM: u32 = 0x2000_0000;

#[test]
fn a_key_that_the_firmware_cannot_lock_stops_the_boot() {
    // QEMU's OTP starts blank. These writes, made at reset, ask its firmware to program a key.
    let message = [64, 0, SET_PRIVATE_KEY, 40, 0, 0, 8, 1, 2, 3, 4, 5, 6, 7, 8, 0];
    let writes = (FREE_RAM..).step_by(4).zip(message);
    let qemu_args = writes
        .chain([(MAILBOX_WRITE, FREE_RAM | PROPERTY_CHANNEL)])
        .filter(|(_, value)| *value != 0)
        .map(|(address, value)| format!("loader,addr={address:#x},data={value:#x},data-len=4"))
        .flat_map(|device| ["-device".into(), device.into()])
        .collect();
    let options = Options { board: Some(Model::Rpi4), qemu_args, ..small_system() };
    let mut guest = Guest::start(&options).unwrap();
    let refusal = "lull: boot failed: the firmware cannot lock the OTP's key against Linux";
    guest.wait_for_console(refusal, PATIENCE).unwrap();
}
