//! Finding devices, and connecting to them.

use std::path::Path;
use std::time::Duration;

use dbus::arg::{PropMap, Variant};
use lull_sandbox_protocol::bluetooth::{Address, Device, Search};

use crate::bus::{ADAPTER, Bus, DEVICE, PATIENCE};
use crate::failure::Failure;
use crate::objects::{Objects, Remote};
use crate::store;

/// Waits for the adapter, which BlueZ turns on as soon as the kernel has it.
pub fn wait_for_adapter(bus: &mut Bus) -> Result<(), Failure> {
    // Until bluetoothd is on the bus, asking fails.
    let look = |bus: &mut Bus| Ok(Objects::fetch(bus).and_then(|objects| objects.adapter()).ok());
    bus.poll(PATIENCE, look)?.map(drop).ok_or(Failure::NoAdapter)
}

/// The devices heard in so many seconds.
pub fn scan(bus: &mut Bus, seconds: u16) -> Result<Vec<Device>, Failure> {
    start_scan(bus)?;
    bus.poll(Duration::from_secs(seconds.into()), |_| Ok(None::<()>))?;
    list(bus, |device| device.rssi.is_some())
}

/// The devices that BlueZ knows, and that are `wanted`.
pub fn list(bus: &mut Bus, wanted: fn(&Device) -> bool) -> Result<Vec<Device>, Failure> {
    Ok(Objects::fetch(bus)?.remotes().map(|remote| remote.device).filter(wanted).collect())
}

/// Listens for the device if BlueZ does not know it. BlueZ soon forgets those that it only heard.
pub fn find(bus: &mut Bus, search: Search) -> Result<Remote, Failure> {
    let look = |bus: &mut Bus| Ok(Objects::fetch(bus)?.remote(search.address).ok());
    if let Some(remote) = look(bus)? {
        return Ok(remote);
    }
    let adapter = start_scan(bus)?;
    let found = bus.poll(Duration::from_secs(search.seconds.into()), look)?;
    bus.call::<()>(&adapter, (ADAPTER, "StopDiscovery"), ())?;
    found.ok_or(Failure::UnknownDevice(search.address))
}

fn start_scan(bus: &mut Bus) -> Result<String, Failure> {
    let adapter = Objects::fetch(bus)?.adapter()?;
    // With any filter, BlueZ also reports beacons and other devices that are not discoverable.
    let filter = PropMap::from([("Transport".into(), Variant(Box::new("auto".to_owned()) as _))]);
    bus.call::<()>(&adapter, (ADAPTER, "SetDiscoveryFilter"), (filter,))?;
    bus.call::<()>(&adapter, (ADAPTER, "StartDiscovery"), ())?;
    Ok(adapter)
}

/// Returns when the device is connected and its services are known.
pub fn connect(bus: &mut Bus, remote: &Remote) -> Result<(), Failure> {
    let connected = bus.poll(PATIENCE, |bus| {
        if Objects::fetch(bus)?.remote(remote.device.address)?.device.is_connected {
            return Ok(Some(()));
        }
        match bus.call(&remote.path, (DEVICE, "Connect"), ()) {
            Err(failure) if failure.is("InProgress") || failure.is("AlreadyConnected") => Ok(None),
            outcome => outcome.map(Some),
        }
    });
    connected?.ok_or(Failure::TimedOut)?;
    match with_services(bus, remote.device.address) {
        Err(Failure::NotConnected) => Err(Failure::Disconnected),
        outcome => outcome.map(drop),
    }
}

/// A device that must be connected, once its services are known.
pub fn with_services(bus: &mut Bus, address: Address) -> Result<(Objects, Remote), Failure> {
    let resolved = bus.poll(PATIENCE, |bus| {
        let objects = Objects::fetch(bus)?;
        match objects.remote(address) {
            Ok(remote) if remote.device.is_connected => {
                Ok(remote.has_services.then_some((objects, remote)))
            }
            _ => Err(Failure::NotConnected),
        }
    });
    resolved?.ok_or(Failure::TimedOut)
}

/// Drops the connection, if there is one.
pub fn disconnect(bus: &mut Bus, remote: &Remote) -> Result<(), Failure> {
    match bus.call(&remote.path, (DEVICE, "Disconnect"), ()) {
        Err(Failure::NotConnected) => Ok(()),
        outcome => outcome,
    }
}

/// Replaces the connection with a new one.
pub fn reconnect(bus: &mut Bus, remote: &Remote) -> Result<(), Failure> {
    disconnect(bus, remote)?;
    connect(bus, remote)
}

/// Drops the connection and the keys, and returns once the pairing's file is gone.
pub fn remove(bus: &mut Bus, remote: &Remote) -> Result<(), Failure> {
    // BlueZ 5.82 writes to freed memory if it removes a keyboard that is still connected. One that
    // is not trusted stays disconnected.
    bus.set(&remote.path, DEVICE, "Trusted", false)?;
    disconnect(bus, remote)?;
    let adapter = Objects::fetch(bus)?.adapter()?;
    bus.call::<()>(&adapter, (ADAPTER, "RemoveDevice"), (dbus::Path::from(&remote.path),))?;
    // BlueZ may answer first and delete afterwards.
    let is_stored = || store::holds(Path::new(store::FOLDER), remote.device.address);
    bus.poll(PATIENCE, |_| Ok((!is_stored()).then_some(())))?.ok_or(Failure::TimedOut)
}
