//! The supplicant's device. All of the daemon's `unsafe` is here.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, RawFd};
use std::path::Path;
use std::thread;
use std::time::Duration;

use lull_supplicant::message::{IOC_SUPPL_RECV, IOC_SUPPL_SEND, Message, Place};

const INHERITED: RawFd = 3;
const BUSY_PAUSE: Duration = Duration::from_millis(200);

pub struct Driver(File);

impl Driver {
    /// Takes it from the supervisor, or else waits for any other supplicant to let go of it.
    pub fn open(path: &Path) -> io::Result<Self> {
        if fs::read_link(format!("/proc/self/fd/{INHERITED}")).is_ok_and(|file| file == path) {
            // SAFETY: it is open, and nothing in this program opens that file but this function.
            return Ok(Self(unsafe { File::from_raw_fd(INHERITED) }));
        }
        let mut has_said = false;
        loop {
            match File::options().read(true).write(true).open(path) {
                Err(cause) if cause.kind() == ErrorKind::ResourceBusy => {}
                outcome => return outcome.map(Self),
            }
            if !std::mem::replace(&mut has_said, true) {
                crate::say("waiting for another supplicant, or the clients of a dead one, to end");
            }
            thread::sleep(BUSY_PAUSE);
        }
    }

    /// Waits for OP-TEE's next request.
    pub fn receive(&self) -> io::Result<Message> {
        loop {
            let mut request = Message::room();
            match self.ioctl(IOC_SUPPL_RECV, &mut request) {
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                outcome => return outcome.map(|()| request),
            }
        }
    }

    /// Fails if the request's client has been killed.
    pub fn send(&self, mut reply: Message) -> io::Result<()> {
        self.ioctl(IOC_SUPPL_SEND, &mut reply)
    }

    fn ioctl(&self, number: u32, message: &mut Message) -> io::Result<()> {
        let address = (&raw mut *message).expose_provenance() as u64;
        let place = Place { address, length: size_of::<Message>() as u64 };
        // SAFETY: both ioctls take a `Place`, and use no more than the message that it names.
        let result = unsafe { libc::ioctl(self.0.as_raw_fd(), number.into(), &raw const place) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

impl AsFd for Driver {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
