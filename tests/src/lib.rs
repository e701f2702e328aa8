//! What the system tests share: a booted machine whose every method asserts.

pub mod checks;
pub mod cipher;
pub mod debugger;
pub mod event_log;
pub mod guide;
mod home;
pub mod monitor;
mod plan;
pub mod recorder;
pub mod scenarios;
pub mod screen;
pub mod verifier;

use lull::emulate::qemu::{Guest, Options, Output};
use lull_abi::Region;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// A bound for anything that should be quick. It only keeps a hang from lasting for ever.
pub const PATIENCE: Duration = Duration::from_secs(600);

/// Whether `--full` was given.
pub fn is_full() -> bool {
    std::env::var_os("LULL_FULL").is_some()
}

/// A file or folder under `tests/`.
pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Options that boot `tests/systems/NAME.toml`.
pub fn system(name: &str) -> Options {
    Options { system: Some(fixture(&format!("systems/{name}.toml"))), ..Options::default() }
}

/// Builds `tests/programs/NAME.c` for Linux, into `folder`.
pub fn compile(name: &str, folder: &Path) {
    let tools = lull::Toolchain::new().unwrap().c_tools().unwrap();
    let mut cc = tools.command("aarch64-linux-gnu-gcc");
    cc.current_dir(fixture("..")).args(["-O2", "-Wall", "-Wextra", "-Werror"]);
    cc.args([
        "-Iguest-linux/include",
        "-Iguest-linux/module/uapi",
        &format!("tests/programs/{name}.c"),
    ]);
    lull::host::process::run(cc.arg("-o").arg(folder.join(name))).unwrap();
}

/// The host tool, as a user runs it.
pub fn tool() -> Command {
    Command::new(
        std::env::var_os("LULL_BIN").expect("run the system tests with `cargo xtask test`"),
    )
}

/// Overrules a state folder that has booted, so that the tool lets `signer` loose on its data.
/// Whoever can write a real device's boot medium needs no such leave.
pub fn hand_over(state: &Path, signer: &lull_bundle::PublicKey) {
    if state.exists() {
        std::fs::write(state.join("signer"), hex::encode(signer)).unwrap();
    }
}

/// Fails with both texts unless `text` contains `part`.
#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// How often each of `needles` lies in `region` of physical memory, past every guard.
pub fn count_in_memory(guest: &mut Guest, region: Region, needles: &[&[u8]]) -> Vec<usize> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let dump = json!({ "val": region.start, "size": region.size, "filename": file.path() });
    guest.qmp("pmemsave", dump).unwrap();
    let bytes = std::fs::read(file.path()).unwrap();
    // Most of it is zeros, which a test's build would be slow to search.
    let used = bytes.chunks(4096).filter(|page| **page != [0; 4096]).collect::<Vec<_>>().concat();
    needles.iter().map(|needle| memchr::memmem::find_iter(&used, needle).count()).collect()
}

/// Polls `condition` until it holds.
#[track_caller]
pub fn wait_until(awaited: &str, mut condition: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "timed out waiting for {awaited}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Linux, booted and ready for commands.
pub struct Machine {
    /// The machine itself.
    pub guest: Guest,
}

impl Machine {
    /// Boots a system.
    #[track_caller]
    pub fn boot(options: &Options) -> Self {
        Self {
            guest: Guest::boot(options).unwrap_or_else(|error| panic!("{options:?}\n{error:?}")),
        }
    }

    /// Who owns what.
    pub fn plan(&self) -> lull_plan::Plan {
        plan::of(&self.guest).unwrap()
    }

    /// Runs a shell command, whatever its outcome.
    #[track_caller]
    pub fn run(&mut self, command: &str) -> Output {
        self.guest.run(command, PATIENCE).unwrap_or_else(|error| {
            // Each later scenario would wait as long for it.
            self.guest.kill();
            panic!("{command}\n{error:?}")
        })
    }

    /// Runs a command that must succeed, and returns its output without the last newline.
    #[track_caller]
    pub fn ok(&mut self, command: &str) -> String {
        let output = self.run(command);
        assert_eq!(output.status, 0, "{command}\n{output:?}");
        output.text().trim_end().to_owned()
    }

    /// Runs a command that must fail, and returns its error output.
    #[track_caller]
    pub fn fails(&mut self, command: &str) -> String {
        let output = self.run(command);
        assert_ne!(output.status, 0, "{command}\n{output:?}");
        output.error_text()
    }

    /// Sends `request` to a TEE, and returns its reply.
    #[track_caller]
    pub fn call(&mut self, tee: &str, request: &str) -> String {
        self.ok(&call_command(tee, request))
    }

    /// Sends a request that must fail, and returns the error.
    #[track_caller]
    pub fn call_fails(&mut self, tee: &str, request: &str) -> String {
        self.fails(&call_command(tee, request))
    }

    /// Starts a call that will not end by itself, and returns once the TEE is inside it.
    /// `/tmp/TEE.pid` then holds the caller's PID; its error and status go to `/tmp/TEE.end`.
    #[track_caller]
    pub fn start_call(&mut self, tee: &str, request: &str) {
        let call = call_command(tee, request);
        self.ok(&format!(
            "({call} & echo $! >/tmp/{tee}.pid; wait $!; echo \"status $?\") >/tmp/{tee}.end 2>&1 &"
        ));
        wait_until("the call to start", || self.state(tee) == "running");
    }

    /// Waits for the caller that [`Self::start_call`] started, and returns its error and status.
    #[track_caller]
    pub fn end_of_call(&mut self, tee: &str) -> String {
        self.ok(&format!(
            "until grep -q status /tmp/{tee}.end; do sleep 0.1; done; cat /tmp/{tee}.end"
        ))
    }

    /// The entry for `name` in the output of `lullctl SUBCOMMAND --json`.
    #[track_caller]
    pub fn entry(&mut self, subcommand: &str, name: &str) -> Value {
        let entries: Vec<Value> =
            serde_json::from_str(&self.ok(&format!("lullctl {subcommand} --json"))).unwrap();
        entries
            .into_iter()
            .find(|entry| entry["name"] == name)
            .unwrap_or_else(|| panic!("no VM is called {name}"))
    }

    /// A TEE's state, as `lullctl list` shows it.
    #[track_caller]
    pub fn state(&mut self, name: &str) -> String {
        self.entry("list", name)["state"].as_str().unwrap().to_owned()
    }

    /// Counts the exceptions that any guest takes to EL2 while `command` runs, from QEMU's own log.
    #[track_caller]
    pub fn count_exits(&mut self, command: &str) -> Exceptions {
        let log = tempfile::NamedTempFile::new().unwrap();
        self.guest.monitor(&format!("logfile {}", log.path().display())).unwrap();
        self.guest.monitor("log int").unwrap();
        self.ok(command);
        self.guest.monitor("log none").unwrap();
        let log = std::fs::read_to_string(log.path()).unwrap();
        let (mut exceptions, mut core) = (Exceptions::default(), 0);
        for line in log.lines() {
            if line.starts_with("Taking exception") {
                core = line.rsplit(' ').next().unwrap().parse().expect(line);
            } else if line.starts_with("...from EL") && line.ends_with("to EL1") {
                exceptions.to_el1 += 1;
            } else if line.starts_with("...from EL") && line.ends_with("to EL2") {
                exceptions.to_el2 += 1;
                exceptions.to_el2_by_core[core] += 1;
            }
        }
        exceptions
    }
}

/// How many exceptions QEMU logged, by the level that took them.
#[derive(Debug, Default)]
pub struct Exceptions {
    /// Linux's own system calls, faults and interrupts.
    pub to_el1: usize,
    /// Exits.
    pub to_el2: usize,
    /// The same, for each core.
    pub to_el2_by_core: [usize; 8],
}

fn call_command(tee: &str, request: &str) -> String {
    format!("printf %s '{}' | lullctl call {tee}", request.replace('\'', r"'\''"))
}
