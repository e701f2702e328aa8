//! The counter that keeps older bundles from booting. The loader reads it, and Linux has it raised.

use crate::ledger::Ledger;
use lull_abi::BootInfo;
use lull_attestation::{Rank, Standing};
use lull_counters::Flash;
use lull_vault_protocol::Refusal;

fn booted(boot: &BootInfo) -> Rank {
    Rank { serial: boot.release_key as u16, version: boot.measurements.security_version }
}

pub fn standing(boot: &BootInfo, ledger: &Ledger<impl Flash>) -> Standing {
    let confirmed = ledger.read_version(&boot.measurements.signer).ok().map(Rank::of_counter);
    Standing { release_key: booted(boot).serial, confirmed }
}

/// Linux chooses only the moment. A value of its own choice could shut every bundle out.
pub fn confirm(
    boot: &BootInfo,
    ledger: &mut Ledger<impl Flash>,
    counter: u64,
) -> Result<u64, Refusal> {
    if counter != booted(boot).counter() {
        return Err(Refusal::NotBooted);
    }
    ledger.raise_version(&boot.measurements.signer, counter)?;
    ledger.read_version(&boot.measurements.signer)
}
