//! What the TPM needs.

use crate::error::Error;
use crate::tee::TeeSpec;
use lull_abi::{MIB, VmId};
use lull_bundle::Role;

/// Its code, and the copies that it makes of a full state.
pub(crate) const MEMORY: u64 = 10 * MIB;

pub(crate) fn check(tees: &[TeeSpec]) -> Result<(), Error> {
    let all = VmId::tees().zip(tees).filter(|(_, tee)| tee.role() == Role::Tpm);
    for (index, (id, tpm)) in all.enumerate() {
        let serves_it = |tee: &TeeSpec| tee.role() == Role::Vault && tee.callers.contains(id);
        let name = tpm.name.as_str();
        let (problem, help) = if index > 0 {
            ("is the second, and a system can have only one", "remove it".into())
        } else if !tees.iter().any(serves_it) {
            let help = "add `[tee.vault]` with `builtin = \"vault\"`";
            (
                "needs the vault, which keeps its state",
                format!("{help}, and `{name}` among its `callers`"),
            )
        } else if !tpm.callers.iter().eq([VmId::LINUX]) {
            ("is Linux's, and has no other caller", "remove its `callers`".into())
        } else if *tpm.memory < MEMORY {
            ("has too little memory", format!("give it at least \"{} MiB\"", MEMORY / MIB))
        } else {
            continue;
        };
        return Err(tpm.name.at.error(format!("the TPM `{name}` {problem}"), help));
    }
    Ok(())
}
