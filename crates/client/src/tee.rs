//! Calling a TEE.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::device::Device;
use crate::{Error, MAX_MESSAGE, Result, uapi};

/// A TEE, open for calls. Give each thread its own: the module makes them take turns.
#[derive(Debug)]
pub struct Tee {
    name: String,
    pub(crate) path: PathBuf,
    pub(crate) device: Device,
    /// Has room for any reply. It is never zeroed, so only the pages that replies reach cost memory.
    pub(crate) reply: Vec<u8>,
    generation: Option<u64>,
}

impl Tee {
    pub(crate) fn new(name: &str, path: PathBuf, device: Device) -> Self {
        let reply = Vec::with_capacity(MAX_MESSAGE);
        Self { name: name.to_owned(), path, device, reply, generation: None }
    }

    /// Sends up to [`MAX_MESSAGE`] bytes and waits for the reply, which lasts until the next call.
    ///
    /// Only a fatal signal or a restart ends the wait early.
    pub fn call(&mut self, request: &[u8]) -> Result<&[u8]> {
        self.exchange(request, 0)
    }

    /// The same, but gives [`Error::Busy`] if other callers keep the TEE for `patience`.
    pub fn call_within(&mut self, patience: Duration, request: &[u8]) -> Result<&[u8]> {
        self.exchange(request, patience.as_millis().clamp(1, u64::MAX.into()) as u64)
    }

    fn exchange(&mut self, request: &[u8], wait_ms: u64) -> Result<&[u8]> {
        let (result, call) = self.device.call(request, &mut self.reply, wait_ms);
        if call.generation != 0 {
            self.generation = Some(call.generation);
        }
        match result {
            Ok(()) => Ok(&self.reply),
            Err(error) => Err(self.explain(error, &call)),
        }
    }

    /// The generation that last answered. A change means that the TEE has lost its state.
    pub fn generation(&self) -> Option<u64> {
        self.generation
    }

    #[cold]
    fn explain(&self, error: io::Error, call: &uapi::Call) -> Error {
        let name = self.name.clone();
        match error.raw_os_error() {
            Some(libc::EREMOTEIO) => {
                Error::Refused { name, code: call.error, message: self.reply.clone() }
            }
            Some(libc::EPROTO) => Error::BadReplyLength { name, length: call.reply_length },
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_error_names_its_cause() {
        let mut tee = Tee::new("echo", "echo".into(), Device(tempfile::tempfile().unwrap()));
        tee.reply.extend(b"no\x1b[2J");
        let call = uapi::Call { error: 7, reply_length: 1 << 21, ..Default::default() };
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
            let message = tee.explain(io::Error::from_raw_os_error(errno), &call).to_string();
            assert!(message.contains(words), "{message}");
        }
    }
}
