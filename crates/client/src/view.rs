//! A mapping of a TEE's window, which spares large messages the module's two copies.

use std::io;
use std::os::fd::AsRawFd;
use std::{ptr, slice};

use crate::device::Device;
use crate::{MAX_MESSAGE, uapi};

/// The request's half and the reply's. Only a call through [`View::call`] changes either: the
/// module takes the window away before the TEE runs for anyone else, and keeps the contents.
#[derive(Debug)]
pub struct View {
    device: Device,
    halves: [Half; 2],
    process: u32,
}

#[derive(Debug)]
struct Half(*mut u8);

// SAFETY: it owns its mapping, as a `Box` does its memory.
unsafe impl Send for Half {}
// SAFETY: likewise.
unsafe impl Sync for Half {}

impl View {
    pub fn open(tee: &Device) -> io::Result<Self> {
        let device = tee.open_view()?;
        let request = Half::map(&device, 0, libc::PROT_READ | libc::PROT_WRITE)?;
        let reply = Half::map(&device, MAX_MESSAGE, libc::PROT_READ)?;
        Ok(Self { device, halves: [request, reply], process: std::process::id() })
    }

    /// Empties `slot` if it holds the view of a parent process, whose mappings a child does not get.
    #[inline]
    pub fn usable(slot: &mut Option<Self>) -> Option<&mut Self> {
        if let Some(view) = slot.take_if(|view| view.process != std::process::id()) {
            std::mem::forget(view.halves);
        }
        slot.as_mut()
    }

    pub fn request(&mut self) -> &mut [u8] {
        // SAFETY: the half is mapped for writing, and no call can be made during the borrow.
        unsafe { slice::from_raw_parts_mut(self.halves[0].0, MAX_MESSAGE) }
    }

    pub fn reply(&self) -> &[u8] {
        // SAFETY: the half is mapped, and no call can be made during the borrow.
        unsafe { slice::from_raw_parts(self.halves[1].0, MAX_MESSAGE) }
    }

    /// Sends the first `length` bytes of [`Self::request`].
    pub fn call(&mut self, length: usize, wait_ms: u64) -> (io::Result<()>, uapi::Call) {
        let (request_length, reply_capacity) = (length as u64, MAX_MESSAGE as u64);
        let mut call = uapi::Call { request_length, reply_capacity, wait_ms, ..Default::default() };
        // SAFETY: `call` is this ioctl's structure. A view takes no addresses from it.
        (unsafe { self.device.ioctl(uapi::IOC_CALL, &mut call) }, call)
    }
}

impl Half {
    fn map(view: &Device, offset: usize, access: libc::c_int) -> io::Result<Self> {
        let (file, offset) = (view.0.as_raw_fd(), offset as libc::off_t);
        // SAFETY: the kernel chooses the address, so no other mapping is replaced.
        let start = unsafe {
            libc::mmap(ptr::null_mut(), MAX_MESSAGE, access, libc::MAP_SHARED, file, offset)
        };
        if start == libc::MAP_FAILED {
            Err(io::Error::last_os_error())
        } else {
            Ok(Self(start.cast()))
        }
    }
}

impl Drop for Half {
    fn drop(&mut self) {
        // SAFETY: it is our mapping, and every borrow of it has ended.
        unsafe { libc::munmap(self.0.cast(), MAX_MESSAGE) };
    }
}
