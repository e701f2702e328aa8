//! The size of a VM's memory.

use crate::error::{Error, Located};
use crate::units::Size;
use crate::value::Value;
use lull_abi::{BLOCK, MIB, layout::MAX_MEMORY};

/// Reads the size of a piece of `name`'s memory.
pub(crate) fn memory_size(name: &str, value: &Value) -> Result<Located<u64>, Error> {
    let bytes = value.bytes("a size", "4 MiB")?;
    let (problem, help) = if bytes > MAX_MEMORY {
        let limit = Size(MAX_MEMORY);
        (format!("is over the limit of {limit}"), format!("use \"{limit}\" or less"))
    } else if bytes < BLOCK {
        // So small a number was meant as mebibytes.
        let meant = if (1..=MAX_MEMORY / MIB).contains(&bytes) { bytes * MIB } else { BLOCK };
        let problem = if bytes == 0 { "is too little" } else { "is not a multiple of 2 MiB" };
        (problem.into(), format!("use \"{}\"", Size(meant.next_multiple_of(BLOCK))))
    } else if !bytes.is_multiple_of(BLOCK) {
        let (below, above) = (Size(bytes - bytes % BLOCK), Size(bytes.next_multiple_of(BLOCK)));
        ("is not a multiple of 2 MiB".into(), format!("use \"{below}\" or \"{above}\""))
    } else {
        return Ok(value.locate(bytes));
    };
    Err(value.error(format!("`{name}` asks for {}, which {problem}", Size(bytes)), help))
}
