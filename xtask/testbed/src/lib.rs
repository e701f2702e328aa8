//! Runs a TEE in `cargo test`, on the host.
//!
//! The TEE's code and the SDK's are those that ship, and so is the vault's. The hypervisor, Linux's
//! disk, the flash and the person at the console are models. There are no devices.
//!
//! ```
//! use lull_sdk::{Error, Reply, Request, storage};
//! use lull_testbed::Testbed;
//!
//! fn count(_: &Request, reply: &mut Reply) -> Result<(), Error> {
//!     let calls = storage::get("calls")?.unwrap_or(0) + 1;
//!     storage::put("calls", &calls)?;
//!     write!(reply, "{calls}")
//! }
//!
//! # fn start_tee() -> impl lull_sdk::Driver { lull_sdk::handling(count) }
//! // `lull_sdk::tee!(count)` defines `start_tee`.
//! let device = Testbed::new(start_tee);
//! device.call(b"")?;
//! let old = device.copy_storage();
//! device.reboot();
//! assert_eq!(device.call(b"")?, b"2");
//!
//! device.replace_storage(old);
//! assert!(device.call(b"").is_err());
//! # Ok::<(), Error>(())
//! ```

mod console;
mod disk;
mod machine;

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::time::Duration;

use lull_abi::VmId;
use lull_sdk::{Driver, Error, User, hosted};
use lull_service::Transport;

pub use console::Answer;
pub use disk::{Moment, Storage};
use machine::{Machine, PowerCut};

/// A device with one TEE under test. Each has its own storage and counters.
pub struct Testbed {
    machine: Rc<Machine>,
    start: Box<dyn Fn() -> Box<dyn Driver>>,
    /// As on a real machine, it starts at its first call.
    tee: RefCell<Option<Box<dyn Driver>>>,
}

impl Testbed {
    /// A device whose TEE is called `tee`. Give it the `start_tee` that the SDK's macros define.
    pub fn new<D: Driver + 'static>(start_tee: impl Fn() -> D + 'static) -> Self {
        Self {
            machine: Rc::new(Machine::new()),
            start: Box::new(move || Box::new(start_tee())),
            tee: RefCell::default(),
        }
    }

    /// Makes it a board that has no flash for counters, such as the Raspberry Pi 4.
    #[must_use]
    pub fn without_counters(self) -> Self {
        self.machine.remove_counters();
        self.reboot();
        self
    }

    /// Adds a TEE called `name` for the one under test to call. `answer` gets each request.
    #[must_use]
    pub fn with_service(
        self,
        name: &str,
        answer: impl FnMut(&[u8]) -> Result<Vec<u8>, Error> + 'static,
    ) -> Self {
        self.machine.add_service(name, Box::new(answer));
        self.reboot();
        self
    }

    /// Sends `request` as root. A panic in the TEE is the test's.
    pub fn call(&self, request: &[u8]) -> Result<Vec<u8>, Error> {
        self.as_user(0).send(request)
    }

    /// A program of the user `uid`, in the group of the same number. Give it to a typed client.
    pub fn as_user(&self, uid: u32) -> Client<'_> {
        Client { testbed: self, caller: VmId::LINUX, user: User { uid, gid: uid } }
    }

    /// Another TEE, called `client`. Give it to a typed client.
    pub fn as_tee(&self) -> Client<'_> {
        Client { caller: machine::client(), ..self.as_user(0) }
    }

    /// Does what `lullctl restart` does, except that the TEE's `static`s keep their values.
    pub fn restart(&self) {
        hosted::run_on(self.machine.clone(), || drop(self.tee.take()));
        self.machine.restart_tee();
    }

    /// Switches the device off and on. Its secret, its counters and its disk stay.
    pub fn reboot(&self) {
        self.restart();
        self.machine.boot();
    }

    /// Cuts the power at that moment of the next change to the storage. The call fails, and the
    /// device boots again.
    pub fn cut_power(&self, moment: Moment) {
        self.machine.disk.borrow_mut().cut = Some(moment);
    }

    /// A copy of the TEE's storage, as root in Linux could make.
    pub fn copy_storage(&self) -> Storage {
        self.machine.disk.borrow().storage.clone()
    }

    /// Puts a copy back. `Storage::default()` is what is left when root deletes every file.
    pub fn replace_storage(&self, copy: Storage) {
        self.machine.disk.borrow_mut().storage = copy;
    }

    /// Has the user give `answer` to the first prompt that has none yet. Any other times out.
    pub fn answer(&self, answer: Answer) {
        self.machine.console.borrow_mut().answers.push_back(answer);
    }

    /// The text of each prompt since this was last called.
    pub fn take_prompts(&self) -> Vec<String> {
        std::mem::take(&mut self.machine.console.borrow_mut().shown)
    }

    /// Moves `lull_sdk::uptime` on, which otherwise stands still.
    pub fn wait(&self, time: Duration) {
        self.machine.uptime.set(self.machine.uptime.get() + time);
    }
}

/// Someone who calls the TEE.
#[derive(Clone, Copy)]
pub struct Client<'a> {
    testbed: &'a Testbed,
    caller: VmId,
    user: User,
}

impl Client<'_> {
    /// The same user, in the group `gid`.
    #[must_use]
    pub fn in_group(self, gid: u32) -> Self {
        Self { user: User { gid, ..self.user }, ..self }
    }
}

impl Transport for Client<'_> {
    fn send(&mut self, request: &[u8]) -> Result<Vec<u8>, Error> {
        let (Testbed { machine, start, tee }, caller) = (self.testbed, self.caller);
        let is_first = machine.post_request(caller, self.user, request)?;
        let run = || {
            let mut tee = tee.borrow_mut();
            hosted::answer(
                &mut **tee.get_or_insert_with(start),
                caller,
                request.len() as u64,
                is_first,
            )
        };
        match panic::catch_unwind(AssertUnwindSafe(|| hosted::run_on(machine.clone(), run))) {
            Ok(outcome) => machine.collect_reply(caller, outcome),
            Err(cause) if cause.is::<PowerCut>() => {
                self.testbed.reboot();
                Err(Error::with_code(Error::SERVICE_FAILED, "the power was cut"))
            }
            Err(cause) => panic::resume_unwind(cause),
        }
    }
}
