//! Lets a typed client call a TEE or a PAL.

use lull_service::Transport;

use crate::{Error, Escaped, Pal, Tee};

impl Transport for Tee {
    fn send(&mut self, request: &[u8]) -> Result<Vec<u8>, lull_service::Error> {
        Ok(self.call(request)?.into())
    }
}

impl Transport for Pal {
    fn send(&mut self, request: &[u8]) -> Result<Vec<u8>, lull_service::Error> {
        Ok(self.call(request)?.into())
    }
}

impl From<Error> for lull_service::Error {
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::Refused { code, message, .. } => {
                return Self::with_code(*code, Escaped::line(message).to_string());
            }
            Error::PermissionDenied { .. } | Error::NotAllowed { .. } => Self::DENIED,
            Error::Busy { .. } => Self::BUSY,
            Error::TooLarge { .. } => Self::TOO_LARGE,
            _ => Self::SERVICE_FAILED,
        };
        Self::with_code(code, error.to_string())
    }
}
