//! Why a request fails.

use crate::console;
use alloc::borrow::Cow;
use alloc::string::ToString;
use core::fmt;
use core::num::NonZeroU32;
use lull_vault_protocol::Refusal;

/// A refusal. The caller gets the code and the message, and the TEE carries on.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Error {
    code: NonZeroU32,
    message: Cow<'static, str>,
}

impl Error {
    /// The code of an error that was given none.
    pub const FAILED: u32 = 1;
    /// The message is longer than [`MAX_MESSAGE`](crate::MAX_MESSAGE).
    pub const TOO_LARGE: u32 = 0xffff_0001;
    /// The heap has no room for the message.
    pub const OUT_OF_MEMORY: u32 = 0xffff_0002;
    /// The manifest does not let this TEE call that service, or use that device.
    pub const DENIED: u32 = 0xffff_0003;
    /// The service has faulted, was restarted during the call, or sent an impossible reply.
    pub const SERVICE_FAILED: u32 = 0xffff_0004;
    /// Others have kept the service busy for longer than this TEE would wait.
    pub const BUSY: u32 = 0xffff_0005;

    /// An error with the code [`Error::FAILED`].
    pub fn new(message: impl Into<Cow<'static, str>>) -> Self {
        Self::with_code(Self::FAILED, message)
    }

    /// An error with a code of the TEE's own, below `0xffff_0000`. Zero becomes [`Error::FAILED`].
    pub fn with_code(code: u32, message: impl Into<Cow<'static, str>>) -> Self {
        Self { code: NonZeroU32::new(code).unwrap_or(NonZeroU32::MIN), message: message.into() }
    }

    /// The code, which is never zero.
    pub fn code(&self) -> u32 {
        self.code.get()
    }

    /// Why the vault refused, if this error is one of its own.
    pub fn refusal(&self) -> Option<Refusal> {
        Refusal::from_code(self.code())
    }

    /// Why the console gave no answer, if this error is one of its own.
    pub fn console_refusal(&self) -> Option<console::Refusal> {
        console::Refusal::from_code(self.code())
    }

    /// The message.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::with_code(refusal.code(), refusal.to_string())
    }
}

impl From<console::Refusal> for Error {
    fn from(refusal: console::Refusal) -> Self {
        Self::with_code(refusal.code(), refusal.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl core::error::Error for Error {}
