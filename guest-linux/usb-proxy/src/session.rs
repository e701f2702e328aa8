//! One connection: the handshake, the user's approval, and then USB/IP both ways.

use std::convert::Infallible;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use lull_ring::rand::SystemRandom;
use lull_usb_channel::handshake::{Accepted, Proxy};
use lull_usb_channel::{CELL, Class, Content, Control, Error, MAX_DATA};
use lull_usb_protocol::{Frame, Kind, Link};
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};

use crate::devices::{DEVICES, UsbDevice};
use crate::disks;
use crate::export::Export;
use crate::tee::{End, Event, TeeEnd};
use crate::user::{self, Question, Requester, say};

/// For each of the two frames that the relay owes.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(30);
const ANSWER_LIMIT: Duration = Duration::from_secs(120);

/// Serves a connection to its end, and tells the user what that was. With any `ports`, only the
/// devices there are offered.
pub fn serve(mut link: Link, proxy: &Proxy, ports: &[String]) {
    match shake_hands(&mut link, proxy) {
        Ok(Accepted { tee, device, flags, mut channel }) => {
            let requester = Requester { tee, device, flags };
            let mut tee = TeeEnd::new(&mut link, &mut channel);
            let Err(end) = lend(&mut tee, &requester, ports);
            match end {
                End::Theirs(None) => say("Closed: the TEE has finished."),
                End::Theirs(Some(error)) => say(format_args!("Closed by the TEE: {error}.")),
                End::Ours(error) => {
                    tee.send(Content::Control(Control::Close(Some(error))));
                    say(format_args!("Closed: {error}."));
                }
            }
        }
        Err(End::Ours(error)) => {
            let _ = link.send(&Frame::abort(error));
            say(format_args!("Refused a connection: {error}."));
        }
        Err(End::Theirs(error)) => {
            let error = error.unwrap_or(Error::Malformed);
            say(format_args!("A relay gave up, and says: {error}."));
        }
    }
    link.finish();
}

fn shake_hands(link: &mut Link, proxy: &Proxy) -> Result<Accepted, End> {
    let random = SystemRandom::new();
    let (greeted, greeting) = proxy.greet(&random)?;
    link.send(&greeting).map_err(|error| error.reason())?;
    let mut expect = |kind: Kind| match link.receive(HANDSHAKE_LIMIT) {
        Ok(frame) if frame.kind == kind => Ok(frame),
        Ok(frame) => Err(frame.aborted().map_or(Error::Malformed.into(), |e| End::Theirs(Some(e)))),
        Err(error) => Err(End::Ours(error.reason())),
    };
    let (offer, endorsement) = (expect(Kind::Offer)?, expect(Kind::Endorsement)?);
    let (accepted, acceptance) = greeted.accept(&offer, &endorsement, &random)?;
    link.send(&acceptance).map_err(|error| error.reason())?;
    Ok(accepted)
}

fn lend(tee: &mut TeeEnd, requester: &Requester, ports: &[String]) -> Result<Infallible, End> {
    let (class, purpose) = loop {
        match tee.next(None)? {
            Event::Beat => tee.send(Content::Data(&[])),
            Event::Control(Control::Request(class, purpose)) => break (class, purpose),
            _ => return Err(Error::Malformed.into()),
        }
    };
    let device = choose(tee, class, ports, |device| requester.describe(class, &purpose, device))?;
    // Something else may have been plugged in there while the user thought.
    if !UsbDevice::all(DEVICES.as_ref(), class).contains(&device) {
        return Err(Error::DeviceGone.into());
    }
    let export = Export::start(&device.port).map_err(|cause| {
        say(format_args!("Cannot lend the {class}: {cause}"));
        Error::DeviceBusy
    })?;
    say(format_args!("The {class} is the TEE's until a line here says `Closed`."));
    tee.send(Content::Control(Control::Granted(device.number)));
    forward(tee, &export.socket, class)
}

/// Offers the user each device of `class` in turn, but for those whose disks are in use.
fn choose(
    tee: &mut TeeEnd,
    class: Class,
    ports: &[String],
    describe: impl Fn(&UsbDevice) -> String,
) -> Result<UsbDevice, End> {
    let mut devices = UsbDevice::all(DEVICES.as_ref(), class);
    devices.retain(|device| ports.is_empty() || ports.contains(&device.port));
    let mut if_none = if devices.is_empty() { Error::NoDevice } else { Error::DeviceBusy };
    for device in devices {
        if let Err(cause) = disks::claim(&device.port) {
            say(format_args!("The {class} at port {} is not offered: {cause}", device.port));
            continue;
        }
        if_none = Error::Refused;
        // A question that is cut short has left its line open.
        if is_approved(tee, &describe(&device)).inspect_err(|_| say(""))? {
            return Ok(device);
        }
    }
    Err(if_none.into())
}

fn is_approved(tee: &mut TeeEnd, description: &str) -> Result<bool, End> {
    let (mut question, start) = (Question::ask(description), Instant::now());
    while start.elapsed() < ANSWER_LIMIT {
        match tee.next(Some(io::stdin().as_fd()))? {
            Event::Beat => tee.send(Content::Data(&[])),
            Event::Readable => {
                if let Some(answer) = question.read() {
                    return Ok(answer);
                }
            }
            _ => return Err(Error::Malformed.into()),
        }
    }
    Err(Error::Unanswered.into())
}

fn forward(tee: &mut TeeEnd, mut device: &UnixStream, class: Class) -> Result<Infallible, End> {
    // A paced device is read only on the beat, and a cell at a time.
    let (watched, room) =
        if class.is_paced() { (None, CELL) } else { (Some(device.as_fd()), MAX_DATA) };
    if class.is_paced() {
        tee.start_pacing();
    }
    let mut buffer = vec![0; room];
    loop {
        match tee.next(watched)? {
            Event::Beat | Event::Readable => {
                let length = match recv(device, &mut buffer[..], RecvFlags::DONTWAIT) {
                    Err(Errno::AGAIN) => 0,
                    Ok((length @ 1.., _)) => length,
                    _ => return Err(Error::DeviceGone.into()),
                };
                tee.send(Content::Data(&buffer[..length]));
            }
            Event::Data(data) => device.write_all(&data).map_err(|_| Error::DeviceGone)?,
            Event::Control(Control::Notice(text)) => {
                say(format_args!("The TEE says: {}", user::shown(&text)));
            }
            Event::Control(_) => return Err(Error::Malformed.into()),
        }
    }
}
