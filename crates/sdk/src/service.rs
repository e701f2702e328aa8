//! Calling another TEE.

use crate::machine::{hvc, window_to};
use crate::window::Mailbox;
use crate::{Error, MAX_MESSAGE, boot_info, name_of};
use alloc::{format, string::String, vec::Vec};
use core::time::Duration;
use lull_abi::{Function, Status, VmId};

/// Sends `request` to the TEE called `service`, and waits for its reply.
///
/// The manifest must list this TEE among that one's `callers`. Linux sees neither message.
/// If the service refuses the request, its own error is returned.
pub fn call(service: &str, request: &[u8]) -> Result<Vec<u8>, Error> {
    Service::named(service)?.call(request)
}

/// A TEE that this one may call. A typed client takes it as its transport.
#[derive(Clone, Copy)]
pub struct Service(VmId);

impl Service {
    /// The TEE with this name, if the manifest lets this one call it.
    pub fn named(name: &str) -> Result<Self, Error> {
        let denial = || format!("the manifest does not let `{}` call `{name}`", crate::name());
        let id = boot_info().services.iter().find(|&id| name_of(id) == name);
        id.map(Self).ok_or_else(|| Error::with_code(Error::DENIED, denial()))
    }

    /// The TEE with this number, if the manifest lets this one call it.
    pub(crate) fn numbered(number: u64) -> Option<Self> {
        VmId::new(number).filter(|&id| boot_info().services.contains(id)).map(Self)
    }

    /// Overwrites what a call has left in the window.
    pub(crate) fn wipe(self, request_length: usize, reply_length: usize) {
        let (outbox, inbox) = self.mailboxes();
        outbox.wipe(request_length);
        inbox.wipe(reply_length);
    }

    fn mailboxes(self) -> (Mailbox, Mailbox) {
        // SAFETY: each of `services` has a window.
        unsafe { Mailbox::pair(window_to(self.0)) }
    }

    /// As [`call`].
    pub fn call(self, request: &[u8]) -> Result<Vec<u8>, Error> {
        self.exchange(Function::CallService, request, 0)
    }

    /// The same, but fails with [`Error::BUSY`] if others keep the service busy for `patience`.
    /// Linux keeps that time.
    pub fn call_within(self, patience: Duration, request: &[u8]) -> Result<Vec<u8>, Error> {
        let milliseconds = patience.as_millis().clamp(1, u32::MAX.into());
        self.exchange(Function::CallServiceWithin, request, milliseconds as u64)
    }

    fn exchange(
        self,
        function: Function,
        request: &[u8],
        patience_ms: u64,
    ) -> Result<Vec<u8>, Error> {
        let (id, service) = (self.0, name_of(self.0));
        let (outbox, inbox) = self.mailboxes();
        outbox.write(0, request)?;
        // SAFETY: only the windows change while the TEE waits.
        let [status, length, code, _] =
            unsafe { hvc([function as u64, id.number(), request.len() as u64, patience_ms]) };

        let failed = |problem| {
            Err(Error::with_code(Error::SERVICE_FAILED, format!("`{service}` {problem}")))
        };
        if status == Status::Busy as u64 {
            return Err(Error::with_code(Error::BUSY, format!("`{service}` is busy")));
        }
        if status != Status::Done as u64 {
            return failed("has faulted or was restarted");
        }
        if length > MAX_MESSAGE as u64 {
            return failed("claims a reply of more than 1 MiB");
        }
        let reply = inbox.read(length)?;
        match code {
            0 => Ok(reply),
            _ => Err(Error::with_code(code as u32, String::from_utf8_lossy(&reply).into_owned())),
        }
    }
}

impl lull_service::Transport for Service {
    fn send(&mut self, request: &[u8]) -> Result<Vec<u8>, Error> {
        self.call(request)
    }
}
