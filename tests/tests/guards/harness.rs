//! The machines that the guards run on.

use lull::build::firmware::Firmware;
use lull::emulate::qemu::Options;
use std::env;
use std::time::Duration;

/// QEMU ends after `LULL_GUARD_SECONDS`, which `cargo xtask test mutations` sets.
pub fn machine(gic: u8, firmware: Option<Firmware>) -> Options {
    let limit = env::var("LULL_GUARD_SECONDS").ok().map(|seconds| seconds.parse().unwrap());
    Options {
        gic: Some(gic),
        firmware,
        timeout: limit.map(Duration::from_secs),
        ..Options::default()
    }
}

/// The same through `lull.efi`, EDK2 and GRUB.
pub fn under_grub(gic: u8) -> Options {
    Options { efi: true, ..machine(gic, None) }
}

/// A test that calls `attack` for each GIC: with and without TF-A, and under GRUB. Attributes go on
/// two of the first four, so that the others still cover both GICs and TF-A.
macro_rules! on_each_machine {
    ($attack:path $(, #[$repeat:meta])?) => {
        #[test]
        fn on_gic_v3() {
            $attack($crate::harness::machine(3, None));
        }

        #[test]
        $(#[$repeat])?
        fn on_gic_v2() {
            $attack($crate::harness::machine(2, None));
        }

        #[test]
        $(#[$repeat])?
        fn under_tf_a_on_gic_v3() {
            $attack($crate::harness::machine(3, Some(lull::build::firmware::Firmware::TfA)));
        }

        #[test]
        fn under_tf_a_on_gic_v2() {
            $attack($crate::harness::machine(2, Some(lull::build::firmware::Firmware::TfA)));
        }

        #[test]
        #[ignore = "needs --full"]
        fn under_grub_on_gic_v3() {
            $attack($crate::harness::under_grub(3));
        }

        #[test]
        #[ignore = "needs --full"]
        fn under_grub_on_gic_v2() {
            $attack($crate::harness::under_grub(2));
        }
    };
}
