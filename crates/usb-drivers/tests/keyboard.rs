//! The keyboard's driver, and the session around it.

mod common;

use common::*;
use lull_usb_channel::Control;
use lull_usb_drivers::descriptors::Interface;
use lull_usb_drivers::keyboard::{Editor, MAX_LINE};
use lull_usb_drivers::{Class, Error, Job, Keyboard, Task};
use lull_usb_protocol::{Call, Progress};

const A: u8 = 0x04;
const B: u8 = 0x05;
const ONE: u8 = 0x1e;
const ENTER: u8 = 0x28;

fn report(modifiers: u8, keys: &[u8]) -> [u8; 8] {
    let mut report = [modifiers, 0, 0, 0, 0, 0, 0, 0];
    report[2..][..keys.len()].copy_from_slice(keys);
    report
}

fn taps(modifiers: u8, keys: impl IntoIterator<Item = u8>) -> Vec<[u8; 8]> {
    keys.into_iter().flat_map(|key| [report(modifiers, &[key]), [0; 8]]).collect()
}

fn line(mut reports: Vec<[u8; 8]>) -> Result<String, Error> {
    reports.push(report(0, &[ENTER]));
    let mut editor = Editor::default();
    let line = reports.iter().find_map(|report| editor.take_in(report).transpose());
    line.unwrap().map(|line| line.to_string())
}

fn echo() -> Task {
    Task::new(Class::Keyboard, "echo", async |device| {
        let mut keyboard = Keyboard::open(device.clone()).await?;
        device.tell(&"é".repeat(150));
        Ok(keyboard.read_line().await?.as_bytes().into())
    })
}

#[test]
fn every_printable_character_has_a_key() {
    let keys = || (0x04..=0x27).chain(0x2c..=0x38);
    let typed = [0, 0x02, 0x20].map(|held| line(taps(held, keys())).unwrap());
    assert_eq!(typed[0], "abcdefghijklmnopqrstuvwxyz1234567890 -=[]\\\\;'`,./");
    assert!((' '..='~').all(|character| typed[..2].concat().contains(character)));
    assert_eq!(typed[1], typed[2]);
    assert_eq!(line(taps(0, (0x54..=0x57).chain(0x59..=0x63))).unwrap(), "/*-+1234567890.");
}

#[test]
fn held_and_overlapping_keys_count_once() {
    let keys: [&[u8]; 7] = [&[ENTER], &[A], &[A], &[A, B], &[1; 6], &[B], &[B, A]];
    assert_eq!(line(keys.map(|keys| report(0, keys)).into()).unwrap(), "aba");
}

#[test]
fn a_line_can_be_edited_cancelled_or_too_long() {
    let (escape, backspace, caps_lock) = (0x29, 0x2a, 0x39);
    assert_eq!(line(taps(0, [backspace, A, backspace, B])).unwrap(), "b");
    assert_eq!(line([taps(0, [caps_lock, A, ONE]), taps(2, [A, ONE])].concat()).unwrap(), "A1a!");
    assert_eq!(line(taps(0, [A, escape])), Err(Error::Cancelled));
    assert_eq!(line(taps(0, [A; MAX_LINE])).unwrap().len(), MAX_LINE);
    assert_eq!(line(taps(0, [A; MAX_LINE + 1])), Err(Error::LineTooLong));
}

#[test]
fn a_line_arrives_however_it_is_cut_and_each_record_gets_one_like_answer() {
    for seed in 0..10 {
        let mut reports = taps(0, [A, B].repeat(30).into_iter().chain([ENTER])).into_iter();
        let (progress, log) =
            run(echo(), Class::Keyboard, seed, |_| Some((0, reports.next()?.into())));
        assert_eq!(progress, Progress::Done("ab".repeat(30).into()));
        let (request, notice) = (Control::Request(Class::Keyboard, "echo".into()), "é".repeat(100));
        assert_eq!(log.controls, [request, Control::Notice(notice), Control::Close(None)]);
        // Configuration 7, then the boot protocol and no repeats for interface 1.
        let setups =
            [[0, 9, 7, 0, 0, 0, 0, 0], [0x21, 11, 0, 0, 1, 0, 0, 0], [0x21, 10, 0, 0, 1, 0, 0, 0]];
        assert_eq!(log.setups[2..], setups);
        let before_the_end = &log.answers[..log.answers.len() - 1];
        assert!(before_the_end.iter().all(|sizes| sizes == &[288]), "{before_the_end:?}");
    }
}

#[test]
fn a_faulty_device_is_named() {
    for (class, reply, message) in [
        (Class::Storage, (0, vec![]), "is not a keyboard"),
        (Class::Keyboard, (0, vec![0; 7]), "malformed keyboard report"),
        (Class::Keyboard, (0, vec![0; 9]), "malformed USB/IP answer"),
        (Class::Keyboard, (-71, vec![]), "error -71"),
    ] {
        let (progress, _) = run(echo(), class, 0, |_| Some(reply.clone()));
        assert!(
            matches!(&progress, Progress::Failed(why) if why.contains(message)),
            "{progress:?}"
        );
    }
}

#[test]
fn a_new_session_ends_the_last_and_is_safe_from_its_relay() {
    let mut tee = endpoint();
    let mut call = |call: Call| {
        let answer = tee.answer(&call.to_bytes(), |_| Ok(echo()));
        (answer.session, format!("{:?}", answer.progress))
    };
    let [first, second] = [(); 2].map(|()| call(Call::Start(Job::default())).0);
    assert!(call(Call::End(first)).1.contains("replaced"));
    assert!(call(Call::End(second)).1.contains("the link ended"));
}

#[test]
fn no_descriptors_make_the_search_panic_or_loop() {
    let (good, class) = (descriptors(Class::Keyboard), Class::Keyboard.interface());
    assert_eq!(Interface::find(&good, class).unwrap().pipes.len(), 2);
    assert_eq!(Interface::find(&[&[9, 2, 9, 0, 0, 1, 0, 0, 0], &good[..]].concat(), class), None);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let mut bytes = good.clone();
        (0..3).for_each(|_| bytes[random.usize(..good.len())] = random.u8(..10));
        bytes.truncate(random.usize(..2 * good.len()));
        let found = Interface::find(&bytes, class);
        assert!(found.is_none() || bytes.windows(3).any(|window| window == class));
    }
}
