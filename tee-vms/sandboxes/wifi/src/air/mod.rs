//! The emulated air. QEMU has no radio chip, so Linux's simulated radio stands in for one, and this
//! relay carries its 802.11 frames over an Ethernet link to the relay of another machine.

mod frame;
mod hwsim;
mod neighbours;
mod netlink;

use std::convert::Infallible;
use std::io;
use std::os::fd::OwnedFd;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::net::{RecvFlags, SendFlags, recv, send};

use crate::interface::{self, Address};
use crate::{packet, system};
use frame::Frame;
use hwsim::{Radio, Transmission};
use neighbours::Neighbours;

/// How many frames go one way before the other way has its turn.
const BURST: usize = 64;
/// More than the largest 802.11 frame, with netlink's headers.
const BUFFER_SIZE: usize = 4096;
/// An 802.11 frame holds a whole Ethernet frame, and headers of its own.
const WIRE_MTU: &str = "1700";
/// The first byte of an address that no maker has assigned.
const LOCAL: u8 = 0x02;

struct Relay {
    radio: Radio,
    wire: OwnedFd,
    wire_address: Address,
    neighbours: Neighbours,
    buffer: Vec<u8>,
    packet: Vec<u8>,
}

/// Makes a radio, and relays its frames over the interface `wire`.
pub fn run(wire: &str) -> io::Result<Infallible> {
    system::run("ip", &["link", "set", wire, "mtu", WIRE_MTU, "up"])?;
    system::run("modprobe", &["mac80211_hwsim", "radios=0"])?;
    let wire_address = interface::address(wire)?;
    let mut radio_address = wire_address;
    radio_address[0] = LOCAL;
    let mut relay = Relay {
        wire: packet::open(wire, frame::ETHER_TYPE)?,
        radio: Radio::create(radio_address)?,
        wire_address,
        neighbours: Neighbours::default(),
        buffer: vec![0; BUFFER_SIZE],
        packet: Vec::new(),
    };
    loop {
        let mut sources =
            [PollFd::new(&relay.radio, PollFlags::IN), PollFd::new(&relay.wire, PollFlags::IN)];
        retry_on_intr(|| poll(&mut sources, None))?;
        let [from_radio, from_wire] = sources.map(|source| !source.revents().is_empty());
        let now = Instant::now();
        if from_radio {
            relay.transmit(now)?;
        }
        if from_wire {
            relay.receive(now);
        }
        relay.radio.flush()?;
    }
}

impl Relay {
    fn transmit(&mut self, now: Instant) -> io::Result<()> {
        for _ in 0..BURST {
            let Some(message) = self.radio.next_message(&mut self.buffer)? else { break };
            let Some(sent) = Transmission::parse(message) else { continue };
            sent.frame.wrap(self.wire_address, &mut self.packet);
            let has_left = send(&self.wire, &self.packet, SendFlags::empty()).is_ok();
            self.radio
                .report(&sent, has_left && self.neighbours.would_acknowledge(sent.frame, now));
            if sent.frame.is_probe_request() {
                let answers = self.neighbours.announcements(sent.frame.frequency, now);
                answers.for_each(|answer| self.radio.hear(answer));
            }
        }
        Ok(())
    }

    fn receive(&mut self, now: Instant) {
        for _ in 0..BURST {
            let received = recv(&self.wire, &mut self.buffer[..], RecvFlags::empty());
            let Ok((length, _)) = received else { break };
            if let Some(frame) = Frame::carried_by(&self.buffer[..length]) {
                self.neighbours.hear(frame, now);
                self.radio.hear(frame);
            }
        }
    }
}
