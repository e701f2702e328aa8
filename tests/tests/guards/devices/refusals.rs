//! Machines on which the loader cannot keep devices apart.

use super::{SYSTEM, with_devices};
use crate::harness::machine;
use lull::emulate::qemu::Guest;
use lull_system_tests::monitor::with_stand_in;
use lull_system_tests::{PATIENCE, assert_contains, wait_until};

#[test]
fn the_loader_refuses_what_it_cannot_confine_and_names_it() {
    const OWN: &str = "edu,addr=3";
    const PORT: &str = "pcie-root-port,id=bridge,addr=4,chassis=1";
    let cases: [(&[&str], &str); 5] = [
        (
            &[OWN, "virtio-rng-pci,addr=5,iommu_platform=off"],
            "device `pci:05.0` would bypass the SMMU",
        ),
        (
            &[OWN, PORT, "virtio-rng-pci,bus=bridge,iommu_platform=off"],
            "device `pci:01:00.0` would bypass the SMMU",
        ),
        (
            &[OWN, "virtio-rng-pci,addr=5,iommu_platform=off,disable-legacy=off"],
            "device `pci:05.0` would bypass the SMMU",
        ),
        (
            &[OWN, "edu,addr=7"],
            "`pci:03.0` of `driver` shares interrupt 38 with `pci:07.0` of `linux`",
        ),
        (&[], "the machine has no device `pci:03.0`"),
    ];
    let (options, _folder) = with_stand_in(SYSTEM, &machine(3, None));
    for (devices, reason) in cases {
        let mut guest = Guest::start(&with_devices(options.clone(), devices)).unwrap();
        lull_system_tests::scenarios::announce(
            "the_loader_refuses_what_it_cannot_confine_and_names_it",
        );
        // The stand-in's first word would show at once that the boot went on.
        wait_until("the boot to end", || {
            let console = guest.console();
            assert!(!console.contains("ready\n"), "{devices:?} booted");
            console.contains("boot failed")
        });
        guest.wait_for_exit(PATIENCE).unwrap();
        assert_contains(&guest.console(), reason);
    }
}
