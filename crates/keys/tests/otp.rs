//! The Pi's key is used only if its firmware locks it. The firmware here is a model, made from
//! the messages of Raspberry Pi's `rpifwcrypto` library.

use lull_keys::otp::{Mailbox, Message, Otp, take_key};

const KEY: [u32; 8] = [0x0001_0203, 2, 3, 4, 5, 6, 7, 0x1c1d_1e1f];

#[derive(Clone, Copy, Default)]
struct Firmware {
    rows: [u32; 8],
    status: u32,
    predates_locks: bool,
    ignores_its_lock: bool,
    /// How many messages it lets pass before it answers one.
    deaf_for: usize,
}

impl Mailbox for Firmware {
    fn exchange(&mut self, mut message: Message) -> Option<Message> {
        if self.deaf_for > 0 {
            self.deaf_for -= 1;
            return None;
        }
        let [size, 0, tag, room, 0, first, second, ..] = message else { panic!("{message:x?}") };
        assert_eq!((size, message[5 + room as usize / 4]), (64, 0), "the end tag is missing");
        message[1] = 1 << 31;
        match (tag, room, first) {
            (0x3_0081, 40, 0) if self.status == 0 || self.ignores_its_lock => {
                assert_eq!(second, 8);
                message[7..15].copy_from_slice(&self.rows);
            }
            (0x3_0081, 40, 0) => message[5] = 1 << 31,
            _ if self.predates_locks => return Some(message),
            (0x3_8090, 8, 1) => self.status |= second,
            (0x3_0090, 4, 1) => message[5] = self.status | 1,
            _ => panic!("{message:x?}"),
        }
        message[4] = 1 << 31 | room;
        Some(message)
    }
}

fn provisioned() -> Firmware {
    Firmware { rows: KEY, ..Firmware::default() }
}

/// Stored data depends on the order of the bytes.
#[test]
fn the_key_is_given_once() {
    let mut firmware = provisioned();
    let Otp::Locked(secret) = take_key(&mut firmware) else { panic!("it was not used") };
    assert_eq!(secret[..], KEY.map(u32::to_be_bytes).concat());
    assert_eq!(take_key(&mut firmware), Otp::NotProvisioned);
}

#[test]
fn a_key_that_linux_could_ask_for_is_not_used() {
    assert_eq!(take_key(&mut Firmware { predates_locks: true, ..provisioned() }), Otp::Unlocked);
    assert_eq!(take_key(&mut Firmware { ignores_its_lock: true, ..provisioned() }), Otp::Unlocked);
}

#[test]
fn zeros_and_silence_mean_no_key_and_it_is_locked_all_the_same() {
    for mut firmware in [Firmware::default(), Firmware { deaf_for: 1, ..provisioned() }] {
        assert_eq!(take_key(&mut firmware), Otp::NotProvisioned);
        assert_eq!(firmware.status, 1 << 8);
    }
    assert_eq!(take_key(&mut Firmware { deaf_for: 9, ..provisioned() }), Otp::NotProvisioned);
}
