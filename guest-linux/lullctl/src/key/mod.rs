//! `lullctl key`.

mod agent;
mod folder;
pub mod formats;
mod keys;
mod offer;
mod ssh_agent;

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::{Subcommand, ValueEnum};
use lull_abi::BootInfo;
use lull_keystore_protocol::{Algorithm, Approval, Description, MAX_SIGNED, NAME_RULE, is_name};
use serde_json::{Value, json};

use crate::attest::Challenge;
use crate::output::BinaryOutput;
use crate::{Failure, table, warn};
use folder::Folder;
use keys::{Entry, Keys};

/// The flags that bear on a key, with what each means for it.
const WEAKNESSES: [(u32, &str); 5] = [
    (BootInfo::DEVELOPMENT_KEY, "the device's secret is the public development one"),
    (BootInfo::DEVELOPMENT_SIGNER, "the system is signed with the public development key"),
    (BootInfo::READABLE_SECRET, "the device's secret can be read from its boot medium"),
    (BootInfo::UNCONFINED_DMA, "Linux's devices can read the keystore's memory"),
    (BootInfo::UNREVIEWED_MACHINE, "nobody has reviewed which registers this machine gives Linux"),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder of sealed keys
    #[arg(long, global = true, value_name = "DIR", default_value = "/var/lib/lull-keys")]
    dir: PathBuf,
    /// The keystore's name in the manifest
    #[arg(long, global = true, value_name = "NAME", default_value = "keystore")]
    keystore: String,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Makes a key inside the keystore, and prints its public half for SSH
    Create {
        #[command(flatten)]
        key: Key,
        /// The algorithm
        #[arg(short = 't', long = "type", value_name = "TYPE", default_value = "ed25519")]
        kind: Type,
        /// Sign only what the user approves on the trusted console
        #[arg(long)]
        confirm: bool,
        /// Sign only after the user enters a PIN there
        #[arg(long, conflicts_with = "confirm")]
        pin: bool,
    },
    /// Lists the keys
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Prints a key's public half
    Public {
        #[command(flatten)]
        key: Key,
        /// For OpenSSH, or for OpenSSL
        #[arg(long, default_value = "ssh")]
        format: Format,
    },
    /// Signs a message, in the form that OpenSSL verifies
    Sign {
        #[command(flatten)]
        key: Key,
        /// The message [default: standard input]
        file: Option<PathBuf>,
        #[command(flatten)]
        output: BinaryOutput,
    },
    /// Writes a token which proves that the keystore holds a key
    Attest {
        #[command(flatten)]
        key: Key,
        #[command(flatten)]
        challenge: Challenge,
    },
    /// Removes a key's file. If the key has a PIN, every copy of that file stops working too
    Delete {
        #[command(flatten)]
        key: Key,
    },
    /// Revokes the keys with a PIN whose files are lost, if the user approves, to free their places
    Prune {
        /// Other folders whose keys are to stay
        #[arg(value_name = "DIR")]
        others: Vec<PathBuf>,
    },
    /// Serves the keys to SSH programs, and prints SSH_AUTH_SOCK for the shell's `eval`
    Agent(agent::Arguments),
}

#[derive(clap::Args)]
struct Key {
    /// The key's name
    #[arg(value_parser = key_name)]
    name: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum Type {
    Ed25519,
    #[value(aliases = ["p-256", "ecdsa"])]
    P256,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Ssh,
    Pem,
}

fn key_name(text: &str) -> Result<String, &'static str> {
    is_name(text).then(|| text.into()).ok_or(NAME_RULE)
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<(), Failure> {
    let keys = Keys { folder: Folder(arguments.dir), tee: arguments.keystore };
    match arguments.command {
        Command::Create { key, kind, confirm, pin } => {
            let approval = match (confirm, pin) {
                (_, true) => Approval::Pin,
                (true, _) => Approval::Confirm,
                _ => Approval::None,
            };
            create(&keys, &key.name, kind, approval, out)
        }
        Command::List { json } => list(&keys.list()?, json, out),
        Command::Public { key, format } => {
            let public = keys.public(&key.name)?;
            Ok(match format {
                Format::Ssh => writeln!(out, "{}", formats::ssh_line(&public, &key.name)),
                Format::Pem => write!(out, "{}", formats::pem(&public)),
            }?)
        }
        Command::Sign { key, file, output } => output.write(out, || {
            // A wrong name should not have to wait for the end of the input.
            keys.folder.read(&key.name)?;
            let message = read_message(file.as_deref())?;
            Ok(formats::plain_signature(&keys.sign(&key.name, &message)?))
        }),
        Command::Attest { key, challenge } => {
            challenge.answer(out, |nonce| keys.attest(&key.name, nonce))
        }
        Command::Delete { key } => keys.delete(&key.name),
        Command::Prune { others } => Ok(writeln!(out, "keys revoked: {}", keys.prune(&others)?)?),
        Command::Agent(arguments) => agent::run(&arguments, &keys, out),
    }
}

fn create(
    keys: &Keys,
    name: &str,
    kind: Type,
    approval: Approval,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let algorithm = match kind {
        Type::Ed25519 => Algorithm::Ed25519,
        Type::P256 => Algorithm::P256,
    };
    let created = keys.create(name, algorithm, approval)?;
    for (_, weakness) in WEAKNESSES.iter().filter(|(flag, _)| created.flags & flag != 0) {
        warn(format_args!("this key is not fully protected: {weakness}"));
    }
    if lull_client::is_in_ram(&keys.folder.0) {
        warn(format_args!(
            "{} is in RAM, so this key lasts until power-off",
            keys.folder.0.display()
        ));
    }
    Ok(writeln!(out, "{}", formats::ssh_line(&created.public, name))?)
}

fn list(entries: &[Entry], json: bool, out: &mut impl Write) -> Result<(), Failure> {
    let type_name = |algorithm| match algorithm {
        Algorithm::Ed25519 => "ed25519",
        Algorithm::P256 => "p256",
    };
    if json {
        let object = |(name, description): &Entry| match description {
            Ok(Description { public, approval, tries_left }) => json!({
                "name": name,
                "type": type_name(public.algorithm()),
                "fingerprint": formats::fingerprint(public),
                "approval": approval.word(),
                "tries_left": tries_left,
                "public": formats::ssh_line(public, name),
            }),
            Err(failure) => json!({ "name": name, "error": failure.to_string() }),
        };
        return Ok(writeln!(out, "{:#}", entries.iter().map(object).collect::<Value>())?);
    }
    let row = |(name, description): &Entry| match description {
        Ok(Description { public, approval, tries_left }) => {
            let approval = match tries_left {
                Some(0) => "blocked".into(),
                Some(tries) => format!("pin (tries left: {tries})"),
                None => approval.word().into(),
            };
            vec![
                name.clone(),
                type_name(public.algorithm()).into(),
                formats::fingerprint(public),
                approval,
            ]
        }
        Err(failure) => {
            warn(failure);
            vec![name.clone(), "unusable".into(), "-".into(), "-".into()]
        }
    };
    let rows: Vec<_> = entries.iter().map(row).collect();
    Ok(table::write(&["name", "type", "fingerprint", "approval"], &rows, out)?)
}

fn read_message(file: Option<&Path>) -> Result<Vec<u8>, Failure> {
    let file = file.filter(|path| *path != Path::new("-"));
    let message = match file {
        Some(path) => lull_text::read(path, MAX_SIGNED as u64),
        None => lull_text::read_from(io::stdin(), MAX_SIGNED as u64),
    };
    message.map_err(|cause| match file {
        _ if cause.kind() == ErrorKind::FileTooLarge => Failure::Vm(format!(
            "the message is too long: the limit is {} KiB; sign its digest, \
             or use `ssh-keygen -Y sign`, which takes any size",
            MAX_SIGNED / 1024
        )),
        Some(path) => Failure::file("read", path)(cause),
        None => Failure::Input(cause),
    })
}
