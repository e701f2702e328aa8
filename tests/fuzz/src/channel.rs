//! What a sandbox can send: against the model of `lull-channel`'s tests, and as a message.

#[path = "../../../crates/channel/tests/model/mod.rs"]
mod model;

use std::sync::atomic::Ordering::Relaxed;

use lull_channel::{Lane, Side, Window};
use lull_sandbox_protocol::control::FromVm;
use lull_sandbox_protocol::encode;

thread_local! {
    /// Too large to make for each input.
    static WINDOW: Box<Window> = model::window();
}

/// `input` is a list of steps, and also a control message.
pub fn check(input: &[u8]) {
    if let Ok(message) = FromVm::parse(input) {
        assert_eq!(FromVm::parse(&encode(&message)), Ok(message));
    }
    WINDOW.with(|window| {
        let headers = &window[..Lane::Control.first_slot(Side::Host)];
        headers.iter().for_each(|word| word.store(0, Relaxed));
        model::check(window, input, input.len() % 2 == 1);
    });
}
