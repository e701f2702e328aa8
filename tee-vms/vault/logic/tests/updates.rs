//! Linux can have older bundles shut out, but never the one that runs.

mod common;

use common::{A, Device, LINUX, SLOTS, boot_info};
use lull_abi::BootInfo;
use lull_attestation::{Rank, Standing, Unverified};
use lull_vault_protocol::{Refusal, Request};

const BOOTED: Rank = Rank { serial: 2, version: 5 };

fn standing(device: &mut Device) -> Standing {
    let token = device.ask(LINUX, Request::Attest { name: "a", nonce: &[0; 8] }).unwrap();
    Unverified::parse(&token).unwrap().standing
}

#[test]
fn only_linux_confirms_and_only_what_has_booted() {
    for flags in [0, BootInfo::TEMPORARY_SECRET] {
        let mut boot = boot_info();
        (boot.release_key, boot.measurements.security_version, boot.flags) = (2, 5, flags);
        let device = &mut Device::new(&boot);
        let confirm = |rank: Rank| Request::Confirm { counter: rank.counter() };
        for (serial, version) in [(2, 6), (3, 5), (2, 4), (0, 5), (0, u64::MAX)] {
            assert_eq!(
                device.ask(LINUX, confirm(Rank { serial, version })),
                Err(Refusal::NotBooted)
            );
        }
        device.load(SLOTS[0], 1);
        for caller in [A, SLOTS[0]] {
            assert_eq!(device.ask(caller, confirm(BOOTED)), Err(Refusal::NotForCaller));
        }
        assert_eq!(standing(device), Standing { release_key: 2, confirmed: Some(Rank::default()) });

        device.ask(LINUX, confirm(BOOTED)).unwrap();
        assert_eq!(standing(device).confirmed, Some(BOOTED));
        device.reboot();
        assert_eq!(device.ask(LINUX, Request::Confirmed).unwrap(), BOOTED.counter().to_le_bytes());
    }
}
