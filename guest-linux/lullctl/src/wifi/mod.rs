//! `lullctl wifi`.

mod password;
mod show;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;

use lull_sandbox_protocol::wifi::{
    Connect, MAX_KNOWN, Refusal, Reply, Request, Scheme, Ssid, Wifi,
};

use crate::{Failure, daemon};

/// More access points than the supplicant keeps. A sandbox could send replies for ever.
const MAX_REPLIES: usize = 1000;
/// IEEE 802.11's status code for an access point that cannot take another station.
const STATUS_FULL: u16 = 17;

#[derive(clap::Args)]
pub struct Arguments {
    /// The sandbox, if there are several
    #[arg(long, global = true, value_name = "NAME")]
    vm: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Lists the networks in range
    Scan(Format),
    /// Joins a network, and remembers it
    Connect {
        #[command(flatten)]
        name: Name,
        /// Its password [default: from standard input, the stored one, or a prompt]
        #[arg(allow_hyphen_values = true)]
        password: Option<OsString>,
        /// The network does not announce its name
        #[arg(long)]
        hidden: bool,
    },
    /// Says which network is joined
    Status(Format),
    /// Leaves the network, and joins none until the next `connect`
    Disconnect,
    /// Lists the networks that are remembered, the favourite first
    Known(Format),
    /// Removes a network and its password, and leaves it
    Forget(Name),
}

#[derive(clap::Args)]
struct Format {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
struct Name {
    /// The network's name
    ssid: OsString,
    /// The name is given in hexadecimal, as in `scan --json`
    #[arg(long)]
    hex: bool,
}

/// The sandbox, or the only one.
#[derive(Clone, Copy)]
struct Sandbox<'a>(Option<&'a str>);

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<(), Failure> {
    let sandbox = Sandbox(arguments.vm.as_deref());
    match arguments.command {
        Command::Scan(Format { json }) => {
            let networks = sandbox.list(&Request::Scan, |reply| match reply {
                Reply::Network(network) => Some(network),
                _ => None,
            });
            Ok(show::networks(&networks?, json, out)?)
        }
        Command::Connect { name, password, hidden } => {
            let ssid = name.parse()?;
            connect(sandbox, &ssid, password, hidden)?;
            Ok(writeln!(out, "connected to {}", show::name(&ssid))?)
        }
        Command::Status(Format { json }) => match sandbox.ask(&Request::Status)? {
            Reply::State(state) => Ok(show::state(&state, json, out)?),
            _ => Err(nonsense()),
        },
        Command::Disconnect => match sandbox.ask(&Request::Disconnect)? {
            Reply::Done => Ok(()),
            _ => Err(nonsense()),
        },
        Command::Known(Format { json }) => {
            let names = sandbox.list(&Request::Known, |reply| match reply {
                Reply::Known(ssid) => Some(ssid),
                _ => None,
            });
            Ok(show::names(&names?, json, out)?)
        }
        Command::Forget(name) => {
            let ssid = name.parse()?;
            outcome(sandbox.ask(&Request::Forget(ssid.clone()))?, &ssid)
        }
    }
}

/// Asks the user for a password only once the network has turned out to need one.
fn connect(
    sandbox: Sandbox,
    ssid: &Ssid,
    given: Option<OsString>,
    is_hidden: bool,
) -> Result<(), Failure> {
    let attempt = |password, may_use_stored| {
        let wish = Connect { ssid: ssid.clone(), password, may_use_stored, is_hidden };
        sandbox.ask(&Request::Connect(wish))
    };
    let given = given.map(|text| text.into_vec().try_into()).transpose().map_err(Failure::Vm)?;
    let is_prompted = given.is_none();
    let mut reply = attempt(given, !password::is_redirected())?;
    if is_prompted && reply == Reply::Refused(Refusal::NeedsPassword) {
        reply = attempt(password::read(&show::name(ssid))?, true)?;
    }
    outcome(reply, ssid)
}

fn outcome(reply: Reply, ssid: &Ssid) -> Result<(), Failure> {
    let name = show::name(ssid);
    let refusal = match reply {
        Reply::Done => return Ok(()),
        Reply::Refused(refusal) => refusal,
        _ => return Err(nonsense()),
    };
    Err(Failure::Vm(match refusal {
        Refusal::NotFound => {
            format!(
                "no network called `{name}` is in range; see `lullctl wifi scan`, or add --hidden"
            )
        }
        Refusal::NeedsPassword => {
            format!("`{name}` needs a password; give it after the name, or on standard input")
        }
        Refusal::WrongPassword => format!("wrong password for `{name}`"),
        Refusal::NotProtected => format!(
            "`{name}` is an open network, so it may not be the one that the password is for; \
             to join it anyway, forget any stored one of that name and give no password"
        ),
        Refusal::Unsupported(scheme) => format!(
            "`{name}` {}, and the sandbox joins only access points that are open or take a WPA2 \
             or WPA3 password",
            describe(scheme)
        ),
        Refusal::Rejected(STATUS_FULL) => format!("`{name}` is full, and takes no more devices"),
        Refusal::Rejected(status) => format!(
            "`{name}` turns this device away (802.11 status {status}); it may allow only certain \
             addresses, or need what this radio lacks"
        ),
        Refusal::TimedOut => format!("`{name}` did not let this device join in time"),
        Refusal::TooMany => format!("{MAX_KNOWN} networks are stored already; forget one first"),
        Refusal::NotKnown => format!("no network called `{name}` is stored"),
        Refusal::Downgraded => format!(
            "`{name}` is stored as a WPA3 network, and the one in range offers only WPA2, so it \
             may be an impostor; to join it anyway, forget the stored one first"
        ),
        Refusal::NotForWpa2 => format!(
            "`{name}` has only WPA2, whose password has 8 to 63 bytes, or is a key of 64 \
             hexadecimal digits"
        ),
        Refusal::RadioLacksWpa3 => format!("`{name}` needs WPA3, which this radio's driver lacks"),
    }))
}

fn describe(scheme: Scheme) -> &'static str {
    match scheme {
        Scheme::Wep => "uses WEP",
        Scheme::Wpa1 => "uses the first WPA",
        Scheme::Enterprise => "needs an enterprise login (802.1X)",
        Scheme::EnhancedOpen => "uses Enhanced Open (OWE)",
        Scheme::NoAccessPoint => "is an ad hoc or mesh network",
        Scheme::Other => "offers only a special way to join, such as fast roaming",
    }
}

fn nonsense() -> Failure {
    Failure::Vm("the WiFi sandbox gave an answer that makes no sense here".into())
}

impl Sandbox<'_> {
    fn list<T>(self, request: &Request, pick: fn(Reply) -> Option<T>) -> Result<Vec<T>, Failure> {
        let replies = daemon::ask::<Wifi>(self.0, request)?.take(MAX_REPLIES);
        replies.map(|reply| pick(reply?).ok_or_else(nonsense)).collect()
    }

    fn ask(self, request: &Request) -> Result<Reply, Failure> {
        let [reply] = self.list(request, Some)?.try_into().map_err(|_| nonsense())?;
        Ok(reply)
    }
}

impl Name {
    fn parse(self) -> Result<Ssid, Failure> {
        let text = self.ssid.into_vec();
        let bytes = if self.hex { from_hexadecimal(&text) } else { Some(text) };
        let bytes = bytes.ok_or("with --hex, the name must be pairs of hexadecimal digits".into());
        bytes.and_then(Ssid::try_from).map_err(Failure::Vm)
    }
}

fn from_hexadecimal(text: &[u8]) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    text.chunks(2).map(|pair| Some((digit(&pair[0])? << 4 | digit(pair.get(1)?)?) as u8)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_in_hexadecimal_is_whole_pairs_of_digits() {
        assert_eq!(from_hexadecimal(b"00fF1b"), Some(vec![0, 0xff, 0x1b]));
        for text in ["0", "+1", "0g", "0x00"] {
            assert_eq!(from_hexadecimal(text.as_bytes()), None, "{text}");
        }
    }
}
