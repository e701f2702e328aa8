//! `lullctl bt`: the Bluetooth sandbox's devices.

mod session;
mod show;

use std::io::Write;
use std::num::NonZeroU64;
use std::time::Duration;

use clap::{Args, Subcommand, value_parser};
use lull_sandbox_protocol::bluetooth::{
    Address, MAX_NAME, MAX_VALUE, Passkey, Reply, Request, Search, Selector,
};

use crate::Failure;
use session::Session;

/// The command's arguments.
#[derive(Args)]
pub struct Arguments {
    /// The sandbox, if the system has several
    #[arg(long, global = true, value_name = "NAME")]
    vm: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Lists the devices in range
    Scan {
        /// How long to listen
        #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u16).range(1..))]
        seconds: u16,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Lists the devices that are paired or connected
    Devices {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Pairs with a device and connects to it
    Pair {
        #[command(flatten)]
        device: Sought,
        /// The passkey or PIN that the device comes with
        #[arg(long, value_name = "DIGITS")]
        passkey: Option<Passkey>,
    },
    /// Connects to a device
    Connect(Sought),
    /// Disconnects a device
    Disconnect {
        /// The device
        address: Address,
    },
    /// Disconnects a device and deletes its pairing
    Forget {
        /// The device
        address: Address,
    },
    /// Lists a connected device's GATT services and characteristics
    Services {
        /// The device
        address: Address,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Prints a characteristic's value
    Read(Target),
    /// Sets a characteristic's value
    Write {
        #[command(flatten)]
        target: Target,
        /// Pairs of hex digits, such as 01ff
        value: String,
    },
    /// Prints each value that a characteristic sends, on a line of its own
    Notify {
        #[command(flatten)]
        target: Target,
        /// Stop after this many values
        #[arg(short, long, value_name = "N")]
        count: Option<NonZeroU64>,
        /// Stop after this long. With --count, it is an error if values are still missing
        #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
        seconds: Option<u32>,
    },
}

#[derive(Args)]
struct Sought {
    /// The device, such as C0:00:00:00:00:01
    address: Address,
    /// How long to listen for a device that no recent scan has heard
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u16).range(1..))]
    seconds: u16,
}

#[derive(Args)]
struct Target {
    /// The device
    address: Address,
    /// A UUID, long or of four digits, or a handle such as @17
    characteristic: Selector,
    /// Values are text, not hex
    #[arg(long)]
    text: bool,
}

/// Carries out the command.
pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<(), Failure> {
    let ask = |request| Session::start(arguments.vm.as_deref(), &request);
    let search = |Sought { address, seconds }| Search { address, seconds };
    match arguments.command {
        Command::Scan { seconds, json } => list_devices(ask(Request::Scan(seconds))?, json, out),
        Command::Devices { json } => list_devices(ask(Request::Devices)?, json, out),
        Command::Pair { device, passkey } => {
            pair(ask(Request::Pair(search(device), passkey))?, out)
        }
        Command::Connect(device) => ask(Request::Connect(search(device)))?.finish(),
        Command::Disconnect { address } => ask(Request::Disconnect(address))?.finish(),
        Command::Forget { address } => ask(Request::Forget(address))?.finish(),
        Command::Services { address, json } => {
            let all = ask(Request::Services(address))?.list(|reply| match reply {
                Reply::Characteristic(characteristic) => Some(characteristic),
                _ => None,
            })?;
            Ok(show::characteristics(&all, json, out)?)
        }
        Command::Read(target) => {
            let mut session = ask(Request::Read(target.address, target.characteristic))?;
            let value = value_of(session.next()?)?;
            session.finish()?;
            Ok(writeln!(out, "{}", show::value(&value, target.text))?)
        }
        Command::Write { target, value } => {
            let value = parse_value(&value, target.text).map_err(Failure::Vm)?;
            ask(Request::Write(target.address, target.characteristic, value))?.finish()
        }
        Command::Notify { target, count, seconds } => {
            let session = ask(Request::Notify(target.address, target.characteristic))?;
            notify(session, target.text, count, seconds, out)
        }
    }
}

fn list_devices(session: Session, json: bool, out: &mut impl Write) -> Result<(), Failure> {
    let devices = session.list(|reply| match reply {
        // BlueZ replaces each byte that is not UTF-8 with at most three that are.
        Reply::Device(device) if device.name.as_ref().is_none_or(|n| n.len() <= 3 * MAX_NAME) => {
            Some(device)
        }
        _ => None,
    })?;
    Ok(show::devices(&devices, json, out)?)
}

fn pair(mut session: Session, out: &mut impl Write) -> Result<(), Failure> {
    // BlueZ tries again with a new passkey for some old keyboards.
    for _ in 0..8 {
        match session.next()? {
            Some(Reply::Passkey(key)) => writeln!(out, "Type {key} on the device, then Enter")?,
            Some(_) => break,
            None => return Ok(()),
        }
        out.flush()?;
    }
    Err(session::nonsense())
}

fn notify(
    mut session: Session,
    as_text: bool,
    count: Option<NonZeroU64>,
    seconds: Option<u32>,
    out: &mut impl Write,
) -> Result<(), Failure> {
    if session.next()? != Some(Reply::Subscribed) {
        return Err(session::nonsense());
    }
    session.allow(seconds.map(|seconds| Duration::from_secs(seconds.into())));
    for received in 0..count.map_or(u64::MAX, NonZeroU64::get) {
        let Some(reply) = session.next_in_time() else {
            let missed =
                |count| Failure::Vm(format!("timed out after {received} of {count} values"));
            return count.map(missed).map_or(Ok(()), Err);
        };
        writeln!(out, "{}", show::value(&value_of(reply?)?, as_text))?;
        out.flush()?;
    }
    Ok(())
}

fn value_of(reply: Option<Reply>) -> Result<Vec<u8>, Failure> {
    match reply {
        Some(Reply::Value(value)) if value.len() <= MAX_VALUE => Ok(value),
        _ => Err(session::nonsense()),
    }
}

fn parse_value(text: &str, as_text: bool) -> Result<Vec<u8>, String> {
    let byte = |pair: &[u8]| {
        let digit = |at: usize| char::from(*pair.get(at)?).to_digit(16);
        Some((digit(0)? << 4 | digit(1)?) as u8)
    };
    let value = match as_text {
        true => Some(text.into()),
        false => text.as_bytes().chunks(2).map(byte).collect::<Option<Vec<u8>>>(),
    };
    match value.ok_or("the value is not pairs of hex digits; for text, add --text")? {
        value if value.len() <= MAX_VALUE => Ok(value),
        value => Err(format!("the value has {} bytes, and the limit is {MAX_VALUE}", value.len())),
    }
}

#[cfg(test)]
mod tests {
    use lull_sandbox_protocol::bluetooth::Device;

    use super::*;

    fn sandbox(replies: impl Iterator<Item = Reply> + Send + 'static) -> Session {
        Session::over(replies.map(Ok), Duration::from_secs(600))
    }

    #[test]
    fn values_are_hex_or_text() {
        assert_eq!(parse_value("01Ff", false), Ok(vec![1, 255]));
        assert_eq!(parse_value("01", true), Ok(b"01".into()));
        for text in ["1", "+1", "0x01", "é", &"00".repeat(MAX_VALUE + 1)] {
            assert!(parse_value(text, false).is_err(), "{text}");
        }
    }

    #[test]
    fn a_sandbox_that_never_stops_talking_is_cut_off() {
        let (address, name) = (Address([0; 6]), None);
        let device = Device { address, name, rssi: None, is_paired: false, is_connected: false };
        let devices = sandbox(std::iter::repeat(Reply::Device(device)));
        assert!(list_devices(devices, false, &mut Vec::new()).is_err());
        let passkeys = sandbox(std::iter::repeat(Reply::Passkey("1".parse().unwrap())));
        assert!(pair(passkeys, &mut Vec::new()).is_err());
    }

    #[test]
    fn notifications_stop_at_the_count_or_at_an_overlong_value() {
        let values = [vec![1], vec![2], vec![0; MAX_VALUE + 1]].map(Reply::Value);
        let session = || sandbox([Reply::Subscribed].into_iter().chain(values.clone()));
        let mut out = Vec::new();
        notify(session(), false, NonZeroU64::new(2), None, &mut out).unwrap();
        assert!(notify(session(), false, None, None, &mut out).is_err());
        assert_eq!(out, b"01\n02\n01\n02\n");
    }
}
