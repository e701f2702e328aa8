//! Sealed data and counters across power-offs, updates, devices and signers, with the stand-in for Linux.

use lull::emulate::qemu::Options;
use lull_system_tests::monitor::Monitor;
use lull_system_tests::{assert_contains, hand_over};
use lull_vault_protocol::Refusal;
use std::path::Path;

/// A system that is running, and the number of its TEE `user`.
struct Release(Monitor, u64);

impl Release {
    /// From security version 2 on, another TEE comes first, so that each has a new number.
    fn boot(folder: &Path, device: &str, signer: &str, version: u64) -> Self {
        let newcomer = if version > 1 { "tee.echo.builtin = 'echo'" } else { "" };
        let manifest = format!(
            "version = 1\n\
             boot.security-version = {version}\n\
             {newcomer}\n\
             tee.user.crate = 'guests/tpm-user'\n\
             tee.vault = {{ builtin = 'vault', callers = ['user'] }}"
        );
        let key = lull::build::signing::named_by_flag(&folder.join(signer)).unwrap();
        hand_over(&folder.join(device), &key.identity());
        let (state, signing_key) = (Some(folder.join(device)), Some(folder.join(signer)));
        let options = Options { state, signing_key, ..Options::default() };
        Self(Monitor::boot_beside(&manifest, &options), 1 + u64::from(version > 1))
    }

    #[track_caller]
    fn call(&mut self, order: &str) -> String {
        self.0.call_with_services(self.1, order).unwrap()
    }

    #[track_caller]
    fn assert_refuses(&mut self, order: &str, refusal: Refusal) {
        let error = self.0.call_with_services(self.1, order).unwrap_err();
        assert_contains(&error, &refusal.to_string());
    }
}

#[test]
fn sealed_data_outlasts_an_update_and_stays_with_its_device_and_signer() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    for signer in ["ours", "theirs"] {
        lull::build::signing::generate(&folder.join(signer)).unwrap();
    }

    let mut first = Release::boot(folder, "phone", "ours", 1);
    let unseal = format!("unseal pin {}", first.call("seal pin 1234"));
    let [old, new] = ["old", "new"].map(|data| {
        let sealed = first.call(&format!("guard-seal {data}"));
        first.call(&format!("guard-commit {sealed}"));
        format!("guard-unseal {sealed}")
    });
    let keys = |release: &mut Release| ["key", "public-key"].map(|order| release.call(order));
    let own_keys = keys(&mut first);
    assert_eq!(first.call("increment"), "1");
    drop(first);

    for (device, signer) in [("phone", "theirs"), ("tablet", "ours")] {
        let mut stranger = Release::boot(folder, device, signer, 1);
        stranger.assert_refuses(&unseal, Refusal::Foreign);
        stranger.assert_refuses(&new, Refusal::Foreign);
        assert_eq!(stranger.call("increment"), "1");
        assert!(keys(&mut stranger).iter().all(|key| !own_keys.contains(key)));
    }

    let mut update = Release::boot(folder, "phone", "ours", 2);
    assert_eq!(update.call(&unseal), "1234");
    update.assert_refuses(&old, Refusal::Stale);
    assert_eq!(update.call(&new), "new");
    assert_eq!(update.call("counter"), "1");
    assert_eq!(keys(&mut update), own_keys);
}
