//! PCI functions that a TEE borrows.

mod common;

use common::*;
use lull_abi::{MIB, PAGE, Region, VmId};
use lull_boards::QEMU_VIRT;
use lull_bundle::{Assignment, Devices, Role, TeeEntry};
use lull_devices::pci::Function;
use lull_devices::{Error, assign};
use lull_paging::Access;
use lull_plan::Io;

const BORROWER: VmId = VmId::new(1).unwrap();

fn system() -> [TeeEntry<'static>; 3] {
    let [a, b, c] = tees();
    [TeeEntry { role: Role::Borrower, ..a }, b, c]
}

/// The function in slot 4 shares its interrupt with that in slot 8, and its slot with `others`.
fn share(assignments: &[Assignment], others: &[u16]) -> Result<Io, Error> {
    let function = |&id| Function {
        id,
        interrupt: Some(35),
        bars: [4 * MIB, 0, PAGE, 0, 0, 0],
        ..Function::default()
    };
    let functions = [0x20, 0x40].iter().chain(others).map(function).collect();
    assign(
        &machine(&QEMU_VIRT, GIB, functions),
        &system(),
        &Devices { assignments: assignments.into(), watches: Vec::new() },
    )
}

#[test]
fn linux_maps_nothing_of_a_loan_and_keeps_its_interrupt() {
    let io = share(&[assignment("pci:04.0", 1)], &[]).unwrap();
    let [loan] = io.loans[..] else { panic!("{:?}", io.loans) };
    assert_eq!(
        (loan.page, loan.bars),
        (host().config_page(0x20).start, [0x1000_0000, 0, 0x1040_0000, 0, 0, 0])
    );
    assert!(
        io.interrupts_of(BORROWER).is_empty() && io.has_dma(BORROWER) && io.has_dma(VmId::LINUX)
    );

    let memory =
        lull_plan::Machine { ram: lull_devices::usual_ram(&QEMU_VIRT, GIB), ..Default::default() };
    let plan = lull_plan::plan(&memory, &system()).unwrap();
    let (linuxs, own) = (plan.linux_grants(&io), plan.tee_grants(BORROWER, &system()[0], &io));
    for (start, access) in [
        (0x1000_0000, Access::Device),
        (0x1040_0000, Access::Device),
        (loan.page, Access::ReadOnlyDevice),
    ] {
        let page = Region::new(start, PAGE);
        assert!(!linuxs.iter().any(|grant| grant.memory.overlaps(page)), "{page}");
        assert!(
            own.iter().any(|grant| grant.memory.contains(page) && grant.access == access),
            "{page}"
        );
    }
}

#[test]
fn what_cannot_be_lent_is_refused() {
    let loan = assignment("pci:04.0", 1);
    for (assignments, others, expected) in [
        (&[loan][..], &[0x21][..], "shares a slot with `pci:04.1` of `linux`"),
        (&[loan, assignment("pci:08.0", 2)], &[], "shares interrupt 35 with `pci:08.0` of `b`"),
        (&[assignment("rtc", 1)], &[], "`rtc` cannot be borrowed"),
    ] {
        let refusal = share(assignments, others).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
    }
}
