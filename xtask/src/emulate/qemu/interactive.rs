//! A machine whose console is the user's.

use std::io::{self, IsTerminal};
use std::time::Duration;

use miette::Result;

use super::console::Interruption;
use super::emulator::Operator;
use super::{Guest, Options};

/// How long Linux may take to power off.
pub const SHUTDOWN_LIMIT: Duration = Duration::from_secs(30);

/// Boots a system on this program's standard streams, and returns when it has powered off.
pub fn interact(options: &Options) -> Result<()> {
    let mut guest = Guest::launch(options, Operator::User, false)?;
    // Someone at a terminal or a debugger may want to look at a crashed machine.
    if options.gdb || io::stdin().is_terminal() {
        guest.wait_for_exit(Duration::MAX)?;
    }
    let deadline = guest.deadline(Duration::MAX);
    let Err(end) = guest.console.wait(deadline, |_| None::<std::convert::Infallible>);
    if matches!(end, Interruption::Closed) && guest.wait_for_exit(SHUTDOWN_LIMIT)?.success() {
        return Ok(());
    }
    Err(guest.explain(end, "the machine to power off"))
}
