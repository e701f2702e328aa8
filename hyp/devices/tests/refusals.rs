//! What cannot be kept apart is refused by name.

mod common;

use common::*;
use lull_boards::{Board, QEMU_VIRT, RPI4};
use lull_bundle::{Assignment, Devices, Watch};
use lull_devices::assign;
use lull_devices::pci::{Function, name as pci_name, parse_name};

fn refusal(
    board: &Board,
    functions: &[Function],
    assignments: &[Assignment],
    watches: &[Watch],
) -> String {
    let devices = Devices { assignments: assignments.into(), watches: watches.into() };
    let result = assign(&machine(board, GIB, functions.into()), &tees(), &devices);
    result.map_or_else(|error| error.to_string(), |_| "accepted".into())
}

fn endpoint(id: u16, interrupt: u32) -> Function {
    Function { id, interrupt: Some(interrupt), ..Function::default() }
}

#[test]
fn devices_of_a_board() {
    let uarts = ["uart0", "uart2", "uart3", "uart4", "uart5"].map(|uart| assignment(uart, 1));
    for (assignments, expected) in [
        (&uarts[..], "accepted"),
        (&uarts[..4], "`uart0` of `a` shares a page with `uart5` of `linux`"),
        (
            &[assignment("sdio", 1), assignment("emmc2", 2)],
            "`sdio` of `a` shares interrupt 158 with `emmc2` of `b`",
        ),
        (&[assignment("gpio", 1), assignment("gpio", 2)], "`gpio` is assigned to both `a` and `b`"),
        (&[assignment("rtc", 1)], "the machine has no device `rtc`"),
    ] {
        assert_eq!(refusal(&RPI4, &[], assignments, &[]), expected);
    }
}

#[test]
fn pci_devices() {
    let own = endpoint(0x18, 38);
    let with_bar =
        |function: &Function, size| Function { bars: [size, 0, 0, 0, 0, 0], ..function.clone() };
    for (functions, expected) in [
        (vec![own.clone(), endpoint(0x20, 35)], "accepted"),
        (
            vec![own.clone(), endpoint(0x100, 38)],
            "shares interrupt 38 with `pci:01:00.0` of `linux`",
        ),
        (vec![own.clone(), endpoint(0x19, 35)], "shares a slot with `pci:03.1` of `linux`"),
        (vec![Function { is_bridge: true, ..own.clone() }], "`pci:03.0` is a bridge"),
        (vec![with_bar(&own, 1 << 28)], "`pci:03.0` of `a` is one too many"),
        (vec![with_bar(&own, 1 << 63)], "`pci:03.0` does not fit"),
        (
            vec![own.clone(), with_bar(&endpoint(0x20, 35), 1 << 29)],
            "`pci:04.0` has a BAR of over 256 MiB",
        ),
        (vec![Function { bypasses_smmu: true, ..own.clone() }], "`pci:03.0` would bypass the SMMU"),
    ] {
        let refusal = refusal(&QEMU_VIRT, &functions, &[assignment("pci:03.0", 1)], &[]);
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn watches() {
    let watch = |device, offset, watcher| Watch {
        device: name(device),
        offset,
        size: 8,
        allowed_bits: 1,
        other_bits: 0,
        watcher: std::num::NonZeroU32::new(watcher),
    };
    for (watches, expected) in [
        (vec![watch("gpio", 0xff8, 1), watch("gpio", 0, 1), watch("uart1", 0, 2)], "accepted"),
        (
            vec![watch("gpio", 0xffc, 0)],
            "the watch at 0xffc reaches past the 0x1000 bytes of `gpio`",
        ),
        (
            vec![watch("gpio", 0, 1), watch("gpio", 8, 2)],
            "the page of `gpio` is reported to both `a` and `b`",
        ),
        (vec![watch("rtc", 0, 0)], "`rtc` of `c` cannot be watched, since Linux does not own it"),
    ] {
        assert_eq!(refusal(&QEMU_VIRT, &[], &[assignment("rtc", 3)], &watches), expected);
    }
}

#[test]
fn a_function_has_one_name_however_it_is_spelled() {
    for text in ["pci:0000:00:1a.0", "pci:00:1a.0", "pci:1a.0", "pci:1a"] {
        assert_eq!(parse_name(text).map(pci_name), Some(name("pci:1a.0")));
    }
    for text in ["pci:", "pci:20.0", "pci:1.8", "pci:01:00.0", "pci:+1", "pci:0:0:0:1", "rtc"] {
        assert_eq!(parse_name(text), None, "{text}");
    }
}
