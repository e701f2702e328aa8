//! Answering requests and events.

use crate::machine::{hvc, window_from};
use crate::window::Mailbox;
use crate::{Device, Error, MAX_MESSAGE, name_of};
use alloc::vec::Vec;
use core::fmt;
use lull_abi::{Event, Function, Login, VmId};
use lull_service::{Caller, Server, User};

/// A request. It is this TEE's own copy, so it cannot change while it is being checked.
pub struct Request {
    caller: VmId,
    is_first: bool,
    login: Login,
    bytes: Vec<u8>,
}

impl Request {
    /// What the caller sent.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The caller's name in the manifest, or `linux`. The hypervisor vouches for it.
    pub fn caller(&self) -> &'static str {
        name_of(self.caller)
    }

    /// The user and group of the program that is calling, if Linux is the caller.
    ///
    /// Linux's kernel reports them. So they keep its users apart, and do not hold against root.
    pub fn user(&self) -> Option<User> {
        let Login { not_uid, gid } = self.login;
        (self.caller == VmId::LINUX && not_uid != 0).then_some(User { uid: !not_uid, gid })
    }

    /// The caller's number, by which [`BootInfo`](crate::BootInfo) describes it.
    pub fn caller_id(&self) -> VmId {
        self.caller
    }

    /// Whether the calling TEE has made no other request of this one since it last started.
    /// The hypervisor vouches for it, and remembers it even if this TEE is restarted.
    pub fn is_first(&self) -> bool {
        self.is_first
    }
}

/// The reply so far. A hostile caller can read what is written here at once,
/// even if the handler goes on to return an error.
pub struct Reply {
    mailbox: Mailbox,
    length: usize,
}

impl Reply {
    /// Appends `bytes`. Fails if the reply would grow past [`MAX_MESSAGE`].
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.mailbox.write(self.length, bytes)?;
        self.length += bytes.len();
        Ok(())
    }

    /// Appends text, for `write!(reply, ...)`.
    pub fn write_fmt(&mut self, text: fmt::Arguments) -> Result<(), Error> {
        self.write(alloc::fmt::format(text).as_bytes())
    }

    fn replace_with(&mut self, error: &Error) {
        let message = error.message().as_bytes();
        self.length = 0;
        let _ = self.write(&message[..message.len().min(MAX_MESSAGE)]);
    }
}

/// A write that Linux wants to make to a watched register.
#[derive(Clone, Copy, Debug)]
pub struct WatchedWrite {
    /// The device.
    pub device: Device,
    /// The register's offset in it.
    pub offset: usize,
    /// The size of the access: 1, 2, 4 or 8 bytes.
    pub size: usize,
    /// What would be written.
    pub value: u64,
}

/// A TEE that has devices. Its methods run one at a time, each to its end.
pub trait Driver {
    /// Answers a request.
    fn request(&mut self, request: &Request, reply: &mut Reply) -> Result<(), Error>;

    /// Handles an interrupt of `device`, and must make the device lower it.
    ///
    /// Linux passes interrupts on, and can drop them or make them up. Trust only the registers.
    fn interrupt(&mut self, _device: Device) {}

    /// Decides whether `write` is made. No other watched write is made until this one has been.
    fn allow(&mut self, _write: &WatchedWrite) -> bool {
        false
    }

    /// Whether to overwrite each request once it is answered, in the heap and in the window.
    fn wipes_requests(&self) -> bool {
        false
    }
}

struct Handler<F>(F);

impl<F: FnMut(&Request, &mut Reply) -> Result<(), Error>> Driver for Handler<F> {
    fn request(&mut self, request: &Request, reply: &mut Reply) -> Result<(), Error> {
        (self.0)(request, reply)
    }
}

#[doc(hidden)]
pub fn handling(handler: impl FnMut(&Request, &mut Reply) -> Result<(), Error>) -> impl Driver {
    Handler(handler)
}

#[doc(hidden)]
pub fn serving(mut server: impl Server) -> impl Driver {
    handling(move |request, reply| {
        let caller = Caller { name: request.caller(), user: request.user() };
        reply.write(&server.answer(&caller, request.bytes())?)
    })
}

/// Answers requests with `handler`, one at a time, for ever.
pub fn serve(handler: impl FnMut(&Request, &mut Reply) -> Result<(), Error>) -> ! {
    drive(Handler(handler))
}

/// Runs `driver` for ever. [`driver!`](crate::driver) calls this.
pub fn drive(mut driver: impl Driver) -> ! {
    let mut outcome = [0; 2];
    loop {
        // SAFETY: only the windows and the DMA memory change while the TEE waits.
        let [_, next @ ..] = unsafe { hvc([Function::Reply as u64, outcome[0], outcome[1], 0]) };
        outcome = match VmId::new(next[0]) {
            Some(caller) => answer(&mut driver, caller, next[1], next[2] != 0),
            None => [0, u64::from(!handle_event(&mut driver, next))],
        };
    }
}

/// Returns the reply's length and the error code.
pub fn answer(
    driver: &mut (impl Driver + ?Sized),
    caller: VmId,
    length: u64,
    is_first: bool,
) -> [u64; 2] {
    let window = window_from(caller);
    // SAFETY: the hypervisor lets only callers through that have a window. The login is aligned and
    // inside it, and any bits will do.
    let ((inbox, outbox), login) = unsafe {
        (Mailbox::pair(window), ((window + Login::OFFSET) as *const Login).read_volatile())
    };
    let mut reply = Reply { mailbox: outbox, length: 0 };
    let handle = |bytes| {
        let mut request = Request { caller, is_first, login, bytes };
        let outcome = driver.request(&request, &mut reply);
        if driver.wipes_requests() {
            inbox.wipe(request.bytes.len());
            request.bytes.fill(0);
            core::hint::black_box(&request.bytes);
        }
        outcome
    };
    let code = match inbox.read(length).and_then(handle) {
        Ok(()) => 0,
        Err(error) => {
            reply.replace_with(&error);
            error.code().into()
        }
    };
    [reply.length as u64, code]
}

/// Returns false to refuse.
#[cold]
fn handle_event(driver: &mut impl Driver, registers: [u64; 3]) -> bool {
    match Event::decode(registers) {
        Some(Event::Interrupt(id)) => {
            let devices = Device::all().filter(|device| device.interrupt() == id);
            devices.for_each(|device| driver.interrupt(device));
            true
        }
        Some(Event::Write { device, offset, size, value }) => {
            let (offset, size) = (offset as usize, size.into());
            let device = Device::all().nth(device.into());
            device.is_some_and(|device| driver.allow(&WatchedWrite { device, offset, size, value }))
        }
        None => false,
    }
}
