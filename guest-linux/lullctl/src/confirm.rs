//! `lullctl confirm`.

use std::io::{self, ErrorKind, Read, Write};

use lull_client::Lull;
use lull_console_protocol::{Refusal, Request, text};
use lull_text::Text;

use crate::console::{self, Timeout};
use crate::output::BinaryOutput;
use crate::{Failure, attest};

#[derive(clap::Args)]
pub struct Arguments {
    /// What the user is to approve [default: standard input]
    text: Option<String>,
    /// Write a token for this verifier's nonce: 8 to 64 bytes
    #[arg(long, value_name = "HEX", value_parser = attest::nonce)]
    nonce: Option<Box<[u8]>>,
    #[command(flatten)]
    output: BinaryOutput,
    #[command(flatten)]
    timeout: Timeout,
}

pub fn run(lull: &Lull, arguments: &Arguments, out: &mut impl Write) -> Result<(), Failure> {
    let Arguments { text, nonce, output, timeout } = arguments;
    let ask = || {
        let text = text::tidy(&text.clone().map_or_else(|| read_text(io::stdin()), Ok)?);
        let (seconds, nonce) = (timeout.seconds, nonce.as_deref());
        console::ask(lull, Request::Confirm { text: &text, seconds, nonce })
    };
    match nonce {
        Some(_) => output.write(out, || ask().map(crate::enrol::attached)),
        None if output.is_given() => {
            Err(Failure::Vm("a token needs the verifier's `--nonce`".into()))
        }
        None => ask().map(drop),
    }
}

fn read_text(input: impl Read) -> Result<String, Failure> {
    let bytes = match lull_text::read_from(input, text::MAX_TEXT_FILE as u64) {
        Err(cause) if cause.kind() == ErrorKind::FileTooLarge => {
            return Err(Refusal::TextTooLong.into());
        }
        bytes => bytes.map_err(Failure::Input)?,
    };
    match lull_text::decode(&bytes) {
        Text { text, is_damaged: false } => Ok(text),
        _ => Err(Failure::Vm("the text is not UTF-8".into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_or_binary_input_is_refused() {
        assert!(read_text(io::repeat(b'a')).unwrap_err().to_string().contains("does not fit"));
        assert!(read_text(&b"\xff"[..]).unwrap_err().to_string().contains("UTF-8"));
    }
}
