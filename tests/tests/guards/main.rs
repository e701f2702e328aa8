//! What keeps one VM from another. Each denial is paired with something that is allowed,
//! and afterwards the other VMs must still work. `docs/reference/threat-model.md` lists the guards.

#[macro_use]
mod harness;

mod devices;
mod efi;
mod hostile_optee;
mod hostile_tee;
mod isolated;
mod loans;
mod mutations;
mod silicon;
mod stand_in;
mod tpm;
mod vault;
mod verified_boot;

/// A value that a test plants, and looks for afterwards.
const CANARY: u64 = 0x5ec2_e75e_c2e7_5ec2;
