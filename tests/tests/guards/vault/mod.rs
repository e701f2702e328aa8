//! The vault, with the stand-in for Linux.

mod checks;

use checks::Linux;
use lull_abi::layout::REPLY_OFFSET;
use lull_system_tests::monitor::Monitor;

const SYSTEM: &str = include_str!("../../../systems/vault.toml");
const VAULT: u64 = 1;
const USER: u64 = 2;

fn number_of(tee: &str) -> u64 {
    1 + ["vault", "user", "other"].iter().position(|name| *name == tee).unwrap() as u64
}

impl Linux for Monitor {
    fn order(&mut self, tee: &str, order: &str) -> Result<String, String> {
        self.call_with_services(number_of(tee), order)
    }

    fn restart_tee(&mut self, tee: &str) {
        self.restart(number_of(tee));
    }
}

#[test]
fn on_gic_v3() {
    let linux = &mut Monitor::boot_beside(SYSTEM, &crate::harness::machine(3, None));
    lull_system_tests::scenarios!(
        linux,
        [
            checks::only_its_sealer_unseals_data,
            checks::no_bit_of_sealed_data_can_change,
            checks::sealed_data_needs_its_pcrs,
            checks::restarting_the_vault_resets_no_pcr,
            checks::a_tee_cannot_register_as_a_pal,
            checks::guarded_data_cannot_be_rolled_back,
            no_secret_stays_in_the_vaults_window,
        ],
        |linux: &mut Monitor| linux.granted("other", "random 1")
    );
}

fn no_secret_stays_in_the_vaults_window(linux: &mut Monitor) {
    let window = linux.window(USER, VAULT).start;
    let secret = "s".repeat(32);
    // Both places lie well inside the secret.
    let sealed = linux.granted("user", &format!("seal a {secret}"));
    assert_eq!(linux.peek(window + 32), 0);
    assert_eq!(linux.granted("user", &format!("unseal a {sealed}")), secret);
    assert_eq!(linux.peek(window + REPLY_OFFSET + 8), 0);

    // The control: the reply to a plain `lull_sdk::call` stays.
    linux.granted("user", "raw 0101");
    assert_ne!(linux.peek(window + REPLY_OFFSET + 8), 0);
}
