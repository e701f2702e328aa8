//! `lullctl relay`: carries a USB channel's frames between a TEE and a proxy. Neither trusts it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use lull_client::{Escaped, Lull, Tee};
use lull_usb_protocol::{Answer, Call, Error, Frame, Job, Kind, Link, LinkError, Progress};
use lull_usb_protocol::{MAX_JOB, PROXY_PORT, VERIFIER_PORT};

use crate::Failure;

/// A proxy greets when it has finished with others, and from then on is never quiet for long.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Arguments {
    /// The TEE
    name: String,
    /// What it should do, in its own words
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// A file for the TEE, of up to 63 KiB, or `-` for standard input
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// The machine that runs lull-usb-proxy
    #[arg(long, value_name = "HOST[:PORT]", default_value = "usb-proxy")]
    proxy: String,
    /// The machine that runs the verifier
    #[arg(long, value_name = "HOST[:PORT]", default_value = "usb-verifier")]
    verifier: String,
}

pub fn run(lull: &Lull, arguments: &Arguments, out: &mut impl Write) -> Result<(), Failure> {
    let mut tee = lull.open(&arguments.name)?;
    let input = arguments.input.as_deref().map(read_input).transpose()?.unwrap_or_default();
    let start = Call::Start(Job { words: arguments.words.clone(), input });
    let Answer { session, mut progress, .. } = ask(&mut tee, &start)?;
    if progress == Progress::Waiting {
        let mut proxy = connect("proxy", &arguments.proxy, PROXY_PORT)?;
        let outcome = pump(&mut tee, session, &mut proxy, &arguments.verifier);
        proxy.finish();
        progress = outcome?;
    }
    match progress {
        Progress::Done(output) if io::IsTerminal::is_terminal(&io::stdout()) => {
            Ok(write!(out, "{}", Escaped::lines(&output))?)
        }
        Progress::Done(output) => Ok(out.write_all(&output)?),
        Progress::Failed(reason) => Err(Failure::Vm(reason)),
        Progress::Waiting => Err(Failure::Vm(Error::CutOff.to_string())),
    }
}

fn pump(
    tee: &mut Tee,
    session: u32,
    proxy: &mut Link,
    verifier: &str,
) -> Result<Progress, Failure> {
    loop {
        let frame = match proxy.receive(PATIENCE) {
            Ok(frame) => frame,
            Err(LinkError::Peer(Error::CutOff)) => {
                return Ok(ask(tee, &Call::End(session))?.progress);
            }
            Err(cause) => return Err(Failure::Vm(format!("cannot hear the proxy: {cause}"))),
        };
        let greeting = (frame.kind == Kind::Greeting).then(|| frame.clone());
        let Answer { progress, frames, .. } = ask(tee, &Call::Frame(session, frame))?;
        // If the link is broken, reading says so, after any last words of the proxy's.
        let _ = proxy.send_bytes(frames);
        if progress != Progress::Waiting {
            return Ok(progress);
        }
        if let Some(greeting) = greeting {
            let verdict = fetch_verdict(verifier, &greeting, frames)?;
            let _ = proxy.send(&verdict);
            if let Some(error) = verdict.aborted() {
                return Err(Failure::Vm(format!("the verifier refused: {error}")));
            }
        }
    }
}

/// An endorsement of the `offer`, or the reason that there is none.
fn fetch_verdict(verifier: &str, greeting: &Frame, offer: &[u8]) -> Result<Frame, Failure> {
    let mut link = connect("verifier", verifier, VERIFIER_PORT)?;
    let sent = link.send(greeting).and_then(|()| link.send_bytes(offer));
    let verdict = sent.and_then(|()| link.receive(PATIENCE));
    verdict.map_err(|cause| Failure::Vm(format!("cannot hear the verifier: {cause}")))
}

fn ask<'a>(tee: &'a mut Tee, call: &Call) -> Result<Answer<'a>, Failure> {
    Answer::parse(tee.call(&call.to_bytes())?)
        .map_err(|_| Failure::Vm("that TEE does not speak the USB channel's protocol".into()))
}

fn connect(role: &str, address: &str, usual_port: u16) -> Result<Link, Failure> {
    Link::connect(address, usual_port).map_err(|cause| {
        let help = format!("start it, or give its address with --{role}");
        Failure::Vm(format!("cannot reach the {role} at `{address}`: {cause}; {help}"))
    })
}

fn read_input(path: &Path) -> Result<Vec<u8>, Failure> {
    /// Leaves room for the words.
    const LIMIT: u64 = MAX_JOB as u64 - 1024;
    let is_piped = path == Path::new("-");
    let input = if is_piped {
        lull_text::read_from(io::stdin(), LIMIT)
    } else {
        lull_text::read(path, LIMIT)
    };
    input.map_err(Failure::file("read", path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stops_reading_endless_input() {
        let failure = read_input("/dev/zero".as_ref()).unwrap_err().to_string();
        assert!(failure.contains("larger than 63 KiB"), "{failure}");
    }
}
