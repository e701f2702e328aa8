//! What a Linux that tries gets of a prompt.

use super::{finish, has_phrase, start};
use lull_console::screen::{BANNER, CARD, CONTROLS, SCREEN};
use lull_system_tests::recorder::{Recorder, press, release};
use lull_system_tests::screen::{Picture, set_key, type_keys};
use lull_system_tests::{Machine, wait_until};
use std::collections::BTreeSet;

const KEYBOARD: &str = "QEMU Virtio Keyboard";
const DISPLAY: &str = "/sys/bus/pci/devices/0000:00:04.0";
/// Fills Linux's screen with a colour that no prompt has. Linux would not show a short last write.
const PAINT: &str =
    r"head -c 1920000 /dev/zero | tr '\0' U >/tmp/grey; dd if=/tmp/grey of=/dev/fb0 bs=2M";
const PAINTED: u32 = 0x55_5555;
const KEY_O: u16 = 24;
const KEY_K: u16 = 37;
const LEFT_ALT: u16 = 56;

/// A key logger and a screen grabber, which run through every prompt without opening anything again.
pub struct Spies(Recorder);

impl Spies {
    pub fn start(machine: &mut Machine) -> Self {
        // The shell on the screen would draw over Linux's picture.
        machine.ok("echo 0 >/sys/class/vtconsole/vtcon1/bind");
        machine.ok(PAINT);
        await_linuxs_picture(machine);
        machine.ok(&format!("/host/grabber {DISPLAY}/resource0 >/tmp/colours 2>&1 &"));
        let spies = Self(Recorder::start(machine, KEYBOARD));
        type_ordinarily(machine);
        spies
    }

    pub fn check(self, machine: &mut Machine) {
        type_ordinarily(machine);
        let caught: BTreeSet<u16> =
            self.0.events(machine).iter().map(|&(_, code, _)| code).collect();
        assert_eq!(caught, [KEY_O, KEY_K, LEFT_ALT].into());
        assert_eq!(self.0.events(machine).last(), Some(&release(KEY_K)));
        // Each pixel of a prompt has a top byte of zero. A read that races with the move of a BAR
        // may return a word that is no pixel at all.
        let seen = machine.ok("sort /tmp/colours | grep -e ^00 -e 55555555 -e ffffffff | xargs");
        // Scrubbed memory, Linux's own picture, and a device that is not there.
        assert_eq!(seen, "00000000 55555555 ffffffff");
    }
}

/// Checks that the keyboard is Linux's, and works.
pub fn type_ordinarily(machine: &mut Machine) {
    let recorder = Recorder::start(machine, KEYBOARD);
    type_keys(&mut machine.guest, "ok");
    recorder.expect(machine, &[press(KEY_O), release(KEY_O), press(KEY_K), release(KEY_K)]);
}

pub fn await_linuxs_picture(machine: &mut Machine) {
    wait_until("Linux's picture", || {
        Picture::take(&mut machine.guest).part(SCREEN) == [PAINTED].repeat(800 * 600)
    });
}

pub fn a_prompt_is_out_of_linuxs_reach(machine: &mut Machine) {
    // A key that is down as the prompt starts must not stay down in Linux.
    let recorder = Recorder::start(machine, KEYBOARD);
    set_key(&mut machine.guest, "alt", true);
    recorder.wait_for(machine, press(LEFT_ALT));
    let before = start(machine, "printf 'secret Password?' | lullctl call bank", "Password?");
    set_key(&mut machine.guest, "alt", false);
    recorder.expect(machine, &[press(LEFT_ALT), release(LEFT_ALT)]);
    assert!(has_phrase(&before));

    assert_eq!(
        machine.ok(&format!("hexdump -n 8 -e '2/4 \"%08x\"' {DISPLAY}/config")),
        "f".repeat(16)
    );
    machine.fails(PAINT);
    machine.ok(&format!("devmem $(head -n 1 {DISPLAY}/resource | cut -d ' ' -f 1) 32 0xff0000"));
    // An input device takes events that a program writes to it.
    for (kind, code, value) in [(1, KEY_O, 1), (1, KEY_O, 0), (0, 0, 0)] {
        let event = format!("\\{kind}\\0\\{code:o}\\0\\{value}\\0\\0\\0");
        machine.ok(&format!("(head -c 16 /dev/zero; printf '{event}') >>/tmp/forged"));
    }
    machine.ok("for device in /dev/input/event*; do cat /tmp/forged >$device; done");
    let after = Picture::take(&mut machine.guest);
    assert!([BANNER, CARD, CONTROLS].into_iter().all(|area| before.part(area) == after.part(area)));

    type_keys(&mut machine.guest, "hunter2");
    wait_until("the dots", || {
        Picture::take(&mut machine.guest).part(CONTROLS) != before.part(CONTROLS)
    });
    assert_eq!(finish(machine, "\n").text(), "hunter2");
    await_linuxs_picture(machine);
}
