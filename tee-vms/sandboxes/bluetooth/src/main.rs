//! The Bluetooth sandbox's agent: runs BlueZ, and does with it what `lullctl bt` asks.

#![forbid(unsafe_code)]

mod bus;
mod devices;
mod doorman;
mod failure;
mod gatt;
mod objects;
mod pairing;
mod stack;
mod store;
mod uart;

use std::path::Path;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use lull_sandbox_protocol::bluetooth::{
    Address, Bluetooth, MAX_LISTED, Passkey, Reply, Request, Search,
};
use lull_sandbox_protocol::control::MAX_STORED;
use lull_vm_agent::{Host, Replies, Result, Service};

use bus::Bus;
use doorman::Doorman;
use failure::Failure;
use gatt::Target;
use objects::Objects;

struct Sandbox {
    host: Host,
    doorman: Doorman,
    /// Held while the set of pairings changes.
    pairings: Mutex<()>,
}

fn main() -> ExitCode {
    lull_vm_agent::serve(|host: Host| {
        if let Err(cause) = store::unpack(&host.stored(), Path::new(store::FOLDER)) {
            host.leave_stored_alone(cause);
        }
        stack::start()?;
        host.forward_input()?;
        devices::wait_for_adapter(&mut Bus::open(&|| false)?)?;
        Ok(Sandbox { host, doorman: Doorman::start()?, pairings: Mutex::new(()) })
    })
}

impl Service for Sandbox {
    type Protocol = Bluetooth;

    fn handle(&self, request: Request, replies: &Replies<Bluetooth>) -> Result<()> {
        let is_cancelled = || replies.is_cancelled();
        let bus = &mut Bus::open(&is_cancelled)?;
        let find =
            |bus: &mut Bus, address, selector| Target::find(bus, &self.doorman, address, selector);
        match request {
            Request::Scan(seconds) => {
                send_all(replies, Reply::Device, devices::scan(bus, seconds)?)
            }
            Request::Devices => {
                self.host.check_stored()?;
                let known = devices::list(bus, |device| device.is_paired || device.is_connected)?;
                send_all(replies, Reply::Device, known)
            }
            Request::Pair(search, passkey) => self.pair(bus, search, passkey.as_ref(), replies),
            Request::Connect(search) => {
                let remote = devices::find(bus, search)?;
                Ok(devices::connect(bus, &remote)?)
            }
            Request::Disconnect(address) => {
                let remote = Objects::fetch(bus)?.remote(address)?;
                Ok(devices::disconnect(bus, &remote)?)
            }
            Request::Forget(address) => self.forget(address),
            Request::Services(address) => {
                send_all(replies, Reply::Characteristic, gatt::list(bus, address)?)
            }
            Request::Read(address, selector) => {
                replies.send(&Reply::Value(find(bus, address, selector)?.read(bus)?))
            }
            Request::Write(address, selector, value) => {
                Ok(find(bus, address, selector)?.write(bus, &value)?)
            }
            Request::Notify(address, selector) => {
                let target = find(bus, address, selector)?;
                target.subscribe(bus)?;
                replies.send(&Reply::Subscribed)?;
                loop {
                    replies.send(&Reply::Value(target.next_value(bus)?))?;
                }
            }
        }
    }
}

impl Sandbox {
    fn pair(
        &self,
        bus: &mut Bus,
        search: Search,
        passkey: Option<&Passkey>,
        replies: &Replies<Bluetooth>,
    ) -> Result<()> {
        let _alone = self.pairings.try_lock().map_err(|_| Failure::PairingBusy)?;
        self.host.check_stored()?;
        let remote = devices::find(bus, search)?;
        if remote.device.is_paired {
            devices::connect(bus, &remote)?;
            // An earlier `pair` may have failed to store the last of it.
            return self.save(None);
        }
        // What follows a pairing must happen even if the user has left.
        let to_the_end = &mut Bus::open(&|| false)?;
        let show = |passkey| drop(replies.send(&Reply::Passkey(passkey)));
        let is_cancelled = || replies.is_cancelled();
        let outcome = pairing::pair(&mut Bus::open(&is_cancelled)?, &remote, passkey, &show);
        pairing::close(to_the_end)?;
        if let Err(failure) = self.save(None) {
            devices::remove(to_the_end, &remote)?;
            return Err(failure);
        }
        outcome?;
        pairing::start_input(to_the_end, search.address)?;
        devices::connect(to_the_end, &remote)?;
        // Its services are known only now, and say whether it is to reconnect by itself.
        self.save(None)
    }

    fn forget(&self, address: Address) -> Result<()> {
        let _alone = self.pairings.lock().unwrap_or_else(PoisonError::into_inner);
        self.host.check_stored()?;
        let to_the_end = &mut Bus::open(&|| false)?;
        let remote = Objects::fetch(to_the_end)?.remote(address)?;
        // First, so that a failure leaves a pairing that `forget` can find again.
        self.save(Some(remote.device.address))?;
        Ok(devices::remove(to_the_end, &remote)?)
    }

    fn save(&self, leaving: Option<Address>) -> Result<()> {
        let data = store::pack(Path::new(store::FOLDER), leaving);
        if data.len() > MAX_STORED {
            return Err(Failure::StoreFull.into());
        }
        self.host.store(data)
    }
}

fn send_all<T>(replies: &Replies<Bluetooth>, wrap: fn(T) -> Reply, items: Vec<T>) -> Result<()> {
    items.into_iter().take(MAX_LISTED).try_for_each(|item| replies.send(&wrap(item)))
}
