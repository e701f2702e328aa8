//! The verifier of the USB channel, which is also `lull usb serve`. docs/guides/usb-channel.md describes it.

#![forbid(unsafe_code)]

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use lull_usb_channel::files::{self, FileError};
use lull_usb_channel::handshake::Endorsement;
use lull_usb_channel::{Error, SigningKey};
use lull_usb_protocol::{Frame, Link, VERIFIER_PORT};

/// In a verifier's folder: its private key.
pub const KEY: &str = "key.pem";
/// The signer's word for that key.
pub const APPOINTMENT: &str = "appointment.pem";
/// Its list.
pub const ALLOWED: &str = "allowed.txt";

/// How many relays it serves at once.
const WORKERS: usize = 8;
/// For each of a relay's two frames.
const PATIENCE: Duration = Duration::from_secs(20);

/// Endorses the tokens of allowed TEEs for USB proxies.
#[derive(clap::Parser, Debug)]
#[command(version)]
pub struct Serve {
    /// The verifier's folder, from `lull usb init`
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Where to listen
    #[arg(long, value_name = "IP:PORT", default_value_t = (Ipv4Addr::UNSPECIFIED, VERIFIER_PORT).into())]
    listen: SocketAddr,
}

impl Serve {
    /// Serves for ever, unless it cannot start.
    pub fn run(&self) -> Result<(), String> {
        let verifier = Verifier::open(&self.folder).map_err(|error| error.to_string())?;
        let listener = TcpListener::bind(self.listen).and_then(|l| Ok((l.local_addr()?, l)));
        let (address, listener) =
            listener.map_err(|cause| format!("cannot listen on {}: {cause}", self.listen))?;
        log(format_args!("The verifier is listening on {address}."));
        let work =
            || listener.incoming().flatten().flat_map(Link::new).for_each(|l| verifier.serve(l));
        thread::scope(|scope| (0..WORKERS).for_each(|_| drop(scope.spawn(work))));
        Ok(())
    }
}

/// A verifier's key and list.
pub struct Verifier {
    key: SigningKey,
    list: PathBuf,
}

impl Verifier {
    /// The one in `folder`.
    pub fn open(folder: &Path) -> Result<Self, FileError> {
        let (key, list) = (files::key(&folder.join(KEY))?, folder.join(ALLOWED));
        files::allowed(&list).map(|_| Self { key, list })
    }

    /// Judges an offer by the list as it is now, so that a change needs no restart.
    pub fn endorse(&self, greeting: &Frame, offer: &Frame) -> Result<Endorsement, Error> {
        let allowed = files::allowed(&self.list).map_err(|error| {
            log(format_args!("error: {error}"));
            Error::VerifierBroken
        })?;
        Endorsement::new(&self.key, &allowed, greeting, offer)
    }

    fn serve(&self, mut link: Link) {
        let mut receive = || link.receive(PATIENCE).map_err(|error| error.reason());
        let verdict = receive().and_then(|greeting| self.endorse(&greeting, &receive()?));
        match &verdict {
            Ok(endorsement) => log(format_args!("Endorsed a TEE on {}.", endorsement.device)),
            Err(error) => log(format_args!("Refused: {error}.")),
        }
        let _ = link.send(&verdict.map_or_else(Frame::abort, |endorsed| endorsed.to_frame()));
        link.finish();
    }
}

/// The service outlives a reader that has left.
fn log(line: std::fmt::Arguments) {
    let _ = writeln!(io::stdout(), "{line}");
}
