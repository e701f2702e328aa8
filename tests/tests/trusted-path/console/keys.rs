//! Keys that sign only when the user agrees.

use super::{APPROVE, CANCEL, answer, await_phrase, await_prompt, finish, has_phrase, start};
use lull_console::canvas::Font;
use lull_console::screen::{ASKER, CARD};
use lull_system_tests::screen::type_keys;
use lull_system_tests::verifier::{NONCE, Verifier, token};
use lull_system_tests::{Machine, assert_contains};

const SIGN: &str = "echo transfer | lullctl key sign card";

pub fn a_confirmed_key_signs_for_ssh(machine: &mut Machine) {
    answer(
        machine,
        "lullctl key create work --confirm >work.pub",
        "Create the key \"work\"?",
        APPROVE,
    );
    let sign = "echo hello >note; ssh-keygen -Y sign -f work.pub -n file note";
    let picture = start(machine, sign, "Sign a file for SSH (namespace file)");
    assert!(picture.shows(ASKER, Font::BOLD, "keystore"));
    assert_ne!(finish(machine, CANCEL).status, 0);
    answer(machine, sign, "Sign a file", APPROVE);
    machine.ok("echo \"me $(cat work.pub)\" >signers");
    machine.ok("ssh-keygen -Y verify -f signers -I me -n file -s note.sig <note");

    let (verifier, token) = (Verifier::of(machine), token(machine, "key attest work"));
    verifier.keep("work.pem", machine.ok("lullctl key public work --format pem"));
    for (approval, status) in [("confirm", 0), ("pin", 1)] {
        verifier.verify(
            &token,
            NONCE,
            &["--data-key", "work.pem", "--key-approval", approval],
            status,
        );
    }
}

pub fn a_pin_opens_its_key(machine: &mut Machine) {
    answer(machine, "lullctl key create card --pin", "Choose a PIN", "2468\n2468\n");
    assert_contains(&machine.fails("lullctl key create card --pin"), "already exists");

    let picture = start(machine, SIGN, "Enter the PIN of the key \"card\"");
    assert!(picture.shows(CARD, Font::TEXT, "transfer"));
    then(machine, "1111\n", "Wrong PIN. Tries left: 4.");
    assert_eq!(finish(machine, "2468\n").stdout.len(), 64);
    assert_eq!(machine.entry("key list", "card")["tries_left"], 5);
}

pub fn a_folder_in_ram_raises_no_counter(machine: &mut Machine) {
    machine.ok("cp -r /var/lib/lull-keys /tmp/keys");
    for command in ["create new --pin", "sign card /init -o /tmp/sig", "delete card", "prune"] {
        let error = machine.fails(&format!("lullctl key {command} --dir /tmp/keys"));
        assert_contains(&error, "/tmp/keys is in RAM");
    }
    machine.ok("lullctl key delete work --dir /tmp/keys");
    assert_eq!(machine.entry("key list", "card")["tries_left"], 5);
}

/// Leaves a copy of each of two keys that are gone.
pub fn delete_one_key_and_lose_another(machine: &mut Machine) {
    for name in ["deleted", "lost"] {
        answer(
            machine,
            &format!("lullctl key create {name} --pin"),
            "Choose a PIN",
            "1357\n1357\n",
        );
    }
    machine.ok("cd /var/lib; cp -r lull-keys backup && rm lull-keys/lost.key && sync");
    assert_eq!(machine.ok("lullctl key prune /var/lib/backup"), "keys revoked: 0");
    machine.ok("lullctl key delete deleted");
    assert_eq!(answer(machine, "lullctl key prune", "How many: 1.", APPROVE), b"keys revoked: 1\n");
}

pub fn no_copy_of_those_keys_works(machine: &mut Machine) {
    assert_eq!(machine.ok("ls /var/lib/lull-keys | xargs"), "card.key work.key");
    for name in ["deleted", "lost"] {
        let sign = format!("lullctl key sign {name} /init -o /tmp/sig --dir /var/lib/backup");
        assert_contains(&machine.fails(&sign), "it has been deleted");
    }
}

/// Leaves one, and a prompt on the screen.
pub fn use_up_tries(machine: &mut Machine) {
    start(machine, SIGN, "Enter the PIN");
    for left in [4, 3, 2, 1] {
        then(machine, "0\n", &format!("Tries left: {left}."));
    }
}

pub fn tries_and_the_phrase_outlast_a_power_cut(machine: &mut Machine) {
    await_phrase(machine);
    assert_contains(&machine.ok("ssh-add -L"), "card");
    assert!(has_phrase(&start(machine, SIGN, "Tries left: 1.")));
    assert_contains(&finish(machine, "0\n").error_text(), "blocked for good");
    assert_contains(&machine.fails(SIGN), "blocked for good");
    assert_contains(&machine.ok("lullctl key list"), "blocked");
    assert_eq!(machine.ok("ssh-add -L | cut -d ' ' -f 3"), "work");
}

/// Types `keys`, and waits for the next prompt.
#[track_caller]
fn then(machine: &mut Machine, keys: &str, text: &str) {
    type_keys(&mut machine.guest, keys);
    await_prompt(machine, text);
}
