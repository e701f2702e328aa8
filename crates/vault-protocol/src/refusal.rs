//! Why the vault refuses a request.

/// Why the vault refuses a request. The number is the call's error code.
#[derive(Clone, Copy, Debug, Eq, PartialEq, num_enum::TryFromPrimitive, thiserror::Error)]
#[repr(u32)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Refusal {
    #[error("the vault cannot read the request")]
    Malformed = 0xffff_0100,
    #[error("the request is for another version of the vault's protocol")]
    Version,
    #[error("the vault does not do that for this kind of caller")]
    NotForCaller,
    #[error("the PAL has no session: the vault has restarted, so register the PAL again")]
    NotRegistered,
    #[error("the PCRs were lost when the vault restarted; restart this TEE to get new ones")]
    PcrsLost,
    #[error("there is no such PCR: they are numbered 0 to 7")]
    NoSuchPcr,
    #[error("the system has no VM of that name")]
    NoSuchVm,
    #[error("a nonce must have 8 to 64 bytes")]
    NonceSize,
    #[error("a token holds at most 1024 bytes of data")]
    TokenDataSize,
    #[error("a label has at most 64 bytes")]
    LabelSize,
    #[error("at most 256 KiB can be sealed at once")]
    SealSize,
    #[error("one request gives at most 64 KiB of random bytes")]
    RandomSize,
    #[error("this is not sealed data, or it is cut short")]
    NotSealed,
    #[error("the sealed data has a format that this vault does not know")]
    SealFormat,
    #[error("the data was sealed by another TEE or PAL, under another signer or on another device")]
    Foreign,
    #[error("the sealed data is damaged, or was sealed under another label or kind of guard")]
    Damaged,
    #[error("the PCRs do not have the values that the data was sealed to")]
    WrongPcrs,
    #[error("this is not the latest copy: another has been committed under its label")]
    Stale,
    #[error("this machine has no flash for monotonic counters")]
    NoCounters,
    #[error("there is no room for another monotonic counter")]
    CountersFull,
    #[error("a TEE or PAL can guard at most 8 labels against rollback")]
    TooManyLabels,
    #[error("the monotonic counter has reached its highest value")]
    CounterSpent,
    #[error("the flash that holds the monotonic counters has failed")]
    Flash,
    #[error("a PAL can raise at most 64 named counters and a TEE 128, and none is ever freed")]
    TooManyCounters,
    #[error(
        "this user's PALs have taken their share of the monotonic counters; \
         once root has run this PAL and made its counters, any user can raise them"
    )]
    ShareSpent,
    #[error(
        "this user's PALs raise counters fast enough to wear the flash out; \
         wait a second for each further raise"
    )]
    TooFast,
    #[error(
        "the machine gave no entropy at boot, so a key made now could be guessed; \
         boot it with firmware that gives a random seed"
    )]
    NoEntropy,
    #[error("a TEE's storage holds at most 256 KiB")]
    StorageFull,
    #[error(
        "nothing in Linux keeps TEEs' storage; `linux` must be among the vault's `callers`, \
         and `lullctl storage` must be running"
    )]
    NoDisk,
    #[error("Linux cannot read or write this TEE's storage; `dmesg` says why")]
    Disk,
    #[error("this TEE's storage is missing; put its file back in /var/lib/lull/storage")]
    StorageLost,
    #[error("the vault's shelf, which all TEEs share, holds less than 256 KiB")]
    ShelfFull,
    #[error("what this TEE had on the vault's shelf is gone: the flash is damaged")]
    ShelfLost,
    #[error("only the version that has booted can be confirmed")]
    NotBooted,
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
