//! Logs who runs an AES, SHA or long PMULL instruction: `EL2`, or a VM's number. Each gets one line.

use std::collections::BTreeSet;
use std::ffi::c_uint;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

use crate::qemu::{Block, Id, Running};
use crate::{REGISTERS, VMID_SHIFT, find_registers, settings};

/// Each group's mask and value: AES, SHA of three registers and of two, and PMULL of 64 bits.
const ENCODINGS: [(u32, u32); 4] = [
    (0xffff_cc00, 0x4e28_4800),
    (0xffe0_8c00, 0x5e00_0000),
    (0xffff_cc00, 0x5e28_0800),
    (0xbfe0_fc00, 0x0ee0_e000),
];

static USERS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub extern "C" fn instrument(_: Id, block: Block) {
    find_registers(&block);
    for instruction in block.instructions() {
        if ENCODINGS.iter().any(|(mask, value)| instruction.encoding() & mask == *value) {
            instruction.inspect_with(note, 0);
        }
    }
}

extern "C" fn note(_core: c_uint, running: Running) {
    let registers = REGISTERS.get().expect("the block has been translated");
    let user = match (running.read(registers.status) >> 2) & 0b11 {
        2 => "EL2".into(),
        _ => registers.vttbr_el2.map_or(0, |vttbr| running.read(vttbr) >> VMID_SHIFT).to_string(),
    };
    if USERS.lock().unwrap_or_else(PoisonError::into_inner).insert(user.clone()) {
        writeln!(&settings().log, "{user}").expect("the log can be written");
    }
}
