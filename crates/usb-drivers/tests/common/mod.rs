//! A proxy and a device in memory, at the far end of a real channel.

#![allow(dead_code, reason = "each test file uses a part")]

#[path = "../../../usb-channel/tests/common/mod.rs"]
mod world;

use lull_ring::rand::{SecureRandom, SystemRandom};
use lull_usb_channel::handshake::Endorsement;
use lull_usb_channel::{CELL, Channel, Content, Control};
use lull_usb_drivers::{Class, Endpoint, Job, Platform, Task};
use lull_usb_protocol::{Call, Frame, Progress};
use world::{World, frames};

const NUMBER: u32 = 0x1_0002;
pub const STALL: i32 = -32;

/// A status and the data, or `None` to leave the transfer waiting.
pub type Reply = Option<(i32, Vec<u8>)>;

/// A transfer on an endpoint other than the first.
pub struct Urb {
    pub room: usize,
    pub data: Vec<u8>,
}

pub struct Tee(World, SystemRandom);

impl Platform for Tee {
    fn signer(&self) -> [u8; 32] {
        self.0.system.signer
    }

    fn random(&self) -> &dyn SecureRandom {
        &self.1
    }

    fn token(&self, nonce: &[u8], data: &[u8]) -> Option<Vec<u8>> {
        self.0.token(nonce, data)
    }
}

pub fn endpoint() -> Endpoint<Tee> {
    Endpoint::new(Tee(World::new(), SystemRandom::new()))
}

/// A configuration whose second interface is of `class`.
pub fn descriptors(class: Class) -> Vec<u8> {
    let [a, b, c] = class.interface();
    let kind = if class == Class::Keyboard { 3 } else { 2 };
    let parts: [&[u8]; 6] = [
        &[9, 2, 48, 0, 2, 7, 0, 0x80, 50],
        &[9, 4, 0, 0, 1, 3, 1, 2, 0],
        &[7, 5, 0x83, 3, 4, 0, 10],
        &[9, 4, 1, 0, 2, a, b, c, 0],
        &[7, 5, 0x81, kind, 8, 0, 10],
        &[7, 5, 0x02, kind, 8, 0, 10],
    ];
    parts.concat()
}

#[derive(Default)]
pub struct Log {
    pub controls: Vec<Control>,
    pub setups: Vec<[u8; 8]>,
    /// For each record from the proxy, the sizes of those that answered it.
    pub answers: Vec<Vec<usize>>,
}

/// Runs `task` against a device of `class`. Its answers are cut into records as `seed` says.
pub fn run(
    task: Task,
    class: Class,
    seed: u64,
    mut device: impl FnMut(Urb) -> Reply,
) -> (Progress, Log) {
    let (mut tee, mut log) = (endpoint(), Log::default());
    let session = tee.answer(&Call::Start(Job::default()).to_bytes(), |_| Ok(task)).session;
    let mut call = |frame: Frame| {
        let answer = tee.answer(&Call::Frame(session, frame).to_bytes(), |_| unreachable!());
        (answer.progress, frames(answer.frames))
    };
    let (mut channel, mut records) = shake_hands(&mut call);
    let (mut commands, mut returns, mut bytes) = (Vec::new(), Vec::new(), Vec::new());
    channel.seal_control(&Control::Granted(NUMBER), &mut bytes);
    let (mut progress, mut random) = (Progress::Waiting, fastrand::Rng::with_seed(seed));
    for _ in 0..2000 {
        for record in &mut records {
            match channel.open(record).unwrap().unwrap() {
                Content::Data(data) => commands.extend(data),
                Content::Control(control) => log.controls.push(control),
            }
        }
        if progress != Progress::Waiting {
            break;
        }
        serve(&mut commands, &mut returns, class, &mut log, &mut device);
        if bytes.is_empty() {
            let length = random.usize(..=CELL).min(returns.len());
            channel.seal_data(returns.drain(..length).as_slice(), &mut bytes);
        }
        (progress, records) = call(frames(&std::mem::take(&mut bytes)).remove(0));
        log.answers.push(records.iter().map(|record| record.body.len()).collect());
    }
    (progress, log)
}

fn shake_hands(call: &mut impl FnMut(Frame) -> (Progress, Vec<Frame>)) -> (Channel, Vec<Frame>) {
    let (world, random) = (World::new(), SystemRandom::new());
    let (greeted, greeting) = world.proxy.greet(&random).unwrap();
    let offer = call(greeting.clone()).1.remove(0);
    let endorsement = Endorsement::new(&world.verifier, &world.allowed, &greeting, &offer).unwrap();
    let (accepted, acceptance) = greeted.accept(&offer, &endorsement.to_frame(), &random).unwrap();
    (accepted.channel, call(acceptance).1)
}

/// The server's side of USB/IP, by the offsets in Linux's description of it.
fn serve(
    commands: &mut Vec<u8>,
    returns: &mut Vec<u8>,
    class: Class,
    log: &mut Log,
    device: &mut impl FnMut(Urb) -> Reply,
) {
    while let Some(&header) = commands.first_chunk::<48>() {
        let word = |at: usize| u32::from_be_bytes(*header[at..].first_chunk().unwrap());
        let (is_in, length) = (word(0xc) == 1, word(0x18) as usize);
        let end = 48 + if is_in { 0 } else { length };
        if commands.len() < end {
            return;
        }
        assert_eq!((word(0), word(8)), (1, NUMBER));
        let data = commands.drain(..end).skip(48).collect();
        let reply = if word(0x10) == 0 {
            log.setups.push(*header.last_chunk().unwrap());
            Some((0, descriptors(class).into_iter().take(length).collect()))
        } else {
            assert_eq!(word(0x10), if is_in { 1 } else { 2 });
            device(Urb { room: length, data })
        };
        if let Some((status, data)) = reply {
            // Of a write, a reply gives what the device did not take.
            let (actual, data) = match is_in {
                true => (data.len() as u32, data),
                false => ((length - data.len()) as u32, Vec::new()),
            };
            let words = [3, word(4), 0, 0, 0, status as u32, actual, 0, 0, 0, 0, 0];
            returns.extend(words.into_iter().flat_map(u32::to_be_bytes).chain(data));
        }
    }
}
