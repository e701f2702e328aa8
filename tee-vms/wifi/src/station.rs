//! What `lullctl wifi` asks for.

use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use lull_sandbox_protocol::wifi::{
    Address, Connect, MAX_KNOWN, Network, Refusal, Reply, Request, Ssid, State, Wifi,
};
use lull_vm_agent::{Host, Replies, Result, Service};

use crate::choice::choose;
use crate::known::{Credentials, Known};
use crate::supplicant::{Event, Supplicant};
use crate::{ingress, packet, radio};

const SCAN_LIMIT: Duration = Duration::from_secs(30);
const CONNECT_LIMIT: Duration = Duration::from_secs(90);
/// One scan can miss an access point.
const SCANS: usize = 3;
/// How often a wait checks that its user is still there.
const CANCEL_INTERVAL: Duration = Duration::from_millis(500);

type Listener = Arc<Mutex<Option<mpsc::Sender<Event>>>>;
/// Whether a network was joined.
type Outcome = std::result::Result<(), Refusal>;

/// The WiFi sandbox.
pub struct Station {
    host: Host,
    supplicant: Supplicant,
    listener: Listener,
    known: Mutex<Known>,
    /// The supplicant's number for each known network. Whoever changes anything holds the lock.
    numbers: Mutex<Vec<(Ssid, u32)>>,
}

impl Service for Station {
    type Protocol = Wifi;

    fn handle(&self, request: Request, replies: &Replies<Wifi>) -> Result<()> {
        let send = |reply| replies.send(&reply);
        match request {
            Request::Scan => self.scan(replies)?.into_iter().map(Reply::Network).try_for_each(send),
            Request::Status => send(Reply::State(self.state())),
            Request::Known => {
                let networks = lock(&self.known).networks.clone();
                networks.into_iter().rev().map(|known| Reply::Known(known.ssid)).try_for_each(send)
            }
            Request::Connect(wish) => send(match self.connect(wish, replies)? {
                Ok(()) => Reply::Done,
                Err(refusal) => Reply::Refused(refusal),
            }),
            Request::Disconnect => self.disconnect().and_then(|()| send(Reply::Done)),
            Request::Forget(ssid) => send(self.forget(&ssid)?),
        }
    }
}

impl Station {
    /// Brings the radio up, and sets the supplicant looking for the known networks.
    pub fn start(host: Host) -> Result<Self> {
        let interface = radio::start(host.mac_address().map(Address))?;
        let listener = Listener::default();
        let supplicant = Supplicant::start(&interface, observer(host.clone(), listener.clone()))?;
        host.forward_frames(packet::open_for_data(&interface)?)?;
        // A kernel before 6.6 cannot, and works all the same.
        if let Err(cause) = ingress::drop_data(&interface) {
            eprintln!("wifi: this VM's IP stack will see the frames too: {cause}");
        }

        let known = Known::parse(&host.stored()).unwrap_or_else(|problem| {
            eprintln!("wifi: the stored networks are ignored: {problem}");
            Known::default()
        });
        let add = |network: &Credentials| Ok((network.ssid.clone(), supplicant.add(network)?));
        let numbers = known.networks.iter().map(add).collect::<Result<Vec<_>>>()?;
        let station =
            Self { host, supplicant, listener, known: known.into(), numbers: numbers.into() };
        station.resume().map(|()| station)
    }

    fn state(&self) -> State {
        let is_looking = {
            let known = lock(&self.known);
            !known.is_disconnected && !known.networks.is_empty()
        };
        match self.supplicant.current() {
            Some(network) => State::Connected(network),
            None if is_looking => State::Searching,
            None => State::Disconnected,
        }
    }

    fn scan(&self, user: &Replies<Wifi>) -> Result<Vec<Network>> {
        let _turn = lock(&self.numbers);
        self.search(None, user, |_| true)
    }

    /// Scans until some network `is_wanted`, and returns those that are.
    fn search(
        &self,
        hidden: Option<&Ssid>,
        user: &Replies<Wifi>,
        is_wanted: impl Fn(&Network) -> bool,
    ) -> Result<Vec<Network>> {
        let mut found = Vec::new();
        for _ in 0..SCANS {
            let events = self.listen();
            self.supplicant.start_scan(hidden);
            wait(&events, SCAN_LIMIT, user, |event| (event == Event::ScanEnded).then_some(()))?;
            found = self.supplicant.networks();
            found.retain(&is_wanted);
            if !found.is_empty() {
                break;
            }
        }
        Ok(found)
    }

    fn connect(&self, wish: Connect, user: &Replies<Wifi>) -> Result<Outcome> {
        let mut numbers = lock(&self.numbers);
        let stored = lock(&self.known).get(&wish.ssid).cloned();
        if stored.is_none() && numbers.len() >= MAX_KNOWN {
            return Ok(Err(Refusal::TooMany));
        }
        let is_hidden = wish.is_hidden || stored.as_ref().is_some_and(|stored| stored.is_hidden);
        let is_wanted = |network: &Network| network.ssid == wish.ssid;
        let mut offers = self.supplicant.networks();
        offers.extend(self.supplicant.current());
        offers.retain(is_wanted);
        if offers.is_empty() {
            offers = self.search(is_hidden.then_some(&wish.ssid), user, is_wanted)?;
        }
        let securities: Vec<_> = offers.iter().map(|network| network.security).collect();
        let network = match choose(&wish, stored.as_ref(), &securities) {
            Ok(password) => Credentials { ssid: wish.ssid.clone(), password, is_hidden },
            Err(refusal) => return Ok(Err(refusal)),
        };
        if stored.as_ref() == Some(&network)
            && self.supplicant.current().is_some_and(|n| is_wanted(&n))
        {
            return Ok(Ok(()));
        }

        // What is known stays as it is until the new network has been joined.
        let number = self.supplicant.add(&network)?;
        let outcome = self.join(number, &offers, user);
        if !matches!(outcome, Ok(Ok(()))) {
            self.supplicant.remove(number)?;
            return self.resume().and(outcome);
        }
        self.remove(&mut numbers, &wish.ssid)?;
        numbers.push((wish.ssid, number));
        self.store(|known| {
            known.remember(network);
            known.is_disconnected = false;
        })?;
        self.resume().and(outcome)
    }

    fn join(&self, number: u32, offers: &[Network], user: &Replies<Wifi>) -> Result<Outcome> {
        let events = self.listen();
        self.supplicant.order(&format!("SELECT_NETWORK {number}"))?;
        let verdict = wait(&events, CONNECT_LIMIT, user, |event| match event {
            Event::Connected(id) if id == number => Some(Ok(())),
            Event::WrongPassword(id) if id == number => Some(Err(Refusal::WrongPassword)),
            Event::ProofRefused(by) if offers.iter().any(|offer| offer.bssid == by) => {
                Some(Err(Refusal::WrongPassword))
            }
            _ => None,
        })?;
        Ok(verdict.unwrap_or(Err(Refusal::TimedOut)))
    }

    fn disconnect(&self) -> Result<()> {
        let _turn = lock(&self.numbers);
        self.store(|known| known.is_disconnected = true)?;
        self.resume()
    }

    fn forget(&self, ssid: &Ssid) -> Result<Reply> {
        let mut numbers = lock(&self.numbers);
        if lock(&self.known).get(ssid).is_none() {
            return Ok(Reply::Refused(Refusal::NotKnown));
        }
        self.remove(&mut numbers, ssid)?;
        self.store(|known| known.forget(ssid)).map(|()| Reply::Done)
    }

    fn remove(&self, numbers: &mut Vec<(Ssid, u32)>, ssid: &Ssid) -> Result<()> {
        let mut entries = numbers.extract_if(.., |(name, _)| name == ssid);
        entries.try_for_each(|(_, number)| self.supplicant.remove(number))
    }

    /// Goes back to what the user last settled on: any known network, or none.
    fn resume(&self) -> Result<()> {
        if lock(&self.known).is_disconnected {
            self.supplicant.order("DISCONNECT")?;
            // The event would come after the reply.
            self.host.set_link(false);
            return Ok(());
        }
        self.supplicant.order("ENABLE_NETWORK all")?;
        self.supplicant.order("RECONNECT")
    }

    fn store(&self, change: impl FnOnce(&mut Known)) -> Result<()> {
        let mut known = lock(&self.known);
        change(&mut known);
        self.host.store(known.to_bytes())
    }

    /// The events from now on.
    fn listen(&self) -> Receiver<Event> {
        let (sender, receiver) = mpsc::channel();
        *lock(&self.listener) = Some(sender);
        receiver
    }
}

/// Sets the main Linux's carrier, and then tells whoever waits.
fn observer(host: Host, listener: Listener) -> impl Fn(Event) {
    move |event| {
        match event {
            Event::Connected(_) => host.set_link(true),
            Event::Disconnected => host.set_link(false),
            Event::WrongPassword(_) | Event::ProofRefused(_) | Event::ScanEnded => {}
        }
        if let Some(sender) = &*lock(&listener) {
            let _ = sender.send(event);
        }
    }
}

/// Waits for an event that `pick` takes. Gives nothing after `limit`, and fails if the user goes.
fn wait<T>(
    events: &Receiver<Event>,
    limit: Duration,
    user: &Replies<Wifi>,
    pick: impl Fn(Event) -> Option<T>,
) -> Result<Option<T>> {
    let start = Instant::now();
    while start.elapsed() < limit {
        if let Some(picked) = events.recv_timeout(CANCEL_INTERVAL).ok().and_then(&pick) {
            return Ok(Some(picked));
        }
        if user.is_cancelled() {
            return Err("the request was cancelled".into());
        }
    }
    Ok(None)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
