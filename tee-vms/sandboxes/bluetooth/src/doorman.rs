//! BlueZ's default agent. It turns away every pairing that the user did not ask for.
//!
//! Linux starts one by itself when a characteristic asks for encryption. Refused, it goes on
//! waiting, and the link carries nothing more. The request that caused this learns of it here.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Instant;

use crate::bus::{ADAPTER, Bus};
use crate::failure::Failure;
use crate::objects::Objects;
use crate::pairing;

const REMEMBERED: usize = 16;

/// The paths of the devices that were last turned away, and when.
#[derive(Clone, Default)]
pub struct Doorman(Arc<Mutex<VecDeque<(String, Instant)>>>);

impl Doorman {
    /// Takes up the post. BlueZ's first agent is its default.
    pub fn start() -> Result<Self, Failure> {
        let mut bus = Bus::open(&|| false)?;
        pairing::register_agent(&mut bus, "NoInputNoOutput")?;
        // Gaining a default agent made the adapter pairable.
        let adapter = Objects::fetch(&mut bus)?.adapter()?;
        bus.set(&adapter, ADAPTER, "Pairable", false)?;

        let doorman = Self::default();
        let (on_duty, listener) = (doorman.clone(), bus.into_listener());
        thread::spawn(move || {
            listener.serve(|call| {
                let device = call.get1::<dbus::Path>();
                device.inspect(|path| on_duty.remember(path));
                pairing::refusal(call)
            });
        });
        Ok(doorman)
    }

    /// Whether the device at `path` was turned away after `start`.
    pub fn has_refused(&self, path: &str, start: Instant) -> bool {
        self.refusals().iter().any(|(device, time)| device == path && *time >= start)
    }

    fn remember(&self, path: &str) {
        let mut refusals = self.refusals();
        refusals.push_front((path.to_owned(), Instant::now()));
        refusals.truncate(REMEMBERED);
    }

    fn refusals(&self) -> MutexGuard<'_, VecDeque<(String, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
