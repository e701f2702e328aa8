//! A service's secret, bound to the TPM by the guide's commands.

use crate::{apt, long};
use lull::Toolchain;
use lull::emulate::qemu::{Options, debian};
use lull_system_tests::{Machine, fixture, guide};

#[test]
#[ignore = "needs --full"]
fn a_service_gets_its_secret_until_its_pcr_changes() {
    let folder = tempfile::tempdir().unwrap();
    let share = folder.path().join("share");
    debian::offer(&Toolchain::new().unwrap(), &[], &["tpm2-tools".into()], &share).unwrap();
    let linux = &mut Machine::boot(&Options {
        system: Some(fixture("systems/debian-tpm.toml")),
        share: Some(share),
        ..crate::device(&folder.path().join("device"))
    });
    apt(linux, "install /share/debs/*.deb");
    let [commands] = &guide::commands("tpm", "Seal a service's secret")[..] else { panic!() };
    let secret = long(linux, &format!("cd /root; echo swordfish >password\n{commands}"));
    assert_eq!(secret.trim_end(), "swordfish");
    linux.ok("tpm2_pcrextend 7:sha256=$(printf %064d 1)");
    linux.fails("systemd-creds decrypt /etc/credstore.encrypted/password");
}
