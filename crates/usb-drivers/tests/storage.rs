//! The disk's driver.

mod common;

use std::collections::VecDeque;

use common::*;
use lull_usb_drivers::{Class, Disk, Task};
use lull_usb_protocol::Progress;

const LAST: u32 = 0x0102_0304;

/// A disk of 4 KiB sectors that stalls and reports each of `senses` before it works. `tamper`
/// gets each answer.
fn read(sector: u32, senses: &[u8], mut tamper: impl FnMut(&mut Vec<u8>)) -> (Progress, Log) {
    let task = Task::new(Class::Storage, "", async move |device| {
        Disk::open(device).await?.read(sector).await
    });
    let (mut senses, mut replies) = (VecDeque::from(senses.to_vec()), VecDeque::new());
    run(task, Class::Storage, sector.into(), |urb| {
        if urb.data.is_empty() {
            let (status, mut data) = replies.pop_front()?;
            tamper(&mut data);
            return Some((status, data));
        }
        assert_eq!((urb.room, &urb.data[..4], urb.data[12]), (31, &b"USBC"[..], 0x80));
        let (status, data) = match urb.data[15..][..urb.data[14].into()] {
            [0x03, 0, 0, 0, 18, 0] => {
                let mut sense = vec![0; 18];
                (sense[2], sense[12]) = (senses.pop_front().unwrap_or(0), 0x3a);
                (0, sense)
            }
            _ if !senses.is_empty() => (STALL, vec![]),
            [0x25, ..] => (0, [LAST, 4096].map(u32::to_be_bytes).concat()),
            [0x28, 0, a, b, c, d, 0, 0, 1, 0] => (0, [a, b, c, d].repeat(1024)),
            _ => panic!("{:?}", urb.data),
        };
        let wrapper = [b"USBS", &urb.data[4..8], &[0, 0, 0, 0, (status != 0).into()]].concat();
        replies.extend([(status, data), (0, wrapper)]);
        Some((0, vec![]))
    })
}

#[track_caller]
fn assert_fails((progress, _): (Progress, Log), message: &str) {
    assert!(matches!(&progress, Progress::Failed(why) if why.contains(message)), "{progress:?}");
}

#[test]
fn a_sector_is_read_once_the_disk_has_got_over_its_reset() {
    let (progress, log) = read(LAST, &[6, 2], |_| {});
    assert_eq!(progress, Progress::Done([1, 2, 3, 4].repeat(1024)));
    assert_eq!(log.setups[3..], [[2, 1, 0, 0, 0x81, 0, 0, 0]; 2]);
}

#[test]
fn each_failure_is_named() {
    assert_fails(read(LAST + 1, &[], |_| {}), "there is no sector 16909061");
    assert_fails(read(0, &[3], |_| {}), "sense key 0x3 and code 0x3a");
    assert_fails(read(0, &[2; 60], |_| {}), "sense key 0x2");
    let at = |length, change: fn(&mut Vec<u8>)| {
        read(0, &[], move |data| {
            if data.len() == length {
                change(data)
            }
        })
    };
    assert_fails(at(13, |status| status[4] ^= 1), "command status");
    assert_fails(at(13, |status| status[12] = 2), "command status");
    assert_fails(at(8, |capacity| capacity[6] = 0), "sector size");
    assert_fails(at(4096, |sector| sector.truncate(512)), "answer to a command");
}

#[test]
fn a_padded_answer_is_not_taken_for_a_whole_one() {
    let with_residue = |after: usize, residue: u32| {
        let mut last = 0;
        read(0, &[], move |data| {
            if std::mem::replace(&mut last, data.len()) == after {
                data[8..12].copy_from_slice(&residue.to_le_bytes());
            }
        })
    };
    for (after, residue) in [(4096, 1), (4096, 3584), (4096, 4096), (8, 4)] {
        assert_fails(with_residue(after, residue), "answer to a command");
    }
    assert_fails(with_residue(4096, 4097), "command status");
    assert_fails(with_residue(4096, u32::MAX), "command status");
}

#[test]
fn a_short_write_is_not_taken_for_a_whole_one() {
    let task =
        Task::new(Class::Storage, "", async |device| Disk::open(device).await?.read(0).await);
    let outcome = run(task, Class::Storage, 0, |urb| Some((0, urb.data.get(30..)?.into())));
    assert_fails(outcome, "the device took only 30 of 31 bytes");
}

#[test]
fn no_answers_make_the_driver_panic_or_hang() {
    let mut random = fastrand::Rng::with_seed(1);
    for sector in 0..200 {
        let (progress, _) = read(sector, &[6], |data| match random.u8(..10) {
            0 => data.truncate(random.usize(..=data.len())),
            1 => data.iter_mut().filter(|_| random.u8(..8) == 0).for_each(|byte| *byte ^= 0x12),
            _ => {}
        });
        assert_ne!(progress, Progress::Waiting);
    }
}
