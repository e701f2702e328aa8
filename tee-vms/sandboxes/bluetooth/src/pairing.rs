//! Pairing, which happens only with the device that the user names and only while they wait.

use std::fs;
use std::path::Path;
use std::time::Duration;

use dbus::Message;
use lull_sandbox_protocol::bluetooth::{Address, Passkey};

use crate::bus::{ADAPTER, Bus, DEVICE, PATIENCE, method_call};
use crate::failure::Failure;
use crate::objects::{Objects, Remote};
use crate::{devices, store};

const AGENT: &str = "/lull/agent";
/// How long a keyboard may take to describe its keys.
const INPUT_LIMIT: Duration = Duration::from_secs(20);

/// Pairs, and returns once BlueZ has written the pairing down. [`close`] must follow.
pub fn pair(
    bus: &mut Bus,
    remote: &Remote,
    given: Option<&Passkey>,
    show: &dyn Fn(Passkey),
) -> Result<(), Failure> {
    register_agent(bus, if given.is_some() { "KeyboardOnly" } else { "DisplayOnly" })?;
    let adapter = Objects::fetch(bus)?.adapter()?;
    bus.set(&adapter, ADAPTER, "Pairable", true)?;

    let call = method_call(&remote.path, (DEVICE, "Pair"), ());
    bus.exchange::<()>(call, &mut |call| Some(answer(call, &remote.path, given, show)))?;
    let paired = Objects::fetch(bus)?.remote(remote.device.address)?.device;
    if !paired.is_paired {
        return Err(Failure::PairingFailed);
    }
    bus.set(&remote.path, DEVICE, "Trusted", true)?;
    let is_written = || store::holds(Path::new(store::FOLDER), paired.address).then_some(());
    bus.poll(PATIENCE, |_| Ok(is_written()))?.ok_or(Failure::TimedOut)
}

/// Has BlueZ put a pairing's questions to this connection.
pub fn register_agent(bus: &mut Bus, capability: &str) -> Result<(), Failure> {
    let register = ("org.bluez.AgentManager1", "RegisterAgent");
    bus.call("/org/bluez", register, (dbus::Path::from(AGENT), capability))
}

/// Ends the time for pairing, and removes the keys of any device that [`pair`] did not finish with.
pub fn close(bus: &mut Bus) -> Result<(), Failure> {
    let adapter = Objects::fetch(bus)?.adapter()?;
    bus.set(&adapter, ADAPTER, "Pairable", false)?;
    let objects = Objects::fetch(bus)?;
    let mut strays = objects.remotes().filter(|r| r.device.is_paired && !r.is_trusted);
    strays.try_for_each(|remote| devices::remove(bus, &remote))
}

/// Makes a keyboard that has just been paired an input device.
pub fn start_input(bus: &mut Bus, address: Address) -> Result<(), Failure> {
    let remote = Objects::fetch(bus)?.remote(address)?;
    let address = remote.device.address;
    if remote.is_le_input && !has_input_device(address) {
        // BlueZ considers this once for each connection, and the device was not paired then.
        devices::reconnect(bus, &remote)?;
        bus.poll(INPUT_LIMIT, |_| Ok(has_input_device(address).then_some(())))?;
    }
    Ok(())
}

fn has_input_device(address: Address) -> bool {
    let mut inputs = fs::read_dir("/sys/class/input").into_iter().flatten().flatten();
    inputs.any(|input| {
        let owner = fs::read_to_string(input.path().join("uniq")).unwrap_or_default();
        owner.trim().parse() == Ok(address)
    })
}

/// Answers BlueZ as the agent for the device at `path`, and for no other.
fn answer(call: &Message, path: &str, given: Option<&Passkey>, show: &dyn Fn(Passkey)) -> Message {
    let reply = call.method_return();
    let show = |digits: String| digits.parse().map(show).ok();
    let given = given.map(Passkey::to_string);
    let is_ours = call.get1::<dbus::Path>().is_some_and(|device| *device == *path);
    let reply = match call.member().as_deref() {
        Some("Cancel" | "Release") => Some(reply),
        _ if !is_ours => None,
        Some("RequestAuthorization" | "AuthorizeService") => Some(reply),
        Some("RequestPinCode") => given.map(|pin| reply.append1(pin)),
        Some("RequestPasskey") => {
            given.and_then(|digits| digits.parse::<u32>().ok()).map(|key| reply.append1(key))
        }
        Some("DisplayPinCode") => call.get2::<dbus::Path, _>().1.and_then(show).map(|()| reply),
        // It is repeated for each digit that the user enters.
        Some("DisplayPasskey") => match call.get3::<dbus::Path, u32, u16>() {
            (_, Some(key), Some(0)) => show(format!("{key:06}")).map(|()| reply),
            _ => Some(reply),
        },
        _ => None,
    };
    reply.unwrap_or_else(|| refusal(call))
}

/// An agent's no.
pub fn refusal(call: &Message) -> Message {
    call.error(&"org.bluez.Error.Rejected".into(), c"not asked for")
}

#[cfg(test)]
mod tests {
    use dbus::MessageType;

    use super::*;

    fn ask(method: &str, device: &str) -> Message {
        let agent = ("org.bluez.Agent1", method);
        let mut call = method_call(AGENT, agent, (dbus::Path::from(device),));
        call.set_serial(1);
        answer(&call, "/chosen", Some(&"0042".parse().unwrap()), &drop)
    }

    #[test]
    fn only_the_chosen_device_gets_the_passkey() {
        assert_eq!(ask("RequestPasskey", "/chosen").get1(), Some(42_u32));
        assert_eq!(ask("RequestPinCode", "/chosen").get1(), Some("0042"));
        for method in ["RequestPasskey", "RequestPinCode", "RequestAuthorization"] {
            assert_eq!(ask(method, "/other").msg_type(), MessageType::Error);
        }
    }
}
