//! Safe wrappers for the ioctls, and for the `mmap` of a channel.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::ptr;

use crate::{Window, uapi};

/// An open file in `/dev/lull`.
#[derive(Debug)]
pub struct Device(pub File);

impl Device {
    /// Replaces `reply` with the reply or the refusal's message, if it fits the capacity.
    #[inline(always)]
    pub fn call(
        &self,
        request: &[u8],
        reply: &mut Vec<u8>,
        wait_ms: u64,
    ) -> (io::Result<()>, uapi::Call) {
        reply.clear();
        let mut call = uapi::Call {
            request: request.as_ptr() as u64,
            request_length: request.len() as u64,
            reply: reply.as_mut_ptr() as u64,
            reply_capacity: reply.capacity() as u64,
            wait_ms,
            ..Default::default()
        };
        // SAFETY: `call` is this ioctl's structure, and names two buffers that we have borrowed.
        let result = unsafe { self.ioctl(uapi::IOC_CALL, &mut call) };

        let errno = result.as_ref().err().and_then(io::Error::raw_os_error);
        if matches!(errno, None | Some(libc::EREMOTEIO)) {
            assert!(call.reply_length <= call.reply_capacity);
            // SAFETY: with these two results, the module has written `reply_length` bytes.
            unsafe { reply.set_len(call.reply_length as usize) };
        }
        (result, call)
    }

    /// The first bytes of the log from `position` on, and where they really start.
    pub fn read_log(&self, position: u64) -> io::Result<(u64, Vec<u8>)> {
        let mut bytes = vec![0; uapi::LOG_SIZE];
        let mut log = uapi::Log {
            buffer: bytes.as_mut_ptr() as u64,
            capacity: bytes.len() as u32,
            position,
            ..Default::default()
        };
        // SAFETY: `log` is this ioctl's structure, and names a buffer that we own.
        unsafe { self.ioctl(uapi::IOC_READ_LOG, &mut log) }?;
        bytes.truncate(log.length as usize);
        Ok((log.position, bytes))
    }

    pub fn register(&self, image: &[u8]) -> (io::Result<()>, uapi::Pal) {
        let (image, length) = (image.as_ptr() as u64, image.len() as u64);
        let mut pal = uapi::Pal { image, length, ..Default::default() };
        // SAFETY: `pal` is this ioctl's structure, and names a buffer that we have borrowed.
        (unsafe { self.ioctl(uapi::IOC_REGISTER, &mut pal) }, pal)
    }

    pub fn count_exits(&self) -> io::Result<uapi::Exits> {
        let mut exits = uapi::Exits::default();
        // SAFETY: `exits` is this ioctl's structure, and holds no addresses.
        unsafe { self.ioctl(uapi::IOC_COUNT_EXITS, &mut exits) }?;
        Ok(exits)
    }

    pub fn restart(&self) -> io::Result<()> {
        // SAFETY: this ioctl ignores its argument.
        unsafe { self.ioctl(uapi::IOC_RESTART, &mut ()) }
    }

    pub fn reclaim(&self, buffer: BorrowedFd) -> io::Result<i32> {
        self.ioctl_about(uapi::IOC_RECLAIM, buffer)
    }

    pub fn attend(&self, device: BorrowedFd) -> io::Result<OwnedFd> {
        let number = self.ioctl_about(uapi::IOC_ATTEND, device)?;
        // SAFETY: the module has just made this descriptor.
        Ok(unsafe { std::os::fd::FromRawFd::from_raw_fd(number) })
    }

    pub fn open_view(&self) -> io::Result<Self> {
        // SAFETY: this ioctl ignores its argument.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), uapi::IOC_VIEW, 0) } {
            ..0 => Err(io::Error::last_os_error()),
            // SAFETY: the module has just made this descriptor.
            number => Ok(Self(unsafe { std::os::fd::FromRawFd::from_raw_fd(number) })),
        }
    }

    fn ioctl_about(&self, request: libc::Ioctl, other: BorrowedFd) -> io::Result<i32> {
        let (file, other) = (self.0.as_raw_fd(), other.as_raw_fd() as libc::c_ulong);
        // SAFETY: both ioctls take a number by value.
        let result = unsafe { libc::ioctl(file, request, other) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
    }

    pub fn run(&self) -> io::Result<()> {
        // SAFETY: this ioctl ignores its argument.
        unsafe { self.ioctl(uapi::IOC_RUN, &mut ()) }
    }

    pub fn start_dma(&self) -> io::Result<()> {
        // SAFETY: this ioctl ignores its argument.
        unsafe { self.ioctl(uapi::IOC_START_DMA, &mut ()) }
    }

    /// Maps the window for as long as the process lives.
    pub fn map_window(&self) -> io::Result<&'static Window> {
        let (size, access) = (size_of::<Window>(), libc::PROT_READ | libc::PROT_WRITE);
        let file = self.0.as_raw_fd();
        // SAFETY: the kernel chooses the address, so no other mapping is replaced.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, access, libc::MAP_SHARED, file, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the mapping is aligned, of this size and never removed. Atomics may hold any
        // bits, and may be changed by others at any time.
        Ok(unsafe { &*start.cast() })
    }

    /// # Safety
    ///
    /// `T` must be the structure of `number`, and any buffers that it names must be valid.
    pub unsafe fn ioctl<T>(&self, number: libc::Ioctl, argument: &mut T) -> io::Result<()> {
        // SAFETY: the file is open, and the caller vouches for the argument.
        let result = unsafe { libc::ioctl(self.0.as_raw_fd(), number, &raw mut *argument) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}
