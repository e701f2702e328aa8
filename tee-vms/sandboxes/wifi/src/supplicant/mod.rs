//! Runs wpa_supplicant, and drives it through its control socket.

mod text;

use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{fs, iter, thread};

use lull_sandbox_protocol::wifi::{Network, Security, Ssid};
use lull_vm_agent::{Result, fail};

use crate::known::Credentials;
use crate::system;
pub use text::Event;
use text::Fields;

const SETTINGS: &str = "/etc/lull/wpa_supplicant.conf";
const SOCKETS: &str = "/run/wpa_supplicant";
const PATIENCE: Duration = Duration::from_secs(120);
const MAX_MESSAGE: usize = 4096;
/// Of an access point's fields: its number, address, frequency, signal, age, flags and name.
const FIELDS: &str = "MASK=0x1a87";
/// The supplicant lists an access point for minutes after it was last heard.
const STALE_SECONDS: u32 = 30;

/// The supplicant's numbers for one network.
#[derive(Clone, Copy)]
pub struct Entries {
    /// The entry that allows every way in which the network may be joined.
    pub main: u32,
    /// If that has WPA2: one for WPA3 alone, which is tried first. Otherwise the supplicant would
    /// go by signal alone among the access points of that name.
    wpa3: Option<u32>,
}

impl Entries {
    pub fn all(self) -> impl Iterator<Item = u32> {
        self.wpa3.into_iter().chain([self.main])
    }
}

/// A running wpa_supplicant. If it ends or stops answering, so does the sandbox.
pub struct Supplicant {
    commands: Mutex<UnixDatagram>,
}

impl Supplicant {
    /// Starts it on `interface`. `observe` is called with each event, on a thread of its own.
    pub fn start(interface: &str, observe: impl Fn(Event) + Send + 'static) -> Result<Self> {
        let mut command = Command::new("/usr/sbin/wpa_supplicant");
        let mut child = command.args(["-D", "nl80211", "-c", SETTINGS, "-i", interface]).spawn()?;
        thread::spawn(move || match child.wait() {
            Ok(status) => fail(&format!("wpa_supplicant has ended ({status})").into()),
            Err(cause) => fail(&cause.into()),
        });
        let events = connect(interface, "events")?;
        exchange(&events, "ATTACH")?;
        events.set_read_timeout(None)?;
        thread::spawn(move || {
            loop {
                let line = receive(&events).unwrap_or_else(|cause| fail(&cause));
                Event::parse(&line).map(&observe);
            }
        });
        Ok(Self { commands: Mutex::new(connect(interface, "commands")?) })
    }

    /// Gives a command that is answered with `OK`.
    pub fn order(&self, command: &str) -> Result<()> {
        if self.ask(command).0.trim_end() == "OK" {
            return Ok(());
        }
        // What follows these words may be a password.
        let words: Vec<_> = command.split(' ').take(3).collect();
        Err(format!("wpa_supplicant refused `{}`", words.join(" ")).into())
    }

    /// Starts a scan, which also asks for `hidden` by name. It does nothing if one is under way.
    pub fn start_scan(&self, hidden: Option<&Ssid>) {
        let named = hidden.map(|ssid| format!(" ssid {ssid:x}")).unwrap_or_default();
        self.ask(&format!("SCAN TYPE=ONLY{named}"));
    }

    /// The access points that were heard lately, the strongest first.
    pub fn networks(&self) -> Vec<Network> {
        let next =
            |last: &Fields| Some(self.ask(&format!("BSS NEXT-{} {FIELDS}", last.get("id")?)));
        let all = iter::successors(Some(self.ask(&format!("BSS FIRST {FIELDS}"))), next);
        let fresh =
            all.filter(|fields| fields.number("age").is_some_and(|age: u32| age < STALE_SECONDS));
        let mut networks: Vec<_> = fresh.filter_map(|fields| fields.network()).collect();
        networks.sort_by_key(|network| (std::cmp::Reverse(network.signal), network.bssid.0));
        networks
    }

    /// Whether the radio's driver can do WPA3's exchange.
    pub fn has_wpa3(&self) -> bool {
        self.ask("GET_CAPABILITY auth_alg").0.split_whitespace().any(|word| word == "SAE")
    }

    /// The access point that it has joined, with the keys in place, and the security in use.
    pub fn current(&self) -> Option<Network> {
        let (_, is_wpa3) = self.joined()?;
        let mut network = self.ask(&format!("BSS CURRENT {FIELDS}")).network()?;
        if network.security.has_wpa2() || network.security.has_wpa3() {
            network.security = if is_wpa3 { Security::Wpa3 } else { Security::Wpa2 };
        }
        Some(network)
    }

    /// The number of the entry that it has joined, and whether with WPA3.
    pub fn joined(&self) -> Option<(u32, bool)> {
        let status = self.ask("STATUS");
        let id = status.number("id").filter(|_| status.get("wpa_state") == Some("COMPLETED"))?;
        Some((id, status.get("key_mgmt") == Some("SAE")))
    }

    /// Adds a network, disabled. Later ones are preferred.
    pub fn add(&self, network: &Credentials) -> Result<Entries> {
        let mut entries = Entries { main: self.add_entry(network)?, wpa3: None };
        let has_text = network.password.as_ref().is_some_and(|password| !password.is_key());
        if has_text && !network.is_wpa3 && self.has_wpa3() {
            let added = self.add_entry(&Credentials { is_wpa3: true, ..network.clone() });
            entries.wpa3 = Some(added.inspect_err(|_| _ = self.remove(entries))?);
        }
        Ok(entries)
    }

    /// Takes WPA2 from a network's entries, and keeps the connection.
    pub fn require_wpa3(&self, entries: Entries) -> Result<()> {
        self.order(&format!("SET_NETWORK {} key_mgmt SAE", entries.main))
    }

    pub fn remove(&self, entries: Entries) -> Result<()> {
        entries.all().try_for_each(|id| self.order(&format!("REMOVE_NETWORK {id}")))
    }

    fn add_entry(&self, network: &Credentials) -> Result<u32> {
        let id = self.ask("ADD_NETWORK").0.trim_end().parse()?;
        let set = |setting: &String| self.order(&format!("SET_NETWORK {id} {setting}"));
        let outcome = settings(network, id).iter().try_for_each(set);
        if outcome.is_err() {
            self.remove(Entries { main: id, wpa3: None })?;
        }
        outcome.map(|()| id)
    }

    fn ask(&self, command: &str) -> Fields {
        let socket = self.commands.lock().unwrap_or_else(PoisonError::into_inner);
        Fields(exchange(&socket, command).unwrap_or_else(|cause| fail(&cause)))
    }
}

fn settings(network: &Credentials, priority: u32) -> Vec<String> {
    let mut settings = vec![
        format!("ssid {:x}", network.ssid),
        format!("scan_ssid {}", u8::from(network.is_hidden)),
        format!("priority {priority}"),
    ];
    let Some(password) = &network.password else {
        settings.push("key_mgmt NONE".into());
        return settings;
    };
    settings.extend(["proto RSN", "ieee80211w 1"].map(String::from));
    // A quoted value runs to the last quote, so the password's own need no escape.
    if network.is_wpa3 {
        settings.push("key_mgmt SAE".into());
        settings.push(format!("sae_password \"{}\"", password.text()));
    } else if password.is_key() {
        settings.push("key_mgmt WPA-PSK WPA-PSK-SHA256".into());
        settings.push(format!("psk {}", password.text()));
    } else {
        settings.push("key_mgmt WPA-PSK WPA-PSK-SHA256 SAE".into());
        settings.push(format!("psk \"{}\"", password.text()));
    }
    settings
}

fn connect(interface: &str, purpose: &str) -> Result<UnixDatagram> {
    let own = format!("/run/lull-wifi.{purpose}");
    let _ = fs::remove_file(&own);
    let socket = UnixDatagram::bind(own)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    let connected =
        system::wait_for(PATIENCE, || socket.connect(format!("{SOCKETS}/{interface}")).ok());
    Ok(connected.map(|()| socket).ok_or("wpa_supplicant has not opened its socket")?)
}

fn exchange(socket: &UnixDatagram, command: &str) -> Result<String> {
    socket.send(command.as_bytes())?;
    receive(socket)
}

fn receive(socket: &UnixDatagram) -> Result<String> {
    let mut buffer = [0; MAX_MESSAGE];
    let received = socket.recv(&mut buffer);
    let length = received.map_err(|cause| format!("wpa_supplicant does not answer: {cause}"))?;
    Ok(String::from_utf8_lossy(&buffer[..length]).into_owned())
}
