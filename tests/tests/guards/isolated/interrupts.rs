//! An isolated VM's GIC, and the physical interrupts behind it.

use super::{BOTH, DEDICATED, SHARED, Vm};
use lull_abi::isolated::{
    DOORBELL_INTERRUPT, FIRST_DEVICE_INTERRUPT, GIC_CPU_INTERFACE, GIC_DISTRIBUTOR, TIMER_INTERRUPT,
};
use lull_abi::{Function, Status, layout};
use lull_boards::QEMU_VIRT;
use lull_system_tests::monitor::Monitor;
use lull_system_tests::wait_until;

const PHYSICAL_DISTRIBUTOR: u64 = 0x0800_0000;
const GROUPS: u64 = 0x080;
const SET_ENABLE: u64 = 0x100;
const CLEAR_ENABLE: u64 = 0x180;
const SET_PENDING: u64 = 0x200;
const CLEAR_PENDING: u64 = 0x280;
const TARGETS: u64 = 0x800;
const ACKNOWLEDGE: u64 = GIC_CPU_INTERFACE.start + 0x0c;
const END: u64 = GIC_CPU_INTERFACE.start + 0x10;
const SPURIOUS: u64 = 1023;

const EDU_RAISE: u64 = layout::DEVICES.start + 0x60;
const EDU_LOWER: u64 = layout::DEVICES.start + 0x64;

/// The word that holds `interrupt` in a bank of registers, and its bit there.
fn place(bank: u64, interrupt: u32) -> (u64, u64) {
    (bank + u64::from(interrupt / 32 * 4), 1 << (interrupt % 32))
}

fn is_set_physically(linux: &mut Monitor, bank: u64, interrupt: u32) -> bool {
    let (word, bit) = place(PHYSICAL_DISTRIBUTOR + bank, interrupt);
    linux.read32(word) & bit != 0
}

impl Vm {
    /// The interrupt of its `edu`, which is in the slot of the VM's own number.
    fn physical_line(self) -> u32 {
        35 + self.0 as u32
    }

    fn set(self, linux: &mut Monitor, bank: u64, interrupt: u32) {
        let (word, bit) = place(GIC_DISTRIBUTOR.start + bank, interrupt);
        self.write32(linux, word, bit);
    }

    #[track_caller]
    fn take(self, linux: &mut Monitor, interrupt: u32) {
        let mut taken = SPURIOUS;
        wait_until("an interrupt", || {
            taken = self.read32(linux, ACKNOWLEDGE);
            taken != SPURIOUS
        });
        assert_eq!(taken, u64::from(interrupt));
    }

    /// Has its device interrupt it, and leaves that interrupt active.
    fn take_device_interrupt(self, linux: &mut Monitor) {
        if linux.options.gic == Some(3) {
            // As Linux does when it boots.
            linux.write32(PHYSICAL_DISTRIBUTOR + GROUPS + 4, u32::MAX.into());
        }
        self.set(linux, SET_ENABLE, FIRST_DEVICE_INTERRUPT);
        assert!(is_set_physically(linux, SET_ENABLE, self.physical_line()));
        assert_eq!(self.read32(linux, ACKNOWLEDGE), SPURIOUS);
        self.write32(linux, EDU_RAISE, 1);
        self.take(linux, FIRST_DEVICE_INTERRUPT);
        assert!(!is_set_physically(linux, SET_ENABLE, self.physical_line()));
    }
}

pub fn an_interrupt_disabled_while_active_comes_again(linux: &mut Monitor) {
    for vm in BOTH {
        vm.take_device_interrupt(linux);
        vm.set(linux, CLEAR_ENABLE, FIRST_DEVICE_INTERRUPT);
        vm.write32(linux, END, FIRST_DEVICE_INTERRUPT.into());
        assert_eq!(vm.read32(linux, ACKNOWLEDGE), SPURIOUS);
        vm.set(linux, SET_ENABLE, FIRST_DEVICE_INTERRUPT);
        vm.take(linux, FIRST_DEVICE_INTERRUPT);
        vm.write32(linux, EDU_LOWER, 1);
    }
    // Linux passes on only a VM's own, and a VM's GIC masks and unmasks no other.
    let (own, foreign) = (SHARED.physical_line(), DEDICATED.physical_line());
    SHARED.write32(linux, END, FIRST_DEVICE_INTERRUPT.into());
    SHARED.write32(linux, GIC_DISTRIBUTOR.start + SET_ENABLE + 4, u32::MAX.into());
    assert_eq!(linux.read32(PHYSICAL_DISTRIBUTOR + SET_ENABLE + 4), 1 << (own % 32));
    assert_eq!(SHARED.status(linux, Function::Interrupt, foreign.into()), Status::Denied);
    assert_eq!(SHARED.read32(linux, ACKNOWLEDGE), SPURIOUS);
    assert_eq!(SHARED.status(linux, Function::Interrupt, own.into()), Status::Done);
    assert!(!is_set_physically(linux, SET_ENABLE, own));
    SHARED.take(linux, FIRST_DEVICE_INTERRUPT);
}

pub fn a_restart_forgets_interrupts(linux: &mut Monitor) {
    for vm in BOTH {
        vm.take_device_interrupt(linux);
        vm.write32(linux, EDU_LOWER, 1);
        vm.set(linux, SET_ENABLE, DOORBELL_INTERRUPT);
        vm.status(linux, Function::Notify, 0);
        linux.restart(vm.0);
        for bank in [SET_ENABLE, SET_PENDING] {
            assert_eq!(vm.read32(linux, GIC_DISTRIBUTOR.start + bank + 4), 0);
        }
        vm.take_device_interrupt(linux);
        vm.write32(linux, EDU_LOWER, 1);
        vm.write32(linux, END, FIRST_DEVICE_INTERRUPT.into());
        assert!(is_set_physically(linux, SET_ENABLE, vm.physical_line()));
        linux.restart(vm.0);
        assert!(!is_set_physically(linux, SET_ENABLE, vm.physical_line()));
    }
}

pub fn doorbells_and_timers_wake_a_vm(linux: &mut Monitor) {
    for (vm, doorbell) in BOTH.into_iter().zip(QEMU_VIRT.first_doorbell..) {
        // As Linux does when it boots. QEMU's GICv2 keeps no interrupt that has no target.
        linux.write32(PHYSICAL_DISTRIBUTOR + TARGETS + u64::from(doorbell & !3), 0x0101_0101);
        let (word, bit) = place(PHYSICAL_DISTRIBUTOR + CLEAR_PENDING, doorbell);
        linux.write32(word, bit);
        assert!(!is_set_physically(linux, SET_PENDING, doorbell));
        assert_eq!(vm.ask(linux, &format!("hvc {:x}", Function::Notify as u64)), "0");
        assert!(is_set_physically(linux, SET_PENDING, doorbell));

        vm.set(linux, SET_ENABLE, DOORBELL_INTERRUPT);
        vm.ask(linux, "sleep");
        let run = format!("hvc {:x} {:x}", Function::Run as u64, vm.0);
        wait_until("the VM to idle", || linux.ask(&run).starts_with("4 0xffffffffffffffff"));
        assert_eq!(vm.status(linux, Function::Notify, 0), Status::Done);
        vm.take(linux, DOORBELL_INTERRUPT);
        vm.write32(linux, END, DOORBELL_INTERRUPT.into());

        vm.set(linux, SET_ENABLE, TIMER_INTERRUPT);
        vm.ask(linux, "timer 100000 1; sleep");
        vm.take(linux, TIMER_INTERRUPT);
    }
}
