//! The `[machine]` table.

use crate::error::{Error, shorten};
use crate::units::{Size, parse_size};
use crate::value::Value;
use lull_abi::{BLOCK, MAX_CORES, MIB};
use lull_boards::{BOARDS, Board, GENERIC};

/// The machine's memory if neither the manifest nor a flag sets it.
pub const DEFAULT_MACHINE_MEMORY: u64 = 1024 * MIB;

const MIN_MEMORY: u64 = 256 * MIB;
/// Above this, QEMU moves the devices of `virt`.
const MAX_MEMORY: u64 = 255 * 1024 * MIB;

/// Defaults for `qemu` and `check`. Flags override them.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// The board.
    pub board: Option<&'static Board>,
    /// Its RAM, in bytes.
    pub memory: Option<u64>,
    /// How many cores it has.
    pub cpus: Option<u8>,
    /// Their model, as QEMU names it.
    pub cpu: Option<String>,
    /// The version of its interrupt controller: 2 or 3.
    pub gic: Option<u8>,
}

impl Machine {
    pub(crate) fn read(value: &Value) -> Result<Self, Error> {
        let table = value.table("machine")?;
        table.allow(&["board", "memory", "cpus", "cpu", "gic"])?;
        Ok(Self {
            board: table.read("board", board)?.flatten(),
            memory: table.read("memory", memory)?,
            cpus: table.read("cpus", cpus)?,
            cpu: table.read("cpu", cpu)?,
            gic: table.read("gic", gic)?,
        })
    }
}

/// Reads and checks the size of a machine's RAM, as `--memory` gives it.
///
/// A bare number below the smallest size counts mebibytes, as it does for QEMU.
pub fn parse_machine_memory(text: &str) -> Result<u64, Error> {
    let bytes = match text.trim().parse::<u64>() {
        Ok(number) if number < MIN_MEMORY => Some(number * MIB),
        _ => parse_size(text),
    };
    let not_a_size = format!("\"{}\" is not a size", shorten(text));
    check_memory(bytes.ok_or_else(|| Error::new(&not_a_size, "write it like 2G or \"1536 MiB\""))?)
}

fn check_memory(bytes: u64) -> Result<u64, Error> {
    let (size, min, max) = (Size(bytes), Size(MIN_MEMORY), Size(MAX_MEMORY));
    if !(MIN_MEMORY..=MAX_MEMORY).contains(&bytes) {
        let message = format!("the machine has {size} of memory, and Lull runs on {min} to {max}");
        return Err(Error::new(&message, "use a size with its unit, such as \"1 GiB\""));
    }
    if !bytes.is_multiple_of(BLOCK) {
        let message = format!("the machine has {size} of memory, which is not a multiple of 2 MiB");
        return Err(Error::new(&message, &format!("use \"{}\"", Size(bytes - bytes % BLOCK))));
    }
    Ok(bytes)
}

fn board(value: &Value) -> Result<Option<&'static Board>, Error> {
    let boards = [BOARDS, &[&GENERIC]].concat();
    let names: Vec<&str> = boards.iter().map(|board| board.name).collect();
    let name = value.choice("board", &names)?;
    Ok(boards.into_iter().find(|board| board.name == name))
}

fn memory(value: &Value) -> Result<u64, Error> {
    check_memory(value.bytes("a size", "1 GiB")?).map_err(|error| error.at(&value.location()))
}

fn cpus(value: &Value) -> Result<u8, Error> {
    match value.integer("2")? {
        count if (1..=MAX_CORES as u64).contains(&count) => Ok(count as u8),
        count => Err(value.error(
            format!("the machine has {count} cores, and Lull runs on 1 to {MAX_CORES}"),
            format!("use a number from 1 to {MAX_CORES}"),
        )),
    }
}

fn cpu(value: &Value) -> Result<String, Error> {
    let help = "use QEMU's name for it, such as \"cortex-a53\" or \"max\"; `cpus` sets the count";
    let refuse = || value.mismatch("a model of core", help);
    let model = value.string("").map_err(|_| refuse())?.trim().to_ascii_lowercase();
    let is_model = model.starts_with(|first: char| first.is_ascii_alphabetic())
        && model.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if is_model { Ok(model) } else { Err(refuse()) }
}

fn gic(value: &Value) -> Result<u8, Error> {
    match value.integer("3")? {
        version @ (2 | 3) => Ok(version as u8),
        version => Err(value.error(format!("Lull does not run on GICv{version}"), "use 2 or 3")),
    }
}
