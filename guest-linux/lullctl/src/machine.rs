//! `lullctl machine`.

use std::io::{self, Write};

use lull_abi::BootInfo;
use lull_attestation::Flag;
use lull_client::Escaped;
use serde_json::json;

use crate::boot::Machine;

pub fn show(machine: &Machine, json: bool, out: &mut impl Write) -> io::Result<()> {
    let flags = Vec::from_iter(Flag::among(machine.flags));
    if json {
        let object = json!({
            "board_file": machine.board_file,
            "weaknesses": Vec::from_iter(flags.iter().map(|flag| flag.word)),
            "unconfined": machine.unconfined,
            "withheld": machine.withheld,
        });
        return writeln!(out, "{object:#}");
    }
    let list = |names: &[String]| Escaped::line(names.join(" ").as_bytes()).to_string();
    writeln!(out, "Board file: {}", Escaped::line(machine.board_file.as_bytes()))?;
    writeln!(out, "Protected: the TEEs' memory, from Linux's cores")?;
    if machine.flags & BootInfo::UNCONFINED_DMA == 0 {
        writeln!(out, "Protected: the TEEs' memory, from Linux's devices")?;
    }
    for Flag { name, meaning, .. } in flags {
        writeln!(out, "Weakness: {name}: {meaning}")?;
    }
    if !machine.unconfined.is_empty() {
        writeln!(out, "Behind no SMMU: {}", list(&machine.unconfined))?;
    }
    if !machine.withheld.is_empty() {
        writeln!(out, "Withheld from Linux: {}", list(&machine.withheld))?;
    }
    Ok(())
}
