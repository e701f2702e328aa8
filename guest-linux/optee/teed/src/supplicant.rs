//! One run of the stock tee-supplicant, with the shim that turns it to us.

use std::ffi::OsString;
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use lull_supplicant::{DEVICE_VARIABLE, Message};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendFlags,
    SocketFlags, SocketType,
};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use zerocopy::IntoBytes;

const SHIM: &str = "/usr/lib/lull/teed-shim.so";

pub struct Supplicant {
    child: Child,
    /// Polls as readable once it has ended. Its socket may stay open in a plug-in's children.
    life: OwnedFd,
    socket: OwnedFd,
}

/// The way to send it requests.
pub struct Inbox(OwnedFd);

pub enum Event {
    /// With the file or buffer that it has made.
    Reply(Message, Option<OwnedFd>),
    Ended,
    Nothing,
}

/// Leaves `file` open in the supplicants to come, and returns its number there.
pub fn pass_on(file: impl AsFd) -> u64 {
    // It fails only for a descriptor that is not open.
    let _ = fcntl_setfd(&file, FdFlags::empty());
    file.as_fd().as_raw_fd() as u64
}

impl Supplicant {
    pub fn start(device: BorrowedFd, arguments: &[OsString]) -> io::Result<(Self, Inbox)> {
        let (socket, theirs) = net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        let mut command = Command::new("tee-supplicant");
        command.env("LD_PRELOAD", SHIM).env(DEVICE_VARIABLE, pass_on(device).to_string());
        let child = command.args(arguments).arg("/dev/null").stdin(theirs).spawn()?;
        let life = pidfd_open(Pid::from_child(&child), PidfdFlags::empty())?;
        let inbox = Inbox(socket.try_clone()?);
        Ok((Self { child, life, socket }, inbox))
    }

    /// Waits for at most `limit`. Its last replies come before its end.
    pub fn next(&self, limit: Option<Duration>) -> io::Result<Event> {
        let mut sources =
            [&self.socket, &self.life].map(|source| PollFd::new(source, PollFlags::IN));
        let limit = limit.map(Timespec::try_from).transpose().map_err(io::Error::other)?;
        retry_on_intr(|| poll(&mut sources, limit.as_ref()))?;
        Ok(match sources.map(|source| !source.revents().is_empty()) {
            [true, _] => self.receive().unwrap_or(Event::Ended),
            [_, true] => Event::Ended,
            _ => Event::Nothing,
        })
    }

    fn receive(&self) -> Option<Event> {
        let mut reply = Message::room();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut extra = RecvAncillaryBuffer::new(&mut space);
        let parts = &mut [IoSliceMut::new(reply.as_mut_bytes())];
        let received =
            net::recvmsg(&self.socket, parts, &mut extra, RecvFlags::CMSG_CLOEXEC).ok()?;
        let made = extra.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut files) => files.next(),
            _ => None,
        });
        (received.bytes == size_of::<Message>()).then_some(Event::Reply(reply, made))
    }

    /// Returns once none of its threads can write to a file any more.
    pub fn end(mut self) -> io::Result<ExitStatus> {
        self.child.kill()?;
        self.child.wait()
    }
}

impl Inbox {
    /// If the supplicant has ended, that is noticed elsewhere, and fails the request.
    pub fn send(&self, request: &Message) {
        let _ = retry_on_intr(|| net::send(&self.0, request.as_bytes(), SendFlags::NOSIGNAL));
    }
}
