//! `lullctl console`.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Subcommand, value_parser};
use lull_client::Lull;
use lull_console_protocol::{DEFAULT_SECONDS, MAX_PHRASE_FILE, MAX_SECONDS, NAME, Request, Status};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::RenameFlags;

use crate::{Failure, durable, warn};

const PHRASE: &str = "phrase";

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder of the sealed phrase
    #[arg(long, global = true, value_name = "DIR", default_value = "/var/lib/lull-console")]
    dir: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Has the user choose the phrase that each trusted prompt shows
    #[command(alias = "enroll")]
    Enrol(Timeout),
    /// Gives the console its sealed phrase, as init does
    Load {
        /// Stay, and do it again after each restart of the console
        #[arg(long)]
        watch: bool,
    },
    /// Says whether the console has a phrase
    Status,
}

#[derive(clap::Args)]
pub struct Timeout {
    /// How long the user has
    #[arg(
        short = 't',
        long = "timeout",
        default_value_t = DEFAULT_SECONDS,
        value_parser = value_parser!(u16).range(1..=MAX_SECONDS.into()),
    )]
    pub seconds: u16,
}

pub fn run(
    lull: &Lull,
    Arguments { dir, command }: &Arguments,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let path = &dir.join(PHRASE);
    match *command {
        Command::Enrol(Timeout { seconds }) => {
            let folder = durable::Locked::open(dir).map_err(Failure::file("open", dir))?;
            let file = ask(lull, Request::Enrol { seconds })?;
            folder
                .store(PHRASE, &file, RenameFlags::empty())
                .map_err(Failure::file("write", path))?;
            if lull_client::is_in_ram(dir) {
                warn(format_args!(
                    "{} is in RAM, so this phrase lasts until power-off",
                    dir.display()
                ));
            }
            load(lull, path)
        }
        Command::Load { watch: false } => load(lull, path),
        Command::Load { watch: true } => watch(lull, path),
        Command::Status => {
            let status = Status::decode(&ask(lull, Request::Status)?);
            let status =
                status.ok_or(Failure::Vm("the TEE's reply is not that of a console".into()))?;
            let text = if status.has_phrase { "a phrase is loaded" } else { "no phrase is loaded" };
            Ok(writeln!(out, "{text}")?)
        }
    }
}

pub fn ask(lull: &Lull, request: Request) -> Result<Vec<u8>, Failure> {
    let (mut console, bytes) = (lull.open(NAME)?, request.encode()?);
    // A prompt waits for its turn for as long as it would for the user.
    let seconds = match request {
        Request::Confirm { seconds, .. } | Request::Enrol { seconds } => seconds,
        Request::Show { .. } => DEFAULT_SECONDS,
        _ => return Ok(console.call(&bytes)?.to_vec()),
    };
    Ok(console.call_within(Duration::from_secs(seconds.into()), &bytes)?.to_vec())
}

fn load(lull: &Lull, path: &Path) -> Result<(), Failure> {
    let file = durable::read(path, MAX_PHRASE_FILE).map_err(Failure::file("read", path))?;
    ask(lull, Request::Load { file: &file }).map(drop)
}

/// Sleeps between restarts, and so causes no exit.
fn watch(lull: &Lull, path: &Path) -> Result<(), Failure> {
    let attribute = Path::new("/sys/class/lull").join(NAME).join("generation");
    let generation = File::open(&attribute).map_err(Failure::file("open", &attribute))?;
    loop {
        // Reading it arms the next wake-up.
        generation.read_at(&mut [0; 32], 0).map_err(Failure::file("read", &attribute))?;
        match load(lull, path) {
            Err(Failure::File { cause, .. }) if cause.kind() == ErrorKind::NotFound => {}
            outcome => outcome.unwrap_or_else(warn),
        }
        let woken = rustix::io::retry_on_intr(|| {
            poll(&mut [PollFd::new(&generation, PollFlags::PRI)], None)
        });
        woken.map_err(io::Error::from).map_err(Failure::file("watch", &attribute))?;
    }
}
