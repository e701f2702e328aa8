//! Why a request fails.

use alloc::borrow::Cow;
use alloc::format;
use core::fmt;
use core::num::NonZeroU32;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A refusal. The caller gets the code and the message, and the TEE carries on.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Error {
    code: NonZeroU32,
    message: Cow<'static, str>,
}

impl Error {
    /// The code of an error that was given none.
    pub const FAILED: u32 = 1;
    /// The message is longer than 1 MiB.
    pub const TOO_LARGE: u32 = 0xffff_0001;
    /// The heap has no room for the message.
    pub const OUT_OF_MEMORY: u32 = 0xffff_0002;
    /// The manifest does not let this TEE call that service, or use that device.
    pub const DENIED: u32 = 0xffff_0003;
    /// The service has faulted, was restarted during the call, or sent an impossible reply.
    pub const SERVICE_FAILED: u32 = 0xffff_0004;
    /// Others have kept the service busy for longer than this TEE would wait.
    pub const BUSY: u32 = 0xffff_0005;
    /// The request names no method of the TEE's, or does not have that method's arguments.
    pub const BAD_REQUEST: u32 = 0xffff_0006;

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
    pub fn refusal(&self) -> Option<lull_vault_protocol::Refusal> {
        lull_vault_protocol::Refusal::from_code(self.code())
    }

    /// Why the console gave no answer, if this error is one of its own.
    pub fn console_refusal(&self) -> Option<lull_console_protocol::Refusal> {
        lull_console_protocol::Refusal::from_code(self.code())
    }

    /// The message. In Linux, escape it before you print it: it may be a TEE's text.
    pub fn message(&self) -> &str {
        &self.message
    }

    pub(crate) fn bad_request(problem: &str, methods: &[&str]) -> Self {
        let message = format!("{problem}; the methods are: {}", methods.join(", "));
        Self::with_code(Self::BAD_REQUEST, message)
    }
}

impl From<lull_vault_protocol::Refusal> for Error {
    fn from(refusal: lull_vault_protocol::Refusal) -> Self {
        Self::with_code(refusal.code(), format!("{refusal}"))
    }
}

impl From<lull_console_protocol::Refusal> for Error {
    fn from(refusal: lull_console_protocol::Refusal) -> Self {
        Self::with_code(refusal.code(), format!("{refusal}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl core::error::Error for Error {}

/// The error of a method, which its client gets back as it was.
///
/// Give it a variant that holds an [`Error`], for all that is not the method's own refusal: the
/// storage is lost, the TEE has faulted, the user may not call it.
pub trait Failure: From<Error> + fmt::Display + Serialize + DeserializeOwned + 'static {}

impl<E: From<Error> + fmt::Display + Serialize + DeserializeOwned + 'static> Failure for E {}

/// What a caller that does not know the type is told.
pub(crate) fn in_words(failure: &impl Failure) -> Error {
    let plain = (failure as &dyn core::any::Any).downcast_ref().cloned();
    plain.unwrap_or_else(|| Error::new(format!("{failure}")))
}
