//! Frames over TCP.

use crate::{Error, Frame, HEADER};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};
use std::vec::Vec;

/// How long a peer may leave what is sent to it unread, or take to accept a connection.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long [`Link::finish`] lets the peer go on talking.
const LINGER: Duration = Duration::from_secs(2);

/// Why a link gives no frame.
#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    /// The peer has broken the protocol, hung up or gone silent.
    #[error(transparent)]
    Peer(#[from] Error),
    /// The socket has failed in another way.
    #[error("the link has failed: {0}")]
    Io(io::Error),
}

impl From<io::Error> for LinkError {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => Error::Silent.into(),
            ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => Error::CutOff.into(),
            _ => Self::Io(cause),
        }
    }
}

impl LinkError {
    /// The same, as a peer can be told it.
    pub fn reason(&self) -> Error {
        match self {
            Self::Peer(error) => *error,
            Self::Io(_) => Error::CutOff,
        }
    }
}

/// A connection to an untrusted peer.
#[derive(Debug)]
pub struct Link {
    stream: TcpStream,
    unread: Vec<u8>,
}

impl Link {
    /// Connects to `HOST:PORT`, or to `HOST` at `usual_port`.
    pub fn connect(address: &str, usual_port: u16) -> io::Result<Self> {
        let with_usual_port = |_| (address.trim_matches(['[', ']']), usual_port).to_socket_addrs();
        let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
        for address in address.to_socket_addrs().or_else(with_usual_port)? {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
        }
        Self::new(outcome?)
    }

    /// Takes over a connection.
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self { stream, unread: Vec::new() })
    }

    /// Sends a frame.
    pub fn send(&mut self, frame: &Frame) -> Result<(), LinkError> {
        self.send_bytes(&frame.to_bytes())
    }

    /// Sends frames that are already encoded.
    pub fn send_bytes(&mut self, frames: &[u8]) -> Result<(), LinkError> {
        Ok(self.stream.write_all(frames)?)
    }

    /// The next frame, all of which must arrive within `limit`.
    pub fn receive(&mut self, limit: Duration) -> Result<Frame, LinkError> {
        let deadline = Instant::now() + limit;
        loop {
            if let Some(frame) = self.buffered()? {
                return Ok(frame);
            }
            self.fill(deadline.saturating_duration_since(Instant::now()))?;
        }
    }

    /// The next frame among the bytes that [`Self::fill`] has read.
    pub fn buffered(&mut self) -> Result<Option<Frame>, Error> {
        let mut rest = &self.unread[..];
        let frame = Frame::take(&mut rest)?;
        self.unread.drain(..self.unread.len() - rest.len());
        Ok(frame)
    }

    /// Waits up to `limit` for more bytes.
    pub fn fill(&mut self, limit: Duration) -> Result<(), LinkError> {
        if limit.is_zero() {
            return Err(Error::Silent.into());
        }
        self.stream.set_read_timeout(Some(limit))?;
        let mut bytes = [0; HEADER + Frame::MAX_BODY];
        match self.stream.read(&mut bytes) {
            Ok(0) => return Err(Error::CutOff.into()),
            Ok(length) => self.unread.extend_from_slice(&bytes[..length]),
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause.into()),
        }
        Ok(())
    }

    /// Hangs up. Closing a socket with bytes unread would reset it, and lose the last frames sent.
    pub fn finish(mut self) {
        let _ = self.stream.shutdown(Shutdown::Write);
        let deadline = Instant::now() + LINGER;
        while self.fill(deadline.saturating_duration_since(Instant::now())).is_ok() {
            self.unread.clear();
        }
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}
