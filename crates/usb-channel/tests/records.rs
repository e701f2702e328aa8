//! What a relay can do to records.

mod common;

use common::*;
use lull_ring::aead::{AES_128_GCM, UnboundKey};
use lull_usb_channel::{CELL, Channel, Class, Content, Control, Error, Gcm, MAX_DATA, MAX_TEXT};
use lull_usb_protocol::Frame;

fn ends() -> (Channel, Channel) {
    let key = |byte| Gcm::from(UnboundKey::new(&AES_128_GCM, &[byte; 16]).unwrap());
    (Channel::new(key(1), key(2)), Channel::new(key(2), key(1)))
}

fn sealed(end: &mut Channel, data: &[u8]) -> Vec<Frame> {
    let mut bytes = Vec::new();
    end.seal_data(data, &mut bytes);
    frames(&bytes)
}

/// Delivers the numbered records in this `order`, and then ends the link.
fn deliver(order: &[u8]) -> (Vec<u8>, Error) {
    let (mut sender, mut receiver) = ends();
    let records: Vec<_> = (0..8).flat_map(|number| sealed(&mut sender, &[number])).collect();
    let mut received = Vec::new();
    for &number in order {
        if let Ok(Some(Content::Data(data))) = receiver.open(&mut records[number as usize].clone())
        {
            received.extend(data);
        }
    }
    (received, receiver.blame(Error::CutOff))
}

#[test]
fn each_kind_of_meddling_has_its_own_error() {
    assert_eq!(deliver(&[0, 1, 2]), (vec![0, 1, 2], Error::CutOff));
    assert_eq!(deliver(&[0, 1, 1, 2]), (vec![0, 1], Error::Replayed));
    assert_eq!(deliver(&[0, 2, 1, 3]), (vec![0], Error::Reordered));
    assert_eq!(deliver(&[0, 2, 3, 1]), (vec![0], Error::Dropped));
    assert_eq!(deliver(&[0, 2]), (vec![0], Error::Dropped));
}

#[test]
fn in_any_order_only_the_untouched_start_is_delivered() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let step = |number| if random.u8(..4) == 0 { random.u8(..8) } else { number };
        let order: Vec<u8> = (0..8).map(step).collect();
        let untouched = (0..).zip(&order).take_while(|(due, number)| due == *number).count();
        let (received, error) = deliver(&order);
        assert_eq!(received, order[..untouched]);
        assert_eq!(error == Error::CutOff, untouched == order.len(), "{order:?}");
    }
}

#[test]
fn any_change_closes_the_channel_for_good() {
    let record = sealed(&mut ends().0, b"secret").remove(0);
    let flips = (0..record.body.len()).map(|at| {
        let mut changed = record.clone();
        changed.body[at] ^= 1 << (at % 8);
        changed
    });
    let cuts =
        (0..record.body.len()).map(|end| Frame { body: record.body[..end].into(), ..record });
    for mut changed in flips.chain(cuts).chain([Frame::abort(Error::Refused)]) {
        let mut receiver = ends().1;
        assert_eq!(receiver.open(&mut changed), Err(Error::Changed));
        assert_eq!(receiver.open(&mut record.clone()), Err(Error::Changed));
    }
}

#[test]
fn each_direction_and_each_handshake_has_its_own_key() {
    let shake_hands = || World::new().shake_hands(|frame| frame).unwrap();
    let ((mut tee, mut proxy), (_, mut later)) = (shake_hands(), shake_hands());
    let [up, down] = [&mut tee, &mut proxy.channel].map(|end| sealed(end, b"same").remove(0));
    assert_ne!(up, down);
    assert_eq!(tee.open(&mut up.clone()), Err(Error::Changed));
    assert_eq!(later.channel.open(&mut up.clone()), Err(Error::Changed));
    assert_ne!(sealed(&mut proxy.channel, b"same")[0].body[8..], down.body[8..]);
}

#[test]
fn data_of_any_length_arrives_whole() {
    let mut random = fastrand::Rng::with_seed(2);
    let (mut sender, mut receiver) = ends();
    let edges = [0, 1, CELL, CELL + 1, MAX_DATA, MAX_DATA + 1];
    for length in edges.into_iter().chain([(); 20].map(|()| random.usize(..3 * MAX_DATA))) {
        let data: Vec<_> = (0..length).map(|_| random.u8(..)).collect();
        let mut received = Vec::<u8>::new();
        for mut record in sealed(&mut sender, &data) {
            let Ok(Some(Content::Data(part))) = receiver.open(&mut record) else {
                panic!("{length}")
            };
            received.extend(part);
        }
        assert_eq!(received, data);
    }
}

#[test]
fn all_that_fits_in_a_cell_has_one_size() {
    let (mut sender, mut receiver) = ends();
    let longest = Control::Request(Class::Storage, "x".repeat(MAX_TEXT));
    let mut bytes = Vec::new();
    sender.seal_control(&longest, &mut bytes);
    [0, 1, CELL].iter().for_each(|length| sender.seal_data(&vec![1; *length], &mut bytes));
    let mut records = frames(&bytes);
    assert!(records.len() == 4 && records.iter().all(|record| record.body.len() == 288));
    assert_eq!(receiver.open(&mut records[0]), Ok(Some(Content::Control(longest))));
}
