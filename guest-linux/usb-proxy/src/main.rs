//! Lends a USB device to an attested TEE, through a Linux that it does not trust.
//! docs/guides/usb-channel.md describes it.

#![forbid(unsafe_code)]

mod devices;
mod disks;
mod export;
mod session;
mod tee;
mod user;

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use lull_text::{complain, parse_arguments};
use lull_usb_channel::handshake::Proxy;
use lull_usb_channel::{Certificate, files};
use lull_usb_protocol::{Link, PROXY_PORT};

/// Lends this machine's USB devices to attested TEEs, and asks on the terminal each time.
#[derive(Parser)]
#[command(version)]
struct Settings {
    /// This proxy's private key, from `lull keygen`
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// Its certificate, from `lull usb certify`
    #[arg(long, value_name = "FILE")]
    certificate: PathBuf,
    /// Where to listen
    #[arg(long, value_name = "IP:PORT", default_value_t = (Ipv4Addr::UNSPECIFIED, PROXY_PORT).into())]
    listen: SocketAddr,
    /// Offers only the device at this USB port, such as 1-2. May be repeated [default: all]
    #[arg(long, value_name = "PORT")]
    device: Vec<String>,
}

fn main() -> ExitCode {
    let Err(cause) = run(&parse_arguments(2));
    complain(format!("error: {cause}"));
    ExitCode::FAILURE
}

fn run(settings: &Settings) -> Result<Infallible, Box<dyn std::error::Error>> {
    let key = files::key(&settings.key)?;
    let certificate: Certificate = files::stored(&settings.certificate)?;
    if certificate.key != key.public_key() {
        let Settings { certificate, key, .. } = settings;
        return Err(format!("{certificate:?} certifies another key than {key:?}").into());
    }
    let proxy = Proxy { key, certificate };
    let listener = TcpListener::bind(settings.listen)
        .map_err(|cause| format!("cannot listen on {}: {cause}", settings.listen))?;
    let name = user::shown(&proxy.certificate.name);
    user::say(format_args!("The proxy `{name}` is listening on {}.", listener.local_addr()?));
    // There is one user to ask, so there is one session at a time.
    loop {
        match listener.accept().and_then(|(stream, _)| Link::new(stream)) {
            Ok(link) => session::serve(link, &proxy, &settings.device),
            Err(cause) => user::say(format_args!("Cannot accept a connection: {cause}")),
        }
    }
}
