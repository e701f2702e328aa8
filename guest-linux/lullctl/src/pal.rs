//! `lullctl pal`.

use std::fs;
use std::io::Write;

use lull_client::{Escaped, Info, Lull, PalOwner, state_name};
use serde_json::{Value, json};

use crate::{Failure, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Lists the slots that are in use, with the user and the process that registered each PAL
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Ends a PAL and frees its slot. Its program gets an error
    Evict {
        /// The slot, such as pal-0
        slot: String,
    },
}

struct Tenant {
    slot: Info,
    owner: PalOwner,
    /// The process's name, escaped, unless it has ended.
    program: Option<String>,
}

pub fn run(lull: &Lull, command: Command, out: &mut impl Write) -> Result<(), Failure> {
    match command {
        Command::List { json } => list(&tenants(lull)?, json, out),
        Command::Evict { slot } if lull.is_slot(&lull.info(&slot)?.name) => {
            Ok(lull.restart(&slot)?)
        }
        Command::Evict { slot } => {
            Err(Failure::Vm(format!("`{slot}` is not a slot for PALs; see `lullctl pal list`")))
        }
    }
}

fn tenants(lull: &Lull) -> Result<Vec<Tenant>, Failure> {
    let mut tenants = Vec::new();
    for slot in lull.list()?.into_iter().filter(|tee| lull.is_slot(&tee.name)) {
        let Some(owner) = lull.pal_owner(&slot.name)? else { continue };
        let name = fs::read(format!("/proc/{}/comm", owner.process)).ok();
        let program = name.map(|name| Escaped::line(name.trim_ascii_end()).to_string());
        tenants.push(Tenant { slot, owner, program });
    }
    Ok(tenants)
}

fn list(tenants: &[Tenant], json: bool, out: &mut impl Write) -> Result<(), Failure> {
    if json {
        let object = |Tenant { slot, owner, program }: &Tenant| {
            json!({
                "slot": slot.name,
                "state": state_name(slot.state),
                "uid": owner.user,
                "pid": owner.process,
                "program": program,
            })
        };
        return Ok(writeln!(out, "{:#}", tenants.iter().map(object).collect::<Value>())?);
    }
    let row = |Tenant { slot, owner, program }: &Tenant| {
        vec![
            slot.name.clone(),
            state_name(slot.state).into(),
            owner.user.to_string(),
            owner.process.to_string(),
            program.as_deref().unwrap_or("-").into(),
        ]
    };
    let rows: Vec<_> = tenants.iter().map(row).collect();
    Ok(table::write(&["slot", "state", "uid", "pid", "program"], &rows, out)?)
}
