//! One side's view of a lane's two rings.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::layout::WORD;
use crate::{Cause, Lane, Side, Window};

/// Words that are copied in one unrolled step.
const STEP: usize = 8;

/// The counts only grow, and are too wide to wrap.
#[derive(Debug)]
pub struct Rings<'w> {
    window: &'w Window,
    side: Side,
    lane: Lane,
    sent: u64,
    taken: u64,
    peer_sent: u64,
    peer_taken: u64,
}

impl<'w> Rings<'w> {
    pub fn new(window: &'w Window, side: Side, lane: Lane) -> Self {
        Self { window, side, lane, sent: 0, taken: 0, peer_sent: 0, peer_taken: 0 }
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.window, self.side, self.lane);
        self.window[self.side.sent(self.lane)].store(0, Relaxed);
        self.window[self.side.taken(self.lane)].store(0, Relaxed);
    }

    /// Reads and checks the peer's counts. Nothing else reads them.
    #[inline]
    pub fn update(&mut self) -> Result<(), Cause> {
        let (lane, peer) = (self.lane, self.side.peer());
        let read = |place: usize, least: u64, most: u64| {
            let index = self.window[place].load(Acquire);
            (least..=most).contains(&index).then_some(index).ok_or(Cause::BadIndex { lane, index })
        };
        let room = self.taken + lane.slots(peer) as u64;
        self.peer_sent = read(peer.sent(lane), self.peer_sent, room)?;
        self.peer_taken = read(peer.taken(lane), self.peer_taken, self.sent)?;
        Ok(())
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.sent - self.peer_taken < self.lane.slots(self.side) as u64
    }

    #[inline]
    pub fn has_message(&self) -> bool {
        self.taken < self.peer_sent
    }

    /// There must be room.
    #[inline]
    pub fn send(&mut self, message: &[u8]) {
        let (length, body) = self.slot(self.side, self.sent);
        length.store(message.len() as u64, Relaxed);
        copy_in(message, body);
        self.sent += 1;
        self.window[self.side.sent(self.lane)].store(self.sent, Release);
    }

    /// There must be a message.
    #[inline]
    pub fn receive<'b>(&mut self, buffer: &'b mut [u8]) -> Result<&'b [u8], Cause> {
        let (length, body) = self.slot(self.side.peer(), self.taken);
        let length = length.load(Relaxed);
        if length > self.lane.capacity().min(buffer.len()) as u64 {
            return Err(Cause::BadLength { lane: self.lane, length });
        }
        let message = &mut buffer[..length as usize];
        copy_out(body, message);
        self.taken += 1;
        self.window[self.side.taken(self.lane)].store(self.taken, Release);
        Ok(message)
    }

    #[inline]
    fn slot(&self, sender: Side, count: u64) -> (&'w AtomicU64, &'w [AtomicU64]) {
        let index = count as usize & (self.lane.slots(sender) - 1);
        let start = self.lane.first_slot(sender) + index * self.lane.slot_words();
        (&self.window[start], &self.window[start + 1..start + self.lane.slot_words()])
    }
}

fn copy_in(bytes: &[u8], slot: &[AtomicU64]) {
    let store = |from: &[[u8; WORD]], to: &[AtomicU64]| {
        from.iter().zip(to).for_each(|(from, to)| to.store(u64::from_le_bytes(*from), Relaxed));
    };
    let (words, tail) = bytes.as_chunks::<WORD>();
    let (steps, rest) = words.as_chunks::<STEP>();
    steps.iter().zip(slot.as_chunks::<STEP>().0).for_each(|(from, to)| store(from, to));
    store(rest, &slot[steps.len() * STEP..]);
    if !tail.is_empty() {
        // Padded with zeros, so that nothing of the sender's memory follows the message.
        let last = tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        slot[words.len()].store(last, Relaxed);
    }
}

fn copy_out(slot: &[AtomicU64], bytes: &mut [u8]) {
    let load = |from: &[AtomicU64], to: &mut [[u8; WORD]]| {
        from.iter().zip(to).for_each(|(from, to)| *to = from.load(Relaxed).to_le_bytes());
    };
    let (words, tail) = bytes.as_chunks_mut::<WORD>();
    if !tail.is_empty() {
        let last = slot[words.len()].load(Relaxed).to_le_bytes();
        tail.iter_mut().zip(last).for_each(|(to, from)| *to = from);
    }
    let (steps, rest) = words.as_chunks_mut::<STEP>();
    load(&slot[steps.len() * STEP..], rest);
    slot.as_chunks::<STEP>().0.iter().zip(steps).for_each(|(from, to)| load(from, to));
}
