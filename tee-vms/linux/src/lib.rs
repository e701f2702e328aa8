//! The agent in an isolated Linux VM. A sandbox adds a [`Service`] and calls [`serve`].
//!
//! One thread owns the channel. Each request gets a thread of its own, which may block. When the
//! agent exits, the VM stops, and the main Linux starts it afresh.

#![deny(unsafe_code)]

mod devices;
mod evdev;
mod host;
mod requests;
mod session;

use std::convert::Infallible;
use std::path::Path;
use std::process::{self, ExitCode};
use std::{env, thread};

use lull_client::Channel;
use lull_sandbox_protocol::{Protocol, Settings, decode};

pub use host::Host;
pub use requests::Replies;
use requests::{Call, Handler};

/// Any failure. Its text is for the user.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
/// The result of anything in an agent.
pub type Result<T> = std::result::Result<T, Error>;

/// What a sandbox does for the main Linux.
pub trait Service: Send + Sync + 'static {
    /// What it speaks.
    type Protocol: Protocol;

    /// Carries out one request. Others may be under way on other threads.
    fn handle(
        &self,
        request: <Self::Protocol as Protocol>::Request,
        replies: &Replies<Self::Protocol>,
    ) -> Result<()>;
}

/// Runs a sandbox's agent. The VM counts as up once `start` has returned.
pub fn serve<S: Service>(start: impl FnOnce(Host) -> Result<S> + Send + 'static) -> ExitCode {
    let Err(error) = run(|host| {
        let service = start(host)?;
        let handle =
            move |request: &[u8], call: Call| service.handle(decode(request)?, &Replies::new(call));
        Ok(Some((S::Protocol::ROLE, Box::new(handle))))
    });
    fail(&error)
}

/// Runs the agent of a VM without a role.
pub fn serve_plain() -> ExitCode {
    let Err(error) = run(|_| Ok(None));
    fail(&error)
}

fn run(start: impl FnOnce(Host) -> Result<Option<Handler>> + Send + 'static) -> Result<Infallible> {
    let settings = Settings::read(Path::new(Settings::OWN_FILE))?;
    if env::args_os().nth(1).is_some_and(|argument| argument == devices::ARGUMENT) {
        devices::start(settings.role.is_none())?;
        process::exit(0);
    }
    let channel = Channel::to_main_linux()?;
    let host = Host::new(settings)?;
    let starter = host.clone();
    thread::Builder::new().name("start".into()).spawn(move || {
        starter.wait_for_welcome();
        match start(starter.clone()) {
            Ok(handler) => starter.become_ready(handler),
            Err(error) => fail(&error),
        }
    })?;
    session::serve(&channel, &host)
}

/// Ends the agent, and with it this generation of the VM.
pub fn fail(error: &Error) -> ! {
    eprintln!("agent: {error}");
    process::exit(1)
}
