//! The vault: a micro-TPM for each TEE and PAL, and tokens about any VM. docs/reference/vault.md describes it.
//!
//! Linux may restart it at any moment, so all that must last is in flash or in the sealed data.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod counting;
mod identity;
mod ledger;
mod optee;
mod places;
mod random;
mod sealed;
mod sealing;
mod secret;
mod session;
mod shares;
mod storage;
mod tokens;
mod updates;

pub use counting::{MAX_GUARDED_LABELS, MAX_NAMED_BY_PAL, MAX_NAMED_COUNTERS};
pub use places::Disk;
pub use shares::BURST;

use alloc::vec::Vec;
use counting::Account;
use identity::Identity;
use ledger::Ledger;
use lull_abi::{BootInfo, VmId};
use lull_counters::{Counters, Flash, Shelf};
use lull_vault_protocol::{Entropy, ROOT, Refusal, Request};
use places::{OnDisk, OnShelf};
use random::Generator;
use session::Sessions;
use shares::Paces;
use tokens::Attester;
use zeroize::Zeroizing;

/// A request, with what the hypervisor says about it.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// Who sent it.
    pub caller: VmId,
    /// Whether it is the first from that VM's present generation.
    pub is_first: bool,
    /// The clock, in nanoseconds.
    pub time: u64,
    /// The request.
    pub bytes: &'a [u8],
}

/// One generation of the vault.
pub struct Vault<'a, F> {
    boot: &'a BootInfo,
    ledger: Ledger<F>,
    shelf: Result<Shelf<F>, Refusal>,
    paces: Paces,
    sessions: Sessions,
    generator: Generator,
    attester: Attester<'a>,
}

impl<'a, F: Flash> Vault<'a, F> {
    /// Starts the vault. If `counters` is a refusal, each request that needs them gets that.
    pub fn new(
        boot: &'a BootInfo,
        generation: u64,
        counters: Result<Counters<F>, Refusal>,
    ) -> Self {
        let (ledger, paces) = (Ledger::new(boot, counters), Paces::default());
        let generator = Generator::new(boot, generation);
        let attester = Attester::new(boot, updates::standing(boot, &ledger));
        let shelf = Err(Refusal::NoCounters);
        Self { boot, ledger, shelf, paces, sessions: Sessions::default(), generator, attester }
    }

    /// Gives it the flash for its shelf, or the refusal for each request that needs that.
    pub fn with_shelf(self, flash: Result<F, Refusal>) -> Self {
        Self { shelf: flash.map(Shelf::new), ..self }
    }

    /// Answers a request, on a machine where nothing keeps TEEs' storage.
    pub fn answer(&mut self, call: Call) -> Result<Zeroizing<Vec<u8>>, Refusal> {
        self.answer_with(call, &mut |_| Vec::new())
    }

    /// Answers a request. The reply is wiped when it is dropped.
    pub fn answer_with(
        &mut self,
        call: Call,
        disk: &mut Disk,
    ) -> Result<Zeroizing<Vec<u8>>, Refusal> {
        let Call { caller, is_first, time, bytes } = call;
        let is_slot = self.boot.pal_slots.contains(caller);
        // Whatever the request is, the caller's last generation has gone.
        if is_first && is_slot {
            self.sessions.end(caller);
        } else if is_first {
            self.sessions.start(caller, None, ROOT);
        }
        if caller == VmId::LINUX && bytes.first() == Some(&optee::TAG) {
            return optee::answer(self.boot, &mut self.ledger, bytes).map(Zeroizing::new);
        }
        let request = Request::decode(bytes)?;
        self.check_entropy(&request)?;
        let reply = match request {
            Request::PublicKey => self.attester.public_key(),
            Request::Attest { name, nonce } if caller == VmId::LINUX => {
                self.attester.for_linux(name, nonce)?
            }
            Request::Confirmed if caller == VmId::LINUX => {
                self.ledger.read_version(&self.boot.measurements.signer)?.to_le_bytes().into()
            }
            Request::Confirm { counter } if caller == VmId::LINUX => {
                let confirmed = updates::confirm(self.boot, &mut self.ledger, counter)?;
                self.attester.standing = updates::standing(self.boot, &self.ledger);
                confirmed.to_le_bytes().into()
            }
            _ if caller == VmId::LINUX => return Err(Refusal::NotForCaller),
            Request::Register { digest } if is_slot && is_first => {
                self.sessions.start(caller, Some(digest), ROOT);
                Vec::new()
            }
            Request::RegisterFor { digest, user } if is_slot && is_first => {
                self.sessions.start(caller, Some(digest), user);
                Vec::new()
            }
            request => self.serve(caller, request, time, disk)?,
        };
        Ok(Zeroizing::new(reply))
    }

    /// Answers a TEE or a PAL.
    fn serve(
        &mut self,
        caller: VmId,
        request: Request,
        time: u64,
        disk: &mut Disk,
    ) -> Result<Vec<u8>, Refusal> {
        let identity = self.identify(caller)?;
        let key = identity.key(self.boot);
        let pcrs = self.sessions.pcrs(caller);
        let payer = self.paces.payer(&self.boot.key, self.sessions.user(caller), time);
        let era = self.ledger.era;
        let account = Account::new(&mut self.ledger, identity, &key, payer);
        let mut sealer = sealing::Sealer { key: &key, pcrs, account };
        Ok(match request {
            Request::Register { .. }
            | Request::RegisterFor { .. }
            | Request::PublicKey
            | Request::Confirmed
            | Request::Confirm { .. }
            | Request::Attest { .. } => {
                return Err(Refusal::NotForCaller);
            }
            Request::Token { nonce, data, with_pcrs } => {
                let pcrs = with_pcrs.then_some(pcrs).transpose()?.copied();
                self.attester.for_itself(caller, identity, nonce, data, pcrs)?
            }
            Request::ReadPcrs => pcrs?.concat(),
            Request::Extend { index, data } => self.sessions.extend(caller, index, data)?.into(),
            Request::Random { length } => self.random(length as usize, time),
            Request::Seal { label, policy, replaces, data } => {
                sealer.seal(label, &policy, replaces, data, &self.generator.draw(time))?
            }
            Request::Unseal { label, is_guarded, sealed } => {
                sealer.unseal(label, is_guarded, sealed)?
            }
            Request::Commit { label, sealed } => sealer.commit(label, sealed)?.to_le_bytes().into(),
            Request::Latest { label } => sealer.account.latest(label)?.to_le_bytes().into(),
            Request::ReadCounter => sealer.account.counter()?.to_le_bytes().into(),
            Request::IncrementCounter => sealer.account.increment()?.to_le_bytes().into(),
            Request::Raise { label, value } => {
                sealer.account.raise_named(label, value)?.to_le_bytes().into()
            }
            // Any user can make PALs, and so could fill the disk.
            Request::Load | Request::Save { .. } => {
                let Identity::Tee(owner) = identity else { return Err(Refusal::NotForCaller) };
                let place = &mut OnDisk { owner, disk };
                let Request::Save { data } = request else {
                    return storage::load(&mut sealer, place);
                };
                storage::save(&mut sealer, place, data, &self.generator.draw(time))?;
                Vec::new()
            }
            Request::Unshelve | Request::Shelve { .. } => {
                let Identity::Tee(_) = identity else { return Err(Refusal::NotForCaller) };
                let shelf = self.shelf.as_mut().map_err(|refusal| *refusal)?;
                let id = era.id(&secret::derive(&key, "shelf", &[]));
                let place = &mut OnShelf { shelf, id, era };
                let Request::Shelve { data } = request else {
                    return storage::load(&mut sealer, place);
                };
                storage::save(&mut sealer, place, data, &self.generator.draw(time))?;
                Vec::new()
            }
            // One PAL has no business knowing the others.
            Request::Identify { .. } if matches!(identity, Identity::Pal(_)) => {
                return Err(Refusal::NotForCaller);
            }
            Request::Identify { slot } => {
                let slot = VmId::new(slot.into()).ok_or(Refusal::NoSuchVm)?;
                self.sessions.pal(slot).ok_or(Refusal::NotRegistered)?.into()
            }
        })
    }

    /// Refuses what would rest on a seed that can be guessed.
    fn check_entropy(&self, request: &Request) -> Result<(), Refusal> {
        let is_weak = self.boot.flags & BootInfo::WEAK_SEED != 0;
        let needs_seed = match request {
            Request::Random { .. } => true,
            // Such a secret may be made from the same entropy.
            Request::PublicKey
            | Request::Attest { .. }
            | Request::Token { .. }
            | Request::Save { .. }
            | Request::Shelve { .. }
            | Request::Seal { .. } => identity::has_random_secret(self.boot),
            _ => false,
        };
        if needs_seed && is_weak { Err(Refusal::NoEntropy) } else { Ok(()) }
    }

    fn identify(&self, caller: VmId) -> Result<Identity<'a>, Refusal> {
        if self.boot.pal_slots.contains(caller) {
            self.sessions.pal(caller).map(Identity::Pal).ok_or(Refusal::NotRegistered)
        } else {
            self.boot.names[caller.index()].get().map(Identity::Tee).ok_or(Refusal::NoSuchVm)
        }
    }

    fn random(&mut self, length: usize, time: u64) -> Vec<u8> {
        let mut reply = alloc::vec![0; 1 + length];
        reply[0] = Entropy::Good as u8;
        self.generator.fill(time, &mut reply[1..]);
        reply
    }
}
