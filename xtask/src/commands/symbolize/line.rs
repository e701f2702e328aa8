//! Recognises the lines of a log that crash reports are made of.

use uuid::Uuid;

const CPSR_AARCH32: u64 = 1 << 4;

/// A line that matters to a crash report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Line {
    /// Starts the report of an exception or panic in OP-TEE's core or in a TA.
    Abort,
    /// Whether the report is about 32-bit code.
    Mode { is_32_bit: bool },
    /// The register that such code has its link register in.
    X14(u64),
    /// Where an exception was taken, and the link register.
    Registers { link: u64, pc: u64 },
    /// Starts the list of a TA's mappings.
    TaStatus,
    /// A mapping of the TA's file number `file`.
    Region { file: u32, end: u64 },
    /// Names that file: the TA itself or a shared library.
    File { file: u32, uuid: Uuid, start: u64 },
    /// Where the core's first byte is.
    CoreLoadAddress(u64),
    /// Starts a call stack.
    CallStack,
    /// One of its entries. In 64-bit code, OP-TEE has stepped back from the return address to the call.
    Frame(u64),
    /// A return address in the backtrace of a Rust TEE.
    CalledFrom(u64),
    /// The hypervisor has stopped the TEE.
    Fault { pc: u64 },
}

impl Line {
    pub fn parse(text: &str) -> Option<Self> {
        if let Some((_, fault)) = text.split_once("lull: fault: ") {
            let pc = fault.split_once(", pc ")?.1.split([',', ' ']).next()?;
            return Some(Self::Fault { pc: hex(pc)? });
        }
        if let Some(address) = text.rsplit_once("called from 0x").and_then(|it| hex(it.1.trim())) {
            return Some(Self::CalledFrom(address));
        }
        Some(match optee_words(text)?[..] {
            ["Core", kind, "at", ..] | ["User", "mode", kind, "at", ..]
                if kind.ends_with("-abort") =>
            {
                Self::Abort
            }
            ["Panic", ..] | ["TA", "panicked", ..] => Self::Abort,
            ["cpu", _, "cpsr", state] => Self::Mode { is_32_bit: hex(state)? & CPSR_AARCH32 != 0 },
            ["arch:", name] => Self::Mode { is_32_bit: name == "arm" },
            ["x14", value, "x15", _] => Self::X14(hex(value)?),
            ["x30", link, "elr", pc] => Self::Registers { link: hex(link)?, pc: hex(pc)? },
            ["Status", "of", "TA", _] => Self::TaStatus,
            ["region", _, "va", start, "pa", _, "size", size, "flags", _, file] => {
                Self::Region { file: index(file)?, end: hex(start)?.checked_add(hex(size)?)? }
            }
            [file, uuid, "@", start] => {
                Self::File { file: index(file)?, uuid: uuid.parse().ok()?, start: hex(start)? }
            }
            ["TEE", "load", "address", "@", start] => Self::CoreLoadAddress(hex(start)?),
            ["Call", "stack:"] => Self::CallStack,
            [address] if address.starts_with("0x") => Self::Frame(hex(address)?),
            _ => return None,
        })
    }
}

/// The words of an error from OP-TEE's core or TA loader, after the core's and thread's numbers.
pub(super) fn optee_words(text: &str) -> Option<Vec<&str>> {
    let (_, message) = text.split_once("E/TC:").or_else(|| text.split_once("E/LD:"))?;
    let is_id = |word: &&str| word.chars().all(|c| c == '?' || c.is_ascii_digit());
    Some(message.split_whitespace().skip_while(is_id).collect())
}

fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x").unwrap_or(word), 16).ok()
}

fn index(word: &str) -> Option<u32> {
    word.strip_prefix('[')?.strip_suffix(']')?.parse().ok()
}
