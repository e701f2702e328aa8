//! Two honest ends that take turns, sleep and restart, while a third party may scribble.
//!
//! The tests and the fuzz target share it. It panics if a promise is broken.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lull_channel::layout::{REFUSED, WINDOW_WORDS};
use lull_channel::{Change, Endpoint, Interest, Lane, Side, Window};

const SIDES: [Side; 2] = [Side::Host, Side::Guest];

/// A window of zeros.
pub fn window() -> Box<Window> {
    let words: Box<[_]> = (0..WINDOW_WORDS).map(|_| AtomicU64::new(0)).collect();
    words.try_into().unwrap()
}

struct End<'w> {
    side: Side,
    endpoint: Endpoint<'w>,
    is_asleep: bool,
    /// The sizes of the messages that it wants to send.
    backlog: [VecDeque<usize>; 3],
    /// How many it has sent and received in this session.
    sent: [usize; 3],
    received: [usize; 3],
}

impl<'w> End<'w> {
    fn new(window: &'w Window, side: Side, seed: u32) -> Self {
        let endpoint = match side {
            Side::Host => Endpoint::host(window, seed),
            Side::Guest => Endpoint::guest(window),
        };
        let (backlog, sent, received) = Default::default();
        Self { side, endpoint, is_asleep: false, backlog, sent, received }
    }

    /// Works for a round, and says whether it rang.
    fn round(&mut self, is_pristine: bool, buffer: &mut [u8]) -> bool {
        if self.endpoint.update() == Some(Change::Opened) {
            (self.sent, self.received) = Default::default();
        }
        let mut interest = Interest::default();
        for (at, lane) in Lane::ALL.into_iter().enumerate() {
            let before = self.received[at];
            while let Some(bytes) = self.endpoint.receive(lane, buffer) {
                assert!(bytes.len() <= lane.capacity());
                assert!(!is_pristine || bytes == message(self.received[at], bytes.len()));
                self.received[at] += 1;
            }
            assert!(self.received[at] - before <= lane.slots(self.side.peer()));
            while let Some(&size) = self.backlog[at].front()
                && self.endpoint.send(lane, &message(self.sent[at], size))
            {
                self.backlog[at].pop_front();
                self.sent[at] += 1;
            }
            interest |= Interest::message(lane);
            if !self.backlog[at].is_empty() {
                interest |= Interest::room(lane);
            }
        }
        let rings = self.endpoint.must_ring();
        self.is_asleep = self.endpoint.may_sleep(interest);
        rings
    }
}

/// Its bytes depend on its number and its size.
fn message(number: usize, size: usize) -> Vec<u8> {
    (0..size).map(|at| (at + number * 7 + size) as u8).collect()
}

struct System<'w> {
    window: &'w Window,
    ends: [End<'w>; 2],
    is_pristine: bool,
    buffer: Vec<u8>,
}

impl System<'_> {
    fn run(&mut self, at: usize) {
        if !self.ends[at].is_asleep && self.ends[at].round(self.is_pristine, &mut self.buffer) {
            self.ends[1 - at].is_asleep = false;
        }
    }

    /// Only doorbells wake an end, so a lost one leaves something undone.
    fn settle(&mut self) {
        (0..200).for_each(|turn| self.run(turn % 2));
        for (end, peer) in [(&self.ends[0], &self.ends[1]), (&self.ends[1], &self.ends[0])] {
            assert!(end.is_asleep && end.endpoint.is_open(), "{:?} did not settle", end.side);
            assert!(!self.is_pristine || end.backlog.iter().all(VecDeque::is_empty));
            assert!(!self.is_pristine || end.sent == peer.received);
        }
    }

    fn scribble(&mut self, side: Side, lane: Lane, choice: u8, value: u8) {
        let slot = lane.first_slot(side) + usize::from(value % 4) * lane.slot_words();
        let places =
            [side.session(), REFUSED, side.sleep(), side.sent(lane), side.taken(lane), slot];
        let word = &self.window[places[usize::from(choice) % places.len()]];
        let (old, capacity) = (word.load(Relaxed), lane.capacity() as u64);
        let session = self.window[Side::Host.session()].load(Relaxed);
        let values =
            [0, 1, old ^ 1, old.wrapping_add(9), capacity, capacity + 1, session, u64::MAX];
        word.store(values[usize::from(value / 4) % values.len()], Relaxed);
        self.is_pristine = false;
    }
}

/// Each four bytes of `input` are a step. Without `scribbles`, every message must arrive intact.
pub fn check(window: &Window, input: &[u8], scribbles: bool) {
    let ends = SIDES.map(|side| End::new(window, side, 0));
    let buffer = vec![0; Lane::Control.capacity()];
    let mut system = System { window, ends, is_pristine: true, buffer };
    for (seed, &[action, place, first, second]) in (1..).zip(input.as_chunks().0.iter().take(300)) {
        let (at, lane) = (usize::from(place % 2), Lane::ALL[usize::from(place / 2) % 3]);
        let end = &mut system.ends[at];
        match action % 16 {
            0..=3 if lane.slots(end.side) > 0 => {
                let size =
                    if second == u8::MAX { lane.capacity() } else { usize::from(second % 80) };
                let count = usize::from(first) % (lane.slots(end.side) + 4);
                if end.backlog[lane as usize].is_empty() {
                    end.backlog[lane as usize].extend(vec![size; count]);
                }
                end.is_asleep = false;
            }
            4 if first < 64 => *end = End::new(window, end.side, seed),
            5 if first < 64 => {
                end.endpoint.reset();
                end.is_asleep = false;
            }
            6..=7 if scribbles => system.scribble(SIDES[at], lane, first, second),
            8 => end.is_asleep = false,
            _ => system.run(at),
        }
    }
    if !system.is_pristine {
        // Whatever was written, a reset gives a session that works.
        system.ends.iter_mut().for_each(|end| end.is_asleep = false);
        system.ends[0].endpoint.reset();
        system.settle();
        system.is_pristine = true;
        system.ends.iter_mut().for_each(|end| end.backlog[0].push_back(9));
        system.ends.iter_mut().for_each(|end| end.is_asleep = false);
    }
    system.settle();
}
