//! Frames, calls and links.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use lull_usb_protocol::*;

const PATIENCE: Duration = Duration::from_secs(600);

fn record(body: &[u8]) -> Frame {
    Frame { kind: Kind::Record, body: body.into() }
}

fn pair() -> (TcpStream, Link) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let link = Link::connect("127.0.0.1", listener.local_addr().unwrap().port()).unwrap();
    (listener.accept().unwrap().0, link)
}

#[test]
fn the_wire_stays_as_the_manual_has_it() {
    assert_eq!(record(b"ab").to_bytes(), b"\0\0\0\x05\0\0\0\x02ab");
    assert_eq!(Frame::abort(Error::DeviceGone).to_bytes(), [0, 0, 0, 6, 0, 0, 0, 1, 24]);
    assert_eq!(Call::End(258).to_bytes(), [1, 2, 0, 0, 0, 0, 1, 2]);
    let answer = Answer { session: 7, progress: Progress::Done(b"a".into()), frames: b"rest" };
    assert_eq!(answer.head(), [0, 0, 0, 7, 0, 0, 0, 3, 1, 1, b'a', 0, 0, 0, 0, 0]);
    assert_eq!(Answer::parse(&[&answer.head(), answer.frames].concat()), Ok(answer));
}

#[test]
fn a_bad_header_fails_before_its_body_arrives() {
    assert_eq!(Frame::take(&mut &header(5, u32::MAX)[..]), Err(Error::TooLarge));
    assert_eq!(Frame::take(&mut &b"GET / HTTP/1.1"[..]), Err(Error::Malformed));
    assert_eq!(Frame::take(&mut &header(5, 2)[..]), Ok(None));
}

#[test]
fn calls_read_back_and_damaged_ones_never_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let job = Job { words: vec!["check".into(), "é".into()], input: vec![0, 255] };
    for call in [Call::Start(job), Call::Frame(9, record(&[7; 40])), Call::End(u32::MAX)] {
        let bytes = call.to_bytes();
        assert_eq!(Call::parse(&bytes).as_ref(), Ok(&call));
        assert!((0..bytes.len()).all(|end| Call::parse(&bytes[..end]).is_err()));
        assert!(Call::parse(&[&bytes[..], &[0]].concat()).is_err());
        for _ in 0..2000 {
            let mut damaged = bytes.clone();
            damaged[random.usize(HEADER..=bytes.len()) % bytes.len()] ^= random.u8(1..);
            assert_ne!(Call::parse(&damaged).as_ref(), Ok(&call));
            let _ = Answer::parse(&damaged);
        }
    }
    assert_eq!(Call::parse(&[2; HEADER]), Err(Error::Version));
    let large = Job { input: vec![0; MAX_JOB], ..Job::default() };
    assert_eq!(Call::parse(&Call::Start(large).to_bytes()), Err(Error::TooLarge));
}

#[test]
fn a_link_gives_the_same_frames_however_the_bytes_are_cut() {
    let mut random = fastrand::Rng::with_seed(2);
    let sizes = [0, 1, Frame::MAX_BODY, 300, Frame::MAX_BODY, 2];
    let frames = sizes.map(|size| record(&vec![random.u8(..); size]));
    let bytes: Vec<u8> = frames.iter().flat_map(Frame::to_bytes).collect();
    let (mut peer, mut link) = pair();
    std::thread::spawn(move || {
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            peer.write_all(rest.split_off(..random.usize(1..99).min(rest.len())).unwrap()).unwrap();
        }
    });
    frames.iter().for_each(|frame| assert_eq!(&link.receive(PATIENCE).unwrap(), frame));
    assert_eq!(link.receive(PATIENCE).unwrap_err().reason(), Error::CutOff);
}

#[test]
fn half_a_frame_does_not_hold_a_link_for_ever() {
    let (mut peer, mut link) = pair();
    peer.write_all(&header(5, 2)).unwrap();
    assert_eq!(link.receive(Duration::from_millis(20)).unwrap_err().reason(), Error::Silent);
}
