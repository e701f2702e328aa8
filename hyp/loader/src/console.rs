//! Boot messages. The runtime gets a copy, for `lullctl log`.

use crate::memory::{self, Memory};
use crate::{stage, trial};
use alloc::string::String;
use core::fmt::{Arguments, Write};
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use lull_abi::{Region, Uart};
use lull_arch::{Console, power_manager, smccc};
use lull_boards::BOARDS;
use lull_paging::Access;
use spin::{Mutex, Once};

/// The board whose UARTs hear of a failure until the tree has been read, as an index of `BOARDS`.
/// Plain loads and stores work with the MMU off, unlike a lock.
static LIKELY_BOARD: AtomicUsize = AtomicUsize::new(usize::MAX);
static CONSOLE: Once<Uart> = Once::new();
static CAN_POWER_OFF: AtomicBool = AtomicBool::new(false);
/// Its address once it is mapped, on a board without PSCI.
static POWER_MANAGER: AtomicU64 = AtomicU64::new(0);
static TRANSCRIPT: Mutex<String> = Mutex::new(String::new());

/// Prints one line.
macro_rules! say {
    ($($argument:tt)*) => { $crate::console::line(format_args!($($argument)*)) };
}
pub(crate) use say;

/// Guesses the board without a heap, and returns the tree at `address`.
///
/// The loader's own address tells first, since there may be no tree and reading one may abort.
pub fn guess_board(address: u64) -> Region {
    let guess = |found: Option<usize>| found.map(|index| LIKELY_BOARD.store(index, Relaxed));
    guess(BOARDS.iter().position(|board| board.load_address == memory::code().start));
    let tree = memory::firmware_tree(address);
    if tree.size > 0 {
        // Another machine may have anything at those addresses.
        LIKELY_BOARD.store(usize::MAX, Relaxed);
    }
    // SAFETY: the MMU is off, the firmware passed this tree, and nothing writes it any more.
    let bytes = unsafe { memory::bytes(tree) };
    let mentions = |name: &str| bytes.windows(name.len()).any(|window| window == name.as_bytes());
    guess(BOARDS.iter().position(|board| mentions(board.compatible)));
    tree
}

/// The UARTs of the guessed board. They must be mapped when the MMU goes on.
pub fn early_uarts() -> &'static [Uart] {
    BOARDS.get(LIKELY_BOARD.load(Relaxed)).map_or(&[], |board| board.consoles)
}

/// Sends all further messages to `uart` alone.
pub fn start(memory: &mut Memory, uart: Uart) -> Result<(), lull_paging::Error> {
    if uart != Uart::NONE && early_uarts().iter().all(|early| early.page() != uart.page()) {
        memory.map(uart.page(), Access::Device)?;
    }
    CONSOLE.call_once(|| uart);
    Ok(())
}

/// Lets a failure switch the machine off. Without PSCI firmware, an `SMC` is undefined.
pub fn allow_power_off() {
    CAN_POWER_OFF.store(true, Relaxed);
}

/// Lets a trial that fails reset a board that has no PSCI.
pub fn allow_reset(memory: &mut Memory, power_manager: u64) -> Result<(), lull_paging::Error> {
    let mapped = memory.map(Region::new(power_manager, 1), Access::Device);
    mapped.map(|()| POWER_MANAGER.store(power_manager, Relaxed))
}

fn print(message: Arguments) {
    for &uart in CONSOLE.get().map_or(early_uarts(), core::slice::from_ref) {
        // SAFETY: the MMU is off, or `map_early` or `start` has mapped it.
        let _ = writeln!(unsafe { Console::new(uart) }, "lull: {message}");
    }
}

pub fn line(message: Arguments) {
    let _ = writeln!(TRANSCRIPT.lock(), "lull: {message}");
    print(message);
}

/// Whether nobody has seen the messages.
pub fn is_silent() -> bool {
    CONSOLE.get() == Some(&Uart::NONE)
}

pub fn transcript() -> String {
    TRANSCRIPT.lock().clone()
}

/// Says why there will be no system, and stops. It works with the MMU off too.
pub fn fail(reason: Arguments) -> ! {
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    // A UART that is not there would bring the loader back here for ever.
    if !HAS_FAILED.load(Relaxed) {
        HAS_FAILED.store(true, Relaxed);
        stage::record(format_args!("{}: {reason}", trial::failure()));
        print(format_args!("{}: {reason}", trial::failure()));
        match (CAN_POWER_OFF.load(Relaxed), POWER_MANAGER.load(Relaxed)) {
            (true, _) if trial::is_running() => smccc::reset(),
            (true, _) => smccc::power_off(),
            (false, 0) => {}
            // SAFETY: `allow_reset` has mapped it.
            (false, base) => unsafe { power_manager::reset(base, false) },
        }
    }
    lull_arch::halt()
}
