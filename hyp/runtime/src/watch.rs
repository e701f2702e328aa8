//! Makes, or denies, Linux's writes to the pages that it can only read.

use crate::cpu::{self, Core, Registers};
use crate::vm::{self, TEES};
use crate::{native, system};
use lull_abi::{Status, VmId};
use lull_handoff::Watch;
use lull_policy::pci::{self, Header};
use lull_policy::tees::Answer;
use lull_policy::watch::{self, Question, Verdict, Write};
use spin::mutex::SpinMutex;

/// Held from a decision until its write, since decisions rest on what the devices hold.
/// A core that finds it taken does not wait here, but goes back to Linux to try again.
static DECIDING: SpinMutex<()> = SpinMutex::new(());

/// Handles the abort that Linux has just taken. Returns false if it is not a watched write.
pub fn handle(core: &mut Core, linux: &mut Registers) -> bool {
    let Some(store) = linux.refused_store() else { return false };
    // Another core may have changed Linux's page tables since. The retry then faults in Linux.
    let Some(write) = store.translate() else { return true };
    let Some(_guard) = DECIDING.try_lock() else { return true };

    match watch::decide(&system().watched, write, |page| read_header(page).unwrap_or(pci::ABSENT)) {
        Verdict::Abort => return false,
        Verdict::Deny(watch) => deny(watch, write),
        Verdict::Make { write, question: None } => make(write),
        Verdict::Make { write, question: Some(question) } => match ask(core, question) {
            Some(true) => make(write),
            Some(false) => deny(question.watch, write),
            None => return true,
        },
    }
    linux.skip_instruction();
    true
}

/// Whether the watcher allows the write, or `None` if Linux must try again.
/// A watcher that has stopped allows nothing.
fn ask(core: &mut Core, Question { watcher, event, .. }: Question) -> Option<bool> {
    // Linux takes its SError first. A watcher must not be left with a question whose write is gone.
    if cpu::serror_pending() {
        return None;
    }
    let entry = TEES.lock().deliver(watcher, event);
    match native::run_to_the_end(core, watcher, entry) {
        Answer(Status::Done, [_, code, _]) => Some(code == 0),
        Answer(Status::Busy | Status::Preempted, _) => None,
        // It has yet to start.
        Answer(Status::Unfinished, _) => {
            let entry = TEES.lock().resume(watcher);
            native::run_to_the_end(core, watcher, entry);
            None
        }
        _ => Some(false),
    }
}

/// Makes a write that `lull-policy` has allowed or asked for.
pub fn make(write: Write) {
    // SAFETY: those are aligned and lie in the watched pages, which the loader mapped as Device
    // memory and which are Linux's devices'.
    if !unsafe { cpu::store_to_device(write) } {
        vm::note(VmId::LINUX, format_args!("a device refused Linux's {write}"));
    }
}

fn deny(watch: &Watch, write: Write) {
    vm::note(VmId::LINUX, format_args!("denied to Linux: {write}, in {}", watch.device));
}

/// Reads the start of a function's configuration space, unless the bus refuses any of it.
pub fn read_header(page: u64) -> Option<Header> {
    let mut header = pci::ABSENT;
    for (address, word) in (page..).step_by(4).zip(&mut header) {
        *word = read_word(address)?;
    }
    Some(header)
}

/// Reads an aligned word of PCI configuration space, unless the bus refuses.
pub fn read_word(address: u64) -> Option<u32> {
    // SAFETY: the loader mapped configuration space as Device memory.
    unsafe { cpu::load_from_device(address) }
}
