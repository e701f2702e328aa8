//! A TEE's storage: one sealed file, of which only the latest copy opens.

use crate::sealing::Sealer;
use crate::secret::Secret;
use alloc::vec::Vec;
use lull_counters::Flash;
use lull_vault_protocol::{PcrPolicy, Refusal, Serial};

/// Where one TEE's file is kept.
pub trait Place {
    /// Stored files depend on it. It is longer than any label that a request can name.
    const LABEL: &str;
    /// For a file that there must be, and is not.
    const LOST: Refusal;

    /// The file, unless there has never been one.
    fn read(&mut self) -> Result<Option<Vec<u8>>, Refusal>;

    /// Returns once `file` is durable.
    fn write(&mut self, file: &[u8]) -> Result<(), Refusal>;
}

pub fn load<P: Place>(sealer: &mut Sealer<impl Flash>, place: &mut P) -> Result<Vec<u8>, Refusal> {
    // Counters that have guarded nothing yet may be new to the device.
    let is_new = latest(sealer, P::LABEL)?.is_none_or(|serial| serial == 0);
    let Some(file) = place.read()? else {
        return if is_new { Ok(Vec::new()) } else { Err(P::LOST) };
    };
    let mut opened = match sealer.unseal(P::LABEL, true, &file) {
        Err(Refusal::Damaged) if is_new => sealer.unseal(P::LABEL, false, &file),
        opened => opened,
    }?;
    opened.drain(..size_of::<Serial>());
    Ok(opened)
}

/// The old copy opens until the new one is durable, and the new one as soon as it is.
pub fn save<P: Place>(
    sealer: &mut Sealer<impl Flash>,
    place: &mut P,
    data: &[u8],
    random: &Secret,
) -> Result<(), Refusal> {
    let latest = latest(sealer, P::LABEL)?;
    let file = sealer.seal(P::LABEL, &PcrPolicy::ANY, latest, data, random)?;
    place.write(&file)?;
    latest.map_or(Ok(()), |_| sealer.commit(P::LABEL, &file).map(drop))
}

/// The serial of the committed copy, if the machine has counters.
fn latest(sealer: &Sealer<impl Flash>, label: &str) -> Result<Option<Serial>, Refusal> {
    match sealer.account.latest(label) {
        Err(Refusal::NoCounters) => Ok(None),
        serial => serial.map(Some),
    }
}
