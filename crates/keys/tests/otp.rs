//! The Pi's key is used only if its firmware locks it. The firmware here is a model, made from
//! the messages of Raspberry Pi's `rpifwcrypto` library.

use lull_keys::otp::{Error, Mailbox, Message, take_key};

const KEY: [u32; 8] = [0x0001_0203, 2, 3, 4, 5, 6, 7, 0x1c1d_1e1f];

#[derive(Clone, Copy, Default)]
struct Firmware {
    rows: [u32; 8],
    status: u32,
    predates_locks: bool,
    ignores_its_lock: bool,
    leaves_user_otp_open: bool,
    gives_zeros_when_locked: bool,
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
        assert_eq!((size, message[5 + room as usize / 4]), (68, 0), "the end tag is missing");
        message[1] = 1 << 31;
        match (tag, room, first) {
            (0x3_0081, 40, 0) if self.status == 0 || self.ignores_its_lock => {
                assert_eq!(second, 8);
                message[7..15].copy_from_slice(&self.rows);
            }
            (0x3_0081, 40, 0) if self.gives_zeros_when_locked => {}
            (0x3_0081, 40, 0) => message[5] = 1 << 31,
            (0x3_0024, 44, 3) if self.status == 0 || self.leaves_user_otp_open => {
                message[8..16].copy_from_slice(&self.rows);
            }
            (0x3_0024, 44, 3) => message[5] = 1 << 31,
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
    let secret = take_key(&mut firmware).unwrap().unwrap();
    assert_eq!(secret[..], KEY.map(u32::to_be_bytes).concat());
    assert_eq!(take_key(&mut firmware), Err(Error::Withheld));
}

#[test]
fn a_key_that_linux_could_ask_for_is_an_error() {
    for mut firmware in [
        Firmware { predates_locks: true, ..provisioned() },
        Firmware { ignores_its_lock: true, ..provisioned() },
        Firmware { leaves_user_otp_open: true, ..provisioned() },
    ] {
        assert_eq!(take_key(&mut firmware), Err(Error::Unlocked));
    }
}

#[test]
fn zeros_mean_no_key_and_it_is_locked_all_the_same() {
    let mut firmware = Firmware::default();
    assert_eq!(take_key(&mut firmware), Ok(None));
    assert_eq!(firmware.status, 1 << 8);
    assert_eq!(take_key(&mut Firmware { predates_locks: true, ..Firmware::default() }), Ok(None));
}

#[test]
fn a_key_that_cannot_be_read_never_passes_for_a_blank_one() {
    for mut firmware in [
        Firmware { deaf_for: 2, ..provisioned() },
        Firmware { status: 1 << 8, ..provisioned() },
        Firmware { status: 1 << 8, gives_zeros_when_locked: true, ..provisioned() },
    ] {
        assert_eq!(take_key(&mut firmware), Err(Error::Withheld));
        assert_eq!(firmware.status, 1 << 8);
    }
    assert_eq!(take_key(&mut Firmware { deaf_for: 9, ..provisioned() }), Err(Error::Withheld));
}
