//! A system whose "Linux" is the `rogue-linux` test guest.

use crate::{PATIENCE, assert_contains, fixture};
use lull::Toolchain;
use lull::build::cross::{Build, Target};
use lull::emulate::qemu::{Guest, Options};
use lull_abi::{ExitCause, Function, Region, Status, VmId};
use lull_plan::Plan;
use std::fs;
use std::time::Duration;
use tempfile::TempDir;

/// The TEEs of the system, by number.
pub const ECHO: u64 = 1;
/// A `rogue-tee`, which may call [`OTHER`] and [`HIDDEN`].
pub const ROGUE: u64 = 2;
/// Another.
pub const OTHER: u64 = 3;
/// An `echo` that Linux may not call.
pub const HIDDEN: u64 = 4;

/// RAM that is Linux's, and that the stand-in does not use.
pub const OWN_RAM: u64 = 0x6100_0000;

/// The syndrome of a read that stage 2 has refused.
pub const READ_ABORT: u64 = 0x9600_0010;
/// The same for a write.
pub const WRITE_ABORT: u64 = 0x9600_0050;
/// The same for an instruction fetch.
pub const FETCH_ABORT: u64 = 0x8600_0010;
/// How a guest reports an undefined instruction.
pub const UNDEFINED_INSTRUCTION: &str = "exception 0x2000000";
/// Memory that a `rogue-tee` has, and does not use.
pub const SPARE: u64 = lull_abi::layout::MEMORY + 0x30_0000;
/// An instruction that returns at once.
pub const RET: u64 = 0xd65f_03c0;

/// The stand-in for Linux, booted and ready for orders.
pub struct Monitor {
    /// The machine itself.
    pub guest: Guest,
    /// The machine that it is on.
    pub options: Options,
    /// A saved bundle has none.
    plan: Option<Plan>,
    orders: u32,
    _folder: Option<TempDir>,
}

/// Writes a manifest with `tees` and the stand-in as its kernel, and makes `options` boot it.
pub fn with_stand_in(tees: &str, options: &Options) -> (Options, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let kernel =
        Toolchain::new().unwrap().build(&Build::package("rogue-linux", Target::BareMetal)).unwrap();
    fs::copy(kernel, folder.path().join("kernel.elf")).unwrap();
    std::os::unix::fs::symlink(fixture("guests"), folder.path().join("guests")).unwrap();
    let manifest = folder.path().join("lull.toml");
    fs::write(&manifest, format!("{tees}\n[linux]\nkernel = \"kernel.elf\"\n")).unwrap();
    (Options { system: Some(manifest), ..options.clone() }, folder)
}

impl Monitor {
    /// Boots the stand-in beside [`ECHO`], [`ROGUE`], [`OTHER`] and [`HIDDEN`].
    pub fn boot(options: &Options) -> Self {
        Self::boot_beside(include_str!("../systems/monitor.toml"), options)
    }

    /// Boots the stand-in beside the TEEs of a manifest.
    pub fn boot_beside(tees: &str, options: &Options) -> Self {
        let (options, folder) = with_stand_in(tees, options);
        Self { _folder: Some(folder), ..Self::start(&options) }
    }

    /// Boots a system that [`with_stand_in`] made.
    pub fn start(options: &Options) -> Self {
        let mut guest = Guest::start(options).unwrap();
        guest.wait_for_console("ready\n", PATIENCE).unwrap();
        Self {
            plan: crate::plan::of(&guest),
            guest,
            options: options.clone(),
            orders: 0,
            _folder: None,
        }
    }

    /// Gives one order, and returns the result.
    #[track_caller]
    pub fn ask(&mut self, order: &str) -> String {
        self.ask_while(order, |_| ())
    }

    /// The same for an order that cannot end until `help` has run.
    #[track_caller]
    pub fn ask_while(&mut self, order: &str, help: impl FnOnce(&mut Guest)) -> String {
        self.orders += 1;
        let tag = format!("#{}", self.orders);
        self.guest.type_text(format!("{tag} {order}\n")).unwrap();
        help(&mut self.guest);
        let end = format!("\n{tag} done\n");
        self.guest
            .wait_for_console(&end, PATIENCE)
            .unwrap_or_else(|error| panic!("{order}\n{error:?}"));
        let console = self.guest.console();
        let (_, rest) = console.split_once(&format!("{tag}: ")).unwrap();
        rest.split_once(&end).unwrap().0.to_owned()
    }

    /// Switches the GIC on, and has the timer interrupt each order after `delay`, of up to 30 s.
    pub fn start_timer(&mut self, delay: Duration) {
        self.ask(&format!("timer {} {:x}", self.options.gic.unwrap(), delay.as_micros()));
    }

    /// Makes an `hvc` or an `smc`, and returns x0.
    #[track_caller]
    pub fn status(&mut self, instruction: &str, registers: &[u64]) -> i64 {
        let words: Vec<String> = registers.iter().map(|value| format!("{value:x}")).collect();
        self.ask(&format!("{instruction} {}", words.join(" ")))
            .split(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    }

    /// Reads a 32-bit register.
    #[track_caller]
    pub fn read32(&mut self, address: u64) -> u64 {
        let outcome = self.ask(&format!("read32 {address:x}"));
        u64::from_str_radix(outcome.strip_prefix("value 0x").expect(&outcome), 16).unwrap()
    }

    /// Writes one.
    #[track_caller]
    pub fn write32(&mut self, address: u64, value: u64) {
        assert_contains(&self.ask(&format!("write32 {address:x} {value:x}")), "value");
    }

    /// The newest line of the hypervisor's log.
    #[track_caller]
    pub fn last_log_line(&mut self) -> String {
        self.ask("log 0").lines().last().unwrap().to_owned()
    }

    /// Checks that an access comes back to Linux as an abort, and is logged.
    #[track_caller]
    pub fn assert_aborts(&mut self, verb: &str, address: u64, syndrome: u64) {
        let outcome = self.ask(&format!("{verb} {address:x}"));
        assert_eq!(outcome, format!("exception {syndrome:#x} at {address:#x}"));
        assert_contains(&self.last_log_line(), &format!("address {address:#x}"));
    }

    /// Checks that a write to `device` is logged as denied, and that Linux goes on.
    #[track_caller]
    pub fn assert_denied(&mut self, verb: &str, address: u64, value: u64, device: &str) {
        assert_contains(&self.ask(&format!("{verb} {address:x} {value:x}")), "value");
        let logged = format!("write of {value:#x} to {address:#x}, in {device}");
        assert_contains(&self.last_log_line(), &logged);
    }

    /// How many exits a VM has made for `cause`.
    #[track_caller]
    pub fn exits(&mut self, vm: u64, cause: ExitCause) -> u64 {
        let order = format!("hvc {:x} {vm:x} {:x}", Function::CountExits as u64, cause as u64);
        u64::from_str_radix(&self.ask(&order).split(' ').nth(1).unwrap()[2..], 16).unwrap()
    }

    /// Restarts a TEE.
    #[track_caller]
    pub fn restart(&mut self, tee: u64) {
        assert_eq!(self.ask(&format!("restart {tee:x}")), (Status::Done as i64).to_string());
    }

    /// Calls a TEE, and returns its reply or `status N`.
    #[track_caller]
    pub fn call(&mut self, tee: u64, request: &str) -> String {
        self.ask(&format!("call {} -- {request}", self.address(tee)))
    }

    /// Calls a TEE that calls others, and returns its reply or else what went wrong.
    #[track_caller]
    pub fn call_with_services(&mut self, tee: u64, request: &str) -> Result<String, String> {
        let outcome = self.ask(&format!("call-with-services {} -- {request}", self.address(tee)));
        outcome.strip_prefix("reply ").map(str::to_owned).ok_or(outcome)
    }

    /// A TEE's number and window, as orders take them.
    pub fn address(&self, tee: u64) -> String {
        format!("{tee:x} {:x}", self.window(0, tee).start)
    }

    /// The window between two VMs.
    pub fn window(&self, caller: u64, service: u64) -> Region {
        let ends = (VmId::new(caller).unwrap(), VmId::new(service).unwrap());
        self.plan()
            .windows
            .iter()
            .find(|window| (window.caller, window.service) == ends)
            .unwrap()
            .memory
    }

    /// A TEE's private memory.
    pub fn memory(&self, tee: u64) -> Region {
        self.plan().tees[tee as usize - 1].memory
    }

    /// Who owns what.
    pub fn plan(&self) -> &Plan {
        self.plan.as_ref().unwrap()
    }

    /// Reads physical memory through QEMU, past every guard.
    pub fn peek(&mut self, address: u64) -> u64 {
        let line = self.guest.monitor(&format!("xp /1gx {address:#x}")).unwrap();
        u64::from_str_radix(line.trim().rsplit("0x").next().unwrap(), 16).unwrap()
    }
}
