//! Ends a trial that is not confirmed in time.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::thread;
use std::time::Duration;

use rustix::system::{RebootCommand, reboot, sysinfo};

use crate::Failure;

const CONFIRMED: &str = "/run/lull-confirmed";
const WATCHDOG: &str = "/dev/watchdog";
/// Closing a watchdog stops it only after this.
const MAGIC_CLOSE: &[u8] = b"V";
/// Seconds from a panic to a reset.
const PANIC: &str = "/proc/sys/kernel/panic";

/// Returns once the boot is confirmed. `seconds` after Linux has started, it resets the machine.
pub fn keep(seconds: u32) -> Result<(), Failure> {
    let usual = fs::read_to_string(PANIC).map_err(Failure::file("read", PANIC.as_ref()))?;
    fs::write(PANIC, "10").map_err(Failure::file("write", PANIC.as_ref()))?;
    let mut watchdog = None;
    while sysinfo().uptime < seconds.into() {
        // Its driver may come late. If another daemon has it, that one feeds it.
        watchdog = watchdog.or_else(|| File::options().write(true).open(WATCHDOG).ok());
        let is_confirmed = Path::new(CONFIRMED).exists();
        let _ = watchdog.as_mut().map(|it| it.write(if is_confirmed { MAGIC_CLOSE } else { b"." }));
        if is_confirmed {
            return fs::write(PANIC, usual).map_err(Failure::file("write", PANIC.as_ref()));
        }
        thread::sleep(Duration::from_secs(1));
    }
    let _ = fs::write("/dev/kmsg", "<2>lull: the update failed: it was not confirmed in time\n");
    // Init may be what hangs, and so may a disk.
    thread::spawn(rustix::fs::sync);
    thread::sleep(Duration::from_secs(3));
    reboot(RebootCommand::Restart).map_err(|cause| Failure::Vm(format!("cannot reset: {cause}")))
}

/// Tells [`keep`] that the boot is confirmed.
pub fn lift() -> Result<(), Failure> {
    fs::write(CONFIRMED, "").map_err(Failure::file("write", CONFIRMED.as_ref()))
}
