//! Carries out what the relay decides. One thread waits for the driver, and one for the supplicant.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{io, process, thread};

use lull_client::{Claim, Optee};
use lull_supplicant::{Output, Relay};
use rustix::rand::{GetRandomFlags, getrandom};

use crate::driver::Driver;
use crate::supplicant::{self, Event, Inbox, Supplicant};
use crate::{Result, say};

/// How often buffers are looked at, while there are any.
const SWEEP_INTERVAL: Duration = Duration::from_millis(100);
/// So many at a time cannot fill the supplicant's socket.
const MOST_FREED: usize = 32;
/// A buffer that OP-TEE has not claimed by this age was made for a client that has been killed.
const CLAIM_TIME: Duration = Duration::from_secs(2);
/// A supplicant that cannot start is tried no more often.
const SHORTEST_RUN: Duration = Duration::from_secs(1);

/// A file or a buffer.
struct Held {
    descriptor: OwnedFd,
    since: Instant,
}

struct Keeper {
    optee: Optee,
    driver: Driver,
    traffic: Mutex<Traffic>,
}

struct Traffic {
    relay: Relay<Held>,
    inbox: Inbox,
}

pub fn serve(optee: Optee, driver: Driver, arguments: &[OsString]) -> Result<Infallible> {
    let start = |driver: &Driver| {
        Supplicant::start(driver.as_fd(), arguments)
            .map_err(|cause| format!("cannot run tee-supplicant: {cause}"))
    };
    let mut seed = [0; 8];
    getrandom(&mut seed, GetRandomFlags::INSECURE)?;
    let (mut supplicant, inbox) = start(&driver)?;
    let traffic = Mutex::new(Traffic { relay: Relay::new(u64::from_ne_bytes(seed)), inbox });
    let keeper = Arc::new(Keeper { optee, driver, traffic });

    let listener = Arc::clone(&keeper);
    thread::spawn(move || {
        let Err(cause) = listener.take_requests();
        say(format_args!("cannot take OP-TEE's requests: {cause}"));
        process::exit(1);
    });
    loop {
        let started = Instant::now();
        keeper.take_replies(&supplicant)?;
        say(format_args!("tee-supplicant has ended ({}); starting another", supplicant.end()?));

        // New requests wait meanwhile, and so do not fail.
        let mut traffic = keeper.traffic();
        traffic.relay.supplicant_ended(|file| supplicant::pass_on(&file.descriptor));
        thread::sleep(SHORTEST_RUN.saturating_sub(started.elapsed()));
        (supplicant, traffic.inbox) = start(&keeper.driver)?;
        keeper.carry_out(&mut traffic);
    }
}

impl Keeper {
    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().expect("a panic ends the process")
    }

    fn take_requests(&self) -> io::Result<Infallible> {
        loop {
            let request = self.driver.receive()?;
            let generation = self.optee.generation()?;
            let mut traffic = self.traffic();
            traffic.relay.request(request, generation);
            self.carry_out(&mut traffic);
        }
    }

    /// Returns when the supplicant has ended.
    fn take_replies(&self, supplicant: &Supplicant) -> io::Result<()> {
        let mut sweep_at = Some(Instant::now());
        loop {
            let event =
                supplicant.next(sweep_at.map(|time| time.duration_since(Instant::now())))?;
            let (now, mut traffic) = (Instant::now(), self.traffic());
            match event {
                Event::Reply(reply, made) => {
                    traffic
                        .relay
                        .reply(reply, made.map(|descriptor| Held { descriptor, since: now }));
                    self.carry_out(&mut traffic);
                }
                Event::Ended => return Ok(()),
                Event::Nothing => {}
            }
            if sweep_at.take_if(|time| *time <= now).is_some() {
                self.sweep(&mut traffic)?;
            }
            sweep_at =
                traffic.relay.has_buffers().then(|| sweep_at.unwrap_or(now + SWEEP_INTERVAL));
        }
    }

    /// Frees the buffers of killed clients and of earlier generations.
    fn sweep(&self, traffic: &mut Traffic) -> io::Result<()> {
        let mut lost = Vec::new();
        for (id, buffer) in traffic.relay.idle_buffers() {
            let Held { descriptor, since } = &buffer.descriptor;
            match self.optee.reclaim(descriptor.as_fd())? {
                Claim::Ended => lost.push(id),
                Claim::Absent if since.elapsed() > CLAIM_TIME => lost.push(id),
                Claim::Absent | Claim::Held => {}
            }
        }
        lost.into_iter().take(MOST_FREED).for_each(|id| traffic.relay.free(id));
        self.carry_out(traffic);
        Ok(())
    }

    fn carry_out(&self, Traffic { relay, inbox }: &mut Traffic) {
        while let outputs @ [_, ..] = &relay.advance()[..] {
            for &output in outputs {
                match output {
                    Output::Ask(request) => inbox.send(&request),
                    Output::Answer(reply, opened) => {
                        if let (Err(_), Some(file)) = (self.driver.send(reply), opened) {
                            relay.close(file);
                        }
                    }
                }
            }
        }
    }
}
