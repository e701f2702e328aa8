//! `cargo xtask usb desk`, as a user runs it.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use lull::commands::usb::QUESTION;
use lull::emulate::peers::usb_proxy::{NAME, READY};
use lull_system_tests::{Machine, assert_contains, system, tool, wait_until};

#[test]
#[ignore = "needs --full"]
fn usb_desk_switches_the_proxy_on_and_answers_or_types() {
    let mut linux = Machine::boot(&system("usb-channel"));
    let relay = "lullctl relay usb-login enrol me";
    assert_contains(&linux.fails(relay), "cannot reach the proxy");

    let folder = format!("/proc/{}/cwd", linux.guest.peer(NAME).unwrap().id());
    let screen = tempfile::NamedTempFile::new().unwrap();
    let mut desk = tool();
    desk.args(["usb", "desk", &folder]).stdin(Stdio::piped()).stdout(screen.reopen().unwrap());
    let mut desk = desk.spawn().unwrap();
    let see = |text| wait_until(text, || fs::read_to_string(&screen).unwrap().contains(text));
    see(READY);
    linux.ok(&format!("{relay} >/dev/null 2>&1 &"));
    for (shown, line) in [(QUESTION, "y"), ("the new password", "a B?"), ("again", "a B?")] {
        see(shown);
        writeln!(desk.stdin.as_ref().unwrap(), "{line}").unwrap();
    }
    see("The password is set.");
    assert!(desk.wait().unwrap().success());
}
