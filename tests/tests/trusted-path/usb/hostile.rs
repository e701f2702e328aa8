//! What is refused, and with which words at each end.

use lull::commands::usb::QUESTION;
use lull_system_tests::assert_contains;
use lull_usb_protocol::Error;

use super::password::{CHECK, PROMPT};
use super::rig::Rig;

pub fn check_the_user_can_refuse(rig: &mut Rig) {
    rig.start(CHECK);
    rig.answer("n");
    rig.expect_error("the proxy closed the channel: the user at the proxy refused");
    assert!(!rig.see("Closed: the user at the proxy refused.").contains("is the TEE's"));
}

pub fn check_strangers_are_refused(rig: &mut Rig) {
    rig.start("stranger sector 0");
    rig.expect_error(&format!("the verifier refused: {}", Error::UnknownTee));
    assert!(!rig.see("says: unknown TEE").contains(QUESTION));

    // Nor can Linux make up the verifier's word.
    rig.start_meddled("usb-login sector 0", "to-proxy", "forge");
    rig.expect_error(&format!("the proxy refused the handshake: {}", Error::NotEndorsed));
    assert!(!rig.see("Refused a connection: the verifier has not").contains(QUESTION));
}

/// Linux runs the real proxy itself, under the real one's name.
pub fn check_an_uncertified_proxy_is_refused(rig: &mut Rig) {
    rig.linux.ok("/host/lull-usb-proxy --listen 127.0.0.1:4001 --key /host/own-proxy.pem \
             --certificate /host/own-certificate.pem >/tmp/own-proxy.log 2>&1 & \
         until grep -qs listening /tmp/own-proxy.log; do sleep 0.05; done");
    rig.start(&format!("{CHECK} --proxy localhost:4001"));
    rig.expect_error(&format!("the TEE refused the handshake: {}", Error::UncertifiedProxy));
}

/// Each strikes while the TEE waits for the password.
pub fn check_meddling(rig: &mut Rig, direction: &str) {
    for (action, message) in [
        ("change", "a record was changed on its way"),
        ("replay", "a record was replayed"),
        ("reorder", "records were reordered"),
        ("drop", "a record was dropped"),
    ] {
        rig.start_meddled(CHECK, direction, action);
        rig.answer("y");
        rig.see(PROMPT);
        rig.linux.ok("touch /tmp/meddle");
        let (closer, shown) =
            if direction == "to-tee" { ("TEE", "Closed by the TEE") } else { ("proxy", "Closed") };
        rig.expect_error(&format!("the {closer} closed the channel: {message}"));
        rig.see(&format!("{shown}: {message}."));
    }
}

pub fn check_a_killed_relay_frees_the_keyboard(rig: &mut Rig) {
    for is_approved in [false, true] {
        rig.start(CHECK);
        rig.see(QUESTION);
        if is_approved {
            rig.desk.answer("y").unwrap();
            rig.see(PROMPT);
        }
        rig.linux.ok("kill -KILL $(pidof lullctl)");
        rig.see("Closed: the link ended before the channel was closed.");
        rig.outcome();
    }
}

/// The TEE refuses these before the proxy hears of them.
pub fn check_bad_jobs(rig: &mut Rig) {
    for (arguments, cause) in [
        ("usb-login", "expected `enrol ACCOUNT`"),
        ("usb-login sector many", "a sector's number"),
        ("usb-login enrol 'me, on bank'", "no account's name"),
        ("usb-login check you --input /tmp/me", "cannot open the account's file"),
        ("usb-login check me --input /dev/zero", "larger than 63 KiB"),
        ("usb-login sector 0 --proxy localhost:1", "cannot reach the proxy"),
    ] {
        assert_contains(&rig.linux.fails(&format!("lullctl relay {arguments}")), cause);
    }
    assert_contains(&rig.linux.call("usb-login", "hello"), "call this TEE with `lullctl relay`");
}
