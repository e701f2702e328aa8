//! Runs in a sandbox beside its idle agent, writes to the channel what no agent would, and rings.
//!
//! It then waits to be killed: if it ended, the agent's report of that might undo the damage.

#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::SeqCst;
use std::{env, thread};

use lull_channel::Side::{Guest, Host};
use lull_channel::{Lane, Window};
use lull_client::Channel;
use lull_sandbox_protocol::input::{Event, KEY};

fn main() {
    let channel = Channel::to_main_linux().unwrap();
    let window = channel.map_window().unwrap();
    let arguments: Vec<_> = env::args().skip(1).collect();
    let lane = |name: &str| Lane::ALL.into_iter().find(|lane| lane.to_string() == name).unwrap();
    let number = |text: &str| text.parse::<u64>().unwrap();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        // The control: the same mapping and doorbell, and no damage.
        ["ring"] => return channel.ring().unwrap(),
        ["sent", name, count] => window[Guest.sent(lane(name))].store(number(count), SeqCst),
        ["taken", name, count] => window[Guest.taken(lane(name))].store(number(count), SeqCst),
        ["length", name, length] => send(window, lane(name), number(length), &[u64::MAX]),
        ["press", keys @ ..] => {
            let press = |key: &&str| Event { kind: KEY, code: number(key) as u16, value: 1 };
            let events = keys.iter().map(press).chain([Event::REPORT]);
            let words: Vec<_> = events.map(|event| u64::from_le_bytes(event.to_bytes())).collect();
            send(window, Lane::Input, size_of_val(words.as_slice()) as u64, &words);
        }
        ["session"] => window[Host.session()].store(u64::MAX, SeqCst),
        ["noise", seed] => {
            let mut random = fastrand::Rng::with_seed(number(seed));
            window.iter().rev().for_each(|word| word.store(random.u64(..), SeqCst));
        }
        other => panic!("unknown order {other:?}"),
    }
    channel.ring().unwrap();
    loop {
        thread::park();
    }
}

fn send(window: &Window, lane: Lane, length: u64, body: &[u64]) {
    let sent = window[Guest.sent(lane)].load(SeqCst);
    let slot = lane.first_slot(Guest) + sent as usize % lane.slots(Guest) * lane.slot_words();
    let words = [length].into_iter().chain(body.iter().copied());
    window[slot..].iter().zip(words).for_each(|(place, word)| place.store(word, SeqCst));
    window[Guest.sent(lane)].store(sent + 1, SeqCst);
}
