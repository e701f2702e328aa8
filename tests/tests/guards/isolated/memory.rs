//! What an isolated VM can reach, and what is left of it afterwards.

use super::{BOTH, DEDICATED, SHARED, SPARE, SYSTEM_RESET, Vm};
use crate::CANARY;
use lull_abi::isolated::{CONSOLE, GIC_DISTRIBUTOR, TREE};
use lull_abi::{VmId, layout};
use lull_system_tests::monitor::{Monitor, OWN_RAM, READ_ABORT, RET, WRITE_ABORT};
use lull_system_tests::{assert_contains, wait_until};

fn plant_canary(linux: &mut Monitor, vm: Vm) -> u64 {
    vm.ask(linux, &format!("write {SPARE:x} {CANARY:x}"));
    let address = vm.physical(linux, SPARE);
    assert_eq!(linux.peek(address), CANARY);
    address
}

pub fn a_vm_and_linux_reach_only_their_own_memory(linux: &mut Monitor) {
    const PHYSICAL_GIC: u64 = 0x0800_0000;
    let window = layout::window_from(VmId::LINUX) + 0x1000;
    for (vm, other) in [(SHARED, DEDICATED), (DEDICATED, SHARED)] {
        let secret = plant_canary(linux, other);
        linux.assert_aborts("read", secret, READ_ABORT);
        linux.assert_aborts("write", linux.plan().tees[vm.0 as usize - 1].image.start, WRITE_ABORT);

        let end = layout::MEMORY + linux.memory(vm.0).size;
        for address in [secret, OWN_RAM, linux.window(0, other.0).start, PHYSICAL_GIC, end] {
            vm.assert_stops(
                linux,
                &format!("write {address:x} 1"),
                &format!("physical {address:#x}"),
            );
            linux.restart(vm.0);
        }
        assert_eq!(linux.peek(secret), CANARY);

        vm.assert_stops(linux, &format!("write32 {window:x} {RET:x}; execute {window:x}"), "fetch");
        linux.restart(vm.0);
        // The emulated devices take only what the hardware describes.
        for order in ["write-pair", "execute"] {
            vm.assert_stops(linux, &format!("{order} {:x}", GIC_DISTRIBUTOR.start), "forbidden");
            linux.restart(vm.0);
        }
        vm.ask(linux, &format!("write8 {0:x} 6f; write {0:x} 6b", CONSOLE.start));
        assert_contains(&linux.ask(&format!("log {:x}", vm.0)), "\nok");
    }
}

pub fn a_restart_scrubs_a_vm_and_changes_its_seeds(linux: &mut Monitor) {
    for vm in BOTH {
        let tree = vm.physical(linux, TREE.start);
        let dump =
            |linux: &mut Monitor| linux.guest.monitor(&format!("xp /512wx {tree:#x}")).unwrap();
        let (canary, before) = (plant_canary(linux, vm), dump(linux));
        linux.restart(vm.0);
        assert_eq!(linux.peek(canary), 0);
        let after = dump(linux);
        let changed = before.split(' ').zip(after.split(' ')).filter(|(old, new)| old != new);
        assert_eq!(changed.count(), 4, "two words of each seed, and nothing else");
    }
}

pub fn a_reset_scrubs_running_vms(linux: &mut Monitor) {
    let canaries = BOTH.map(|vm| plant_canary(linux, vm));
    assert_eq!(DEDICATED.ask(linux, &format!("start 1 {SPARE:x}")), "0");
    let actions = serde_json::json!({ "reboot": "shutdown", "shutdown": "pause" });
    linux.guest.qmp("set-action", actions).unwrap();
    linux.guest.type_text(format!("last smc {SYSTEM_RESET:x}\n")).unwrap();
    wait_until("the machine to stop", || {
        linux.guest.monitor("info status").unwrap().contains("shutdown")
    });
    assert_eq!(canaries.map(|canary| linux.peek(canary)), [0; 2]);
}
