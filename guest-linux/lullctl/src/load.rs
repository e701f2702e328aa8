//! `lullctl load`.

use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;

use lull_client::{Error, Escaped, Lull, MAX_MESSAGE, Pal};

use crate::{Failure, call};

/// More than any slot takes, with room for an ELF file's symbols.
const LONGEST_FILE: u64 = 1 << 30;

#[derive(clap::Args)]
pub struct Arguments {
    /// The image that `cargo xtask pal` wrote, or an ELF file built with the SDK
    file: PathBuf,
    /// Make a call for each line of input, and print each reply as a line of escaped text
    #[arg(long)]
    lines: bool,
    /// Print the PAL's log to standard error at the end
    #[arg(long)]
    log: bool,
}

pub fn run(lull: &Lull, arguments: &Arguments, out: &mut impl Write) -> Result<(), Failure> {
    let program = lull_text::read(&arguments.file, LONGEST_FILE);
    let mut pal = lull.register(&program.map_err(Failure::file("read", &arguments.file))?)?;
    let outcome = if arguments.lines { converse(&mut pal, out) } else { call_once(&mut pal, out) };
    if arguments.log {
        write!(io::stderr(), "{}", Escaped::lines(&pal.log()?.text))?;
    }
    outcome
}

fn call_once(pal: &mut Pal, out: &mut impl Write) -> Result<(), Failure> {
    Ok(out.write_all(pal.call(&call::read_request("PAL", io::stdin().lock())?)?)?)
}

/// A refusal is printed in place of its reply, and the last one is the command's error.
fn converse(pal: &mut Pal, out: &mut impl Write) -> Result<(), Failure> {
    let mut outcome = Ok(());
    loop {
        let mut line = Vec::new();
        let mut input = io::stdin().lock().take(MAX_MESSAGE as u64 + 2);
        if input.read_until(b'\n', &mut line).map_err(Failure::Input)? == 0 {
            return outcome;
        }
        let request = line.strip_suffix(b"\n").unwrap_or(&line);
        match pal.call(request.strip_suffix(b"\r").unwrap_or(request)) {
            Ok(reply) => {
                writeln!(out, "{}", Escaped::line(reply.strip_suffix(b"\n").unwrap_or(reply)))?
            }
            Err(refusal @ Error::Refused { .. }) => {
                writeln!(out, "error: {refusal}")?;
                outcome = Err(refusal.into());
            }
            Err(error) => return Err(error.into()),
        }
        out.flush()?;
    }
}
