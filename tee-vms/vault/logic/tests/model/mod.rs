//! Drives a vault with any bytes, and compares each answer with that of a model without keys.

#[path = "../common/mod.rs"]
mod common;

use common::{A, B, Device, LINUX, NAMES, SLOTS, boot_info};
use lull_vault_protocol::{PcrPolicy, Refusal, Request, Serial};
use std::collections::BTreeMap;

const CALLERS: [usize; 4] = [A, B, SLOTS[0], SLOTS[1]];
const LABEL: &str = "state";

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Owner {
    Tee(usize),
    Pal(u8),
}

#[derive(Clone, Default)]
struct Session {
    pal: Option<u8>,
    /// All that PCR 1 has been extended with.
    history: Vec<u8>,
}

/// A guarded label. A copy is known by its place among all that were sealed.
#[derive(Clone, Copy, Default)]
struct Guard {
    committed: Option<usize>,
    serial: Serial,
}

struct Blob {
    sealed: Vec<u8>,
    owner: Owner,
    history: Option<Vec<u8>>,
    /// If it is guarded, what was committed when it was sealed.
    guard: Option<Guard>,
}

#[derive(Default)]
struct Model {
    sessions: [Option<Session>; NAMES.len()],
    copies: Vec<Blob>,
    guards: BTreeMap<Owner, Guard>,
    counters: BTreeMap<Owner, u64>,
}

/// `input` is a list of steps, and then a request from each caller.
pub fn check(input: &[u8]) {
    let boot = boot_info();
    let (mut device, mut model) = (Device::new(&boot), Model::default());
    CALLERS.iter().for_each(|&vm| model.start(&mut device, vm, 0));
    for &[step, argument] in input.as_chunks().0.iter().take(256) {
        let vm = CALLERS[usize::from(step % 4)];
        match step / 4 % 16 {
            0 => {
                device.restart_vault();
                model.sessions = Default::default();
            }
            1 | 2 => model.start(&mut device, vm, argument % 2),
            3 => model.extend(&mut device, vm, argument % 2),
            4 => model.increment(&mut device, vm),
            5..=9 => model.seal(&mut device, vm, argument),
            10 => assert!(device.ask(vm, Request::Register { digest: [0; 32] }).is_err()),
            _ => model.open(&mut device, vm, argument),
        }
    }

    let request = Request::decode(input);
    if let Ok(request) = request {
        assert_eq!(request.encode(), input);
    }
    let is_for_linux = matches!(request, Ok(Request::PublicKey | Request::Attest { .. }));
    assert!(device.send(LINUX, input).is_err() || is_for_linux);
    for vm in CALLERS {
        assert!(device.send(vm, input).is_err() || request.is_ok());
    }
}

impl Model {
    fn owner(&self, vm: usize) -> Result<Owner, Refusal> {
        if !SLOTS.contains(&vm) {
            return Ok(Owner::Tee(vm));
        }
        let pal = self.sessions[vm].as_ref().and_then(|session| session.pal);
        pal.map(Owner::Pal).ok_or(Refusal::NotRegistered)
    }

    fn history(&mut self, vm: usize) -> Result<&mut Vec<u8>, Refusal> {
        self.owner(vm)?;
        self.sessions[vm].as_mut().map(|session| &mut session.history).ok_or(Refusal::PcrsLost)
    }

    fn start(&mut self, device: &mut Device, vm: usize, image: u8) {
        let pal = SLOTS.contains(&vm).then_some(image);
        if pal.is_some() {
            device.load(vm, image);
        } else {
            device.restart(vm);
            assert_eq!(device.ask(vm, Request::ReadPcrs), Ok(vec![0; 256]));
        }
        self.sessions[vm] = Some(Session { pal, history: Vec::new() });
    }

    fn extend(&mut self, device: &mut Device, vm: usize, byte: u8) {
        let expected = self.history(vm).map(|history| history.push(byte));
        assert_eq!(device.ask(vm, Request::Extend { index: 1, data: &[byte] }).map(drop), expected);
    }

    fn increment(&mut self, device: &mut Device, vm: usize) {
        let expected = self.owner(vm).map(|owner| {
            let counter = self.counters.entry(owner).or_default();
            *counter += 1;
            counter.to_le_bytes().to_vec()
        });
        assert_eq!(device.ask(vm, Request::IncrementCounter), expected);
    }

    fn seal(&mut self, device: &mut Device, vm: usize, choice: u8) {
        let (is_bound, is_guarded, is_behind) = (choice & 3 == 0, choice & 12 != 0, choice > 230);
        let guard = self.owner(vm).ok().and_then(|owner| self.guards.get(&owner).copied());
        let guard = is_guarded.then_some(guard.unwrap_or_default());
        let expected = self.owner(vm).and_then(|owner| {
            let history = is_bound.then(|| self.history(vm).cloned()).transpose()?;
            if is_guarded && is_behind { Err(Refusal::Stale) } else { Ok((owner, history)) }
        });

        let policy = if is_bound { PcrPolicy::ANY.present(1).unwrap() } else { PcrPolicy::ANY };
        let replaces = guard.map(|guard| guard.serial.wrapping_sub(is_behind.into()));
        let data = &self.copies.len().to_le_bytes();
        match (device.ask(vm, Request::Seal { label: LABEL, policy, replaces, data }), expected) {
            (Ok(sealed), Ok((owner, history))) => {
                self.copies.push(Blob { sealed, owner, history, guard });
            }
            (outcome, expected) => assert_eq!(outcome.err(), expected.err()),
        }
    }

    /// Unseals or commits a recent copy, whoever's it is.
    fn open(&mut self, device: &mut Device, vm: usize, choice: u8) {
        let Some(number) = self.copies.len().checked_sub(1 + usize::from(choice % 16)) else {
            return;
        };
        let Blob { ref sealed, guard, .. } = self.copies[number];
        let (is_guarded, only_commits) = (guard.is_some(), guard.is_some() && choice > 170);
        let outcome = match only_commits {
            true => device.ask(vm, Request::Commit { label: LABEL, sealed }),
            false => device.ask(vm, Request::Unseal { label: LABEL, is_guarded, sealed }),
        };
        assert_eq!(outcome.as_ref().err(), self.may_open(vm, number, only_commits).err().as_ref());
        let Ok(reply) = outcome else { return };
        let (serial, data) = reply.split_first_chunk().unwrap();
        assert!(only_commits || data == number.to_le_bytes());
        if is_guarded {
            let guard = Guard { committed: Some(number), serial: Serial::from_le_bytes(*serial) };
            self.guards.insert(self.copies[number].owner, guard);
        }
    }

    fn may_open(&mut self, vm: usize, number: usize, only_commits: bool) -> Result<(), Refusal> {
        let (owner, present) = (self.owner(vm)?, self.history(vm).cloned());
        let copy = &self.copies[number];
        let committed = self.guards.get(&owner).and_then(|guard| guard.committed);
        let is_live = |guard: Guard| committed == Some(number) || committed == guard.committed;
        if copy.owner != owner {
            Err(Refusal::Foreign)
        } else if copy.history.is_some() && !only_commits && copy.history != Some(present?) {
            Err(Refusal::WrongPcrs)
        } else if !copy.guard.is_none_or(is_live) {
            Err(Refusal::Stale)
        } else {
            Ok(())
        }
    }
}
