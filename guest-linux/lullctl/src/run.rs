//! `lullctl run`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use lull_client::Escaped;
use lull_sandbox_protocol::control::{Reply, Request};
use lull_sandbox_protocol::local::Order;

use crate::Failure;
use crate::daemon::Connection;

pub fn run(name: &str, words: &[OsString], out: &mut impl Write) -> Result<ExitCode, Failure> {
    let mut connection = Connection::order(name, &Order::Ask(Request::Run(shell_line(words))))?;
    let mut stdout = Stream::new(out, io::stdout().is_terminal());
    let mut stderr = Stream::new(io::stderr(), io::stderr().is_terminal());
    let status = loop {
        match connection.reply() {
            Ok(Some(Reply::Stdout(bytes))) => stdout.write(&bytes)?,
            Ok(Some(Reply::Stderr(bytes))) => stderr.write(&bytes)?,
            Ok(Some(Reply::Exit(status))) => break Ok(ExitCode::from(status)),
            Ok(_) => break Err(connection.nonsense()),
            Err(failure) => break Err(failure),
        }
    };
    stdout.finish()?;
    stderr.finish()?;
    status
}

/// One word is a line for the shell. Several are a program and its arguments, and stay as they are.
fn shell_line(words: &[OsString]) -> Vec<u8> {
    let quote = |word: &OsString| {
        let parts: Vec<_> = word.as_bytes().split(|&byte| byte == b'\'').collect();
        [b"'", parts.join(br"'\''".as_slice()).as_slice(), b"'"].concat()
    };
    match words {
        [line] => line.as_bytes().to_vec(),
        _ => words.iter().map(quote).collect::<Vec<_>>().join(&b' '),
    }
}

/// Passes bytes on as they are, or escaped for a terminal.
struct Stream<W> {
    out: W,
    escapes: bool,
    /// The start of a character or line end whose rest is still to come.
    held: Vec<u8>,
}

impl<W: Write> Stream<W> {
    fn new(out: W, escapes: bool) -> Self {
        Self { out, escapes, held: Vec::new() }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if !self.escapes {
            return self.out.write_all(bytes).and_then(|()| self.out.flush());
        }
        self.held.extend(bytes);
        let cut_short = self.held.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let whole = self.held.len() - cut_short.max(self.held.ends_with(b"\r").into());
        self.show(whole)
    }

    fn finish(mut self) -> io::Result<()> {
        self.show(self.held.len())
    }

    fn show(&mut self, length: usize) -> io::Result<()> {
        let text = Escaped::lines(self.held.drain(..length).as_slice()).to_string();
        self.out.write_all(text.as_bytes()).and_then(|()| self.out.flush())
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::process::Command;

    use super::*;

    fn shell_output(words: &[&str]) -> Vec<u8> {
        let line = shell_line(&words.iter().map(OsString::from).collect::<Vec<_>>());
        Command::new("sh").arg("-c").arg(OsStr::from_bytes(&line)).output().unwrap().stdout
    }

    #[test]
    fn one_word_is_a_line_and_several_are_arguments() {
        assert_eq!(shell_output(&["echo a; echo $((1 + 1))"]), b"a\n2\n");
        assert_eq!(
            shell_output(&["printf", "[%s]", "it's", "$HOME; x", ""]),
            b"[it's][$HOME; x][]"
        );
    }

    #[test]
    fn only_a_terminal_gets_escapes_wherever_the_output_is_cut() {
        let bytes = b"gr\xc3\xb6\x1b[2J\r\n\xe2\x80";
        for (escapes, expected) in
            [(false, &bytes[..]), (true, "grö\\x1b[2J\n\\xe2\\x80".as_bytes())]
        {
            for size in 1..=bytes.len() {
                let mut shown = Vec::new();
                let mut stream = Stream::new(&mut shown, escapes);
                bytes.chunks(size).for_each(|part| stream.write(part).unwrap());
                stream.finish().unwrap();
                assert_eq!(shown, expected);
            }
        }
    }
}
