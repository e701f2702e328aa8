//! What the keeper of an OP-TEE's supplicant needs to know.

use std::fs::File;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;

use crate::device::Device;
use crate::uapi;

/// An OP-TEE instance.
#[derive(Debug)]
pub struct Optee {
    pub(crate) device: Device,
    pub(crate) generation: File,
}

/// OP-TEE's claim on a buffer that the supplicant has made for it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Claim {
    /// A call may be using it.
    Held,
    /// It has none now: it has let go of the buffer, or is only about to get it.
    Absent,
    /// It can have none, since no call is under way. Closing the buffer frees it.
    Ended,
}

impl Optee {
    /// 1 at boot, and one more after each restart.
    pub fn generation(&self) -> io::Result<u64> {
        let mut text = [0; 24];
        let length = self.generation.read_at(&mut text, 0)?;
        String::from_utf8_lossy(&text[..length]).trim().parse().map_err(io::Error::other)
    }

    /// Has the requests that wait at the supplicant's `device` fail as soon as the result is
    /// closed, as it is when this program dies. It needs `CAP_SYS_ADMIN`, and Linux 6.10.
    pub fn attend(&self, device: BorrowedFd) -> io::Result<OwnedFd> {
        self.device.attend(device)
    }

    /// Ends the claim on `buffer` if that is safe, which needs `CAP_SYS_ADMIN`. The request that
    /// made the buffer must have been answered.
    pub fn reclaim(&self, buffer: BorrowedFd) -> io::Result<Claim> {
        match self.device.reclaim(buffer) {
            Ok(uapi::BUFFER_ABANDONED) => Ok(Claim::Ended),
            Ok(_) => Ok(Claim::Absent),
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => Ok(Claim::Held),
            Err(error) => Err(error),
        }
    }
}
