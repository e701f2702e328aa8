//! What `lullctl wifi` asks for.

use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use lull_sandbox_protocol::wifi::{
    Address, Connect, MAX_KNOWN, Network, Refusal, Reply, Request, Ssid, State, Wifi,
};
use lull_vm_agent::{Host, Replies, Result, Service};

use crate::choice::{choose, second_choice};
use crate::known::{Credentials, Known};
use crate::supplicant::{Entries, Event, Supplicant};
use crate::{ingress, packet, radio};

const SCAN_LIMIT: Duration = Duration::from_secs(30);
const CONNECT_LIMIT: Duration = Duration::from_secs(90);
/// One scan can miss an access point.
const SCANS: usize = 3;
/// An access point may turn a station away once or twice, to steer it to another band.
const REJECTIONS: usize = 3;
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
    /// The supplicant's numbers for each known network. Whoever changes anything holds the lock.
    numbers: Mutex<Vec<(Ssid, Entries)>>,
}

impl Service for Station {
    type Protocol = Wifi;

    fn handle(&self, request: Request, replies: &Replies<Wifi>) -> Result<()> {
        let send = |reply| replies.send(&reply);
        match request {
            Request::Scan => self.scan(replies)?.into_iter().map(Reply::Network).try_for_each(send),
            Request::Status => send(Reply::State(self.state())),
            Request::Known => {
                self.host.check_stored()?;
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
    pub fn start(host: Host) -> Result<Arc<Self>> {
        let interface = radio::start(host.mac_address().map(Address))?;
        let listener = Listener::default();
        let (joined, joinings) = mpsc::sync_channel(1);
        let observer = observer(host.clone(), listener.clone(), joined);
        let supplicant = Supplicant::start(&interface, observer)?;
        host.forward_large_frames(packet::open_for_data(&interface)?)?;
        // A kernel before 6.6 cannot, and works all the same.
        if let Err(cause) = ingress::drop_data(&interface) {
            eprintln!("wifi: this VM's IP stack will see the frames too: {cause}");
        }

        let known = Known::parse(&host.stored()).unwrap_or_else(|cause| {
            host.leave_stored_alone(cause);
            Known::default()
        });
        let add = |network: &Credentials| Ok((network.ssid.clone(), supplicant.add(network)?));
        let numbers = known.networks.iter().map(add).collect::<Result<Vec<_>>>()?;
        let station =
            Self { host, supplicant, listener, known: known.into(), numbers: numbers.into() };
        let station = Arc::new(station);
        let watcher = Arc::clone(&station);
        thread::spawn(move || {
            for cause in joinings.iter().filter_map(|()| watcher.keep_to_wpa3().err()) {
                eprintln!("wifi: cannot note that this network has WPA3: {cause}");
            }
        });
        station.resume().map(|()| station)
    }

    /// If a stored network has been joined with WPA3, sees that it never is with WPA2 again.
    fn keep_to_wpa3(&self) -> Result<()> {
        let Some((id, true)) = self.supplicant.joined() else { return Ok(()) };
        let numbers = lock(&self.numbers);
        let found = numbers.iter().find(|(_, entries)| entries.all().any(|entry| entry == id));
        let Some((ssid, entries)) = found else { return Ok(()) };
        self.supplicant.require_wpa3(*entries)?;
        let data = {
            let mut known = lock(&self.known);
            known.networks.iter_mut().for_each(|network| network.is_wpa3 |= network.ssid == *ssid);
            known.to_bytes()
        };
        if data == self.host.stored() { Ok(()) } else { self.host.store(data) }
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
        self.host.check_stored()?;
        let mut numbers = lock(&self.numbers);
        let stored = lock(&self.known).get(&wish.ssid).cloned();
        if stored.is_none() && numbers.len() >= MAX_KNOWN {
            return Ok(Err(Refusal::TooMany));
        }
        let offers = self.offers(&wish, stored.as_ref(), user)?;
        let securities: Vec<_> = offers.iter().map(|network| network.security).collect();
        let radio_has_wpa3 = self.supplicant.has_wpa3();
        let mut network = match choose(&wish, stored.as_ref(), &securities, radio_has_wpa3) {
            Ok(network) => network,
            Err(refusal) => return Ok(Err(refusal)),
        };
        if stored.as_ref() == Some(&network)
            && self.supplicant.current().is_some_and(|current| current.ssid == wish.ssid)
        {
            // The last attempt to store it may have failed.
            return self.store(|_| {}).map(Ok);
        }

        // What is known stays as it is until the new network has been joined and stored.
        let mut entries = self.supplicant.add(&network)?;
        let mut outcome = self.join(entries.main, &offers, user);
        if matches!(outcome, Ok(Err(Refusal::WrongPassword)))
            && let Some(other) = second_choice(&network, &securities, radio_has_wpa3)
        {
            self.supplicant.remove(entries)?;
            (entries, network) = (self.supplicant.add(&other)?, other);
            outcome = self.join(entries.main, &offers, user);
        }
        if matches!(outcome, Ok(Ok(()))) {
            // The scan may have missed the access point that has WPA3.
            network.is_wpa3 |= self.supplicant.joined() == Some((entries.main, true));
            let remember = |known: &mut Known| {
                known.remember(network);
                known.is_disconnected = false;
            };
            outcome = self.store(remember).map(Ok);
        }
        if matches!(outcome, Ok(Ok(()))) {
            self.remove(&mut numbers, &wish.ssid)?;
            numbers.push((wish.ssid, entries));
        } else {
            self.supplicant.remove(entries)?;
        }
        self.resume().and(outcome)
    }

    /// The access points that have the name in `wish`. It scans unless one of them will do.
    fn offers(
        &self,
        wish: &Connect,
        stored: Option<&Credentials>,
        user: &Replies<Wifi>,
    ) -> Result<Vec<Network>> {
        let is_hidden = wish.is_hidden || stored.is_some_and(|stored| stored.is_hidden);
        let needs_wpa3 = stored.is_some_and(|stored| stored.is_wpa3);
        let will_do = |network: &Network| {
            network.ssid == wish.ssid && (network.security.has_wpa3() || !needs_wpa3)
        };
        let heard = || self.supplicant.networks().into_iter().chain(self.supplicant.current());
        let mut offers: Vec<_> = heard().collect();
        if !offers.iter().any(will_do) {
            offers = self.search(is_hidden.then_some(&wish.ssid), user, will_do)?;
            offers.extend(heard());
        }
        offers.retain(|network| network.ssid == wish.ssid);
        Ok(offers)
    }

    fn join(&self, number: u32, offers: &[Network], user: &Replies<Wifi>) -> Result<Outcome> {
        let events = self.listen();
        self.supplicant.order(&format!("SELECT_NETWORK {number}"))?;
        let is_offered = |bssid| offers.iter().any(|offer| offer.bssid == bssid);
        let mut rejections = 0;
        let verdict = wait(&events, CONNECT_LIMIT, user, |event| match event {
            Event::Connected(id) if id == number => Some(Ok(())),
            Event::WrongPassword(id) if id == number => Some(Err(Refusal::WrongPassword)),
            Event::ProofRefused(by) if is_offered(by) => Some(Err(Refusal::WrongPassword)),
            Event::Rejected(by, status) if is_offered(by) => {
                rejections += 1;
                (rejections == REJECTIONS).then_some(Err(Refusal::Rejected(status)))
            }
            _ => None,
        })?;
        Ok(verdict.unwrap_or(Err(Refusal::TimedOut)))
    }

    /// A full disk must not keep the user on a network, so this leaves it in any case.
    fn disconnect(&self) -> Result<()> {
        let _turn = lock(&self.numbers);
        lock(&self.known).is_disconnected = true;
        self.resume()?;
        let stored = self.store(|_| {});
        Ok(stored.map_err(|cause| format!("disconnected, but only until a restart: {cause}"))?)
    }

    fn forget(&self, ssid: &Ssid) -> Result<Reply> {
        self.host.check_stored()?;
        let mut numbers = lock(&self.numbers);
        if lock(&self.known).get(ssid).is_none() {
            return Ok(Reply::Refused(Refusal::NotKnown));
        }
        self.store(|known| known.forget(ssid))?;
        self.remove(&mut numbers, ssid).map(|()| Reply::Done)
    }

    fn remove(&self, numbers: &mut Vec<(Ssid, Entries)>, ssid: &Ssid) -> Result<()> {
        let mut named = numbers.extract_if(.., |(name, _)| name == ssid);
        named.try_for_each(|(_, entries)| self.supplicant.remove(entries))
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

    /// The change takes effect only once it is durable.
    fn store(&self, change: impl FnOnce(&mut Known)) -> Result<()> {
        let mut known = lock(&self.known).clone();
        change(&mut known);
        self.host.store(known.to_bytes())?;
        *lock(&self.known) = known;
        Ok(())
    }

    /// The events from now on.
    fn listen(&self) -> Receiver<Event> {
        let (sender, receiver) = mpsc::channel();
        *lock(&self.listener) = Some(sender);
        receiver
    }
}

/// Sets the main Linux's carrier, and then tells whoever waits.
fn observer(host: Host, listener: Listener, joined: mpsc::SyncSender<()>) -> impl Fn(Event) {
    move |event| {
        match event {
            Event::Connected(_) => {
                host.set_link(true);
                // If it is full, a look at the connection is still to come.
                let _ = joined.try_send(());
            }
            Event::Disconnected => host.set_link(false),
            _ => {}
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
    mut pick: impl FnMut(Event) -> Option<T>,
) -> Result<Option<T>> {
    let start = Instant::now();
    while start.elapsed() < limit {
        if let Some(picked) = events.recv_timeout(CANCEL_INTERVAL).ok().and_then(&mut pick) {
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
