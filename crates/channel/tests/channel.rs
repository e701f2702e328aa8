//! Both ends of the channel, in one process.

mod model;

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::Duration;

use lull_channel::{Cause, Change, Endpoint, FramePump, Framing, Interest, Lane, Side, Window};

fn connect(window: &Window) -> (Endpoint<'_>, Endpoint<'_>) {
    let (mut host, mut guest) = (Endpoint::host(window, 1), Endpoint::guest(window));
    assert_eq!((guest.update(), host.update()), (Some(Change::Opened), Some(Change::Opened)));
    assert!(host.must_ring() && guest.must_ring());
    (host, guest)
}

fn check_model(scribbles: bool) {
    let window = model::window();
    for seed in 0..300 {
        let mut input = vec![0; seed as usize * 2];
        fastrand::Rng::with_seed(seed).fill(&mut input);
        println!("seed {seed}");
        // Each case meets what the last left in the window, as a new daemon and VM would.
        model::check(&window, &input, scribbles);
    }
}

#[test]
fn messages_arrive_in_order_and_no_wake_up_is_lost_across_restarts() {
    check_model(false);
}

#[test]
fn no_scribble_panics_an_end_or_outlasts_a_reset() {
    check_model(true);
}

/// Agents of one release must understand daemons of another well enough to say so.
#[test]
fn the_format_never_changes() {
    let window = model::window();
    let (mut host, mut guest) = connect(&window);
    host.send(Lane::Control, b"123456789");
    guest.send(Lane::Frames, b"\x07");
    guest.may_sleep(Interest::message(Lane::Input) | Interest::room(Lane::Frames));
    let words = window.iter().map(|word| word.load(Relaxed)).enumerate();
    let written: Vec<_> = words.filter(|(_, word)| *word != 0).map(|(at, w)| (at * 8, w)).collect();
    let headers = [(0, 1 << 32 | 1), (0x20, 1), (0x800, 1 << 32 | 1), (0x810, 0x142), (0x840, 1)];
    let control = [(0x10000, 9), (0x10008, 0x3837_3635_3433_3231), (0x10010, 0x39)];
    assert_eq!(written, [&headers[..], &control, &[(0x180000, 1), (0x180008, 7)]].concat());
}

#[test]
fn guard_30_each_impossible_index_or_length_resets_the_ring() {
    let (lane, guest_side) = (Lane::Frames, Side::Guest);
    let cases = [
        (guest_side.sent(lane), 256, None),
        (guest_side.sent(lane), 257, Some(Cause::BadIndex { lane, index: 257 })),
        (guest_side.sent(lane), 0, Some(Cause::BadIndex { lane, index: 0 })),
        (guest_side.taken(lane), 1, Some(Cause::BadIndex { lane, index: 1 })),
        (lane.first_slot(guest_side), 2040, None),
        (lane.first_slot(guest_side), 2041, Some(Cause::BadLength { lane, length: 2041 })),
        (guest_side.session(), 5, Some(Cause::BadSession)),
        // The host never reads its own counts back.
        (Side::Host.taken(lane), 99, None),
    ];
    for (place, value, cause) in cases {
        let (window, buffer) = (model::window(), &mut [0; 4096]);
        let (mut host, mut guest) = connect(&window);
        guest.send(lane, b"old");
        host.update();
        window[place].store(value, Relaxed);
        let first = host.update();
        assert_eq!(host.receive(lane, buffer).is_none(), cause.is_some());
        assert_eq!(first.or_else(|| host.update()), cause.map(Change::Closed));
        if cause.is_some() {
            assert_eq!(guest.update(), Some(Change::Closed(Cause::Renewed)));
            assert_eq!([guest.update(), host.update()], [Some(Change::Opened); 2]);
            guest.send(lane, b"new");
            host.update();
            assert_eq!(host.receive(lane, buffer), Some(&b"new"[..]));
        }
    }
}

#[test]
fn the_doorbell_rings_once_for_a_sleeper_and_only_for_what_it_awaits() {
    let window = model::window();
    let (mut host, mut guest) = connect(&window);
    let mut rings = |lane| guest.send(lane, b"x") && guest.must_ring();
    assert!(!rings(Lane::Input));
    assert!(!host.may_sleep(Interest::message(Lane::Input)));
    assert!(host.may_sleep(Interest::message(Lane::Frames)));
    assert_eq!([Lane::Control, Lane::Frames, Lane::Frames].map(rings), [false, true, false]);
}

#[test]
fn two_threads_never_both_sleep_with_work_left() {
    const COUNT: u64 = 20_000;
    fn exchange(mut end: Endpoint, bell: Receiver<()>, peer: Sender<()>) {
        let (mut sent, mut received) = (0_u64, 0_u64);
        loop {
            end.update();
            while let Some(bytes) = end.receive(Lane::Control, &mut [0; 8]) {
                assert_eq!(bytes, received.to_le_bytes());
                received += 1;
            }
            while sent < COUNT && end.send(Lane::Control, &sent.to_le_bytes()) {
                sent += 1;
            }
            if end.must_ring() {
                let _ = peer.send(());
            }
            let room =
                if sent < COUNT { Interest::room(Lane::Control) } else { Interest::default() };
            if (sent, received) == (COUNT, COUNT) {
                return;
            } else if end.may_sleep(room | Interest::message(Lane::Control)) {
                bell.recv_timeout(Duration::from_secs(120)).expect("a lost wake-up");
            }
        }
    }
    let (window, (ring_host, host_bell), (ring_guest, guest_bell)) =
        (model::window(), channel(), channel());
    thread::scope(|scope| {
        scope.spawn(|| exchange(Endpoint::host(&window, 1), host_bell, ring_guest));
        exchange(Endpoint::guest(&window), guest_bell, ring_host);
    });
}

/// A network device.
#[derive(Default)]
struct Device {
    to_give: VecDeque<Vec<u8>>,
    given: Vec<Vec<u8>>,
    is_busy: bool,
}

impl Read for Device {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.to_give.pop_front().ok_or(io::ErrorKind::WouldBlock)?.as_slice().read(buffer)
    }
}

impl Write for Device {
    /// It has no room at every other try.
    fn write(&mut self, frame: &[u8]) -> io::Result<usize> {
        self.is_busy = !self.is_busy;
        if self.is_busy {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        self.given.push(frame.to_vec());
        Ok(frame.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn frames_wait_for_room_and_only_those_of_impossible_size_are_lost() {
    let window = model::window();
    let (mut host, mut guest) = connect(&window);
    let frame = |size: usize| (0..size).map(|at| (at ^ size) as u8).collect::<Vec<_>>();
    let to_give = (0..1600).map(frame).collect();
    let mut source = FramePump::new(Device { to_give, ..Device::default() }, Framing::Plain);
    let mut sink = FramePump::new(Device::default(), Framing::Plain);
    assert!([13, 1519].iter().all(|&size| guest.send(Lane::Frames, &frame(size))));
    let mut was_full = false;
    for _ in 0..2000 {
        guest.update();
        source.collect(&mut guest).unwrap();
        was_full |= !source.waits_to_read(&guest);
        host.update();
        sink.deliver(&mut host);
    }
    assert!(was_full);
    assert!(sink.device().given == (14..=1518).map(frame).collect::<Vec<_>>());
}

/// A header that asks for work, and `size` bytes.
fn large(size: usize) -> Vec<u8> {
    [1; 10].into_iter().chain((0..size).map(|at| (at ^ size) as u8)).collect()
}

#[test]
fn large_frames_come_whole_or_not_at_all_and_only_to_a_vm_that_takes_them() {
    let sizes = [60, 2039, 2040, 2041, 4080, 65_550].repeat(30);
    for (framing, resets) in
        [(Framing::WithHeader, false), (Framing::WithHeader, true), (Framing::Plain, false)]
    {
        let window = model::window();
        let (mut host, mut guest) = connect(&window);
        let sent: Vec<_> = sizes.iter().map(|&size| large(size)).collect();
        let to_give = sent.iter().cloned().collect();
        let mut source =
            FramePump::new(Device { to_give, ..Device::default() }, Framing::WithHeader);
        let mut sink = FramePump::new(Device::default(), framing);
        for round in 0..2000 {
            guest.update();
            sink.deliver(&mut guest);
            host.update();
            source.deliver(&mut host);
            source.collect(&mut host).unwrap();
            if resets && round % 50 == 20 {
                host.reset();
            }
        }
        let given = &sink.device().given;
        match (framing, resets) {
            (Framing::Plain, _) => assert!(given.is_empty()),
            (_, false) => assert!(*given == sent),
            (_, true) => assert!(!given.is_empty() && given.iter().all(|it| sent.contains(it))),
        }
    }
}

#[test]
fn the_main_linux_takes_no_header_from_a_vm() {
    let window = model::window();
    let (mut host, mut guest) = connect(&window);
    let frame = large(60);
    assert!([&frame[..10], &frame[10..]].iter().all(|part| guest.send(Lane::Frames, part)));
    let mut tap = FramePump::new(Device::default(), Framing::WithHeader);
    for _ in 0..5 {
        host.update();
        tap.deliver(&mut host);
    }
    assert_eq!(tap.device().given, [[&[0; 10], &frame[10..]].concat()]);
}
