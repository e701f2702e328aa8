//! Reading, writing and subscribing to characteristics.

use std::time::{Duration, Instant};

use dbus::arg::{AppendAll, PropMap, ReadAll, prop_cast};
use lull_sandbox_protocol::bluetooth::{Address, Characteristic, Search, Selector};

use crate::bus::{Bus, CHARACTERISTIC, method_call};
use crate::devices;
use crate::doorman::Doorman;
use crate::failure::Failure;
use crate::objects::Remote;

/// How long a pairing may take to reach its first question.
const PAIRING_DELAY: Duration = Duration::from_secs(15);
/// How long a device that has been disconnected may take to advertise again.
const SEARCH_SECONDS: u16 = 15;

/// Lists a device's characteristics.
pub fn list(bus: &mut Bus, address: Address) -> Result<Vec<Characteristic>, Failure> {
    let (objects, remote) = devices::with_services(bus, address)?;
    Ok(objects.characteristics(&remote).into_iter().map(|(_, found)| found).collect())
}

/// A characteristic of a connected device.
pub struct Target {
    remote: Remote,
    path: String,
    characteristic: Characteristic,
    doorman: Doorman,
}

impl Target {
    /// Finds it.
    pub fn find(
        bus: &mut Bus,
        doorman: &Doorman,
        address: Address,
        selector: Selector,
    ) -> Result<Self, Failure> {
        let (objects, remote) = devices::with_services(bus, address)?;
        let (path, characteristic) = select(objects.characteristics(&remote), selector)?;
        Ok(Self { remote, path, characteristic, doorman: doorman.clone() })
    }

    /// Gets its value from the device.
    pub fn read(&self, bus: &mut Bus) -> Result<Vec<u8>, Failure> {
        self.require(&["read"])?;
        self.call(bus, "ReadValue", (PropMap::new(),)).map(|(value,)| value)
    }

    /// Sets its value, with a response if the device offers one.
    pub fn write(&self, bus: &mut Bus, value: &[u8]) -> Result<(), Failure> {
        self.require(&["write", "write-without-response"])?;
        self.call(bus, "WriteValue", (value, PropMap::new()))
    }

    /// Turns notifications on, for as long as `bus` lasts.
    pub fn subscribe(&self, bus: &mut Bus) -> Result<(), Failure> {
        self.require(&["notify", "indicate"])?;
        bus.watch(&self.remote.path)?;
        self.call(bus, "StartNotify", ())
    }

    /// Waits for the next notification.
    pub fn next_value(&self, bus: &mut Bus) -> Result<Vec<u8>, Failure> {
        loop {
            let signal = bus.next_signal()?;
            let Ok((_, changes)) = signal.read2::<&str, PropMap>() else { continue };
            if prop_cast(&changes, "Connected") == Some(&false) {
                return Err(Failure::Disconnected);
            }
            let is_ours = signal.path().is_some_and(|path| *path == *self.path);
            if let Some(value) = prop_cast::<Vec<u8>>(&changes, "Value").filter(|_| is_ours) {
                return Ok(value.clone());
            }
        }
    }

    fn require(&self, any_of: &[&'static str]) -> Result<(), Failure> {
        let offered = self.characteristic.property_names();
        let is_offered = any_of.iter().any(|name| offered.contains(name));
        is_offered.then_some(()).ok_or(Failure::NotOffered(any_of[0]))
    }

    fn call<R: ReadAll>(
        &self,
        bus: &mut Bus,
        method: &str,
        arguments: impl AppendAll,
    ) -> Result<R, Failure> {
        let start = Instant::now();
        let is_stuck = || self.doorman.has_refused(&self.remote.path, start);
        let call = method_call(&self.path, (CHARACTERISTIC, method), arguments);
        let outcome = bus.call_unless(call, &|| is_stuck().then_some(Failure::NeedsPairing));
        if outcome.as_ref().is_err_and(Failure::is_vague) && !self.remote.device.is_paired {
            // BlueZ may give up on the request before the pairing reaches the doorman.
            bus.poll(PAIRING_DELAY, |_| Ok(is_stuck().then_some(())))?;
        }
        if !is_stuck() {
            return outcome;
        }
        // The user's next command will say so if this fails.
        let _ = self.replace_link();
        Err(Failure::NeedsPairing)
    }

    fn replace_link(&self) -> Result<(), Failure> {
        let to_the_end = &mut Bus::open(&|| false)?;
        if self.remote.device.is_paired {
            return devices::reconnect(to_the_end, &self.remote);
        }
        // Disconnecting is not enough: BlueZ would take the request to be under way for ever.
        devices::remove(to_the_end, &self.remote)?;
        let search = Search { address: self.remote.device.address, seconds: SEARCH_SECONDS };
        let remote = devices::find(to_the_end, search)?;
        devices::connect(to_the_end, &remote)
    }
}

fn select<T>(
    all: Vec<(T, Characteristic)>,
    selector: Selector,
) -> Result<(T, Characteristic), Failure> {
    let mut matches = all.into_iter().filter(|(_, found)| match selector {
        Selector::Uuid(uuid) => found.uuid == uuid,
        Selector::Handle(handle) => found.handle == handle,
    });
    let first = matches.next().ok_or(Failure::NoSuchCharacteristic(selector))?;
    match matches.next() {
        None => Ok(first),
        Some(_) => Err(Failure::Ambiguous(selector, first.1.handle)),
    }
}

#[cfg(test)]
mod tests {
    use lull_sandbox_protocol::bluetooth::Uuid;

    use super::*;

    #[test]
    fn twins_are_told_apart_by_handle() {
        let (service, uuid) = (Uuid(1), Uuid(2));
        let twin = |handle| (handle, Characteristic { service, uuid, handle, properties: 0 });
        let pick = |selector| select(vec![twin(5), twin(8)], selector).map(|found| found.0);
        assert_eq!(pick(Selector::Handle(8)), Ok(8));
        assert_eq!(pick(Selector::Uuid(uuid)), Err(Failure::Ambiguous(Selector::Uuid(uuid), 5)));
    }
}
