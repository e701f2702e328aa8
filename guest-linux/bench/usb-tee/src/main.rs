//! The TEE in which the benchmark runs the USB channel. It plays every part, so its keys guard nothing.
//!
//! | Request | Does |
//! |---|---|
//! | `handshake` | A whole handshake. Replies with the nanoseconds of all parts, and of the TEE's |
//! | `cipher SIZE COUNT` | Encrypts and decrypts so many bytes in place, so many times |
//! | `sealed SIZE`, `plain SIZE` | Starts a channel, and answers with its first record |
//! | A relay's call with a record | Opens it, and answers with the next, which has the same data |

#![no_std]
#![no_main]

extern crate alloc;

mod handshake;

use alloc::{string::ToString, vec, vec::Vec};
use lull_ring::aead::{AES_128_GCM, UnboundKey};
use lull_sdk::{Error, Reply, Request};
use lull_usb_channel::{Channel, Cipher, Content, Gcm, MAX_DATA};
use lull_usb_protocol::{Answer, Call, Frame, Progress};

lull_sdk::system_random!();
lull_sdk::tee!({
    let (sealed, plain) = (Channel::new(gcm(), gcm()), Channel::new(Plain, Plain));
    let mut bench = Bench { sealed, plain, is_sealed: true, frames: Vec::new() };
    move |request, reply| bench.handle(request, reply)
});

/// Leaves all of a record's work but the cipher's.
struct Plain;

impl Cipher for Plain {
    fn seal(&self, _: u64, _: &mut [u8]) -> [u8; 16] {
        [0; 16]
    }

    fn open(&self, _: u64, _: &mut [u8], _: [u8; 16]) -> bool {
        true
    }
}

/// Each channel opens its own records.
struct Bench {
    sealed: Channel,
    plain: Channel<Plain>,
    is_sealed: bool,
    frames: Vec<u8>,
}

impl Bench {
    fn handle(&mut self, request: &Request, reply: &mut Reply) -> Result<(), Error> {
        self.frames.clear();
        match Call::parse(request.bytes()) {
            Ok(Call::Frame(_, frame)) if self.is_sealed => {
                turn(&mut self.sealed, frame, &mut self.frames)?
            }
            Ok(Call::Frame(_, frame)) => turn(&mut self.plain, frame, &mut self.frames)?,
            _ => match str::from_utf8(request.bytes()).unwrap_or("").split(' ').collect::<Vec<_>>()
                [..]
            {
                ["handshake"] => return handshake::measure(reply),
                ["cipher", size, count] => return run_cipher(number(size)?, number(count)?),
                ["sealed", size] => {
                    (self.sealed, self.is_sealed) = (Channel::new(gcm(), gcm()), true);
                    self.sealed.seal_data(&vec![0; number(size)?], &mut self.frames);
                }
                ["plain", size] => {
                    (self.plain, self.is_sealed) = (Channel::new(Plain, Plain), false);
                    self.plain.seal_data(&vec![0; number(size)?], &mut self.frames);
                }
                _ => return Err(Error::new("unknown request")),
            },
        }
        let answer = Answer { session: 0, progress: Progress::Waiting, frames: &self.frames };
        reply.write(&answer.head())?;
        reply.write(answer.frames)
    }
}

fn turn(
    channel: &mut Channel<impl Cipher>,
    mut frame: Frame,
    frames: &mut Vec<u8>,
) -> Result<(), Error> {
    let Some(Content::Data(data)) = channel.open(&mut frame).map_err(failure)? else {
        return Err(Error::new("the record holds no data"));
    };
    channel.seal_data(data, frames);
    Ok(())
}

fn run_cipher(size: usize, count: usize) -> Result<(), Error> {
    let (cipher, mut text) = (gcm(), vec![0; size]);
    let is_sound = (0..count as u64).all(|counter| {
        let tag = cipher.seal(counter, &mut text);
        cipher.open(counter, &mut text, tag)
    });
    is_sound.then_some(()).ok_or_else(|| Error::new("the cipher refuses its own text"))
}

fn gcm() -> Gcm {
    UnboundKey::new(&AES_128_GCM, &[0; 16]).expect("that is its length").into()
}

fn number(word: &str) -> Result<usize, Error> {
    let number = word.parse().ok().filter(|number| *number <= MAX_DATA);
    number.ok_or_else(|| Error::new("expected a number up to 8192"))
}

fn failure(error: impl ToString) -> Error {
    Error::new(error.to_string())
}
