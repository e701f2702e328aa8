//! However a prompt ends, Linux gets its devices back, and none of the keys that were meant for it.

use super::spying::{await_linuxs_picture, type_ordinarily};
use super::{APPROVE, CANCEL, await_phrase, finish, has_phrase, start};
use lull::build::program;
use lull_console::canvas::Font;
use lull_console::screen::BANNER;
use lull_system_tests::debugger::Debugger;
use lull_system_tests::screen::{Picture, type_keys};
use lull_system_tests::{Machine, assert_contains, wait_until};

type Stop = fn(&mut Machine);

const ASK: &str = "printf 'secret Password?' | lullctl call bank";
const KILL_CALLER: &str =
    "for id in $(pidof lullctl); do ! grep -q bank /proc/$id/cmdline || kill $id; done";

pub fn a_prompt_ends_with_its_time_its_caller_or_its_console(machine: &mut Machine) {
    assert_contains(&machine.fails("lullctl confirm Late? -t 1"), "nobody answered");
    await_linuxs_picture(machine);

    let stops: [(Stop, &str); 3] = [
        (|machine| _ = machine.ok(KILL_CALLER), ""),
        (|machine| _ = machine.ok("lullctl restart console"), "restarted"),
        (crash, "`console` has faulted"),
    ];
    for (stop, message) in stops {
        assert!(has_phrase(&start(machine, ASK, "Password?")));
        type_keys(&mut machine.guest, "abc");
        stop(machine);
        type_on(machine);
        let outcome = finish(machine, "");
        assert!(outcome.status != 0 && outcome.stdout.is_empty());
        assert_contains(&outcome.error_text(), message);
        await_linuxs_picture(machine);
        await_phrase(machine);
        type_ordinarily(machine);
    }
    assert_contains(&machine.ok("lullctl log console"), "undefined instruction");
    assert!(has_phrase(&start(machine, "lullctl confirm Again?", "Again?")));
    assert_eq!(finish(machine, APPROVE).status, 0);
}

/// The user has not noticed. The key logger shows later that Linux got nothing.
fn type_on(machine: &mut Machine) {
    wait_until("the prompt's ending", || {
        type_keys(&mut machine.guest, "d");
        Picture::take(&mut machine.guest).shows(BANNER, Font::LARGE, "Stop typing")
    });
    type_keys(&mut machine.guest, &format!("ef\n{CANCEL}"));
}

/// Puts an undefined instruction in place of each `WFI`, by which the console waits for keys.
fn crash(machine: &mut Machine) {
    const WFI: [u8; 4] = 0xd503_207f_u32.to_le_bytes();
    let bundle = machine.guest.system().bundle.as_ref().unwrap();
    let (_, elf) = bundle.tee_elfs.iter().find(|(name, _)| name == "console").unwrap();
    let image = program::flatten_file(elf).unwrap();
    let words = (bundle.plan.tees[0].memory.start..).step_by(4).zip(image.as_chunks().0);
    let mut debugger = Debugger::attach(&mut machine.guest);
    machine.guest.monitor("stop").unwrap();
    assert!(debugger.send("Qqemu.PhyMemMode:1"));
    for (address, _) in words.filter(|(_, word)| **word == WFI) {
        assert!(debugger.send(&format!("M{address:x},4:00000000")));
    }
    machine.guest.monitor("cont").unwrap();
}
