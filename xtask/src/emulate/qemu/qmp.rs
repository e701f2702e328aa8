//! A client of the QEMU Machine Protocol.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use serde_json::{Value, json};

use crate::host::text;

const ANSWER_LIMIT: Duration = Duration::from_secs(60);

pub(crate) struct Qmp {
    socket: BufReader<UnixStream>,
    commands_sent: u64,
}

impl Qmp {
    /// Returns the client and the socket for QEMU.
    pub fn pair() -> io::Result<(Self, UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        Ok((Self::over(ours)?, theirs))
    }

    /// The client of a socket that QEMU already has.
    pub fn over(socket: UnixStream) -> io::Result<Self> {
        socket.set_read_timeout(Some(ANSWER_LIMIT))?;
        Ok(Self { socket: BufReader::new(socket), commands_sent: 0 })
    }

    pub fn execute(&mut self, command: &str, arguments: Value) -> Result<Value> {
        if self.commands_sent == 0 {
            self.checked("qmp_capabilities", json!({}))?;
        }
        self.checked(command, arguments)
    }

    fn checked(&mut self, command: &str, arguments: Value) -> Result<Value> {
        let answer = self.exchange(command, arguments).into_diagnostic();
        let mut answer = answer.wrap_err_with(|| format!("QEMU did not answer `{command}`"))?;
        if let Some(cause) = answer["error"]["desc"].as_str() {
            bail!("QEMU refused `{command}`: {}", text::escape(cause));
        }
        Ok(answer["return"].take())
    }

    fn exchange(&mut self, command: &str, arguments: Value) -> io::Result<Value> {
        self.commands_sent += 1;
        let mut request = json!({ "execute": command, "id": self.commands_sent });
        if !arguments.is_null() {
            request["arguments"] = arguments;
        }
        let line = format!("{request}\n");
        self.socket.get_mut().write_all(line.as_bytes())?;
        // The greeting and events come in between.
        for line in (&mut self.socket).lines() {
            let message: Value = serde_json::from_str(&line?)?;
            if message["id"] == self.commands_sent {
                return Ok(message);
            }
        }
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}
