//! Function numbers and results. Calls are SMCCC fast calls, made with `HVC #0`.

use num_enum::TryFromPrimitive;

/// The revision of this interface. It rises when a function is added.
pub const VERSION: u64 = 3;

/// What [`Function::Uid`] returns in w0-w3.
pub const UID: [u32; 4] = [0x6c6c_756c, 0x4a8e_41d7, 0x93b1_5c02, 0xe7f4_68ad];

/// The most log bytes that one call carries: four little-endian registers.
pub const LOG_CHUNK: usize = 32;

/// A function number, passed in w0. Arguments start at x1; the [`Status`] comes back in x0.
#[derive(Clone, Copy, Debug, Eq, PartialEq, TryFromPrimitive)]
#[repr(u32)]
pub enum Function {
    /// Identifies the hypervisor. Returns [`UID`] in place of a status.
    Uid = 0x8600_ff01,

    /// Linux: `() -> (version, number of TEEs)`.
    Version = 0xc600_0000,
    /// Linux: `(tee, request length) -> (reply length, error code, generation)`.
    ///
    /// The reply length is the TEE's own claim; the caller must check it.
    Call = 0xc600_0001,
    /// Linux: `(tee)`. Carries on where the TEE stopped, and returns like `Call`.
    Resume = 0xc600_0002,
    /// Linux: `(service, client)`. Runs the request that `client` has for `service`.
    Forward = 0xc600_0003,
    /// Linux: `(tee)`. One bounded step of a restart; repeat while it returns `Preempted`.
    Restart = 0xc600_0004,
    /// Linux: `(tee) -> (state, generation, calls)`.
    Describe = 0xc600_0005,
    /// Linux: `(vm, position) -> (position of the first byte, count, bytes in x3-x6)`.
    ///
    /// Positions count from boot. Bytes that the ring has dropped are skipped.
    ReadLog = 0xc600_0006,
    /// Linux: `(vm, cause) -> (exits since boot)`.
    CountExits = 0xc600_0007,
    /// Linux: `(tee, interrupt ID)`. Runs the TEE's handler, and returns like `Call`.
    ///
    /// For an isolated Linux it only masks the interrupt and makes it pending there.
    Interrupt = 0xc600_0008,
    /// Linux: `(isolated Linux)`. Lends it this core, or starts its own cores.
    Run = 0xc600_0009,
    /// Linux: `(isolated Linux)`. Isolated Linux: `()`. Rings the other's doorbell.
    Notify = 0xc600_000a,
    /// Linux: `(borrower)`. Gives up the devices that this TEE borrows, until it gives them back.
    Lend = 0xc600_000b,
    /// Linux: `(client)`. Fails the request that `client` has for a service with `Busy`, unless
    /// it has been forwarded.
    Decline = 0xc600_000c,

    /// TEE: `(reply length, error code) -> (caller, request length, is first)`.
    ///
    /// Ends start-up or a call, and returns with the next request or [`Event`](crate::Event).
    /// `is first` is 1 for the first request that this generation of a calling TEE has made of it.
    Reply = 0xc600_0100,
    /// TEE: `(service, request length) -> (reply length, error code, generation)`.
    CallService = 0xc600_0101,
    /// TEE or OP-TEE: `(count, bytes in x2-x5)`.
    WriteLog = 0xc600_0102,
    /// TEE or OP-TEE: `(kind, syndrome, pc, address)`. Stops the caller for good.
    Abort = 0xc600_0103,
    /// TEE or isolated Linux: `()`. Lets its devices reach its DMA memory, until it faults or is restarted.
    StartDma = 0xc600_0104,
    /// Borrower: `(asks)`. `Done` if it holds its devices, and otherwise `NothingToDo`; Linux is
    /// then told that it wants them, unless `asks` is 0.
    Borrow = 0xc600_0105,
    /// Borrower: `()`. Hands its devices to Linux as they are, so it must scrub them first.
    GiveBack = 0xc600_0106,
    /// TEE: `(service, request length, milliseconds)`. As `CallService`, and asks Linux to
    /// decline the request if others keep the service busy for that long.
    CallServiceWithin = 0xc600_0107,
    /// TEE: `()`. Has Linux look at the [`Errand`](crate::Errand) in its window.
    AskLinux = 0xc600_0108,
}

/// The outcome of a call. Positive values ask for more work; negative ones are errors.
#[derive(Clone, Copy, Debug, Eq, PartialEq, TryFromPrimitive)]
#[repr(i64)]
pub enum Status {
    /// Finished.
    Done = 0,
    /// An interrupt ended the TEE's turn. `Resume` it.
    Preempted = 1,
    /// The TEE waits for the service in x1. `Forward` to that one, then `Resume` this one.
    /// Unless x2 is 0, it wants to wait for its turn for only so many milliseconds.
    NeedsService = 2,
    /// The TEE is starting, or is inside an earlier call. `Resume` it until `Done`, then retry.
    Unfinished = 3,
    /// The isolated Linux needs no time until it is interrupted, or x1 counter ticks have passed.
    Idle = 4,
    /// The borrower wants its devices if x1 is 1, and has given them back if it is 0. `Resume` it.
    Loan = 5,
    /// The TEE has an [`Errand`](crate::Errand) for Linux. Answer it, then `Resume` the TEE.
    NeedsLinux = 6,
    /// No such function, or not for this caller.
    NotSupported = -1,
    /// No such VM or cause, or a VM of the wrong kind.
    InvalidArgument = -2,
    /// The manifest does not allow this call.
    Denied = -3,
    /// Another core is inside the TEE.
    Busy = -4,
    /// The TEE has faulted, or is being restarted.
    Stopped = -5,
    /// The request is longer than [`MAX_MESSAGE`](crate::MAX_MESSAGE).
    TooLarge = -6,
    /// There is nothing to resume or forward.
    NothingToDo = -7,
}

/// Why a TEE calls [`Function::Abort`].
#[derive(Clone, Copy, Debug, Eq, PartialEq, TryFromPrimitive)]
#[repr(u64)]
pub enum AbortKind {
    /// It panicked, and has logged the message.
    Panic = 0,
    /// It took an exception at EL1, and passes on `ESR_EL1`, `ELR_EL1` and `FAR_EL1`.
    Exception = 1,
}
