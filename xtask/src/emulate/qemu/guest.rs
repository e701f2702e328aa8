//! A running machine.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::process::{ChildStdin, Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use miette::{Diagnostic, IntoDiagnostic, Report, Result, WrapErr, miette};
use serde_json::{Value, json};

use super::Options;
use super::console::{Console, Interruption};
use super::emulator::{Emulator, Operator};
use super::machine;
use super::qmp::Qmp;
use crate::Toolchain;
use crate::build::system::BuiltSystem;
use crate::emulate::peers::{Peer, Peers};
use crate::host::files::FileContext;
use crate::host::process;
use crate::host::text;

/// How long Linux may take to boot when the options set no timeout.
const BOOT_LIMIT: Duration = Duration::from_secs(300);
const TAIL_LINES: usize = 30;

/// The error for a wait that ran out of time. Find it with `Report::is`.
#[derive(Debug)]
pub struct TimedOut(String);

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for TimedOut {}
impl Diagnostic for TimedOut {}

/// A system running in QEMU, which is killed when this is dropped.
///
/// Every wait ends at its own timeout or at that of the options, whichever comes first.
pub struct Guest {
    pub(super) console: Console,
    /// The number of the last request to the agent.
    pub(super) number: u32,
    emulator: Emulator,
    input: Option<ChildStdin>,
    qmp: Qmp,
    end: Option<Instant>,
    system: Arc<BuiltSystem>,
    peers: Peers,
}

impl Guest {
    /// Builds and boots a system, and returns when it can run commands.
    pub fn boot(options: &Options) -> Result<Self> {
        let mut guest = Self::start_with_agent(options)?;
        let is_unhurried = options.gdb || options.timeout.is_some();
        guest.wait_for_agent(if is_unhurried { Duration::MAX } else { BOOT_LIMIT })?;
        Ok(guest)
    }

    /// The same without waiting. [`Self::wait_for_agent`] must follow.
    pub fn start_with_agent(options: &Options) -> Result<Self> {
        Self::launch(options, Operator::Program, true)
    }

    /// Builds a system and starts QEMU without waiting. It has no agent, so its kernel and initrd
    /// can be anything; the stock ones put a shell on the console.
    pub fn start(options: &Options) -> Result<Self> {
        Self::launch(options, Operator::Program, false)
    }

    /// Starts a QEMU `command` that lacks only its console and monitor, without waiting. It is for
    /// machines that [`Options`] cannot describe.
    pub fn start_command(
        command: Command,
        system: Arc<BuiltSystem>,
        options: &Options,
    ) -> Result<Self> {
        Self::start_with_peers(command, system, Peers::default(), options)
    }

    /// The same, joined to `peers`.
    pub fn start_with_peers(
        command: Command,
        system: Arc<BuiltSystem>,
        peers: Peers,
        options: &Options,
    ) -> Result<Self> {
        Self::connect(command, system, peers, options, Operator::Program)
    }

    pub(super) fn launch(options: &Options, operator: Operator, agent: bool) -> Result<Self> {
        let toolchain = Toolchain::new()?;
        let (command, system, peers) = machine::prepare(&toolchain, options, operator, agent)?;
        Self::connect(command, Arc::new(system), peers, options, operator)
    }

    fn connect(
        mut command: Command,
        system: Arc<BuiltSystem>,
        mut peers: Peers,
        options: &Options,
        operator: Operator,
    ) -> Result<Self> {
        let log = options.console_log.as_deref();
        let log = log.map(|path| File::create(path).cannot("create the console log", path));
        let log = log.transpose()?;

        match operator {
            Operator::User => command.args(["-serial", "mon:stdio"]),
            Operator::Program => command
                .args(["-chardev", "stdio,id=console,signal=off"])
                .args(["-serial", "chardev:console"]),
        };
        let (qmp, socket) = Qmp::pair().into_diagnostic()?;
        let socket = process::hand_over(&mut command, socket.into());
        command.args(["-chardev", &format!("socket,id=qmp,fd={socket}")]);
        command.args(["-mon", "chardev=qmp,mode=control"]);
        peers.plug_into(&mut command);
        command.args(&options.qemu_args);

        let (mut emulator, output) = Emulator::start(command, operator)?;
        let input = emulator.take_input();
        if let Some(input) = &input {
            // A guest that stops reading must not stop this program.
            rustix::io::ioctl_fionbio(input, true).into_diagnostic()?;
        }
        Ok(Self {
            console: Console::read(output, log, operator == Operator::User, options.native),
            number: 0,
            emulator,
            input,
            qmp,
            end: options.timeout.and_then(|t| Instant::now().checked_add(t)),
            system,
            peers,
        })
    }

    /// The emulated peer called `name`, at the far end of a sandbox's link.
    pub fn peer(&mut self, name: &str) -> Result<&mut Peer> {
        self.peers.get(name)
    }

    /// What was booted: its memory plan, files and symbols.
    pub fn system(&self) -> &BuiltSystem {
        &self.system
    }

    /// The console's text so far, without carriage returns and with other controls escaped.
    pub fn console(&self) -> String {
        let text = String::from_utf8_lossy(&self.console.transcript().text).replace('\r', "");
        text::escape(&text)
    }

    /// Waits until the console has shown `text`, which may have happened already.
    pub fn wait_for_console(&mut self, text: &str, timeout: Duration) -> Result<()> {
        let shown = self.console.wait(self.deadline(timeout), |transcript| {
            let printed = String::from_utf8_lossy(&transcript.text).replace('\r', "");
            printed.contains(text).then_some(())
        });
        shown.map_err(|cause| self.explain(cause, &format!("{text:?} on the console")))
    }

    /// Types on the console.
    pub fn type_text(&mut self, text: impl AsRef<[u8]>) -> Result<()> {
        let input = self.input.as_mut();
        let input = input.ok_or_else(|| miette!("the console belongs to the user"))?;
        let written = input.write_all(text.as_ref()).into_diagnostic();
        written.wrap_err("cannot type on the console")
    }

    /// Executes a QMP command. `arguments` is an object, or null for none.
    pub fn qmp(&mut self, command: &str, arguments: Value) -> Result<Value> {
        self.qmp.execute(command, arguments)
    }

    /// Executes a command of QEMU's human monitor, such as `log int`, and returns what it printed.
    pub fn monitor(&mut self, command: &str) -> Result<String> {
        let printed = self.qmp("human-monitor-command", json!({ "command-line": command }))?;
        Ok(printed.as_str().unwrap_or_default().replace('\r', ""))
    }

    /// Resets the machine without warning, as a watchdog would.
    pub fn reset(&mut self) -> Result<()> {
        self.console.transcript().crash = None;
        self.qmp("system_reset", Value::Null).map(drop)
    }

    /// Waits for QEMU to exit. A power-off makes it exit with success.
    pub fn wait_for_exit(&mut self, timeout: Duration) -> Result<ExitStatus> {
        if !self.console.wait_until_closed(self.deadline(timeout)) {
            return Err(self.explain(Interruption::TimedOut, "the machine to power off"));
        }
        self.emulator.wait()
    }

    /// Kills QEMU with SIGKILL, as a power cut would.
    pub fn kill(&mut self) {
        self.emulator.kill();
        self.peers.stop();
        // Completes the transcript and the log.
        let deadline = Instant::now() + Duration::from_secs(5);
        self.console.wait_until_closed(Some(deadline));
    }

    pub(super) fn deadline(&self, timeout: Duration) -> Option<Instant> {
        let deadline = Instant::now().checked_add(timeout);
        deadline.into_iter().chain(self.end).min()
    }

    /// The error for a wait for `awaited` that was interrupted.
    pub(super) fn explain(&mut self, interruption: Interruption, awaited: &str) -> Report {
        match interruption {
            Interruption::Crashed(summary) => self.failure(&summary),
            Interruption::TimedOut => {
                TimedOut(self.with_tail(&format!("timed out waiting for {awaited}"))).into()
            }
            Interruption::Closed => match self.emulator.wait() {
                Ok(status) if status.success() => self.failure(&format!(
                    "the machine powered off or reset while waiting for {awaited}"
                )),
                Ok(status) => {
                    let complaints = self.emulator.complaints();
                    self.failure(format!("QEMU failed ({status})\n{complaints}").trim_end())
                }
                Err(failure) => failure,
            },
        }
    }

    pub(super) fn failure(&self, message: &str) -> Report {
        miette!("{}", self.with_tail(message))
    }

    fn with_tail(&self, message: &str) -> String {
        let tail = text::tail(&self.console.transcript().text, TAIL_LINES);
        // A user at the console has just seen it.
        if tail.is_empty() || self.input.is_none() {
            return message.to_owned();
        }
        format!("{message}\nThe console ended with:\n{tail}")
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        self.kill();
    }
}
