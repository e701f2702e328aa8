//! Calling a TEE.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::device::Device;
use crate::view::View;
use crate::{Error, MAX_MESSAGE, Result, uapi};

/// A view pays for calls that carry this many bytes, both ways together.
const LARGE: usize = 16 << 10;
/// How many bytes in such calls make a view worth its setting up.
const BUSY: usize = 2 * MAX_MESSAGE;

/// A TEE, open for calls. Give each thread its own: the module makes them take turns.
#[derive(Debug)]
pub struct Tee {
    name: String,
    pub(crate) path: PathBuf,
    pub(crate) device: Device,
    /// Has room for any reply. It is never zeroed, so only the pages that replies reach cost memory.
    pub(crate) reply: Vec<u8>,
    generation: Option<u64>,
    /// How many bytes the module has copied for its large calls.
    copied: usize,
    view: Option<View>,
}

impl Tee {
    pub(crate) fn new(name: &str, path: PathBuf, device: Device) -> Self {
        let reply = Vec::with_capacity(MAX_MESSAGE);
        Self { name: name.to_owned(), path, device, reply, generation: None, copied: 0, view: None }
    }

    /// Sends up to [`MAX_MESSAGE`] bytes and waits for the reply, which lasts until the next call.
    ///
    /// Only a fatal signal or a restart ends the wait early.
    #[inline]
    pub fn call(&mut self, request: &[u8]) -> Result<&[u8]> {
        self.exchange(request, 0)
    }

    /// The same, but gives [`Error::Busy`] if other callers keep the TEE for `patience`.
    pub fn call_within(&mut self, patience: Duration, request: &[u8]) -> Result<&[u8]> {
        self.exchange(request, patience.as_millis().clamp(1, u64::MAX.into()) as u64)
    }

    /// Like [`Self::call`], for a request of `length` bytes that `write` makes in place. It must set
    /// every byte. In a run of large calls, neither message is then copied on Linux's side.
    pub fn call_with(&mut self, length: usize, write: impl FnOnce(&mut [u8])) -> Result<&[u8]> {
        if length > MAX_MESSAGE {
            return Err(Error::TooLarge { name: self.name.clone() });
        }
        if View::usable(&mut self.view).is_some() {
            return self.exchange_in_view(length, 0, write);
        }
        let mut request = vec![0; length];
        write(&mut request);
        self.call(&request)
    }

    #[inline(always)]
    fn exchange(&mut self, request: &[u8], wait_ms: u64) -> Result<&[u8]> {
        if self.view.is_some()
            && request.len() <= MAX_MESSAGE
            && View::usable(&mut self.view).is_some()
        {
            return self
                .exchange_in_view(request.len(), wait_ms, |place| place.copy_from_slice(request));
        }
        let outcome = self.device.call(request, &mut self.reply, wait_ms);
        self.conclude(outcome)?;
        if request.len() + self.reply.len() >= LARGE {
            self.note_large_call(request.len() + self.reply.len());
        }
        Ok(&self.reply)
    }

    #[inline(never)]
    fn exchange_in_view(
        &mut self,
        length: usize,
        wait_ms: u64,
        write: impl FnOnce(&mut [u8]),
    ) -> Result<&[u8]> {
        let view = self.view.as_mut().expect("the caller has checked that");
        write(&mut view.request()[..length]);
        let outcome = view.call(length, wait_ms);
        let length = self.conclude(outcome)?;
        Ok(self.last_reply(length))
    }

    /// Returns the reply's length.
    #[inline(always)]
    fn conclude(&mut self, (result, call): (io::Result<()>, uapi::Call)) -> Result<u64> {
        if call.generation != 0 {
            self.generation = Some(call.generation);
        }
        result
            .map(|()| call.reply_length)
            .map_err(|error| self.explain(error, call.error, call.reply_length))
    }

    #[cold]
    fn note_large_call(&mut self, size: usize) {
        let before = self.copied;
        self.copied = before.saturating_add(size);
        if before < BUSY && self.copied >= BUSY {
            // A TEE that can have none goes on as it is.
            self.view = View::open(&self.device).ok();
        }
    }

    fn last_reply(&self, length: u64) -> &[u8] {
        self.view.as_ref().map_or(&self.reply, |view| &view.reply()[..length as usize])
    }

    /// The generation that last answered. A change means that the TEE has lost its state.
    pub fn generation(&self) -> Option<u64> {
        self.generation
    }

    #[cold]
    fn explain(&self, error: io::Error, code: u32, length: u64) -> Error {
        let name = self.name.clone();
        match error.raw_os_error() {
            Some(libc::EREMOTEIO) => {
                Error::Refused { name, code, message: self.last_reply(length).into() }
            }
            Some(libc::EPROTO) => Error::BadReplyLength { name, length },
            Some(libc::ESHUTDOWN) => Error::Faulted { name },
            Some(libc::ECONNRESET) => Error::Restarted { name },
            Some(libc::ETIMEDOUT) => Error::Busy { name },
            Some(libc::EMSGSIZE) => Error::TooLarge { name },
            Some(libc::ECONNREFUSED) => Error::NotAllowed { name },
            Some(libc::EOPNOTSUPP) => Error::NotNative { name },
            _ => Error::from_io(&self.path, error),
        }
    }
}

impl Drop for Tee {
    fn drop(&mut self) {
        View::usable(&mut self.view);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_error_names_its_cause() {
        let mut tee = Tee::new("echo", "echo".into(), Device(tempfile::tempfile().unwrap()));
        tee.reply.extend(b"no\x1b[2J");
        let cases = [
            (libc::EREMOTEIO, r"refused the request (code 7): no\x1b[2J"),
            (libc::EPROTO, "reply of 2097152 bytes"),
            (libc::ESHUTDOWN, "faulted"),
            (libc::ESHUTDOWN, "`lullctl log echo`"),
            (libc::ESHUTDOWN, "`lullctl restart echo`"),
            (libc::ECONNRESET, "restarted"),
            (libc::ETIMEDOUT, "busy"),
            (libc::EMSGSIZE, "1 MiB"),
            (libc::ECONNREFUSED, "manifest"),
            (libc::EOPNOTSUPP, "OP-TEE"),
            (libc::EACCES, "permission denied"),
        ];
        for (errno, words) in cases {
            let message = tee.explain(io::Error::from_raw_os_error(errno), 7, 1 << 21).to_string();
            assert!(message.contains(words), "{message}");
        }
    }
}
