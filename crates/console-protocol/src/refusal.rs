//! Why a prompt gives no answer.

/// Why a prompt gives no answer. The number is the call's error code.
#[derive(Clone, Copy, Debug, Eq, PartialEq, num_enum::TryFromPrimitive, thiserror::Error)]
#[repr(u32)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Refusal {
    #[error("the user cancelled the prompt")]
    Cancelled = 0xffff_0200,
    #[error("nobody answered the prompt in time")]
    TimedOut,
    #[error("this is not a request that the console knows; use `lullctl console`")]
    Malformed,
    #[error("only a TEE or a PAL can ask for a secret, and only Linux can manage the phrase")]
    NotForCaller,
    #[error("a prompt needs some text")]
    NoText,
    #[error("the text does not fit on the screen: the limit is 768 bytes, in 12 lines of 62")]
    TextTooLong,
    #[error(
        "the text has a character that the console cannot show: it takes printable Latin-1, and line breaks"
    )]
    Unprintable,
    #[error("a prompt waits for at most 600 seconds")]
    TimeTooLong,
    #[error("a nonce must have 8 to 64 bytes")]
    NonceSize,
    #[error("the phrase's file is damaged, or from another device or signer; enrol it again")]
    UnusablePhrase,
    #[error("the phrase was enrolled by a newer console; update the system, or enrol it again")]
    NewerPhrase,
    #[error("the user has yet to answer; Linux must have the console show the prompt")]
    Pending,
}

impl Refusal {
    /// Its error code.
    pub fn code(self) -> u32 {
        self as u32
    }

    /// The refusal that has this error code.
    pub fn from_code(code: u32) -> Option<Self> {
        Self::try_from(code).ok()
    }
}
