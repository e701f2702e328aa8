//! Passes the events of the VM's input devices to the main Linux, which filters them.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::DirEntryExt;
use std::path::Path;
use std::thread;

use lull_sandbox_protocol::input::{Event, KEY, MOTION, SYNC};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::ioctl::{IntegerSetter, Opcode, ioctl, opcode};

use crate::{Host, Result};

const DEVICES: &str = "/dev/input";
/// With `SYNC`: the kernel has lost events.
const DROPPED: u16 = 3;

pub fn forward_all(host: Host) -> Result<()> {
    // The kernel removes the folder with its last device, unless somebody else has a file there.
    fs::create_dir_all(Path::new(DEVICES).join("by-id"))?;
    let changes = inotify::init(CreateFlags::CLOEXEC)?;
    inotify::add_watch(&changes, DEVICES, WatchFlags::CREATE | WatchFlags::DELETE)?;
    thread::Builder::new().name("input".into()).spawn(move || {
        if let Err(error) = watch(&host, changes.into()) {
            crate::fail(&format!("cannot watch {DEVICES}: {error}").into());
        }
    })?;
    Ok(())
}

fn watch(host: &Host, mut changes: File) -> io::Result<()> {
    let mut known = HashSet::new();
    loop {
        let mut present = HashSet::new();
        for entry in fs::read_dir(DEVICES)?.flatten() {
            // A new device may take the name of an old one between two looks, but not its inode.
            let device = (entry.path(), entry.ino());
            if entry.file_name().as_encoded_bytes().starts_with(b"event")
                && !known.contains(&device)
                && let Err(error) = start(host.clone(), &device.0)
            {
                eprintln!("agent: cannot forward {}: {error}", device.0.display());
            }
            present.insert(device);
        }
        known = present;
        changes.read(&mut [0; 1024]).map(drop)?;
    }
}

fn start(host: Host, path: &Path) -> io::Result<()> {
    let mut device = File::open(path)?;
    grab(&device)?;
    let forward = move || {
        let mut held = Held::default();
        let mut records = [0; 32 * Event::EVDEV_SIZE];
        while let Ok(length @ 1..) = device.read(&mut records) {
            host.send_input(
                &held.pass(records[..length].as_chunks().0.iter().map(Event::from_evdev)),
            );
        }
        host.send_input(&held.release());
    };
    thread::Builder::new().name("input".into()).spawn(forward).map(drop)
}

/// Keeps the device's keys from this kernel, which would obey SysRq and Ctrl-Alt-Del.
#[allow(unsafe_code)]
fn grab(device: &File) -> io::Result<()> {
    const EVIOCGRAB: Opcode = opcode::write::<i32>(b'E', 0x90);
    // SAFETY: this ioctl takes a flag by value, and touches no memory of ours.
    Ok(unsafe { ioctl(device, IntegerSetter::<EVIOCGRAB>::new_usize(1)) }?)
}

/// The keys that one device holds down.
#[derive(Default)]
struct Held(BTreeSet<u16>);

impl Held {
    /// The events worth sending. The main Linux repeats keys by itself.
    fn pass(&mut self, events: impl Iterator<Item = Event>) -> Vec<Event> {
        let mut passed = Vec::new();
        for event in events {
            match (event.kind, event.code, event.value) {
                (KEY, key, 1) if self.0.insert(key) => passed.push(event),
                (KEY, key, 0) if self.0.remove(&key) => passed.push(event),
                (MOTION, ..) => passed.push(event),
                (SYNC, DROPPED, _) => passed.extend(self.release()),
                (SYNC, 0, 0) => passed.push(event),
                _ => {}
            }
        }
        passed
    }

    fn release(&mut self) -> Vec<Event> {
        let keys = std::mem::take(&mut self.0);
        keys.into_iter().map(Event::release).chain([Event::REPORT]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(code: u16, value: i32) -> Event {
        Event { kind: KEY, code, value }
    }

    #[test]
    fn repeats_are_dropped_and_no_key_stays_down() {
        let mut held = Held::default();
        let typed = [key(30, 1), key(30, 2), key(31, 1), key(31, 0)];
        assert_eq!(held.pass(typed.into_iter()), [key(30, 1), key(31, 1), key(31, 0)]);
        let lost = Event { kind: SYNC, code: DROPPED, value: 0 };
        assert_eq!(held.pass([lost].into_iter()), [key(30, 0), Event::REPORT]);
        assert_eq!(held.release(), [Event::REPORT]);
    }
}
