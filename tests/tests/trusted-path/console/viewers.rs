//! `--screen`.

use super::{boot, finish, start};
use lull::emulate::qemu::{Options, Screen};
use lull_system_tests::{PATIENCE, assert_contains, tool};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

#[test]
fn a_screen_that_cannot_be_shown_is_refused() {
    for (system, cause) in [("default", "no trusted console"), ("console", "--screen vnc")] {
        let mut qemu = tool();
        qemu.args(["qemu", "--system", system, "--timeout", "1", "--screen"]);
        let output = qemu.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").output().unwrap();
        assert_contains(&String::from_utf8_lossy(&output.stderr), cause);
    }
}

#[test]
#[ignore = "needs --full"]
fn a_vnc_viewer_gets_the_screen_and_answers_a_prompt() {
    const TAB: u8 = 0x09;
    const RETURN: u8 = 0x0d;
    let options =
        Options { system: Some("console".into()), screen: Some(Screen::Vnc), ..Options::default() };
    let machine = &mut boot(&options);
    start(machine, "lullctl confirm -t 600 Seen?", "Seen?");

    let mut viewer = UnixStream::connect(machine.guest.system().folder().join("vnc")).unwrap();
    viewer.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut exchange = |sent: &[u8], length| {
        let mut received = vec![0; length];
        viewer.write_all(sent).and_then(|()| viewer.read_exact(&mut received)).unwrap();
        received
    };
    // RFB 3.8 without authentication, then the screen's size.
    let version = exchange(b"", 12);
    assert_eq!([exchange(&version, 2), exchange(&[1], 4)], [&[1, 1][..], &[0; 4]]);
    assert_eq!(exchange(&[1], 4), [800_u16, 600].map(u16::to_be_bytes).as_flattened());
    for (key, is_down) in [(TAB, 1), (TAB, 0), (RETURN, 1), (RETURN, 0)] {
        exchange(&[4, is_down, 0, 0, 0, 0, 0xff, key], 0);
    }
    assert_eq!(finish(machine, "").status, 0);
}
