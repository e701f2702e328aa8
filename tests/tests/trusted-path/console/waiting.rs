//! What goes on while a prompt is open.

use super::spying::await_linuxs_picture;
use super::{APPROVE, CANCEL, await_phrase, await_prompt, finish, start};
use lull_system_tests::screen::type_keys;
use lull_system_tests::{Machine, assert_contains, wait_until};

const SIGN_PLAIN: &str = "lullctl key sign plain /init -o /tmp/signature";

/// Needs the key `work`.
pub fn a_prompt_holds_up_only_other_prompts(machine: &mut Machine) {
    machine.ok("lullctl key create plain");
    start(machine, "echo First | lullctl key sign work", "First");
    machine.ok(SIGN_PLAIN);
    assert_contains(&machine.fails("lullctl confirm Late? -t 1"), "stayed busy");
    for asker in ["call bank", "load /host/asker.pal"] {
        assert_contains(
            &machine.fails(&format!("printf 'hurry Late?' | lullctl {asker}")),
            "in time",
        );
    }
    assert_eq!(finish(machine, APPROVE).stdout.len(), 64);

    // A PAL that asks again and again leaves room for a key that waits behind it.
    let nag = "yes 'secret Nagging' | lullctl load --lines /host/asker.pal";
    start(machine, nag, "Nagging");
    let calls = machine.entry("list", "keystore")["calls"].clone();
    machine.ok("echo Second | lullctl key sign work -o /tmp/second >/dev/null 2>&1 &");
    wait_until("the request", || machine.entry("list", "keystore")["calls"] != calls);
    machine.ok(SIGN_PLAIN);
    get_past_nagging(machine, |machine| super::shows(machine, "Second"));
    type_keys(&mut machine.guest, APPROVE);
    get_past_nagging(machine, |machine| machine.run("[ -s /tmp/second ]").status == 0);

    await_prompt(machine, "Nagging");
    machine.ok(&format!("lullctl pal evict pal-0 && {SIGN_PLAIN} && lullctl key delete plain"));
    assert_contains(&finish(machine, "").error_text(), "evicted");
    await_linuxs_picture(machine);
    await_phrase(machine);
}

fn get_past_nagging(machine: &mut Machine, is_done: impl Fn(&mut Machine) -> bool) {
    wait_until("the key's turn", || {
        let has_ended = is_done(machine);
        if !has_ended && super::shows(machine, "Nagging") {
            type_keys(&mut machine.guest, CANCEL);
        }
        has_ended
    });
}

pub fn a_prompt_ends_when_linux_suspends(machine: &mut Machine) {
    start(machine, "printf 'secret Awake?' | lullctl load /host/asker.pal", "Awake?");
    machine.ok("sh /host/suspend.sh");
    assert_contains(&finish(machine, "").error_text(), "restarted");
}
