//! Prompts that TEEs have left to be shown later, and the answers that they have yet to collect.

use alloc::{string::String, vec::Vec};
use lull_console_protocol::Ticket;
use zeroize::Zeroizing;

const CAPACITY: usize = 32;

/// A prompt that a TEE has left.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Deferred {
    /// The TEE's name.
    pub asker: String,
    /// What Linux asks for it by.
    pub ticket: Ticket,
    /// The request that would have shown it at once.
    pub prompt: Vec<u8>,
}

/// The newest prompts. An answer goes once to the TEE that asked, for that very prompt and ticket.
#[derive(Default)]
pub struct Tray(Vec<(Deferred, Option<Zeroizing<String>>)>);

impl Tray {
    /// The answer to `wanted`. If there is none yet, the prompt waits here.
    pub fn collect(&mut self, wanted: Deferred) -> Option<Zeroizing<String>> {
        let is_its_place =
            |left: &Deferred| left.asker == wanted.asker && left.ticket == wanted.ticket;
        let found = self.0.extract_if(.., |(left, _)| is_its_place(left)).next();
        let answer = found.and_then(|(left, answer)| answer.filter(|_| left == wanted));
        if answer.is_none() {
            self.add(wanted, None);
        }
        answer
    }

    /// Takes out the prompt that waits for the user under `ticket`.
    pub fn take_unanswered(&mut self, ticket: &Ticket) -> Option<Deferred> {
        let mut found =
            self.0.extract_if(.., |(left, answer)| left.ticket == *ticket && answer.is_none());
        found.next().map(|(left, _)| left)
    }

    /// Keeps what the user has said to `shown`.
    pub fn keep_answer(&mut self, shown: Deferred, answer: Zeroizing<String>) {
        self.add(shown, Some(answer));
    }

    fn add(&mut self, prompt: Deferred, answer: Option<Zeroizing<String>>) {
        if self.0.len() == CAPACITY {
            // Leaving a prompt again costs the user nothing.
            self.0.remove(self.0.iter().position(|(_, answer)| answer.is_none()).unwrap_or(0));
        }
        self.0.push((prompt, answer));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompt(asker: &str, ticket: u8, text: &str) -> Deferred {
        Deferred { asker: asker.into(), ticket: [ticket; 32], prompt: text.into() }
    }

    fn answered(left: &Deferred) -> Tray {
        let mut tray = Tray::default();
        assert_eq!(tray.collect(left.clone()), None);
        let shown = tray.take_unanswered(&left.ticket).unwrap();
        assert_eq!(shown, *left);
        tray.keep_answer(shown, String::from("1234").into());
        tray
    }

    #[test]
    fn an_answer_serves_once_and_only_what_was_asked() {
        let pin = prompt("keystore", 1, "PIN?");
        for other in [
            prompt("bank", 1, "PIN?"),
            prompt("keystore", 2, "PIN?"),
            prompt("keystore", 1, "Pay?"),
        ] {
            assert_eq!(answered(&pin).collect(other), None);
        }
        let mut tray = answered(&pin);
        assert_eq!(tray.take_unanswered(&pin.ticket), None);
        assert_eq!(tray.collect(pin.clone()).unwrap().as_str(), "1234");
        assert_eq!(tray.collect(pin), None);
    }

    #[test]
    fn a_flood_of_prompts_takes_bounded_room_and_costs_no_answer() {
        let pin = prompt("keystore", 0, "PIN?");
        let mut tray = answered(&pin);
        (1..=255).for_each(|ticket| _ = tray.collect(prompt("keystore", ticket, "More?")));
        assert_eq!(tray.0.len(), CAPACITY);
        assert!(tray.collect(pin).is_some());
    }
}
