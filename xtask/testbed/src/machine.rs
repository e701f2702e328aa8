//! A model of the hypervisor and of `lull.ko`: windows, service calls, restarts and boots.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use lull_abi::layout::{REPLY_OFFSET, WINDOW_SIZE};
use lull_abi::{BootInfo, Function, Login, MAX_MESSAGE, MAX_VMS, Name, Status, VmId, VmSet};
use lull_counters::{Counters, Flash, FlashError, MemoryFlash};
use lull_sdk::{Error, User, hosted};
use lull_vault::{Call, Vault};
use lull_vault_protocol::{Refusal, Request};
use zerocopy::{FromZeros, IntoBytes};

use crate::console::Console;
use crate::disk::Disk;

/// The VMs by number. The user's own services follow.
const NAMES: [&str; 5] = ["linux", "tee", "vault", "console", "client"];
const TEE: usize = 1;
const VAULT: usize = 2;
const CONSOLE: usize = 3;
const CLIENT: usize = 4;

type Service = Box<dyn FnMut(&[u8]) -> Result<Vec<u8>, Error>>;

/// What unwinds the TEE when the power goes.
pub struct PowerCut;

pub struct Machine {
    pub disk: RefCell<Disk>,
    pub console: RefCell<Console>,
    pub uptime: Cell<Duration>,
    services: RefCell<Vec<(Name, Service)>>,
    flash: RefCell<Option<SharedFlash>>,
    boots: Cell<u64>,
    generation: Cell<u64>,
    /// The VMs that have had or made a request since they or the TEE started.
    acquainted: Cell<VmSet>,
    booted: RefCell<Option<(&'static BootInfo, Vault<'static, SharedFlash>)>>,
    /// One for each VM, made on first use.
    windows: [std::cell::OnceCell<Window>; MAX_VMS],
}

pub fn client() -> VmId {
    vm(CLIENT)
}

fn vm(number: usize) -> VmId {
    VmId::new(number as u64).expect("a system has up to 32 TEEs")
}

impl Machine {
    pub fn new() -> Self {
        let machine = Self {
            disk: RefCell::default(),
            console: RefCell::default(),
            uptime: Cell::default(),
            services: RefCell::default(),
            flash: RefCell::new(Some(SharedFlash::default())),
            boots: Cell::default(),
            generation: Cell::default(),
            acquainted: Cell::default(),
            booted: RefCell::default(),
            windows: std::array::from_fn(|_| Default::default()),
        };
        machine.boot();
        machine
    }

    pub fn remove_counters(&self) {
        self.flash.take();
    }

    pub fn add_service(&self, name: &str, service: Service) {
        let name = Name::new(name).filter(|_| !NAMES.contains(&name));
        self.services.borrow_mut().push((name.expect("no TEE can have that name here"), service));
    }

    pub fn boot(&self) {
        self.boots.set(self.boots.get() + 1);
        self.generation.set(1);
        self.acquainted.take();
        self.uptime.take();
        let flash = self.flash.borrow().clone().ok_or(Refusal::NoCounters);
        let counters = flash.and_then(|flash| Counters::open(flash).map_err(|_| Refusal::Flash));
        let vault = Vault::new(self.boot_info_of(VAULT), 1, counters);
        self.booted.replace(Some((self.boot_info_of(TEE), vault)));
    }

    pub fn restart_tee(&self) {
        self.generation.set(self.generation.get() + 1);
        self.acquainted.set(self.acquainted.get().iter().filter(|&it| it != vm(VAULT)).collect());
    }

    /// The SDK hands this out for ever, so it is never freed.
    fn boot_info_of(&self, number: usize) -> &'static BootInfo {
        let mut info = BootInfo::new_zeroed();
        let services = self.services.borrow();
        let names = NAMES.iter().flat_map(|name| Name::new(name));
        for (place, name) in info.names.iter_mut().zip(names.chain(services.iter().map(|it| it.0)))
        {
            *place = name;
        }
        let name = NAMES[number];
        (info.version, info.id, info.vault) = (BootInfo::VERSION, number as u64, VAULT as u64);
        info.flags = BootInfo::DEVELOPMENT_KEY | BootInfo::DEVELOPMENT_SIGNER;
        info.flags |= if self.flash.borrow().is_some() { 0 } else { BootInfo::NO_COUNTERS };
        info.key = lull_keys::vm_key(&lull_keys::DEVELOPMENT_SECRET, &lull_keys::UNSIGNED, name);
        info.seed = lull_keys::seed(&self.boots.get().to_le_bytes(), name);
        info.callers = [VmId::LINUX, client()].into_iter().collect();
        let own = NAMES.len()..NAMES.len() + services.len();
        info.services = [VAULT, CONSOLE].into_iter().chain(own).map(vm).collect();
        Box::leak(Box::new(info))
    }

    /// Returns whether it is the first request from that TEE.
    pub fn post_request(&self, caller: VmId, user: User, request: &[u8]) -> Result<bool, Error> {
        if request.len() > MAX_MESSAGE {
            return Err(Error::with_code(Error::TOO_LARGE, "the limit of a request is 1 MiB"));
        }
        let window = self.window_of(caller);
        window.write(0, request);
        window.write(Login::OFFSET, Login { not_uid: !user.uid, gid: user.gid }.as_bytes());
        Ok(caller != VmId::LINUX && self.meet(caller))
    }

    pub fn collect_reply(&self, caller: VmId, [length, code]: [u64; 2]) -> Result<Vec<u8>, Error> {
        let reply = self.window_of(caller).read(REPLY_OFFSET, length);
        match code {
            0 => Ok(reply),
            _ => Err(Error::with_code(code as u32, String::from_utf8_lossy(&reply).into_owned())),
        }
    }

    fn window_of(&self, other: VmId) -> &Window {
        self.windows[other.index()].get_or_init(Window::new)
    }

    /// Returns whether `other` is new.
    fn meet(&self, other: VmId) -> bool {
        let known = self.acquainted.get();
        self.acquainted.set(known.iter().chain([other]).collect());
        !known.contains(other)
    }

    fn call_service(&self, service: VmId, request: &[u8]) -> Result<Vec<u8>, Error> {
        match service.index() {
            VAULT => self.call_vault(vm(TEE), self.meet(service), request),
            CONSOLE => self.console.borrow_mut().answer(NAMES[TEE], request, |nonce, data| {
                let token = Request::Token { nonce, data: Some(data), with_pcrs: false };
                self.call_vault(service, self.meet(service), &token.encode())
            }),
            own => self.services.borrow_mut()[own - NAMES.len()].1(request),
        }
    }

    fn call_vault(&self, caller: VmId, is_first: bool, bytes: &[u8]) -> Result<Vec<u8>, Error> {
        let call = Call { caller, is_first, time: self.uptime.get().as_nanos() as u64, bytes };
        let mut disk = |question: &[u8]| {
            let answer = self.disk.borrow_mut().answer(question);
            answer.unwrap_or_else(|| std::panic::resume_unwind(Box::new(PowerCut)))
        };
        let mut booted = self.booted.borrow_mut();
        Ok(booted.as_mut().expect("it has booted").1.answer_with(call, &mut disk)?.to_vec())
    }
}

// SAFETY: a `Window` has that size and alignment, is all in cells, and goes only with the machine.
unsafe impl hosted::Machine for Machine {
    fn boot_info(&self) -> &'static BootInfo {
        self.booted.borrow().as_ref().expect("it has booted").0
    }

    fn generation(&self) -> u64 {
        self.generation.get()
    }

    fn uptime(&self) -> Duration {
        self.uptime.get()
    }

    fn window(&self, other: VmId) -> *mut u8 {
        self.window_of(other).0.as_ptr().cast_mut().cast()
    }

    fn hypercall(&self, registers: &mut [u64]) {
        let function = Function::try_from(registers[0] as u32);
        let Ok(Function::CallService | Function::CallServiceWithin) = function else {
            registers[0] = Status::NotSupported as u64;
            return;
        };
        let service = vm(registers[1] as usize);
        let window = self.window_of(service);
        let (reply, code) = match self.call_service(service, &window.read(0, registers[2])) {
            Ok(reply) => (reply, 0),
            Err(error) => (error.message().into(), error.code()),
        };
        window.write(REPLY_OFFSET, &reply[..reply.len().min(MAX_MESSAGE)]);
        registers[..3].copy_from_slice(&[Status::Done as u64, reply.len() as u64, code.into()]);
    }
}

struct Window(Box<[Cell<u64>]>);

impl Window {
    fn new() -> Self {
        Self(vec![Cell::new(0); WINDOW_SIZE as usize / 8].into())
    }

    /// `offset` is a multiple of 8.
    fn write(&self, offset: u64, bytes: &[u8]) {
        for (word, part) in self.0[offset as usize / 8..].iter().zip(bytes.chunks(8)) {
            let mut value = word.get();
            value.as_mut_bytes()[..part.len()].copy_from_slice(part);
            word.set(value);
        }
    }

    fn read(&self, offset: u64, length: u64) -> Vec<u8> {
        let words = self.0[offset as usize / 8..].iter();
        words.flat_map(|word| word.get().to_ne_bytes()).take(length as usize).collect()
    }
}

/// Outlasts the vault that has it.
#[derive(Clone, Default)]
struct SharedFlash(Rc<RefCell<MemoryFlash>>);

impl Flash for SharedFlash {
    fn sector_size(&self) -> usize {
        self.0.borrow().sector_size()
    }

    fn read(&mut self, offset: usize, bytes: &mut [u8]) {
        self.0.borrow_mut().read(offset, bytes);
    }

    fn program(&mut self, offset: usize, bytes: &[u8]) -> Result<(), FlashError> {
        self.0.borrow_mut().program(offset, bytes)
    }

    fn erase(&mut self, offset: usize) -> Result<(), FlashError> {
        self.0.borrow_mut().erase(offset)
    }
}
