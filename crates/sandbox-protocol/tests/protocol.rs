//! The messages' bytes and limits, and the settings.

use std::time::Duration;

use lull_channel::Lane;
use lull_sandbox_protocol::control::{FromVm, MAX_FILE, MAX_REPLY, MAX_REQUEST};
use lull_sandbox_protocol::control::{Reply, Request, ToVm};
use lull_sandbox_protocol::input::{Event, MOTION};
use lull_sandbox_protocol::local::{MAX_PACKET, Order};
use lull_sandbox_protocol::{Malformed, Passed, Settings, UsbClass, decode, encode};

fn from_vm() -> [(FromVm, &'static [u8]); 11] {
    [
        (FromVm::Hello(1), b"\0\x01"),
        (FromVm::Ready, b"\x01"),
        (FromVm::Reply(300, Reply::Done), b"\x02\xac\x02\0"),
        (FromVm::Reply(1, Reply::Failed("no".into())), b"\x02\x01\x01\x02no"),
        (FromVm::Reply(1, Reply::Stdout(b"o".into())), b"\x02\x01\x02\x01o"),
        (FromVm::Reply(1, Reply::Stderr(b"e".into())), b"\x02\x01\x03\x01e"),
        (FromVm::Reply(1, Reply::Exit(7)), b"\x02\x01\x04\x07"),
        (FromVm::Reply(1, Reply::Own(b"r".into())), b"\x02\x01\x05\x01r"),
        (FromVm::Store(b"key".into()), b"\x03\x03key"),
        (FromVm::Link(true), b"\x04\x01"),
        (FromVm::Pong, b"\x05"),
    ]
}

#[test]
fn each_message_keeps_its_bytes() {
    for (message, bytes) in from_vm() {
        assert_eq!((encode(&message).as_slice(), FromVm::parse(bytes)), (bytes, Ok(message)));
    }
    let to_vm: [(ToVm, &[u8]); 11] = [
        (ToVm::Hello(1), b"\0\x01"),
        (
            ToVm::Welcome { stored: b"s".into(), mac_address: Some(*b"abcdef") },
            b"\x01\x01s\x01abcdef",
        ),
        (ToVm::Request(1, Request::Nothing), b"\x02\x01\0"),
        (ToVm::Request(1, Request::Run(b"ls".into())), b"\x02\x01\x01\x02ls"),
        (ToVm::Request(1, Request::Own("usb".into(), vec![0])), b"\x02\x01\x02\x03usb\x01\0"),
        (ToVm::Credit(1, 8), b"\x03\x01\x08"),
        (ToVm::Cancel(1), b"\x04\x01"),
        (ToVm::Ping, b"\x05"),
        (ToVm::Stored(Ok(())), b"\x06\0"),
        (ToVm::Stored(Err("no".into())), b"\x06\x01\x02no"),
        (ToVm::Unreadable("no".into()), b"\x07\x02no"),
    ];
    for (message, bytes) in to_vm {
        assert_eq!((encode(&message).as_slice(), decode(bytes)), (bytes, Ok(message)));
    }
    let left = Event { kind: MOTION, code: 0x0102, value: -2 };
    assert_eq!(left.to_bytes(), *b"\x02\0\x02\x01\xfe\xff\xff\xff");
    assert_eq!(Event::from_evdev(&left.to_evdev()), left);
}

#[test]
fn the_largest_messages_fit_and_larger_ones_are_refused() {
    let request = Request::Own("usb".into(), vec![0; MAX_REQUEST - 3]);
    assert!(encode(&Order::Ask(request.clone())).len() <= MAX_PACKET);
    let welcome = ToVm::Welcome { stored: vec![0; MAX_FILE], mac_address: Some([0; 6]) };
    for message in [ToVm::Request(u64::MAX, request), welcome] {
        assert!(encode(&message).len() <= Lane::Control.capacity());
    }
    for (extra, is_taken) in [(0, true), (1, false)] {
        let reply = FromVm::Reply(1, Reply::Stdout(vec![0; MAX_REPLY + extra]));
        for message in [reply, FromVm::Store(vec![0; MAX_FILE + extra])] {
            assert_eq!(FromVm::parse(&encode(&message)).is_ok(), is_taken);
        }
    }
    // Stored data that claims 2^63 bytes, and a message with something after it.
    assert_eq!(FromVm::parse(b"\x03\xff\xff\xff\xff\xff\xff\xff\xff\x7f"), Err(Malformed));
    assert_eq!(FromVm::parse(b"\x05\0"), Err(Malformed));
}

#[test]
fn a_damaged_message_is_refused_or_means_something() {
    let mut random = fastrand::Rng::with_seed(1);
    for (_, bytes) in from_vm().iter().cycle().take(20_000) {
        let mut bytes = bytes.to_vec();
        let at = random.usize(..bytes.len());
        bytes.splice(at..=at, vec![random.u8(..); random.usize(..3)]);
        if let Ok(message) = FromVm::parse(&bytes) {
            assert_eq!(FromVm::parse(&encode(&message)), Ok(message));
        }
    }
}

#[test]
fn settings_are_read_and_a_mistake_is_named() {
    let text = "# A comment\n\ncommands=true\nrole = usb\npasses=mouse\nusb-classes=keyboard,hub\nanswer-timeout=5\n";
    let expected = Settings {
        sandbox: Some("usb".into()),
        passes: vec![Passed::Mouse],
        commands: true,
        usb_classes: vec![UsbClass::Keyboard, UsbClass::Hub],
        answer_timeout: Duration::from_secs(5),
        ..Settings::default()
    };
    assert_eq!(Settings::parse(&expected.to_string()).as_ref(), Ok(&expected));
    assert_eq!(Settings::parse(text), Ok(expected));
    let mistakes = [
        ("\npasses=modem", r#"line 2: "modem" is not one of keyboard, mouse, network"#),
        ("commands", "line 1: it has no `=`"),
        ("colour=red", r#"line 1: there is no setting "colour""#),
        ("start-timeout=0", r#"line 1: "0" is not a positive number of seconds"#),
    ];
    for (text, complaint) in mistakes {
        assert_eq!(Settings::parse(text), Err(complaint.into()));
    }
}
