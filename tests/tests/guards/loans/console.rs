//! The console's display and keyboard, during a prompt and after one.

use super::{ABSENT, CONSOLE, call, lend, run, start};
use crate::devices::edu::{BAR, COMMAND, MEMORY_AND_DMA, config, first_tee_bar};
use lull_abi::{Function, Status, layout};
use lull_console::screen::{BANNER, CONTROLS};
use lull_console_protocol::Refusal;
use lull_system_tests::monitor::{Monitor, OWN_RAM, READ_ABORT, WRITE_ABORT};
use lull_system_tests::screen::{Picture, set_key, type_keys};
use lull_system_tests::{assert_contains, wait_until};

const DISPLAY: u64 = config(0, 4);
pub const KEYBOARD: u64 = config(0, 5);
/// Where Linux puts the picture and the keyboard's registers.
const PICTURE: u64 = 0x3400_0000;
const VIRTIO: u64 = 0x3500_0000;
/// Where the picture is during a loan: after `edu`'s BAR, and aligned to its size.
fn lent_picture(linux: &Monitor) -> u64 {
    first_tee_bar(linux) + 0x40_0000
}

/// That of INTA in slot 5.
const INTERRUPT: u64 = 36;
const SET_PENDING: u64 = 0x0800_0204;
const CLEAR_PENDING: u64 = 0x0800_0284;
const LINE: u64 = 1 << (INTERRUPT % 32);

/// Has the console ask for approval, with ten minutes to answer.
pub fn show_prompt(linux: &mut Monitor) -> Picture {
    linux.write32(DISPLAY + BAR, PICTURE);
    linux.write32(DISPLAY + COMMAND, MEMORY_AND_DMA);
    lend(linux, CONSOLE, b"\0\x01\x58\x02\0?");
    wait_until("the prompt", || {
        take_turns(linux);
        Picture::take(&mut linux.guest).is_ready()
    });
    Picture::take(&mut linux.guest)
}

pub fn take_turns(linux: &mut Monitor) {
    for _ in 0..5 {
        assert_eq!(call(linux, Function::Resume, CONSOLE, 0), Status::Preempted as i64);
    }
}

/// Types `keys`, and returns the start of the reply, which is empty for an approval.
fn finish(linux: &mut Monitor, keys: &str) -> u64 {
    let reply = linux.window(0, CONSOLE).start + layout::REPLY_OFFSET;
    linux.ask(&format!("write {reply:x} 0"));
    type_keys(&mut linux.guest, keys);
    assert_eq!(run(linux, CONSOLE), 0);
    linux.peek(reply)
}

fn cancel(linux: &mut Monitor) {
    assert_eq!(finish(linux, "\n").to_le_bytes(), Refusal::Cancelled.to_string().as_bytes()[..8]);
}

fn assert_scrubbed(linux: &mut Monitor) {
    assert!(
        Picture::take(&mut linux.guest)
            .part(lull_console::screen::SCREEN)
            .iter()
            .all(|&pixel| pixel == 0)
    );
    assert_eq!(linux.read32(PICTURE), 0);
}

pub fn linux_cannot_read_draw_or_move_a_lent_device(linux: &mut Monitor) {
    let before = show_prompt(linux);
    assert_eq!(linux.peek(lent_picture(linux)) as u32, before.part(BANNER)[0]);
    linux.assert_aborts("read", lent_picture(linux), READ_ABORT);
    linux.assert_aborts("write", lent_picture(linux), WRITE_ABORT);
    for function in [DISPLAY, KEYBOARD] {
        linux.assert_denied("write32", function + BAR, PICTURE, "a loan");
        linux.assert_denied("write32", function + COMMAND, 0, "a loan");
        assert_eq!([linux.read32(function), linux.read32(function + COMMAND)], [ABSENT; 2]);
    }
    linux.write32(PICTURE, 0x12_3456);
    assert_eq!(linux.read32(PICTURE), ABSENT);
    assert!(Picture::take(&mut linux.guest).part(BANNER) == before.part(BANNER));

    assert_eq!(finish(linux, "\t\n"), 0);
    assert_scrubbed(linux);
    let memory = linux.memory(CONSOLE);
    let queue = memory.end() - layout::dma_memory(memory.size).size;
    assert_eq!([0, 2048, 3072].map(|offset| linux.peek(queue + offset)), [0; 3]);
    linux.write32(PICTURE, 0x12_3456);
    assert_eq!(linux.read32(PICTURE), 0x12_3456);
    linux.assert_denied("write32", DISPLAY + BAR, lent_picture(linux), "a loan");
}

pub fn linux_cannot_arm_a_capability(linux: &mut Monitor) {
    const MSI_X: u64 = 0x11;
    const ENABLE: u64 = 1 << 31;
    let first = KEYBOARD + (linux.read32(KEYBOARD + 0x34) & 0xff);
    let before = linux.read32(first);
    assert_eq!(before & (ENABLE | 0xff), MSI_X);
    linux.write32(first, before | ENABLE);
    assert_eq!(linux.read32(first), before);
    assert_contains(&linux.ask(&format!("read {first:x}")), "exception");
}

/// Starts the keyboard as a driver would, with interrupts and two buffers.
fn drive_keyboard(linux: &mut Monitor) {
    const ONE_WRITABLE_EVENT: u64 = 2 << 32 | 8;
    let [descriptors, available, used, events] = [0, 1, 2, 3].map(|page| OWN_RAM + (page << 12));
    for (offset, value) in
        [(0, events), (8, ONE_WRITABLE_EVENT), (16, events + 8), (24, ONE_WRITABLE_EVENT)]
    {
        linux.ask(&format!("write {:x} {value:x}", descriptors + offset));
    }
    linux.ask(&format!("write {available:x} {:x}", 1_u64 << 48 | 2 << 16));
    linux.write32(KEYBOARD + BAR + 16, VIRTIO);
    linux.write32(KEYBOARD + COMMAND, MEMORY_AND_DMA);
    for (verb, offset, value) in [
        ("write8", 0x14, 3),
        ("write32", 0x08, 1),
        ("write32", 0x0c, 3),
        ("write8", 0x14, 11),
        ("write32", 0x20, descriptors),
        ("write32", 0x28, available),
        ("write32", 0x30, used),
        ("write16", 0x1c, 1),
        ("write8", 0x14, 15),
    ] {
        linux.ask(&format!("{verb} {:x} {value:x}", VIRTIO + offset));
    }
}

/// Guard 38.
pub fn keys_and_interrupts_have_nothing_to_do_with_each_other(linux: &mut Monitor) {
    const A_GOES_DOWN: u64 = 1 << 32 | 30 << 16 | 1;
    // While the keyboard is Linux's, a key raises its line and lands in Linux's memory.
    drive_keyboard(linux);
    set_key(&mut linux.guest, "a", true);
    assert_eq!(
        [linux.read32(SET_PENDING) & LINE, linux.peek(OWN_RAM + 0x3000)],
        [LINE, A_GOES_DOWN]
    );

    // Linux lends it as it is, still running.
    let before = show_prompt(linux);
    linux.write32(CLEAR_PENDING, LINE);
    for _ in 0..3 {
        linux.write32(SET_PENDING, LINE);
        assert_eq!(call(linux, Function::Interrupt, CONSOLE, INTERRUPT), Status::Denied as i64);
        take_turns(linux);
        linux.write32(CLEAR_PENDING, LINE);
    }
    assert!(Picture::take(&mut linux.guest).part(CONTROLS) == before.part(CONTROLS));

    type_keys(&mut linux.guest, "\t");
    assert_eq!(linux.read32(SET_PENDING) & LINE, 0);
    wait_until("the focus to move", || {
        take_turns(linux);
        Picture::take(&mut linux.guest).part(CONTROLS) != before.part(CONTROLS)
    });
    assert_eq!([linux.read32(SET_PENDING) & LINE, linux.peek(OWN_RAM + 0x3000)], [0, A_GOES_DOWN]);
    type_keys(&mut linux.guest, "\t");
    cancel(linux);
}

pub fn a_restart_or_a_reset_returns_nothing_unscrubbed(linux: &mut Monitor) {
    show_prompt(linux);
    linux.restart(CONSOLE);
    assert_eq!([linux.read32(DISPLAY), linux.read32(PICTURE)], [ABSENT; 2]);
    assert_eq!(run(linux, CONSOLE), 0);
    assert_scrubbed(linux);

    // A display's memory outlasts a reset.
    show_prompt(linux);
    let boots = |linux: &Monitor| linux.guest.console().matches("ready\n").count();
    let before = boots(linux);
    linux.guest.reset().unwrap();
    wait_until("the next boot", || boots(linux) > before);
    assert_ne!(linux.peek(lent_picture(linux)), 0);
    assert_eq!(linux.read32(DISPLAY), ABSENT);
    start(linux);
    linux.write32(DISPLAY + BAR, PICTURE);
    linux.write32(DISPLAY + COMMAND, MEMORY_AND_DMA);
    assert_eq!(linux.read32(PICTURE), 0);
}
