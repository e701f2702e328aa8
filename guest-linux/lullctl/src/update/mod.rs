//! `lullctl update`.

mod deadline;
mod health;
mod medium;
mod mount;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use lull_bundle::{Hex, Label, Rank, Verified};
use lull_client::Lull;
use lull_keys::sources::{ON_CARD, ON_EMMC, PUBLISHED_SECRET, has_word};
use lull_vault_protocol::Request;
use serde_json::json;

use crate::Failure;
use crate::boot::Boot;
use medium::Medium;
use mount::Mounted;

const MAX_BUNDLE: u64 = 1 << 30;
const LOCK: &str = "/run/lull-update.lock";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, arg_required_else_help = true)]
pub struct Arguments {
    /// The bundle to install beside the running one, or - for standard input
    file: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Makes the running bundle the permanent one, and shuts older ones out
    Confirm {
        /// Only if every TEE answers
        #[arg(long)]
        if_healthy: bool,
    },
    /// Shows the running bundle, the permanent one and the update
    Status {
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
    /// For init: resets the machine if its trial is not confirmed in time
    Watch,
}

pub fn run(lull: &Lull, arguments: &Arguments, out: &mut impl Write) -> Result<(), Failure> {
    let boot = &Boot::read()?;
    let lock = || {
        let locked = File::create(LOCK).and_then(|file| file.lock().map(|()| file));
        locked.map_err(Failure::file("lock", LOCK.as_ref()))
    };
    match (&arguments.command, &arguments.file) {
        (Some(Command::Watch), _) => boot.trial.map_or(Ok(()), deadline::keep),
        (Some(Command::Confirm { if_healthy }), _) => {
            if_healthy.then(|| health::check(lull)).transpose()?;
            lock().and_then(|_lock| confirm(lull, boot, out))
        }
        (Some(Command::Status { json }), _) => {
            lock().and_then(|_lock| status(lull, boot, *json, out))
        }
        (None, Some(file)) => lock().and_then(|_lock| install(lull, boot, file, out)),
        (None, None) => unreachable!("clap asks for one of them"),
    }
}

fn refusal(reason: impl std::fmt::Display) -> Failure {
    Failure::Vm(format!("{reason}; nothing was installed"))
}

/// Refuses a bundle that this device would not boot, or that would not find its data.
fn check<'a>(bytes: &'a [u8], boot: &Boot, cmdline: &str) -> Result<Verified<'a>, Failure> {
    let update = lull_bundle::verify(bytes).map_err(refusal)?;
    let (label, contents) = (&update.label, &update.bundle.contents);
    if label.signer != boot.signer {
        let [theirs, ours] = [&label.signer, &boot.signer].map(lull_attestation::describe_signer);
        return Err(refusal(format!(
            "the bundle's signer is {theirs}, and this device's is {ours}"
        )));
    }
    let board =
        contents.board.ok_or_else(|| refusal("the bundle is from before Lull had updates"))?;
    if board != boot.board {
        return Err(refusal(format!(
            "the bundle is for {board}, and this device is {}",
            boot.board
        )));
    }
    let running = boot.trial.is_none().then_some(boot.rank);
    label.rank.check(boot.confirmed.max(running).unwrap_or_default()).map_err(refusal)?;
    let differs = |word: &&str| has_word(cmdline, word) != has_word(contents.cmdline, word);
    match [ON_CARD, ON_EMMC, PUBLISHED_SECRET].into_iter().find(differs) {
        Some(word) if contents.holds_linux() => Err(refusal(format!(
            "the bundle would not find this device's data, since only one of the two has `{word}`; \
             make it with `lull build`"
        ))),
        _ => Ok(update),
    }
}

fn install(lull: &Lull, boot: &Boot, file: &Path, out: &mut impl Write) -> Result<(), Failure> {
    let bytes = match file.to_str() {
        Some("-") => lull_text::read_from(io::stdin(), MAX_BUNDLE),
        _ => lull_text::read(file, MAX_BUNDLE),
    };
    let bytes = bytes.map_err(Failure::file("read", file))?;
    let cmdline = std::fs::read_to_string("/proc/cmdline").unwrap_or_default();
    let boot = &Boot { confirmed: confirmed(lull, boot), ..boot.clone() };
    let label = check(&bytes, boot, &cmdline)?.label;

    let mounted = Mounted::find(true)?;
    let medium = Medium::at(mounted.path())?;
    if medium.permanent().is_some_and(|permanent| permanent.id == label.id) {
        medium.cancel()?;
        return Ok(writeln!(out, "That bundle is the permanent one already.")?);
    }
    medium.install(&bytes, &label)?;
    let Label { rank, trial, .. } = label;
    Ok(writeln!(out, "Installed {rank}. The next boot tries it once, for {} s.", trial.seconds)?)
}

fn confirm(lull: &Lull, boot: &Boot, out: &mut impl Write) -> Result<(), Failure> {
    // If the counter rose first, a power cut could leave a medium whose bundle no longer boots.
    if boot.trial.is_some() {
        Medium::at(Mounted::find(true)?.path())?.make_permanent(&boot.id)?;
        deadline::lift()?;
    }
    let rank = boot.rank;
    let consequence = match (boot.confirmed, &boot.vault) {
        (None, _) => "This machine has no counters, so older bundles still boot",
        (Some(confirmed), None) if confirmed < rank => "Older bundles boot until it starts again",
        (Some(_), vault) => {
            let request = Request::Confirm { counter: rank.counter() }.encode();
            vault.iter().try_for_each(|vault| lull.open(vault)?.call(&request).map(drop))?;
            "No older bundle boots any more"
        }
    };
    Ok(writeln!(out, "Confirmed {rank}. {consequence}.")?)
}

/// What the counters hold by now.
fn confirmed(lull: &Lull, boot: &Boot) -> Option<Rank> {
    let ask = |vault: &String| {
        let counter = lull.open(vault).ok()?.call(&Request::Confirmed.encode()).ok()?.try_into();
        Some(Rank::of_counter(u64::from_le_bytes(counter.ok()?)))
    };
    boot.confirmed.max(boot.vault.as_ref().and_then(ask))
}

fn status(lull: &Lull, boot: &Boot, json: bool, out: &mut impl Write) -> Result<(), Failure> {
    let mounted = Mounted::find(false).ok();
    let medium = mounted.as_ref().and_then(|mounted| Medium::at(mounted.path()).ok());
    let permanent = medium.as_ref().and_then(Medium::permanent);
    let update = medium.as_ref().and_then(|medium| {
        let update = medium.update()?;
        let state = match (medium.is_due(), update.id == boot.id) {
            (true, _) => ("waiting", "the next boot tries it"),
            (_, true) => ("running", "it is on trial now"),
            _ => ("failed", "it was not confirmed"),
        };
        Some((update, state))
    });
    let confirmed = confirmed(lull, boot);
    if json {
        let rank = |it: Rank| json!({ "security_version": it.version, "release_key": it.serial });
        let bundle = |id, it| {
            let mut object = rank(it);
            object["id"] = Hex(&id).to_string().into();
            object
        };
        let object = json!({
            "running": bundle(boot.id, boot.rank),
            "permanent": permanent.map(|it| bundle(it.id, it.rank)),
            "update": update.map(|(it, _)| bundle(it.id, it.rank)),
            "update_state": update.map(|(_, (word, _))| word),
            "confirmed": confirmed.map(rank),
        });
        return Ok(writeln!(out, "{object:#}")?);
    }
    let bundle = |id: &[u8], rank| format!("{rank} ({})", hex::encode(&id[..6]));
    let update = update.map(|(it, (_, state))| format!("{}: {state}", bundle(&it.id, it.rank)));
    for (name, text, otherwise) in [
        ("running", Some(bundle(&boot.id, boot.rank)), ""),
        ("permanent", permanent.map(|it| bundle(&it.id, it.rank)), "on no medium that Linux has"),
        ("update", update, "none"),
        ("confirmed", confirmed.map(|rank| rank.to_string()), "nothing: there are no counters"),
    ] {
        writeln!(out, "{name:11}{}", text.as_deref().unwrap_or(otherwise))?;
    }
    Ok(())
}
