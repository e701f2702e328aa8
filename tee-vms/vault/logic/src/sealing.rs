//! Sets the terms of sealed data, and holds its owner to them.

use crate::counting::{Account, Link};
use crate::sealed::{self, Opened, Terms};
use crate::secret::Secret;
use crate::session::sha256;
use alloc::vec::Vec;
use lull_counters::Flash;
use lull_vault_protocol::{Digest, Expected, PcrPolicy, Pcrs, Refusal, Serial};

/// One caller's key, PCRs and counters.
pub struct Sealer<'a, F> {
    pub key: &'a Secret,
    pub pcrs: Result<&'a Pcrs, Refusal>,
    pub account: Account<'a, F>,
}

impl<F: Flash> Sealer<'_, F> {
    pub fn seal(
        &mut self,
        label: &str,
        policy: &PcrPolicy,
        replaces: Option<Serial>,
        data: &[u8],
        random: &Secret,
    ) -> Result<Vec<u8>, Refusal> {
        let (mut pcr_mask, mut values) = (0, Pcrs::default());
        for (index, expected) in policy.0.iter().enumerate() {
            values[index] = match expected {
                Expected::Any => continue,
                Expected::Present => self.pcrs?[index],
                Expected::Value(value) => *value,
            };
            pcr_mask |= 1 << index;
        }
        let link = replaces.map(|parent| self.account.issue(label, parent)).transpose()?;
        let Link { serial, parent } = link.unwrap_or_default();
        let terms = Terms {
            is_guarded: link.is_some().into(),
            pcr_mask,
            pcr_digest: digest_of(pcr_mask, &values),
            serial: serial.into(),
            parent: parent.into(),
        };
        Ok(sealed::write(self.key, label, &terms, data, random))
    }

    /// Returns the copy's serial, then its data.
    pub fn unseal(
        &mut self,
        label: &str,
        is_guarded: bool,
        sealed: &[u8],
    ) -> Result<Vec<u8>, Refusal> {
        let opened = self.open(label, is_guarded, sealed)?;
        let Terms { pcr_mask, pcr_digest, serial, .. } = opened.terms;
        if pcr_mask != 0 && digest_of(pcr_mask, self.pcrs?) != pcr_digest {
            return Err(Refusal::WrongPcrs);
        }
        // The caller must never act on a copy that Linux could still take back.
        if is_guarded {
            self.account.commit(label, link_of(&opened.terms))?;
        }
        Ok(opened.into_reply(serial.to_bytes()))
    }

    /// This asks nothing of the PCRs, since the copy may be sealed to values that are yet to come.
    pub fn commit(&mut self, label: &str, sealed: &[u8]) -> Result<Serial, Refusal> {
        let link = link_of(&self.open(label, true, sealed)?.terms);
        self.account.commit(label, link).map(|()| link.serial)
    }

    fn open(&self, label: &str, is_guarded: bool, sealed: &[u8]) -> Result<Opened, Refusal> {
        let opened = sealed::read(self.key, label, sealed)?;
        // Or a copy from before the label was guarded would open for ever.
        if opened.terms.is_guarded != u8::from(is_guarded) {
            return Err(Refusal::Damaged);
        }
        Ok(opened)
    }
}

fn link_of(terms: &Terms) -> Link {
    Link { serial: terms.serial.get(), parent: terms.parent.get() }
}

fn digest_of(mask: u8, pcrs: &Pcrs) -> Digest {
    let chosen = pcrs.iter().enumerate().filter(|(index, _)| mask >> index & 1 == 1);
    sha256(chosen.map(|(_, value)| *value).collect::<Vec<_>>().as_flattened())
}
