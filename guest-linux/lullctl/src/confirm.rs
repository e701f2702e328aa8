//! `lullctl confirm`.

use std::io::{self, Read, Write};

use lull_client::Lull;
use lull_console_protocol::{Refusal, Request, text};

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
        Some(_) => output.write(out, ask),
        None if output.is_given() => {
            Err(Failure::Vm("a token needs the verifier's `--nonce`".into()))
        }
        None => ask().map(drop),
    }
}

fn read_text(input: impl Read) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    input.take(text::MAX_TEXT_FILE as u64 + 1).read_to_end(&mut bytes).map_err(Failure::Input)?;
    if bytes.len() > text::MAX_TEXT_FILE {
        return Err(Refusal::TextTooLong.into());
    }
    String::from_utf8(bytes).map_err(|_| Failure::Vm("the text is not UTF-8".into()))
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
