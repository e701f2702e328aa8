//! Runs the host tool's commands in Linux, talking over the console on its standard streams.
//!
//! It has no timer: between commands it sleeps until the host writes.

#![forbid(unsafe_code)]

mod session;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;

use lull_agent_protocol::{Decoder, Reply, VERSION};
use rustix::termios::{InputModes, OptionalActions, tcgetattr, tcsetattr};

use session::Session;

fn main() -> io::Result<()> {
    let mut console = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut settings = tcgetattr(&console)?;
    settings.make_raw();
    settings.input_modes.remove(InputModes::IXOFF);
    tcsetattr(&console, OptionalActions::Flush, &settings)?;
    console.write_all(&Reply::Ready { version: VERSION }.encode(0))?;

    let mut decoder = Decoder::default();
    let mut session = Session::default();
    let mut input = [0; 4096];
    loop {
        if let Some(reply) = session.await_job(console.as_fd())? {
            console.write_all(&reply)?;
        }
        let length = console.read(&mut input)?;
        if length == 0 {
            return Ok(());
        }
        // The host waits on its latest request alone, so a pile of repeats gets one reply.
        let mut reply = None;
        for item in input[..length].iter().filter_map(|&byte| decoder.push(byte)) {
            reply = session.receive(item).or(reply);
        }
        console.write_all(&reply.unwrap_or_default())?;
    }
}
