//! Reads a password from standard input.

use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;

use lull_sandbox_protocol::wifi::Password;
use lull_text::Text;
use rustix::fs::{FileType, fstat};
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

use crate::Failure;

/// Far more than a password, so that the error can give a wrong one's length.
const LINE_LIMIT: u64 = 4096;
const INTERRUPT: u8 = 0x03;

/// Whether standard input is a pipe or a file, and so may hold a password.
pub fn is_redirected() -> bool {
    let kind = fstat(io::stdin()).map(|status| FileType::from_raw_mode(status.st_mode));
    matches!(kind, Ok(FileType::Fifo | FileType::RegularFile))
}

/// The first line, unless it is empty. A terminal gets a prompt, and does not show the answer.
pub fn read(network: &str) -> Result<Option<Password>, Failure> {
    let line = if io::stdin().is_terminal() { prompt(io::stdin(), network) } else { first_line() };
    let line = line.map_err(|cause| Failure::Vm(format!("cannot read the password: {cause}")))?;
    let Text { text, is_damaged } = lull_text::decode(&line);
    let password = text.lines().next().unwrap_or_default().trim_end_matches('\r');
    if is_damaged && password.contains(char::REPLACEMENT_CHARACTER) {
        return Err(Failure::Vm("a password must be text, in UTF-8".into()));
    }
    (!password.is_empty()).then(|| Vec::from(password).try_into()).transpose().map_err(Failure::Vm)
}

/// A file comes whole, so that the end of a line in UTF-16 is not cut in two.
fn first_line() -> io::Result<Vec<u8>> {
    let (mut input, mut bytes) = (io::stdin().lock().take(LINE_LIMIT), Vec::new());
    let mut part = [0; LINE_LIMIT as usize];
    while !bytes.contains(&b'\n')
        && let length @ 1.. = input.read(&mut part)?
    {
        bytes.extend(&part[..length]);
    }
    Ok(bytes)
}

/// Ctrl-C ends the line instead of the program, which would leave the terminal without its echo.
fn prompt(terminal: impl AsFd, network: &str) -> io::Result<Vec<u8>> {
    let usual = tcgetattr(&terminal)?;
    let mut silent = usual.clone();
    silent.local_modes -= LocalModes::ECHO | LocalModes::ISIG;
    silent.local_modes |= LocalModes::ICANON;
    silent.special_codes[SpecialCodeIndex::VEOL] = INTERRUPT;
    tcsetattr(&terminal, OptionalActions::Now, &silent)?;
    eprint!("Password for {network}: ");
    let mut line = vec![0; LINE_LIMIT as usize];
    let length = rustix::io::read(&terminal, &mut line[..]);
    eprintln!();
    tcsetattr(&terminal, OptionalActions::Now, &usual)?;
    line.truncate(length?);
    if line.ends_with(&[INTERRUPT]) { Err(io::Error::other("interrupted")) } else { Ok(line) }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

    use super::*;

    #[test]
    fn the_echo_is_off_at_the_prompt_and_back_after_it_however_it_ends() {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
        let keyboard = openpt(flags).unwrap();
        unlockpt(&keyboard).unwrap();
        let terminal = ioctl_tiocgptpeer(&keyboard, flags).unwrap();
        let echoes = || tcgetattr(&terminal).unwrap().local_modes.contains(LocalModes::ECHO);
        for (typed, read) in [("a secret\r", Some(&b"a secret\n"[..])), ("a sec\x03", None)] {
            let line = thread::scope(|scope| {
                let reader = scope.spawn(|| prompt(&terminal, "home"));
                while echoes() && !reader.is_finished() {
                    thread::yield_now();
                }
                rustix::io::write(&keyboard, typed.as_bytes()).unwrap();
                reader.join().unwrap()
            });
            assert_eq!(line.ok().as_deref(), read);
            assert!(echoes());
        }
    }
}
