//! The wire format, the rules for text, and the statement in a token.

use lull_console_protocol::text::{COLUMNS, LINES, MAX_TEXT, lines, tidy};
use lull_console_protocol::{Asker, Refusal, Request, Statement, Status};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::time::Duration;

#[test]
fn requests_keep_their_bytes() {
    let nonce = Some(&b"12345678"[..]);
    let cases: [(Request, &[u8]); 6] = [
        (Request::Confirm { text: "ok?", seconds: 258, nonce }, b"\0\x01\x02\x01\x0812345678ok?"),
        (Request::Secret { text: "PIN", seconds: 9, is_new: false }, b"\x01\x01\x09\0\0PIN"),
        (Request::Secret { text: "PIN", seconds: 9, is_new: true }, b"\x05\x01\x09\0\0PIN"),
        (Request::Enrol { seconds: 9 }, b"\x02\x01\x09\0\0"),
        (Request::Load { file: b"file" }, b"\x03\x01\0\0\0file"),
        (Request::Status, b"\x04\x01\0\0\0"),
    ];
    for (request, bytes) in cases {
        assert_eq!((request.encode(), Request::decode(bytes)), (Ok(bytes.into()), Ok(request)));
    }
    let [shown_at, ended_at] = [1, 2].map(Duration::from_millis);
    let status = Status { has_phrase: true, shown_at, ended_at };
    assert_eq!(Status::decode(&status.encode()), Some(status));
}

#[test]
fn each_limit_has_its_refusal() {
    let confirm = |text, seconds, nonce| Request::Confirm { text, seconds, nonce }.encode().err();
    assert_eq!(confirm("a", 600, Some(&[0; 64])), None);
    assert_eq!(confirm("a", 601, None), Some(Refusal::TimeTooLong));
    for nonce in [&[][..], &[0; 7], &[0; 65], &[0; 264]] {
        assert_eq!(confirm("a", 1, Some(nonce)), Some(Refusal::NonceSize));
    }
    assert_eq!(confirm(" \n", 1, None), Some(Refusal::NoText));
    for text in ["a\x1b[2J", "a\rb", "a\0", "\u{202e}a", "a\u{ad}", "a\u{a0}", "a\x7f", "а"] {
        assert_eq!(confirm(text, 1, None), Some(Refusal::Unprintable), "{text:?}");
    }
    for text in
        ["a\n".repeat(LINES + 1), "a".repeat(LINES * COLUMNS + 1), "é".repeat(MAX_TEXT / 2 + 1)]
    {
        assert_eq!(lines(&text), Err(Refusal::TextTooLong));
    }
    assert_eq!(lines(&"a".repeat(LINES * COLUMNS)).unwrap().len(), LINES);
}

#[test]
fn text_breaks_at_spaces_where_it_can() {
    let (full, short) = ("é".repeat(COLUMNS), "b".repeat(COLUMNS - 3));
    let text = format!("{full} {short} word\n\n{full}c\n");
    assert_eq!(lines(&text).unwrap(), [&full, &short, "word", "", &full, "c"]);
    assert_eq!(tidy("\u{feff}Pay\t£5\r\nto Ann \r\n"), "Pay £5\nto Ann");
}

#[test]
fn a_statement_keeps_its_format() {
    let asker = Asker::Pal([0xab; 32]).to_string();
    let statement = Statement { asker: &asker, text: "Pay £5\nto the shop" };
    let stored = format!("lull-confirmed-1\npal:{}\nPay £5\nto the shop", "ab".repeat(32));
    assert_eq!(
        (statement.write(), Statement::read(stored.as_bytes())),
        (stored.clone(), Some(statement))
    );
    assert_eq!(Statement::read(b"lull-confirmed-12\nlinux\ntext"), None);
    assert!(stored.len() + MAX_TEXT <= 1024, "any statement fits in a token");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn wrapping_hides_no_character(text in "[a-cé]([a-cé]{0,70}[ \n]{0,2}){0,12}") {
        if let Ok(lines) = lines(&text) {
            prop_assert!(lines.len() <= LINES);
            prop_assert!(lines.iter().all(|line| line.chars().count() <= COLUMNS));
            prop_assert_eq!(lines.concat().replace(' ', ""), text.replace([' ', '\n'], ""));
        }
    }

    #[test]
    fn a_request_has_one_encoding(
        head in (0..7_u8, 1..3_u8, 0..2_u8, 0..4_u8, prop::sample::select(&[0_u8, 8, 200][..])),
        rest in "[a-z\x00]{0,12}",
    ) {
        let bytes = [&<[u8; 5]>::from(head), rest.as_bytes()].concat();
        if let Ok(request) = Request::decode(&bytes) {
            prop_assert_eq!(request.encode(), Ok(bytes.clone()));
        }
    }
}
