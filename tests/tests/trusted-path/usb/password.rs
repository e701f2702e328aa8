//! Passwords, on the proxy's keyboard.

use std::collections::BTreeSet;

use lull::commands::usb::keystrokes;
use lull_system_tests::{assert_contains, wait_until};
use lull_usb_protocol::{Frame, Kind};
use serde_json::json;

use super::rig::{Rig, holds};

const PASSWORD: &str = "Otter 9?z";
/// Its keys, from the HID usage tables.
const USAGES: [u8; 9] = [0x12, 0x17, 0x17, 0x08, 0x15, 0x2c, 0x26, 0x38, 0x1d];
const LEFT_SHIFT: u8 = 2;
pub const CHECK: &str = "usb-login check me --input /tmp/me";
pub const PROMPT: &str = "Type the password";

pub fn enrol(rig: &mut Rig) {
    rig.start("usb-login enrol me");
    let question = rig.answer("y");
    for line in [
        "Purpose: set a NEW password for me\n",
        "Device:  QEMU USB Keyboard, 0627:0001 at port 1-1\n",
        "TEE:     usb-login, on qemu\n",
    ] {
        assert_contains(&question, line);
    }
    assert!(!question.contains("development"), "{question}");
    rig.enter("Type the new password", PASSWORD);
    rig.enter("Type it again", PASSWORD);
    rig.see("The password is set.\nClosed: the TEE has finished.");
    rig.output();
    rig.linux.ok("cp /tmp/out /tmp/me");
}

/// Leaves the meddler's copy of the session with the right password.
pub fn check_right_and_wrong(rig: &mut Rig) {
    rig.start(CHECK);
    rig.answer("y");
    rig.enter(PROMPT, &PASSWORD.to_lowercase());
    rig.see("The TEE says: The password is wrong.");
    rig.expect_error("the password is wrong");

    rig.start_meddled(CHECK, "to-tee", "none");
    assert_contains(&rig.answer("y"), "Purpose: check the password of me\n");
    rig.enter(PROMPT, PASSWORD);
    rig.see("The TEE says: The password is right.");
    assert_eq!(rig.output(), "the password is right");
}

pub fn check_linux_sees_no_key(rig: &mut Rig) {
    for direction in ["to-tee", "to-proxy"] {
        let relayed = rig.relayed(direction);
        assert_eq!(keys_in(&relayed), 0, "{direction}");
        for secret in [PASSWORD.as_bytes(), &USAGES, b"check the password"] {
            assert!(!holds(&relayed, secret), "{direction}: {secret:?}");
        }
        // A record with a key in it looks like one without.
        let mut rest = &relayed[..];
        let frames = std::iter::from_fn(|| Frame::take(&mut rest).unwrap());
        let records = frames.filter(|frame| frame.kind == Kind::Record);
        let sizes: Vec<_> = records.map(|record| record.body.len()).collect();
        assert!(sizes.len() > USAGES.len(), "{sizes:?}");
        assert_eq!(BTreeSet::from_iter(sizes).len(), 1, "{direction}");
    }
    assert!(!holds(&rig.linux.run("lullctl log usb-login").stdout, PASSWORD.as_bytes()));

    // The control: the same search finds every key when the keyboard is Linux's own.
    rig.linux.ok("modprobe -a xhci_pci usbhid hid_generic; \
         until [ -e /dev/hidraw0 ]; do sleep 0.05; done; \
         exec 3</dev/hidraw0; cat <&3 >/tmp/logged 2>&1 & sleep 0.2");
    for (typed, stroke) in (1..).zip(keystrokes(PASSWORD).unwrap()) {
        rig.linux.guest.qmp("input-send-event", stroke).unwrap();
        wait_until("the key logger", || keys_in(&rig.linux.run("cat /tmp/logged").stdout) >= typed);
    }
}

/// How many of the password's keys have their boot report in `bytes`.
fn keys_in(bytes: &[u8]) -> usize {
    let is_there = |usage: &&u8| {
        [0, LEFT_SHIFT].iter().any(|&held| holds(bytes, &[held, 0, **usage, 0, 0, 0, 0, 0]))
    };
    USAGES.iter().filter(is_there).count()
}

pub fn check_editing(rig: &mut Rig) {
    rig.start(CHECK);
    rig.answer("y");
    rig.enter(PROMPT, &format!("\nxy\x08\x08{PASSWORD}"));
    assert_eq!(rig.output(), "the password is right");

    rig.start(CHECK);
    rig.answer("y");
    rig.enter(PROMPT, "Ot\x1b");
    rig.expect_error("the user pressed Esc");

    rig.start("usb-login enrol me");
    rig.answer("y");
    rig.enter("Type the new password", "one");
    rig.enter("Type it again", "two");
    rig.expect_error("the two passwords differ");
}

/// Comes last, since the keyboard stays out.
pub fn check_unplugging(rig: &mut Rig) {
    rig.start(CHECK);
    rig.answer("y");
    rig.see(PROMPT);
    rig.desk.qmp("device_del", json!({ "id": "keyboard" })).unwrap();
    // Either the waiting reads fail first, or the driver hangs up.
    let error = rig.outcome().error_text();
    assert!(error.contains("unplugged") || error.contains("transfer has failed"), "{error}");

    rig.start(CHECK);
    rig.expect_error("the proxy closed the channel: no such device is plugged into the proxy");
}
