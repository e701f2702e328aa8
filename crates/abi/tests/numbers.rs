//! The values that built guests depend on, and the page that describes them.

use core::fmt::Debug;
use core::mem::offset_of;
use lull_abi::{
    AbortKind, BootInfo, Event, ExitCause, Function, Kind, State, Status, VmId, layout,
};

const PAGE: &str = include_str!("../../../docs/reference/abi.md");

/// Every variant among `numbers`, so that a new one is noticed without being listed here.
fn variants<N: Copy, T: TryFrom<N> + Debug>(numbers: impl Iterator<Item = N>) -> Vec<(N, String)> {
    numbers
        .filter_map(|number| Some((number, format!("{:?}", T::try_from(number).ok()?))))
        .collect()
}

fn functions() -> Vec<(u32, String)> {
    variants::<_, Function>((0x8600_0000..=0x8600_ffff).chain(0xc600_0000..=0xc600_ffff))
}

fn assert_has_row(row: &str) {
    assert!(
        PAGE.lines().any(|line| line.starts_with(row)),
        "docs/reference/abi.md has no row `{row}`"
    );
}

#[test]
fn the_page_lists_every_function_and_status() {
    for (number, name) in functions() {
        assert_has_row(&format!("| `{name}` | `{number:#x}` |"));
    }
    for (number, name) in variants::<_, Status>(-256..256_i64) {
        assert_has_row(&format!("| `{name}` | {number} |"));
    }
}

#[test]
fn function_numbers_never_change() {
    use Function::*;
    let linux = [Version, Call, Resume, Forward, Restart, Describe, ReadLog, CountExits, Interrupt];
    let linux = linux.into_iter().chain([Run, Notify, Lend, Decline]);
    let tee = [Reply, CallService, WriteLog, Abort, StartDma, Borrow, GiveBack, CallServiceWithin];
    let pinned =
        (0xc600_0000..).zip(linux).chain((0xc600_0100..).zip(tee.into_iter().chain([AskLinux])));
    for (number, function) in pinned.chain([(0x8600_ff01, Uid)]) {
        assert_eq!(function as u32, number);
    }
    assert_eq!(lull_abi::UID, [0x6c6c_756c, 0x4a8e_41d7, 0x93b1_5c02, 0xe7f4_68ad]);
}

#[test]
fn statuses_never_change() {
    use Status::*;
    let outcomes = [Done, Preempted, NeedsService, Unfinished, Idle, Loan, NeedsLinux];
    assert_eq!(outcomes.map(|status| status as i64), [0, 1, 2, 3, 4, 5, 6]);
    let errors = [NotSupported, InvalidArgument, Denied, Busy, Stopped, TooLarge, NothingToDo];
    assert_eq!(errors.map(|status| status as i64), [-1, -2, -3, -4, -5, -6, -7]);
}

#[test]
fn states_causes_and_kinds_never_change() {
    use ExitCause::*;
    let states = [State::Ready, State::Running, State::Faulted, State::Restarting];
    assert_eq!(states.map(|state| state as u64), [0, 1, 2, 3]);
    let causes = [Hvc, Smc, Interrupt, Abort, Register, Other];
    assert_eq!(causes.map(|cause| cause as u64), [0, 1, 2, 3, 4, 5]);
    assert_eq!(variants::<_, ExitCause>(0..256_u64).len(), ExitCause::COUNT);
    assert_eq!([Kind::Native, Kind::Optee, Kind::Linux].map(|kind| kind as u32), [1, 2, 3]);
    assert_eq!([AbortKind::Panic as u64, AbortKind::Exception as u64], [0, 1]);
}

#[test]
fn a_tees_address_space_never_changes() {
    let last = VmId::new(32).unwrap();
    assert_eq!([layout::BOOT_INFO, layout::MEMORY], [0x00e0_0000, 0x0100_0000]);
    assert_eq!([layout::WINDOW_SIZE, layout::REPLY_OFFSET], [0x20_0000, 0x10_0000]);
    assert_eq!([VmId::LINUX, last].map(layout::window_from), [0x3000_0000, 0x3400_0000]);
    assert_eq!([VmId::LINUX, last].map(layout::window_to), [0x3800_0000, 0x3c00_0000]);
    assert_eq!([layout::DEVICES.start, layout::DEVICES.end()], [0x2200_0000, 0x3000_0000]);
    const { assert!(layout::MEMORY + layout::MAX_MEMORY <= layout::DEVICES.start) };
}

#[test]
fn boot_info_keeps_its_documented_layout() {
    for (field, offset, pinned) in [
        ("version", offset_of!(BootInfo, version), 0),
        ("flags", offset_of!(BootInfo, flags), 4),
        ("id", offset_of!(BootInfo, id), 8),
        ("memory_size", offset_of!(BootInfo, memory_size), 16),
        ("shared_memory", offset_of!(BootInfo, shared_memory), 24),
        ("callers", offset_of!(BootInfo, callers), 40),
        ("services", offset_of!(BootInfo, services), 48),
        ("key", offset_of!(BootInfo, key), 56),
        ("seed", offset_of!(BootInfo, seed), 88),
        ("names", offset_of!(BootInfo, names), 120),
        ("dma_memory", offset_of!(BootInfo, dma_memory), 1176),
        ("devices", offset_of!(BootInfo, devices), 1192),
        ("vault", offset_of!(BootInfo, vault), 2152),
        ("pal_slots", offset_of!(BootInfo, pal_slots), 2160),
        ("vault_link", offset_of!(BootInfo, vault_link), 2168),
        ("measurements", offset_of!(BootInfo, measurements), 2200),
        ("optees", offset_of!(BootInfo, optees), 3360),
        ("linux_vms", offset_of!(BootInfo, linux_vms), 3368),
        ("configurations", offset_of!(BootInfo, configurations), 3376),
        ("instructions", offset_of!(BootInfo, instructions), 3440),
        ("release_key", offset_of!(BootInfo, release_key), 3448),
    ] {
        assert_eq!(offset, pinned, "{field}");
        assert_has_row(&format!("| `{field}` | {offset} |"));
    }
    assert_eq!((BootInfo::VERSION, size_of::<BootInfo>()), (1, 3456));
    assert_eq!(
        [
            BootInfo::DEVELOPMENT_KEY,
            BootInfo::WEAK_SEED,
            BootInfo::UNCONFINED_DMA,
            BootInfo::DEVELOPMENT_SIGNER,
            BootInfo::NO_COUNTERS,
            BootInfo::PUBLISHED_TA_KEY,
            BootInfo::READABLE_SECRET,
            BootInfo::TEMPORARY_SECRET,
            BootInfo::UNREVIEWED_MACHINE,
        ],
        [1, 2, 4, 8, 16, 32, 64, 128, 256]
    );
}

#[test]
fn events_never_change_and_never_pass_for_calls() {
    let write = Event::Write { device: 7, offset: 0x400, size: 4, value: u64::MAX };
    for (event, registers) in
        [(Event::Interrupt(36), [0x100, 36, 0]), (write, [0x101, 0x0704_0000_0400, u64::MAX])]
    {
        assert_eq!((event.encode(), Event::decode(registers)), (registers, Some(event)));
    }
    assert!(VmId::all().all(|caller| Event::decode([caller.number(), 0, 0]).is_none()));
}
