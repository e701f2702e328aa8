//! What the benchmark measures.

use Cores::{One, Two};
use Cryptography as C;
use Group::{
    Calls, Interrupts, OneCore, OneProcess, Pals, Probes, Prompts, Sandboxes, TwoCores, Usb,
};
use Lmbench as L;

/// Something that the benchmark measures.
#[derive(Debug, PartialEq)]
pub struct Row {
    /// What results and command lines call it.
    pub name: &'static str,
    /// What one operation is.
    pub operation: &'static str,
    /// The table that it belongs to.
    pub group: Group,
    /// How it is measured.
    pub method: Method,
}

/// A table of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// LMBench's rows with one process.
    OneProcess,
    /// LMBench's rows with several processes, all on one core.
    OneCore,
    /// The same rows, with the processes on two cores.
    TwoCores,
    /// Fixed numbers of round trips between two cores.
    Probes,
    /// Calls to a TEE.
    Calls,
    /// Hashing, encrypting and signing.
    Cryptography,
    /// How long Linux's interrupts wait.
    Interrupts,
    /// What PALs and the vault cost.
    Pals,
    /// What a sandbox costs.
    Sandboxes,
    /// What a prompt on the trusted console costs.
    Prompts,
    /// What the USB channel costs.
    Usb,
    /// Commands of TPM 2.0.
    Tpm,
    /// LMBench's memory rows over 64 MiB, under a model of the TLB.
    Tlb,
}

/// How a row is measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// By one of LMBench's programs.
    Lmbench(Lmbench, Cores),
    /// By one run of such a program, which only QEMU's model of the TLB can judge.
    Tlb(Lmbench, Pages),
    /// By a loop of multiplications. LMBench subtracts the cost of its XOR loop from that of its
    /// own, and prints nothing when the rest is not above zero, as happens with Debian's build.
    Multiply,
    /// By round trips between two pinned threads that block.
    Probe(Channel),
    /// By calls that carry this many bytes each way.
    Call(Callee, usize),
    /// By one piece of cryptography.
    Cryptography(Cryptography),
    /// By timers that expire during some work.
    InterruptWait(Work),
    /// By a step in a PAL's life.
    Pal(PalStep),
    /// By counting the whole machine's instructions during some work, which only QEMU can do.
    Machine(Load),
    /// By adding up the memory that `phone` reserves for the sandbox of this name, or for the copy
    /// of their kernel.
    Memory(Option<&'static str>),
    /// By one end of a prompt.
    Prompt(PromptEnd),
    /// By some of the USB channel's work, in a TEE.
    Usb(UsbWork),
    /// By a command through `/dev/tpm0`.
    Tpm(TpmCommand),
}

/// A command of TPM 2.0.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "they are the TPM's names")]
pub enum TpmCommand {
    Extend,
    Sign,
    Unseal,
}

/// SHA-256 or AES-256-GCM of 1 MiB, or a P-256 signature, and who does it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the rows below describe each")]
pub enum Cryptography {
    HashInLinux,
    HashInTee,
    HashInTa,
    EncryptInLinux,
    EncryptInTee,
    EncryptInTa,
    SignInKeystore,
    SignInPkcs11,
}

/// What happens before or after the user's part in a prompt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PromptEnd {
    /// From a program's call until the prompt is drawn.
    SetUp,
    /// From the answer until that call returns, with Linux's drivers at work again.
    TearDown,
}

/// Some of the USB channel's work. A number is the bytes of data in a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UsbWork {
    /// A handshake: the parts of the proxy, the verifier, the TEE and the vault.
    Handshake,
    /// The TEE's and the vault's alone.
    TeesHandshake,
    /// Encrypting and decrypting in place, and nothing else.
    Cipher(usize),
    /// A call in which the TEE opens one record and seals another.
    Sealed(usize),
    /// The same, with a cipher that does nothing.
    Plain(usize),
}

/// Something that is done to a PAL or by it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PalStep {
    /// Registering an image of this many bytes, until it waits for a call.
    Register(usize),
    /// The baseline for that: having the `sha256` TEE copy and hash as many.
    Hash(usize),
    /// Unregistering, which scrubs the slot.
    Unregister,
    /// A call with this request: none, or the name of something to ask of the vault.
    Call(&'static str),
}

/// What a machine with a WiFi sandbox is doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Load {
    /// Arithmetic, inside the sandbox.
    Compute,
    /// Receiving over TCP.
    Download,
    /// Sending over TCP.
    Upload,
    /// Nothing, with the link up.
    Idle,
    /// Nothing, with nothing on the air.
    Silence,
}

/// One of LMBench's measurements. Text is the argument that selects it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the rows below describe each")]
pub enum Lmbench {
    CreateFile,
    RemoveFile,
    Syscall(&'static str),
    Select,
    Signal(&'static str),
    /// The text is the operation's label in the output.
    Arithmetic(&'static str),
    ReadFile(&'static str),
    ReadMapping(&'static str),
    MemoryLatency,
    MemoryBandwidth(&'static str),
    PipeLatency,
    PipeBandwidth,
    UnixLatency,
    UnixBandwidth,
    Process(&'static str),
    ContextSwitch,
    /// The text is the program, which is its own server too.
    Network(&'static str),
}

/// How many cores a row's processes are spread over.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "they are numbers")]
pub enum Cores {
    One,
    Two,
}

/// How Linux maps a program's large buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pages {
    /// In transparent huge pages, as Debian's kernel does by default.
    Huge,
    /// In pages of 4 KiB.
    Small,
}

/// What a probe sends its byte through.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "they are Linux's names")]
pub enum Channel {
    Pipe,
    Unix,
    Tcp,
    Udp,
}

/// What answers a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Callee {
    /// The benchmark's Rust TEE.
    Tee,
    /// The benchmark's TA in OP-TEE.
    Ta,
}

/// What a core is doing when its interrupt comes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    /// A loop in user space, which is the baseline.
    UserLoop,
    /// A call that computes for a long time.
    LongCall(Callee),
    /// One null call after another, so that the interrupt meets every step of the switch.
    NullCalls(Callee),
}

/// Every row, in the order of the tables.
#[rustfmt::skip]
pub const ALL: &[Row] = &[
    single("file-create", "Create an empty file", L::CreateFile),
    single("file-remove", "Remove an empty file", L::RemoveFile),
    single("syscall-null", "getppid", L::Syscall("null")),
    single("syscall-read", "read", L::Syscall("read")),
    single("syscall-write", "write", L::Syscall("write")),
    single("syscall-stat", "stat", L::Syscall("stat")),
    single("syscall-fstat", "fstat", L::Syscall("fstat")),
    single("syscall-open", "open and close", L::Syscall("open")),
    single("select", "select on 250 files", L::Select),
    single("signal-install", "Install a signal handler", L::Signal("install")),
    single("signal-catch", "Catch a signal", L::Signal("catch")),
    single("signal-fault", "Protection fault", L::Signal("prot")),
    single("int64-bit", "64-bit XOR", L::Arithmetic("int64 bit")),
    single("int64-add", "64-bit addition", L::Arithmetic("int64 add")),
    Row { name: "int64-mul", operation: "64-bit multiplication", group: OneProcess, method: Method::Multiply },
    single("int64-div", "64-bit division", L::Arithmetic("int64 div")),
    single("int64-mod", "64-bit remainder", L::Arithmetic("int64 mod")),
    single("file-read", "Read 1 KiB of a file", L::ReadFile("io_only")),
    single("file-read-open", "The same, with open and close", L::ReadFile("open2close")),
    single("mmap-read", "Read 1 KiB of a mapping", L::ReadMapping("mmap_only")),
    single("mmap-read-open", "The same, with open and close", L::ReadMapping("open2close")),
    single("memory-load", "Dependent load", L::MemoryLatency),
    single("memory-read", "Read 1 KiB of memory", L::MemoryBandwidth("rd")),
    single("memory-write", "Write 1 KiB of memory", L::MemoryBandwidth("wr")),

    shared("pipe-1", "Pipe round trip", L::PipeLatency, One),
    shared("pipe-bw-1", "1 KiB through a pipe", L::PipeBandwidth, One),
    shared("unix-1", "Unix socket round trip", L::UnixLatency, One),
    shared("unix-bw-1", "1 KiB through a Unix socket", L::UnixBandwidth, One),
    shared("fork-1", "fork and exit", L::Process("fork"), One),
    shared("exec-1", "fork and execve", L::Process("exec"), One),
    shared("shell-1", "fork and /bin/sh", L::Process("shell"), One),
    shared("switch-1", "Context switch", L::ContextSwitch, One),
    shared("tcp-1", "TCP round trip", L::Network("lat_tcp"), One),
    shared("udp-1", "UDP round trip", L::Network("lat_udp"), One),

    shared("pipe-2", "Pipe round trip", L::PipeLatency, Two),
    shared("pipe-bw-2", "1 KiB through a pipe", L::PipeBandwidth, Two),
    shared("unix-2", "Unix socket round trip", L::UnixLatency, Two),
    shared("unix-bw-2", "1 KiB through a Unix socket", L::UnixBandwidth, Two),
    shared("fork-2", "fork and exit", L::Process("fork"), Two),
    shared("exec-2", "fork and execve", L::Process("exec"), Two),
    shared("shell-2", "fork and /bin/sh", L::Process("shell"), Two),
    shared("switch-2", "Context switch", L::ContextSwitch, Two),
    shared("tcp-2", "TCP round trip", L::Network("lat_tcp"), Two),
    shared("udp-2", "UDP round trip", L::Network("lat_udp"), Two),

    probe("probe-pipe", "Pipe round trip", Channel::Pipe),
    probe("probe-unix", "Unix socket round trip", Channel::Unix),
    probe("probe-tcp", "TCP round trip", Channel::Tcp),
    probe("probe-udp", "UDP round trip", Channel::Udp),

    call("tee-null", "Null call to a Rust TEE", Callee::Tee, 0),
    call("tee-4k", "4 KiB to a Rust TEE and back", Callee::Tee, 4 << 10),
    call("tee-64k", "64 KiB to a Rust TEE and back", Callee::Tee, 64 << 10),
    call("tee-1m", "1 MiB to a Rust TEE and back", Callee::Tee, 1 << 20),
    call("ta-null", "Null call to a TA", Callee::Ta, 0),
    call("ta-4k", "4 KiB to a TA and back", Callee::Ta, 4 << 10),
    call("ta-1m", "1 MiB to a TA and back", Callee::Ta, 1 << 20),

    cryptography("sha256-openssl", "SHA-256 of 1 MiB by OpenSSL in Linux", C::HashInLinux),
    cryptography("sha256-tee", "The same in the sha256 TEE, with the call", C::HashInTee),
    cryptography("sha256-ta", "The same in a TA, beyond the call", C::HashInTa),
    cryptography("gcm-openssl", "AES-256-GCM of 1 MiB by OpenSSL in Linux", C::EncryptInLinux),
    cryptography("gcm-tee", "The same in a Rust TEE, beyond the call", C::EncryptInTee),
    cryptography("gcm-ta", "The same in a TA, beyond the call", C::EncryptInTa),
    cryptography("sign-keystore", "A P-256 signature by the keystore", C::SignInKeystore),
    cryptography("sign-pkcs11", "The same by the PKCS#11 TA", C::SignInPkcs11),

    wait("wait-user", "During a loop in user space", Work::UserLoop),
    wait("wait-tee", "During a long call to a Rust TEE", Work::LongCall(Callee::Tee)),
    wait("wait-tee-null", "During null calls to a Rust TEE", Work::NullCalls(Callee::Tee)),
    wait("wait-ta", "During a long call to a TA", Work::LongCall(Callee::Ta)),
    wait("wait-ta-null", "During null calls to a TA", Work::NullCalls(Callee::Ta)),

    pal("register-4k", "Register a PAL of 4 KiB", PalStep::Register(4 << 10)),
    pal("hash-4k", "Copy and hash 4 KiB", PalStep::Hash(4 << 10)),
    pal("register-64k", "Register a PAL of 64 KiB", PalStep::Register(64 << 10)),
    pal("hash-64k", "Copy and hash 64 KiB", PalStep::Hash(64 << 10)),
    pal("register-1m", "Register a PAL of 1 MiB", PalStep::Register(1 << 20)),
    pal("hash-1m", "Copy and hash 1 MiB", PalStep::Hash(1 << 20)),
    pal("register-4m", "Register a PAL of 4 MiB", PalStep::Register(4 << 20)),
    pal("hash-4m", "Copy and hash 4 MiB", PalStep::Hash(4 << 20)),
    pal("unregister", "Unregister a PAL and scrub 8 MiB", PalStep::Unregister),
    pal("pal-null", "Null call to a PAL", PalStep::Call("")),
    pal("pal-seal", "A PAL seals 1 KiB to its PCRs", PalStep::Call("seal")),
    pal("pal-unseal", "It unseals that", PalStep::Call("unseal")),
    pal("pal-quote", "It quotes its PCRs", PalStep::Call("quote")),

    sandbox("vm-compute", "One round of arithmetic", Method::Machine(Load::Compute)),
    sandbox("wifi-download", "Receive 1 KiB over WiFi", Method::Machine(Load::Download)),
    sandbox("wifi-upload", "Send 1 KiB over WiFi", Method::Machine(Load::Upload)),
    sandbox("wifi-idle", "An idle second, connected", Method::Machine(Load::Idle)),
    sandbox("wifi-silent", "An idle second, with nothing on the air", Method::Machine(Load::Silence)),
    sandbox("size-wifi", "The WiFi sandbox", Method::Memory(Some("wifi"))),
    sandbox("size-bluetooth", "The Bluetooth sandbox", Method::Memory(Some("bluetooth"))),
    sandbox("size-usb", "The USB sandbox", Method::Memory(Some("usb"))),
    sandbox("size-kernel", "The copy of their kernel, which they share", Method::Memory(None)),

    prompt("prompt-set-up", "From the call until the prompt is drawn", PromptEnd::SetUp),
    prompt("prompt-tear-down", "From its end until Linux has the devices", PromptEnd::TearDown),

    usb("usb-handshake", "A handshake, with all its parties", UsbWork::Handshake),
    usb("usb-handshake-tee", "The part of the TEE and the vault", UsbWork::TeesHandshake),
    usb("usb-cipher-64", "Encrypt and decrypt 64 B", UsbWork::Cipher(64)),
    usb("usb-record-64", "A record of 64 B each way", UsbWork::Sealed(64)),
    usb("usb-plain-64", "The same, without encryption", UsbWork::Plain(64)),
    usb("usb-cipher-256", "Encrypt and decrypt 256 B", UsbWork::Cipher(256)),
    usb("usb-record-256", "A record of 256 B each way", UsbWork::Sealed(256)),
    usb("usb-plain-256", "The same, without encryption", UsbWork::Plain(256)),
    usb("usb-cipher-1k", "Encrypt and decrypt 1 KiB", UsbWork::Cipher(1 << 10)),
    usb("usb-record-1k", "A record of 1 KiB each way", UsbWork::Sealed(1 << 10)),
    usb("usb-plain-1k", "The same, without encryption", UsbWork::Plain(1 << 10)),
    usb("usb-cipher-4k", "Encrypt and decrypt 4 KiB", UsbWork::Cipher(4 << 10)),
    usb("usb-record-4k", "A record of 4 KiB each way", UsbWork::Sealed(4 << 10)),
    usb("usb-plain-4k", "The same, without encryption", UsbWork::Plain(4 << 10)),
    usb("usb-cipher-8k", "Encrypt and decrypt 8 KiB", UsbWork::Cipher(8 << 10)),
    usb("usb-record-8k", "A record of 8 KiB each way", UsbWork::Sealed(8 << 10)),
    usb("usb-plain-8k", "The same, without encryption", UsbWork::Plain(8 << 10)),

    tpm("tpm-extend", "Extend a PCR", TpmCommand::Extend),
    tpm("tpm-sign", "Sign with a P-256 key", TpmCommand::Sign),
    tpm("tpm-unseal", "Unseal 32 bytes", TpmCommand::Unseal),

    tlb("tlb-load", "Dependent loads", L::MemoryLatency, Pages::Huge),
    tlb("tlb-read", "Read memory", L::MemoryBandwidth("rd"), Pages::Huge),
    tlb("tlb-write", "Write memory", L::MemoryBandwidth("wr"), Pages::Huge),
    tlb("tlb-load-small", "Dependent loads, without huge pages", L::MemoryLatency, Pages::Small),
    tlb("tlb-read-small", "Read memory, without huge pages", L::MemoryBandwidth("rd"), Pages::Small),
    tlb("tlb-write-small", "Write memory, without huge pages", L::MemoryBandwidth("wr"), Pages::Small),
];

const fn single(name: &'static str, operation: &'static str, what: Lmbench) -> Row {
    Row { name, operation, group: OneProcess, method: Method::Lmbench(what, One) }
}

const fn shared(name: &'static str, operation: &'static str, what: Lmbench, cores: Cores) -> Row {
    let group = if matches!(cores, One) { OneCore } else { TwoCores };
    Row { name, operation, group, method: Method::Lmbench(what, cores) }
}

const fn probe(name: &'static str, operation: &'static str, channel: Channel) -> Row {
    Row { name, operation, group: Probes, method: Method::Probe(channel) }
}

const fn call(name: &'static str, operation: &'static str, callee: Callee, size: usize) -> Row {
    Row { name, operation, group: Calls, method: Method::Call(callee, size) }
}

const fn cryptography(name: &'static str, operation: &'static str, work: Cryptography) -> Row {
    Row { name, operation, group: Group::Cryptography, method: Method::Cryptography(work) }
}

const fn tpm(name: &'static str, operation: &'static str, command: TpmCommand) -> Row {
    Row { name, operation, group: Group::Tpm, method: Method::Tpm(command) }
}

const fn tlb(name: &'static str, operation: &'static str, what: Lmbench, pages: Pages) -> Row {
    Row { name, operation, group: Group::Tlb, method: Method::Tlb(what, pages) }
}

const fn wait(name: &'static str, operation: &'static str, work: Work) -> Row {
    Row { name, operation, group: Interrupts, method: Method::InterruptWait(work) }
}

const fn pal(name: &'static str, operation: &'static str, step: PalStep) -> Row {
    Row { name, operation, group: Pals, method: Method::Pal(step) }
}

const fn sandbox(name: &'static str, operation: &'static str, method: Method) -> Row {
    Row { name, operation, group: Sandboxes, method }
}

const fn prompt(name: &'static str, operation: &'static str, end: PromptEnd) -> Row {
    Row { name, operation, group: Prompts, method: Method::Prompt(end) }
}

const fn usb(name: &'static str, operation: &'static str, work: UsbWork) -> Row {
    Row { name, operation, group: Usb, method: Method::Usb(work) }
}

impl Row {
    /// The TEE that the row needs, if it needs one.
    pub fn callee(&self) -> Option<Callee> {
        match self.method {
            Method::Call(callee, _)
            | Method::InterruptWait(Work::LongCall(callee) | Work::NullCalls(callee)) => {
                Some(callee)
            }
            Method::Cryptography(C::HashInTa | C::EncryptInTa | C::SignInPkcs11) => {
                Some(Callee::Ta)
            }
            _ => None,
        }
    }
}

impl Group {
    /// Every group, in the order of the tables.
    pub const ALL: [Self; 13] = [
        OneProcess,
        OneCore,
        TwoCores,
        Probes,
        Calls,
        Self::Cryptography,
        Interrupts,
        Pals,
        Sandboxes,
        Prompts,
        Usb,
        Self::Tpm,
        Self::Tlb,
    ];

    /// What command lines call it.
    pub fn name(self) -> &'static str {
        match self {
            OneProcess => "one-process",
            OneCore => "one-core",
            TwoCores => "two-cores",
            Probes => "probes",
            Calls => "calls",
            Self::Cryptography => "cryptography",
            Interrupts => "interrupts",
            Pals => "pals",
            Sandboxes => "sandboxes",
            Prompts => "prompts",
            Usb => "usb",
            Self::Tpm => "tpm",
            Self::Tlb => "tlb",
        }
    }

    /// The heading of its table.
    pub fn title(self) -> &'static str {
        match self {
            OneProcess => "LMBench, one process",
            OneCore => "LMBench, several processes on one core",
            TwoCores => "LMBench, several processes on two cores",
            Probes => "Fixed-count probes between two cores",
            Calls => "Calls from user space",
            Self::Cryptography => "Cryptography",
            Interrupts => "Wait of a timer interrupt, 95th percentile",
            Pals => "PALs and the vault",
            Sandboxes => "Sandboxes",
            Prompts => "The trusted console",
            Usb => "The USB channel",
            Self::Tpm => "The TPM",
            Self::Tlb => "A model of the TLB: descriptors fetched in 1,000 loads and stores",
        }
    }

    /// Its rows.
    pub fn rows(self) -> impl Iterator<Item = &'static Row> {
        ALL.iter().filter(move |row| row.group == self)
    }

    /// Whether its rows measure Linux alone, and no TEE.
    pub fn is_linux_alone(self) -> bool {
        matches!(self, OneProcess | OneCore | TwoCores | Probes)
    }
}

/// The rows that `names` stand for, in the order of the tables. Each is a row or a group, and no
/// names mean every row.
pub fn select(names: &[String]) -> Result<Vec<&'static Row>, String> {
    let is_named = |row: &Row, name: &str| {
        [row.name, row.group.name()].iter().any(|own| own.eq_ignore_ascii_case(name.trim()))
    };
    if let Some(unknown) = names.iter().find(|name| !ALL.iter().any(|row| is_named(row, name))) {
        let mut message = format!("no row or group is called {unknown:?}; choose from:");
        for group in Group::ALL {
            let rows: Vec<_> = group.rows().map(|row| row.name).collect();
            message += &format!("\n  {}: {}", group.name(), rows.join(" "));
        }
        return Err(message);
    }
    let is_wanted = |row: &&Row| names.is_empty() || names.iter().any(|name| is_named(row, name));
    Ok(ALL.iter().filter(is_wanted).collect())
}
