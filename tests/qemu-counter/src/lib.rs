//! A QEMU plugin that counts, from outside, what a hypervisor or secure monitor does.
//!
//! A program in the guest opens a window with `mov xzr, #0x4c01` and closes it with
//! `mov xzr, #0x4c02`. For each window the plugin adds a line to the file `log=FILE`: the exceptions
//! that EL2 and EL3 took from below, then the instructions that they ran. With `profile=on` the
//! line goes on with `ADDRESS:COUNT` for each of those instructions.
//!
//! With `whole=on` the line starts with `all=COUNT`, the instructions of every level, and only
//! the exits of VM 0 count, which on Lull is the main Linux.
//!
//! With `ram=FILE`, the file that QEMU keeps the guest's RAM in, it starts with `tlb=ACCESSES/FETCHES`.
//!
//! With `cryptography=on` it counts nothing, and logs who uses those instructions.
//!
//! With `silicon=FILE`, a layout for `lull-cache-model`, it logs that model's verdict at a reset.

mod cryptography;
mod qemu;
mod silicon;
mod tlb;

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use qemu::{Block, Register, Running};

const OPEN_MARK: u32 = move_to_xzr(0x4c01);
const CLOSE_MARK: u32 = move_to_xzr(0x4c02);
/// The part of a vector table for exceptions from a lower level, and the size of each entry.
const LOWER_VECTORS: std::ops::Range<u64> = 0x400..0x800;
const VECTOR_SIZE: u64 = 0x80;
const VMID_SHIFT: u32 = 48;

static SETTINGS: OnceLock<Settings> = OnceLock::new();
static REGISTERS: OnceLock<Registers> = OnceLock::new();
static WINDOW: Mutex<Option<Window>> = Mutex::new(None);
/// The instructions of EL0 and EL1 since the window opened. They are too many to take a lock for.
static BELOW: AtomicU64 = AtomicU64::new(0);

struct Settings {
    log: File,
    profile: bool,
    whole: bool,
}

struct Registers {
    status: Register,
    vbar_el2: Option<Register>,
    vbar_el3: Option<Register>,
    vttbr_el2: Option<Register>,
}

#[derive(Default)]
struct Window {
    exits: u64,
    instructions: u64,
    profile: BTreeMap<usize, u64>,
}

/// The version of QEMU's interface that this plugin is written for.
#[unsafe(export_name = "qemu_plugin_version")]
pub static VERSION: c_int = qemu::VERSION;

/// QEMU calls this once, and stops unless it returns 0.
///
/// # Safety
///
/// `arguments` must point at `count` C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qemu_plugin_install(
    id: qemu::Id,
    _machine: *const c_void,
    count: c_int,
    arguments: *const *const c_char,
) -> c_int {
    // SAFETY: the caller vouches for each of the strings.
    let argument = |index| unsafe { CStr::from_ptr(*arguments.add(index)) }.to_string_lossy();
    let arguments: Vec<_> = (0..count as usize).map(argument).collect();
    let path = arguments.iter().find_map(|argument| argument.strip_prefix("log="));
    let Some(Ok(log)) = path.map(File::create) else {
        eprintln!("the counter needs log=FILE, with a file that it can create");
        return 1;
    };
    let profile = arguments.iter().any(|argument| argument == "profile=on");
    let whole = arguments.iter().any(|argument| argument == "whole=on");
    if let Some(path) = arguments.iter().find_map(|argument| argument.strip_prefix("ram=")) {
        let Ok(memory) = File::open(path) else {
            eprintln!("the counter cannot open {path}");
            return 1;
        };
        tlb::MEMORY.get_or_init(|| memory);
    }
    SETTINGS.get_or_init(|| Settings { log, profile, whole });
    let only_watches = arguments.iter().any(|argument| argument == "cryptography=on");
    let instrument = match arguments.iter().find_map(|argument| argument.strip_prefix("silicon=")) {
        Some(path) => {
            silicon::LAYOUT.get_or_init(|| path.into());
            silicon::instrument
        }
        None if only_watches => cryptography::instrument,
        None => instrument,
    };
    qemu::qemu_plugin_register_vcpu_tb_trans_cb(id, instrument);
    0
}

fn find_registers(block: &Block) -> &'static Registers {
    REGISTERS.get_or_init(|| Registers {
        status: block.find_register(c"cpsr").expect("the guest is an Arm machine"),
        vbar_el2: block.find_register(c"VBAR_EL2"),
        vbar_el3: block.find_register(c"VBAR_EL3"),
        vttbr_el2: block.find_register(c"VTTBR_EL2"),
    })
}

/// QEMU translates code once for each level that runs it, so a block's level never changes.
extern "C" fn instrument(_: qemu::Id, block: Block) {
    let registers = find_registers(&block);
    let level = (block.read(registers.status) >> 2) & 0b11;
    if level < 2 && settings().whole {
        block.on_execution(count_block, block.instructions().count());
    }
    if level < 2 && tlb::MEMORY.get().is_some() {
        tlb::instrument(&block, level);
    }
    match level {
        0 => watch_for_marks(&block),
        1 => {}
        2 => count(&block, registers.vbar_el2),
        _ => count(&block, registers.vbar_el3),
    }
}

fn watch_for_marks(block: &Block) {
    for instruction in block.instructions() {
        match instruction.encoding() {
            OPEN_MARK => instruction.on_execution(open_window, 0),
            CLOSE_MARK => instruction.on_execution(close_window, 0),
            _ => {}
        }
    }
}

fn count(block: &Block, vbar: Option<Register>) {
    let vectors = block.read(vbar.expect("a level that runs code has a vector table"));
    for (index, instruction) in block.instructions().enumerate() {
        let offset = instruction.address().wrapping_sub(vectors);
        if index == 0 && LOWER_VECTORS.contains(&offset) && offset % VECTOR_SIZE == 0 {
            instruction.inspect_with(count_exit, 0);
        }
        instruction.on_execution(count_instruction, instruction.address() as usize);
    }
}

/// Under `-icount` one thread runs every core, so the sum need not be atomic.
extern "C" fn count_block(_core: c_uint, length: usize) {
    BELOW.store(BELOW.load(Relaxed) + length as u64, Relaxed);
}

/// The core's number is no guide: under `-icount`, QEMU 10.0 passes that of the translating core.
extern "C" fn count_exit(_core: c_uint, running: Running) {
    let vm = || Some(running.read(REGISTERS.get()?.vttbr_el2?) >> VMID_SHIFT);
    if let Some(window) = window().as_mut().filter(|_| !settings().whole || vm() == Some(0)) {
        window.exits += 1;
    }
}

extern "C" fn count_instruction(_core: c_uint, address: usize) {
    if let Some(window) = window().as_mut() {
        window.instructions += 1;
        if settings().profile {
            *window.profile.entry(address).or_default() += 1;
        }
    }
}

extern "C" fn open_window(_core: c_uint, _: usize) {
    *window() = Some(Window::default());
    BELOW.store(0, Relaxed);
    tlb::open_window();
}

extern "C" fn close_window(_core: c_uint, _: usize) {
    let Some(Window { exits, instructions, profile }) = window().take() else {
        return;
    };
    let mut line = format!("{exits} {instructions}");
    if settings().whole {
        line.insert_str(0, &format!("all={} ", BELOW.load(Relaxed) + instructions));
    }
    if let Some((accesses, fetches)) = tlb::close_window().filter(|_| tlb::MEMORY.get().is_some()) {
        line.insert_str(0, &format!("tlb={accesses}/{fetches} "));
    }
    line.extend(profile.iter().map(|(address, count)| format!(" {address:x}:{count}")));
    line.push('\n');
    if let Err(cause) = (&settings().log).write_all(line.as_bytes()) {
        eprintln!("the counter cannot write its log: {cause}");
    }
}

fn window() -> MutexGuard<'static, Option<Window>> {
    WINDOW.lock().unwrap_or_else(PoisonError::into_inner)
}

fn settings() -> &'static Settings {
    SETTINGS.get().expect("they were set before any callback")
}

const fn move_to_xzr(value: u16) -> u32 {
    const MOVZ_XZR: u32 = 0xd280_001f;
    MOVZ_XZR | (value as u32) << 5
}
