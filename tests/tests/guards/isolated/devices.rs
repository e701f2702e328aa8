//! An isolated VM's PCI device.

use super::{BOTH, SPARE, SYSTEM_RESET, Vm};
use crate::CANARY;
use crate::devices::edu::*;
use lull_abi::isolated::PCI_CONFIGURATION;
use lull_abi::{Function, VmId, layout};
use lull_system_tests::monitor::{Monitor, OWN_RAM};
use lull_system_tests::{assert_contains, wait_until};

const EDU: u64 = layout::DEVICES.start;
const LANDING: u64 = SPARE + 0x1000;

/// The order that starts a transfer of 8 bytes, which the device makes a little later.
fn transfer(source: u64, target: u64, control: u64) -> String {
    let writes = [(SOURCE, source), (TARGET, target), (COUNT, 8), (CONTROL, control)];
    writes.map(|(offset, value)| format!("write32 {:x} {value:x}", EDU + offset)).join("; ")
}

impl Vm {
    fn start_dma(self, linux: &mut Monitor) {
        assert_eq!(self.ask(linux, &format!("hvc {:x}", Function::StartDma as u64)), "0");
    }

    fn finish_transfer(self, linux: &mut Monitor) {
        wait_until("the DMA to end", || self.read32(linux, EDU + CONTROL) & BUSY == 0);
    }

    fn put_canary_in_device(self, linux: &mut Monitor) {
        self.start_dma(linux);
        self.ask(
            linux,
            &format!("write {SPARE:x} {CANARY:x}; {}", transfer(SPARE, DEVICE_BUFFER, BUSY)),
        );
        self.finish_transfer(linux);
    }

    fn have_device_write(self, linux: &mut Monitor, target: u64) {
        self.ask(linux, &transfer(DEVICE_BUFFER, target, BUSY | TO_MEMORY));
        self.finish_transfer(linux);
    }
}

pub fn a_vm_cannot_move_its_bars(linux: &mut Monitor) {
    for vm in BOTH {
        assert_eq!(vm.read32(linux, PCI_CONFIGURATION.start), EDU_IDS);
        assert_eq!(linux.read32(config(0, vm.0)), 0xffff_ffff);
        vm.write32(linux, PCI_CONFIGURATION.start + BAR, LINUX_BAR);
        assert_eq!(linux.read32(LINUX_BAR), 0xffff_ffff);
        assert_eq!(vm.read32(linux, EDU), EDU_VERSION);
    }
}

pub fn a_vms_device_reaches_only_its_memory(linux: &mut Monitor) {
    for (vm, other) in BOTH.into_iter().zip(BOTH.into_iter().rev()) {
        vm.put_canary_in_device(linux);
        vm.have_device_write(linux, LANDING);
        assert_eq!(linux.peek(vm.physical(linux, LANDING)), CANARY);

        let window =
            (layout::window_from(VmId::LINUX) + 0x2000, linux.window(0, vm.0).start + 0x2000);
        let others = [OWN_RAM + 0x1000, other.physical(linux, LANDING + 8)].map(|at| (at, at));
        for (target, physical) in others.into_iter().chain([window]) {
            vm.have_device_write(linux, target);
            assert_eq!(linux.peek(physical), 0);
            assert_contains(&linux.last_log_line(), &format!("DMA write to {target:#x}"));
        }
    }
}

pub fn a_crash_during_dma_leaves_no_late_write(linux: &mut Monitor) {
    for vm in BOTH {
        let landing = vm.physical(linux, LANDING);
        let refusal = format!("pci:{:02x}.0 (1234:11e8): all DMA", vm.0);
        // On a busy host the device can be quicker than the crash, and then this starts again.
        wait_until("a transfer that outlives its VM", || {
            linux.restart(vm.0);
            vm.put_canary_in_device(linux);
            let order = transfer(DEVICE_BUFFER, LANDING, BUSY | TO_MEMORY);
            vm.assert_stops(linux, &format!("{order}; hvc {SYSTEM_RESET:x}"), "reset");
            wait_until("the transfer", || {
                linux.peek(landing) != 0 || linux.last_log_line().contains(&refusal)
            });
            linux.peek(landing) == 0
        });

        linux.restart(vm.0);
        vm.have_device_write(linux, LANDING);
        assert_eq!(linux.peek(landing), 0);
        vm.start_dma(linux);
        vm.have_device_write(linux, LANDING);
        assert_eq!(linux.peek(landing), CANARY);
    }
}
