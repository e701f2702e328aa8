//! What the vault knows of each caller's present generation.
//!
//! A session starts only at a caller's first request. Otherwise Linux could reset the PCRs by
//! restarting the vault, and a PAL could register again as another.

use lull_abi::{MAX_VMS, VmId};
use lull_ring::digest::{SHA256, digest};
use lull_vault_protocol::{Digest, Pcrs, ROOT, Refusal, User};

pub struct Sessions([Option<Session>; MAX_VMS]);

#[derive(Clone, Copy)]
struct Session {
    pal: Option<Digest>,
    user: User,
    pcrs: Pcrs,
}

impl Default for Sessions {
    fn default() -> Self {
        Self([None; MAX_VMS])
    }
}

impl Sessions {
    pub fn start(&mut self, caller: VmId, pal: Option<Digest>, user: User) {
        let mut pcrs = Pcrs::default();
        if let Some(measurement) = &pal {
            extend(&mut pcrs[0], measurement);
        }
        self.0[caller.index()] = Some(Session { pal, user, pcrs });
    }

    pub fn end(&mut self, caller: VmId) {
        self.0[caller.index()] = None;
    }

    /// The PAL that the slot `caller` has registered.
    pub fn pal(&self, caller: VmId) -> Option<Digest> {
        self.0[caller.index()].as_ref()?.pal
    }

    /// Who is charged for the counters of `caller`.
    pub fn user(&self, caller: VmId) -> User {
        self.0[caller.index()].as_ref().map_or(ROOT, |session| session.user)
    }

    pub fn pcrs(&self, caller: VmId) -> Result<&Pcrs, Refusal> {
        self.0[caller.index()].as_ref().map(|session| &session.pcrs).ok_or(Refusal::PcrsLost)
    }

    pub fn extend(&mut self, caller: VmId, index: u8, data: &[u8]) -> Result<Digest, Refusal> {
        let session = self.0[caller.index()].as_mut().ok_or(Refusal::PcrsLost)?;
        let pcr = session.pcrs.get_mut(usize::from(index)).ok_or(Refusal::NoSuchPcr)?;
        extend(pcr, &sha256(data));
        Ok(*pcr)
    }
}

fn extend(pcr: &mut Digest, measurement: &Digest) {
    *pcr = sha256([*pcr, *measurement].as_flattened());
}

pub fn sha256(data: &[u8]) -> Digest {
    let mut result = Digest::default();
    result.copy_from_slice(digest(&SHA256, data).as_ref());
    result
}
