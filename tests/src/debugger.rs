//! Just enough of GDB's protocol to change a machine's memory and read its registers from outside.

use crate::PATIENCE;
use lull::emulate::qemu::Guest;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

/// A connection to QEMU's debugger.
pub struct Debugger(BufReader<UnixStream>);

impl Debugger {
    /// Connects, which stops the machine until the monitor's `cont`.
    pub fn attach(guest: &mut Guest) -> Self {
        let socket = guest.system().folder().join("gdb");
        guest.monitor(&format!("gdbserver unix:{},server=on,wait=off", socket.display())).unwrap();
        let stream = UnixStream::connect(socket).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    /// Sends `packet` to a machine that is stopped, and says whether it succeeded.
    pub fn send(&mut self, packet: &str) -> bool {
        self.ask(packet) == "OK"
    }

    /// The first core's values of these system registers.
    pub fn read<const N: usize>(&mut self, names: [&str; N]) -> [u64; N] {
        let mut list = String::new();
        loop {
            let request = format!("qXfer:features:read:system-registers.xml:{:x},400", list.len());
            let part = self.ask(&request);
            list += &part[1..];
            if !part.starts_with('m') {
                break;
            }
        }
        names.map(|name| {
            let (_, entry) = list.split_once(&format!("name=\"{name}\"")).expect(name);
            let number = entry.split("regnum=\"").nth(1).and_then(|rest| rest.split('"').next());
            let bytes = self.ask(&format!("p{:x}", number.unwrap().parse::<u32>().unwrap()));
            u64::from_str_radix(&bytes, 16).unwrap().swap_bytes()
        })
    }

    fn ask(&mut self, packet: &str) -> String {
        let checksum = packet.bytes().fold(0, u8::wrapping_add);
        write!(self.0.get_mut(), "+${packet}#{checksum:02x}").unwrap();
        // Each stop is announced, with a packet that starts with a T.
        loop {
            let mut reply = Vec::new();
            self.0.skip_until(b'$').unwrap();
            self.0.read_until(b'#', &mut reply).unwrap();
            if !reply.starts_with(b"T") {
                reply.pop();
                return String::from_utf8(reply).unwrap();
            }
        }
    }
}
