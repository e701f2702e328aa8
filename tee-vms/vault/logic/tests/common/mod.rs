//! A device with a vault, whose callers and power the tests control.

#![allow(dead_code, reason = "each test file uses a part")]

use lull_abi::{BootInfo, Name, VmId, VmSet};
use lull_counters::{Counters, Flash, FlashError, MemoryFlash};
use lull_vault::{Call, Vault};
use lull_vault_protocol::{PcrPolicy, Refusal, Request, Serial};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use zerocopy::FromZeros;

pub const NAMES: [&str; 8] = ["linux", "vault", "a", "b", "pal-0", "pal-1", "optee", "wifi"];
pub const LINUX: usize = 0;
pub const A: usize = 2;
pub const B: usize = 3;
pub const SLOTS: [usize; 2] = [4, 5];

pub type Outcome = Result<Vec<u8>, Refusal>;

pub fn boot_info() -> BootInfo {
    let mut boot = BootInfo::new_zeroed();
    for (number, name) in NAMES.iter().enumerate() {
        boot.names[number] = Name::new(name).unwrap();
        boot.measurements.vms[number] = [number as u8; 32];
    }
    (boot.id, boot.vault, boot.key, boot.seed) = (1, 1, [0x11; 32], [0x22; 32]);
    (boot.pal_slots, boot.optees, boot.linux_vms) =
        (VmSet(0b11 << 4), VmSet(1 << 6), VmSet(1 << 7));
    boot
}

/// Flash that outlives a vault, and loses its power after a number of writes.
#[derive(Clone)]
pub struct Chip {
    memory: Rc<RefCell<MemoryFlash>>,
    pub writes_left: Rc<Cell<usize>>,
}

impl Chip {
    pub fn new() -> Self {
        // Room for 24 counters of TEEs and 32 of PALs.
        Self::with_sectors_of(16 * 1024)
    }

    pub fn with_sectors_of(size: usize) -> Self {
        let memory = MemoryFlash(vec![0xff; 2 * size]);
        Self { memory: Rc::new(memory.into()), writes_left: Rc::new(usize::MAX.into()) }
    }

    fn spend(&self) -> Result<(), FlashError> {
        self.writes_left.set(self.writes_left.get().checked_sub(1).ok_or(FlashError::Timeout)?);
        Ok(())
    }
}

impl Flash for Chip {
    fn sector_size(&self) -> usize {
        self.memory.borrow().sector_size()
    }

    fn read(&mut self, offset: usize, bytes: &mut [u8]) {
        self.memory.borrow_mut().read(offset, bytes);
    }

    fn program(&mut self, offset: usize, bytes: &[u8]) -> Result<(), FlashError> {
        self.spend().and_then(|()| self.memory.borrow_mut().program(offset, bytes))
    }

    fn erase(&mut self, offset: usize) -> Result<(), FlashError> {
        self.spend().and_then(|()| self.memory.borrow_mut().erase(offset))
    }
}

pub struct Device<'a> {
    boot: &'a BootInfo,
    pub chip: Chip,
    pub vault: Vault<'a, Chip>,
    pub time: u64,
    generation: u64,
    /// What the hypervisor remembers: who has called since it started.
    has_called: [bool; NAMES.len()],
}

impl<'a> Device<'a> {
    pub fn new(boot: &'a BootInfo) -> Self {
        Self::with_chip(boot, Chip::new())
    }

    pub fn with_chip(boot: &'a BootInfo, chip: Chip) -> Self {
        chip.writes_left.set(usize::MAX);
        let vault = Vault::new(boot, 1, Ok(Counters::open(chip.clone()).unwrap()));
        Self { boot, chip, vault, time: 0, generation: 1, has_called: [false; _] }
    }

    pub fn reboot(&mut self) {
        *self = Self::with_chip(self.boot, self.chip.clone());
    }

    pub fn restart_vault(&mut self) {
        self.generation += 1;
        let counters = Counters::open(self.chip.clone()).unwrap();
        self.vault = Vault::new(self.boot, self.generation, Ok(counters));
    }

    pub fn restart(&mut self, vm: usize) {
        self.has_called[vm] = false;
    }

    /// Starts the PAL whose digest is 32 times `image`.
    pub fn load(&mut self, slot: usize, image: u8) {
        self.restart(slot);
        assert_eq!(self.ask(slot, Request::Register { digest: [image; 32] }), Ok(Vec::new()));
    }

    /// The same for an ordinary user.
    pub fn load_for(&mut self, slot: usize, image: u32, user: u32) {
        self.restart(slot);
        let digest = std::array::from_fn(|index| image.to_le_bytes()[index % 4]);
        assert_eq!(self.ask(slot, Request::RegisterFor { digest, user }), Ok(Vec::new()));
    }

    pub fn send(&mut self, vm: usize, bytes: &[u8]) -> Outcome {
        let is_first = vm != LINUX && !std::mem::replace(&mut self.has_called[vm], true);
        let call = Call { caller: VmId::new(vm as u64).unwrap(), is_first, time: self.time, bytes };
        self.vault.answer(call).map(|reply| reply.to_vec())
    }

    pub fn ask(&mut self, vm: usize, request: Request) -> Outcome {
        self.send(vm, &request.encode())
    }

    pub fn seal(&mut self, vm: usize, policy: PcrPolicy, data: &[u8]) -> Outcome {
        self.ask(vm, Request::Seal { label: "plain", policy, replaces: None, data })
    }

    pub fn unseal(&mut self, vm: usize, sealed: &[u8]) -> Outcome {
        let reply = self.ask(vm, Request::Unseal { label: "plain", is_guarded: false, sealed })?;
        Ok(reply.strip_prefix(&[0; 4]).unwrap().to_vec())
    }

    pub fn seal_guarded(&mut self, vm: usize, label: &str, after: Serial, data: &[u8]) -> Outcome {
        self.ask(vm, Request::Seal { label, policy: PcrPolicy::ANY, replaces: Some(after), data })
    }

    pub fn unseal_guarded(&mut self, vm: usize, label: &str, sealed: &[u8]) -> Outcome {
        Ok(self.ask(vm, Request::Unseal { label, is_guarded: true, sealed })?[4..].to_vec())
    }

    pub fn commit(&mut self, vm: usize, label: &str, sealed: &[u8]) -> Result<Serial, Refusal> {
        let reply = self.ask(vm, Request::Commit { label, sealed })?;
        Ok(Serial::from_le_bytes(reply.try_into().unwrap()))
    }
}
