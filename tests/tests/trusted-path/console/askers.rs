//! Who asks, what they may ask, and what a remote party learns of it.

use super::{APPROVE, CANCEL, answer, finish, has_phrase, start};
use lull_console::canvas::Font;
use lull_console::screen::{ASKER, CARD};
use lull_system_tests::verifier::{NONCE, Verifier};
use lull_system_tests::{Machine, assert_contains};
use sha2::{Digest, Sha256};
use std::path::Path;

/// The nonce of the `asker` guest.
const ASKERS_NONCE: &str = "3820627974657321";

pub fn a_token_says_what_the_user_saw(machine: &mut Machine) {
    let verifier = Verifier::of(machine);
    let text = "Pay £250 to the bicycle shop at the corner of the market square, today.";
    let confirm =
        format!("printf '\\357\\273\\277{text}\\r\\n' | lullctl confirm -t 600 --nonce {NONCE}");
    let picture =
        start(machine, &confirm, "Pay £250 to the bicycle shop at the corner of the market");
    assert!(picture.shows(CARD, Font::TEXT, "square, today.") && has_phrase(&picture));
    assert!(picture.shows(ASKER, Font::BOLD, "Linux"));
    let token = finish(machine, APPROVE).stdout;

    verifier.keep("order.txt", format!("{text}\r\n"));
    assert_contains(&verifier.verify(&token, NONCE, &["--confirmed-file", "order.txt"], 0), text);
    let report = verifier.verify(&token, NONCE, &["--confirmed", "Pay £25"], 1);
    assert_contains(&report, "MISMATCH: another text");
    let report = verifier.verify(&token, NONCE, &["--confirmed", text, "--asker", "bank"], 1);
    assert_contains(&report, "MISMATCH: another asker");

    // Enter alone chooses Cancel.
    start(machine, &confirm, "Pay £250");
    let refused = finish(machine, "\n");
    assert_contains(&refused.error_text(), "the user cancelled the prompt");
    assert!(refused.status == 1 && refused.stdout.is_empty());
}

pub fn tees_and_pals_are_named(machine: &mut Machine, host: &Path) {
    let verifier = Verifier::of(machine);
    let picture = start(machine, "printf 'token Log in?' | lullctl call bank", "Log in?");
    assert!(picture.shows(ASKER, Font::BOLD, "bank"));
    let expected = ["--confirmed", "Log in?", "--asker", "bank"];
    verifier.verify(&finish(machine, APPROVE).stdout, ASKERS_NONCE, &expected, 0);
    let forged =
        machine.run("printf 'forge lull-confirmed-1\\nbank\\nLog in?' | lullctl call bank");
    let report = verifier.verify(&forged.stdout, ASKERS_NONCE, &expected, 1);
    assert_contains(&report, "the token is about `bank`, not `console`");

    let digest = hex::encode(Sha256::digest(std::fs::read(host.join("asker.pal")).unwrap()));
    let ask = |request: &str| format!("printf '{request}' | lullctl load /host/asker.pal");
    assert!(start(machine, &ask("secret Code?"), "Code?").shows(ASKER, Font::BOLD, &digest));
    assert_contains(&finish(machine, &format!("12{CANCEL}")).error_text(), "cancelled");
    let token = answer(machine, &ask("token Go on?"), "Go on?", APPROVE);
    let expected = ["--confirmed", "Go on?", "--asker", &format!("pal:{digest}")];
    verifier.verify(&token, ASKERS_NONCE, &expected, 0);
}

pub fn bad_requests_show_nothing(machine: &mut Machine) {
    for (command, cause) in [
        (
            r"printf '\1\1\74\0\0PIN?' | lullctl call console",
            "only a TEE or a PAL can ask for a secret",
        ),
        (r"printf '\0\1\74\0\0\33[2J' | lullctl call console", "cannot show"),
        ("echo hello | lullctl call console", "use `lullctl console`"),
        ("seq 13 | lullctl confirm", "does not fit on the screen"),
        ("lullctl confirm ' '", "needs some text"),
        ("lullctl confirm yes -o /tmp/token", "`--nonce`"),
        ("printf 'LULLPHR\\1x' >/tmp/phrase; lullctl console load --dir /tmp", "enrol it again"),
    ] {
        assert_contains(&machine.fails(command), cause);
    }
    assert_eq!(machine.ok("lullctl console status"), "a phrase is loaded");
}
