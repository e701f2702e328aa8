//! The root of trust. A boot of Linux is slow, so one serves every area's checks.

mod attestation;
mod flash;
mod keystore;
mod lasting_data;
mod lasting_keys;
mod pals;
mod published_keys;
mod sharing;
mod ssh_agent;
mod storage_in_ram;
mod vault;

use lull::emulate::qemu::Options;
use lull_system_tests::{Machine, fixture, scenarios, system};

#[test]
fn the_root_of_trust_serves_linux_tees_and_pals() {
    let state = tempfile::tempdir().unwrap();
    let host = pals::files();
    let (state, add) = (Some(state.path().into()), vec![host.path().into(), fixture("scripts")]);
    let machine = &mut Machine::boot(&Options { state, add, ..system("trust") });
    scenarios!(machine, [
        vault::check_vault,
        attestation::check_attestation,
        lull_system_tests::cipher::check,
        keystore::check_keystore
            => ssh_agent::check_agent
            => pals::check_pals(host.path())
            => sharing::check_sharing,
    ]);
    assert_eq!(machine.ok("dmesg | grep -E 'WARNING:|BUG:|Oops' || true"), "");
}
