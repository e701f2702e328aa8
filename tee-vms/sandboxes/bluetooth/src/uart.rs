//! Gets in step with an H4 controller, which may still be talking to the last generation.

use std::fs::File;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::termios::{
    ControlModes, OptionalActions, QueueSelector, tcflush, tcgetattr, tcsetattr,
};

/// The speed at which controllers start.
pub const BAUD: u32 = 115_200;

const RESET: [u8; 4] = [0x01, 0x03, 0x0c, 0x00];
const ATTEMPTS: u32 = 30;
const ANSWER_LIMIT: Duration = Duration::from_secs(2);
const QUIET: Duration = Duration::from_millis(100);

/// Resets the controller, and discards all that it has sent. Linux's driver could not do this: it
/// would take the tail of an old packet for the head of a new one.
pub fn reset_controller(path: &str) -> io::Result<()> {
    handshake(|| open(path))
}

fn open(path: &str) -> io::Result<File> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let uart = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let mut settings = tcgetattr(&uart)?;
    settings.make_raw();
    settings.set_speed(BAUD)?;
    settings.control_modes |= ControlModes::CLOCAL | ControlModes::CRTSCTS;
    tcsetattr(&uart, OptionalActions::Now, &settings)?;
    Ok(uart)
}

/// Each attempt opens the UART anew. Its driver empties the FIFO only then, and one that was full
/// already may never interrupt.
fn handshake(open: impl Fn() -> io::Result<File>) -> io::Result<()> {
    let mut last = [0; 7];
    for _ in 0..ATTEMPTS {
        let uart = &mut open()?;
        uart.write_all(&RESET)?;
        let deadline = Instant::now() + ANSWER_LIMIT;
        while Instant::now() < deadline {
            if is_readable(uart)? {
                let mut bytes = [0; 256];
                let length = uart.read(&mut bytes)?;
                for &byte in &bytes[..length] {
                    last.rotate_left(1);
                    last[6] = byte;
                }
            } else if matches!(last, [0x04, 0x0e, 4, _, 0x03, 0x0c, 0]) {
                // Command Complete for the reset, with success, and nothing after it.
                return Ok(());
            }
        }
        // Closing would wait for what flow control holds back.
        let _ = tcflush(uart, QueueSelector::OFlush);
    }
    Err(io::Error::other("no controller answers"))
}

fn is_readable(uart: &File) -> io::Result<bool> {
    let limit = Timespec::try_from(QUIET).map_err(io::Error::other)?;
    Ok(poll(&mut [PollFd::new(uart, PollFlags::IN)], Some(&limit))? > 0)
}

#[cfg(test)]
mod tests {
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn leftovers_are_discarded_and_a_lost_reset_is_repeated() {
        let (uart, mut controller) = UnixStream::pair().unwrap();
        let controller = std::thread::spawn(move || {
            let mut command = [0; 4];
            controller.write_all(b"the tail of a notification").unwrap();
            controller.read_exact(&mut command).unwrap();
            controller.read_exact(&mut command).unwrap();
            controller.write_all(&[0x04, 0x0e, 4, 1, 0x03, 0x0c, 0]).unwrap();
            (command, controller)
        });
        let uart = File::from(OwnedFd::from(uart));
        handshake(|| uart.try_clone()).unwrap();
        let (command, _still_open) = controller.join().unwrap();
        assert_eq!(command, RESET);
        assert!(!is_readable(&uart).unwrap());
    }
}
