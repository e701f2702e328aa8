//! Takes the Raspberry Pi's private key from its firmware, and has the firmware lock it.
//!
//! Linux will have the same mailbox, so a key that does not lock is not used.

use crate::Secret;

const GET_PRIVATE_KEY: u32 = 0x0003_0081;
const GET_KEY_STATUS: u32 = 0x0003_0090;
const SET_KEY_STATUS: u32 = 0x0003_8090;
/// The private key's number, in the last two.
const DEVICE_KEY: u32 = 1;
/// In a key's status: it cannot be read until the next reset.
const LOCKED: u32 = 1 << 8;
/// Set in the message's code and in the tag's length by a firmware that has answered.
const ANSWERED: u32 = 1 << 31;
/// Set in the first value by one that refuses.
const REFUSED: u32 = 1 << 31;

const KEY_ROWS: usize = 8;
/// The first row and the count, then the rows.
type Values = [u32; 2 + KEY_ROWS];

/// A message with one tag: its size and code, the tag's number, room and length, values and an end.
pub type Message = [u32; 16];
const VALUES: usize = 5;

/// The firmware's property channel.
pub trait Mailbox {
    /// Returns `message` as the firmware left it; `None` if it did not answer in time.
    fn exchange(&mut self, message: Message) -> Option<Message>;
}

/// What the OTP has to offer.
#[derive(Debug, Eq, PartialEq)]
pub enum Otp {
    /// The key is blank, or the firmware does not give it.
    NotProvisioned,
    /// The firmware would give it to Linux too.
    Unlocked,
    /// The key, which the firmware now gives to nobody.
    Locked(Secret),
}

/// Reads the key, locks it, and checks that it can no longer be read.
pub fn take_key(mailbox: &mut impl Mailbox) -> Otp {
    let rows = read_rows(mailbox).filter(|rows| *rows != [0; _]);
    // Whatever came of that: the next boot may get an answer where this one did not.
    ask(mailbox, SET_KEY_STATUS, &[DEVICE_KEY, LOCKED], 2);
    let Some(rows) = rows else { return Otp::NotProvisioned };

    let status = ask(mailbox, GET_KEY_STATUS, &[DEVICE_KEY], 1);
    let says_locked = status.is_some_and(|[status, ..]| status & (LOCKED | REFUSED) == LOCKED);
    if !says_locked || read_rows(mailbox) == Some(rows) {
        return Otp::Unlocked;
    }
    Otp::Locked(core::array::from_fn(|index| rows[index / 4].to_be_bytes()[index % 4]))
}

fn read_rows(mailbox: &mut impl Mailbox) -> Option<[u32; KEY_ROWS]> {
    let [first, _, rows @ ..] = ask(mailbox, GET_PRIVATE_KEY, &[0, KEY_ROWS as u32], 2 + KEY_ROWS)?;
    (first & REFUSED == 0).then_some(rows)
}

/// `room` is how many values the request or its answer may have.
fn ask(mailbox: &mut impl Mailbox, tag: u32, values: &[u32], room: usize) -> Option<Values> {
    let mut message = Message::default();
    let room = (room * size_of::<u32>()) as u32;
    message[..VALUES].copy_from_slice(&[size_of::<Message>() as u32, 0, tag, room, 0]);
    message[VALUES..][..values.len()].copy_from_slice(values);
    let [_, code, _, _, length, values @ .., _] = mailbox.exchange(message)?;
    (code == ANSWERED && length & ANSWERED != 0).then_some(values)
}
