//! Who is in range. A real acknowledgement takes microseconds, and a real scan stays on a channel
//! for 30 ms. Two emulated machines cannot keep to either, so each end answers for the other.

use std::time::{Duration, Instant};

use super::frame::Frame;
use crate::interface::Address;

const LIMIT: usize = 32;
/// An access point whose beacons have stopped for this long is gone.
const SILENCE: Duration = Duration::from_secs(10);

/// The transmitters that have been heard.
#[derive(Default)]
pub struct Neighbours(Vec<Neighbour>);

struct Neighbour {
    address: Address,
    beacon: Option<Announcement>,
    /// Only this has the name of a hidden network.
    probe_response: Option<Announcement>,
}

struct Announcement {
    frequency: u16,
    bytes: Vec<u8>,
    heard: Instant,
}

impl Neighbours {
    /// Takes note of a frame from the far end.
    pub fn hear(&mut self, frame: Frame, now: Instant) {
        let Some(address) = frame.transmitter() else { return };
        let known = self.0.iter().position(|neighbour| neighbour.address == address);
        let index = known.unwrap_or_else(|| {
            if self.0.len() == LIMIT {
                self.0.remove(0);
            }
            self.0.push(Neighbour { address, beacon: None, probe_response: None });
            self.0.len() - 1
        });
        let copy =
            || Announcement { frequency: frame.frequency, bytes: frame.bytes.to_vec(), heard: now };
        if frame.is_beacon() {
            self.0[index].beacon = Some(copy());
        } else if frame.is_probe_response() {
            self.0[index].probe_response = Some(copy());
        }
    }

    /// Whether anyone is there to acknowledge `frame`. A station may be silent for any time.
    pub fn would_acknowledge(&self, frame: Frame, now: Instant) -> bool {
        let receiver = self.0.iter().find(|neighbour| Some(neighbour.address) == frame.receiver());
        receiver.is_some_and(|receiver| receiver.beacon.as_ref().is_none_or(|b| b.is_fresh(now)))
    }

    /// The latest beacon and probe response of each access point on `frequency`.
    pub fn announcements(&self, frequency: u16, now: Instant) -> impl Iterator<Item = Frame<'_>> {
        let all =
            self.0.iter().flat_map(|sender| sender.beacon.iter().chain(&sender.probe_response));
        all.filter(move |kept| kept.frequency == frequency && kept.is_fresh(now))
            .map(move |kept| Frame { frequency, bytes: &kept.bytes })
    }
}

impl Announcement {
    fn is_fresh(&self, now: Instant) -> bool {
        now.duration_since(self.heard) < SILENCE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(kind: u8, receiver: u8, transmitter: u8) -> Vec<u8> {
        [&[kind, 0, 0, 0][..], &[receiver; 6], &[transmitter; 6], &[0; 8]].concat()
    }

    fn on_channel_1(bytes: &[u8]) -> Frame<'_> {
        Frame { frequency: 2412, bytes }
    }

    #[test]
    fn an_access_point_is_in_range_while_it_sends_beacons() {
        let (mut neighbours, now) = (Neighbours::default(), Instant::now());
        let (beacon, data) = (header(0x80, 0xff, 2), header(0x08, 2, 4));
        assert!(!neighbours.would_acknowledge(on_channel_1(&data), now));

        neighbours.hear(on_channel_1(&beacon), now);
        assert!(neighbours.would_acknowledge(on_channel_1(&data), now));
        assert_eq!(
            neighbours.announcements(2412, now).collect::<Vec<_>>(),
            [on_channel_1(&beacon)]
        );
        assert_eq!(neighbours.announcements(2437, now).count(), 0);

        assert!(!neighbours.would_acknowledge(on_channel_1(&data), now + SILENCE));
        assert_eq!(neighbours.announcements(2412, now + SILENCE).count(), 0);
    }

    #[test]
    fn a_silent_station_stays_in_range_until_others_crowd_it_out() {
        let (mut neighbours, now) = (Neighbours::default(), Instant::now());
        let reply = header(0x08, 0, 200);
        for station in 0..=LIMIT as u8 {
            neighbours.hear(on_channel_1(&header(0x08, 200, station)), now);
            let is_remembered = neighbours.would_acknowledge(on_channel_1(&reply), now + SILENCE);
            assert_eq!(is_remembered, usize::from(station) < LIMIT);
        }
    }
}
