//! Takes the Raspberry Pi's private key from its firmware, and has the firmware lock it.
//!
//! Linux will have the same mailbox, so a key that does not lock is an error. So is a firmware
//! that will not say whether there is a key: another secret must never stand in for one.

use crate::Secret;

const GET_USER_OTP: u32 = 0x0003_0024;
/// The private key's block, in that.
const PRIVATE_BLOCK: u32 = 3;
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
/// The most that a tag carries: a block, its first row and the count, then the rows.
type Values = [u32; 3 + KEY_ROWS];

/// A message with one tag: its size and code, the tag's number, room and length, values and an end.
pub type Message = [u32; 17];
const VALUES: usize = 5;

/// The firmware's property channel.
pub trait Mailbox {
    /// Returns `message` as the firmware left it; `None` if it did not answer in time.
    fn exchange(&mut self, message: Message) -> Option<Message>;
}

/// Why the OTP can be neither used nor passed over.
#[derive(Debug, Eq, PartialEq)]
pub enum Error {
    /// The firmware does not answer, or has locked the key already.
    Withheld,
    /// There is a key, and the firmware would give it to Linux too.
    Unlocked,
}

/// Reads the key, locks it, and checks that it can no longer be read. `None` if it is blank.
pub fn take_key(mailbox: &mut impl Mailbox) -> Result<Option<Secret>, Error> {
    // A locked key may read as zeros.
    let rows = if says_locked(mailbox) { None } else { read_rows(mailbox) };
    // Whatever came of that, Linux must not get it.
    ask(mailbox, SET_KEY_STATUS, &[DEVICE_KEY, LOCKED], 2);
    let rows = rows.ok_or(Error::Withheld)?;
    if rows == [0; _] {
        return Ok(None);
    }
    if !says_locked(mailbox) || [read_rows(mailbox), read_block(mailbox)].contains(&Some(rows)) {
        return Err(Error::Unlocked);
    }
    Ok(Some(core::array::from_fn(|index| rows[index / 4].to_be_bytes()[index % 4])))
}

fn says_locked(mailbox: &mut impl Mailbox) -> bool {
    let status = ask(mailbox, GET_KEY_STATUS, &[DEVICE_KEY], 1);
    status.is_some_and(|[status, ..]| status & (LOCKED | REFUSED) == LOCKED)
}

/// The other way to the key, which the lock did not close before January 2026.
fn read_block(mailbox: &mut impl Mailbox) -> Option<[u32; KEY_ROWS]> {
    let request = [PRIVATE_BLOCK, 0, KEY_ROWS as u32];
    ask(mailbox, GET_USER_OTP, &request, 3 + KEY_ROWS).map(|[_, _, _, rows @ ..]| rows)
}

fn read_rows(mailbox: &mut impl Mailbox) -> Option<[u32; KEY_ROWS]> {
    let [first, _, rows @ .., _] =
        ask(mailbox, GET_PRIVATE_KEY, &[0, KEY_ROWS as u32], 2 + KEY_ROWS)?;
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
