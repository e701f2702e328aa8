//! Shows `lull-cache-model` all that EL2 and the native TEEs do. Each core needs a thread of its own,
//! or QEMU would not say which one is running.

use std::ffi::{CString, c_uint};
use std::io::Write;
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use lull_cache_model::{Actor, Instruction, Model};

use crate::qemu::{self, Access, Block, Register, Running};

/// The file is read at the first instruction, so it can be written while QEMU waits to start.
pub static LAYOUT: OnceLock<String> = OnceLock::new();
static MODEL: LazyLock<Mutex<Model>> = LazyLock::new(|| {
    let text = std::fs::read(LAYOUT.wait()).expect("the layout is there");
    Mutex::new(Model::new(serde_json::from_slice(&text).expect("it is a layout")))
});
static GENERAL: OnceLock<Vec<Register>> = OnceLock::new();
static SCTLR_EL1: OnceLock<Register> = OnceLock::new();

/// A block's address, with its number of instructions above.
const LENGTH_SHIFT: u32 = 48;

fn model() -> MutexGuard<'static, Model> {
    MODEL.lock().unwrap_or_else(PoisonError::into_inner)
}

pub extern "C" fn instrument(_: qemu::Id, block: Block) {
    let registers = crate::find_registers(&block);
    let find = |name: String| block.find_register(&CString::new(name).ok()?);
    GENERAL.get_or_init(|| (0..31).flat_map(|number| find(format!("x{number}"))).collect());
    let sctlr = *SCTLR_EL1.get_or_init(|| find("SCTLR".into()).expect("QEMU calls it so"));
    let vttbr = block.read(registers.vttbr_el2.expect("the machine has EL2"));
    let level = (block.read(registers.status) >> 2) & 0b11;
    if model().is_under_uefi() {
        return watch_loader(&block, level);
    }
    match level {
        2 => watch::<true>(&block),
        1 if model().watches(vttbr) => watch::<false>(&block),
        // What Linux runs before its MMU is on is as the loader has left it.
        1 if vttbr >> crate::VMID_SHIFT == 0 && block.read(sctlr) & 1 == 0 => {
            watch_fetch::<false>(&block)
        }
        _ => {}
    }
}

/// Of all other code, only EL2's call to reset the machine is of interest.
fn watch_loader(block: &Block, level: u64) {
    let code = Vec::from_iter(block.instructions().map(|instruction| instruction.encoding()));
    let is_loader = model().finds_loader(start_of(block), &code);
    match (level, is_loader) {
        (2, true) => watch::<true>(block),
        (1, true) => watch::<false>(block),
        (2, false) => {
            for instruction in block.instructions() {
                if let Some((Instruction::Smc, _)) = Instruction::decode(instruction.encoding()) {
                    instruction.inspect_with(run::<true>, instruction.encoding() as usize);
                }
            }
        }
        _ => {}
    }
}

fn start_of(block: &Block) -> u64 {
    block.instructions().next().map_or(0, |first| first.address())
}

fn watch_fetch<const IS_EL2: bool>(block: &Block) {
    let start = start_of(block) as usize;
    block.on_execution(fetch::<IS_EL2>, block.instructions().count() << LENGTH_SHIFT | start);
}

fn watch<const IS_EL2: bool>(block: &Block) {
    watch_fetch::<IS_EL2>(block);
    for instruction in block.instructions() {
        instruction.on_plain_access(access::<IS_EL2>);
        if Instruction::decode(instruction.encoding()).is_some() {
            instruction.inspect_with(run::<IS_EL2>, instruction.encoding() as usize);
        }
    }
}

extern "C" fn fetch<const IS_EL2: bool>(core: c_uint, block: usize) {
    let (start, length) = (block as u64 % (1 << LENGTH_SHIFT), block as u64 >> LENGTH_SHIFT);
    model().fetch(Actor { core: core as usize, is_el2: IS_EL2 }, start, 4 * length);
}

extern "C" fn access<const IS_EL2: bool>(core: c_uint, access: Access, address: u64, _: usize) {
    let actor = Actor { core: core as usize, is_el2: IS_EL2 };
    match access.stored() {
        Some(value) => act(|model| model.store(actor, address, access.size(), value)),
        None => model().load(actor, address, access.size()),
    }
}

extern "C" fn run<const IS_EL2: bool>(core: c_uint, running: Running) {
    let (instruction, source) =
        Instruction::decode(running.value() as u32).expect("it was decoded");
    let value = GENERAL.wait().get(source).map_or(0, |&register| running.read(register));
    act(|model| model.run(Actor { core: core as usize, is_el2: IS_EL2 }, instruction, value));
}

/// Logs the verdict if `step` resets the machine.
fn act(step: impl FnOnce(&mut Model)) {
    let mut model = model();
    let before = model.resets;
    step(&mut model);
    if (before, model.resets) == (0, 1) {
        let breaches =
            model.breaches.iter().map(|((rule, _), what)| format!("rule {}: {what}", *rule as u8));
        let verdict =
            serde_json::json!({ "checks": model.checks, "breaches": Vec::from_iter(breaches) });
        if let Err(cause) = writeln!(&crate::settings().log, "{verdict}") {
            eprintln!("the plugin cannot write its log: {cause}");
        }
    }
}
