//! What arrives at the main Linux's input devices.

use crate::{Machine, wait_until};

/// Events as (type, code, value).
pub type Event = (u16, u16, i32);

const KEY: u16 = 1;
const MOTION: u16 = 2;

/// A key or button goes down.
pub fn press(code: u16) -> Event {
    (KEY, code, 1)
}

/// A key or button comes up.
pub fn release(code: u16) -> Event {
    (KEY, code, 0)
}

/// The pointer moves along an axis.
pub fn motion(axis: u16, distance: i32) -> Event {
    (MOTION, axis, distance)
}

/// Records one input device.
pub struct Recorder {
    process: String,
    file: String,
}

impl Recorder {
    /// Starts on the device called `name`, such as `Lull usb keyboard`.
    pub fn start(machine: &mut Machine, name: &str) -> Self {
        let found = machine.ok(&format!("grep -lx '{name}' /sys/class/input/event*/device/name"));
        let node = found.split('/').nth(4).unwrap();
        let file = machine.ok("mktemp");
        // This shell opens the device, so no later event is missed.
        let start = format!("exec 3</dev/input/{node}; cat <&3 >{file} 2>&1 & echo $!");
        Self { process: machine.ok(&start), file }
    }

    /// The events so far, without repeats and the ends of reports.
    pub fn events(&self, machine: &mut Machine) -> Vec<Event> {
        let bytes = machine.run(&format!("cat {}", self.file)).stdout;
        let event = |record: &[u8; 24]| {
            let word = u64::from_le_bytes(record[16..].try_into().unwrap());
            (word as u16, (word >> 16) as u16, (word >> 32) as i32)
        };
        let events = bytes.as_chunks().0.iter().map(event);
        events.filter(|&(kind, _, value)| kind != 0 && (kind, value) != (KEY, 2)).collect()
    }

    /// Waits until `event` has arrived.
    #[track_caller]
    pub fn wait_for(&self, machine: &mut Machine, event: Event) {
        wait_until(&format!("{event:?}"), || self.events(machine).contains(&event));
    }

    /// Waits for the last of `expected`, checks that exactly those arrived, and stops.
    #[track_caller]
    pub fn expect(self, machine: &mut Machine, expected: &[Event]) {
        self.wait_for(machine, *expected.last().unwrap());
        assert_eq!(self.events(machine), expected);
        machine.ok(&format!("kill {}; rm {}", self.process, self.file));
    }
}
