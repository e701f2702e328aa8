//! The agent in an isolated Linux VM. A sandbox adds a [`Service`] and calls [`serve`].
//!
//! One thread owns the channel. Each request gets a thread of its own, which may block. When the
//! agent exits, the VM stops, and the main Linux starts it afresh.

#![deny(unsafe_code)]

mod devices;
mod evdev;
mod host;
mod requests;
mod sealed;
mod session;
mod storage;

use std::convert::Infallible;
use std::path::Path;
use std::process::{self, ExitCode};
use std::sync::Arc;
use std::{env, thread};

use lull_client::Channel;
use lull_sandbox_protocol::usb::Usb;
use lull_sandbox_protocol::{Passed, Protocol, Settings, decode};

pub use host::Host;
pub use requests::Replies;
use requests::{Call, Handler};
pub use sealed::Unopened;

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

/// For a sandbox that has threads of its own.
impl<S: Service> Service for Arc<S> {
    type Protocol = S::Protocol;

    fn handle(
        &self,
        request: <S::Protocol as Protocol>::Request,
        replies: &Replies<S::Protocol>,
    ) -> Result<()> {
        S::handle(self, request, replies)
    }
}

/// Runs a sandbox's agent. The VM counts as up once `start` has returned.
pub fn serve<S: Service>(start: impl FnOnce(Host) -> Result<S> + Send + 'static) -> ExitCode {
    let Err(error) = run(|host| {
        let service = start(host)?;
        let handle =
            move |request: &[u8], call: Call| service.handle(decode(request)?, &Replies::new(call));
        Ok(Some((S::Protocol::SANDBOX, Box::new(handle))))
    });
    fail(&error)
}

/// Runs the agent of a VM that takes no requests of its own. It passes on any input that it may.
pub fn serve_plain() -> ExitCode {
    let Err(error) = run(|host| {
        let passes = &host.settings().passes;
        if passes.contains(&Passed::Keyboard) || passes.contains(&Passed::Mouse) {
            host.forward_input()?;
        }
        Ok(None)
    });
    fail(&error)
}

fn run(start: impl FnOnce(Host) -> Result<Option<Handler>> + Send + 'static) -> Result<Infallible> {
    let settings = Settings::read(Path::new(Settings::OWN_FILE))?;
    if env::args_os().nth(1).is_some_and(|argument| argument == devices::ARGUMENT) {
        devices::start(settings.sandbox.as_deref() != Some(Usb::SANDBOX))?;
        process::exit(0);
    }
    let channel = Channel::to_main_linux()?;
    let host = Host::new(settings)?;
    let starter = host.clone();
    thread::Builder::new().name("start".into()).spawn(move || {
        starter.wait_for_welcome();
        let handler = start(starter.clone()).unwrap_or_else(|error| fail(&error));
        // Only now is it known whether the sandbox can read the data.
        if let Err(error) = starter.check_stored().and_then(|()| starter.seal_plain_data()) {
            eprintln!("agent: {error}");
        }
        starter.become_ready(handler);
    })?;
    session::serve(&channel, &host)
}

/// Ends the agent, and with it this generation of the VM.
pub fn fail(error: &Error) -> ! {
    eprintln!("agent: {error}");
    process::exit(1)
}
