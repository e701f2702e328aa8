//! Either end of the channel between the main Linux and an isolated Linux VM.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use lull_abi::layout::WINDOW_SIZE;

use crate::device::Device;
use crate::{Error, Result};

/// The memory that both ends share. The other end may change any of it at any time.
pub type Window = [AtomicU64; WINDOW_SIZE as usize / size_of::<u64>()];

/// A window and two doorbells. It polls as readable once the other end has rung.
#[derive(Debug)]
pub struct Channel(Device);

impl Channel {
    /// The VM's end. The main Linux uses [`Lull::open_channel`](crate::Lull::open_channel).
    pub fn to_main_linux() -> Result<Self> {
        let path = Path::new("/dev/lull-channel");
        Self::open(path).map_err(|error| Error::from_io(path, error))
    }

    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path);
        Ok(Self(Device(file?)))
    }

    /// Maps the window, for as long as the process lives.
    pub fn map_window(&self) -> io::Result<&'static Window> {
        self.0.map_window()
    }

    /// Rings the other end.
    pub fn ring(&self) -> io::Result<()> {
        (&self.0.0).write(&[1]).map(drop)
    }

    /// Takes note of a ring, and lets the next one through. Look at the window after this.
    pub fn acknowledge(&self) -> io::Result<()> {
        match (&self.0.0).read(&mut [0; 8]) {
            Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error),
            _ => Ok(()),
        }
    }

    /// In the main Linux: runs the VM on this thread's time, until it stops or is restarted.
    pub fn run(&self) -> io::Result<()> {
        loop {
            match self.0.run() {
                Err(error) if error.raw_os_error() == Some(libc::ESHUTDOWN) => return Ok(()),
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
    }

    /// In the VM: lets its devices reach its memory. Stop what they were doing first.
    pub fn start_dma(&self) -> io::Result<()> {
        self.0.start_dma()
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.0.as_fd()
    }
}
