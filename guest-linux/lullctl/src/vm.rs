//! `lullctl wait`, `lullctl status` and `lullctl restart`.

use std::io::Write;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use lull_client::Lull;
use lull_sandbox_protocol::control::Request;
use lull_sandbox_protocol::local::{Answer, Order, Phase};
use serde_json::json;

use crate::daemon::Connection;
use crate::{Failure, table};

/// Waits for a round trip through the agent, however many restarts that takes.
pub fn wait(name: &str, seconds: Option<NonZeroU32>) -> Result<(), Failure> {
    let end = seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds.get().into()));
    loop {
        let mut connection = Connection::order(name, &Order::Ask(Request::Nothing))?;
        let left = end.map(|end| end.saturating_duration_since(Instant::now()));
        let answer = match left {
            Some(Duration::ZERO) => None,
            _ => connection.answer_within(left)?,
        };
        match answer {
            Some(Answer::Reply(_)) => return Ok(()),
            Some(Answer::Lost(_)) => {}
            Some(Answer::Refused(why)) => return Err(Failure::Vm(why)),
            Some(Answer::Status(_)) => return Err(connection.nonsense()),
            None => {
                return Err(Failure::Vm(format!(
                    "`{name}` is not up yet; see `lullctl log {name}`"
                )));
            }
        }
    }
}

pub fn status(name: &str, json: bool, out: &mut impl Write) -> Result<(), Failure> {
    let mut connection = Connection::order(name, &Order::Status)?;
    let Some(Answer::Status(status)) = connection.answer_within(None)? else {
        return Err(connection.nonsense());
    };
    let phase = match status.phase {
        Phase::Starting => "starting",
        Phase::Up => "up",
        Phase::Stopped => "stopped",
    };
    if json {
        let object = json!({
            "name": name,
            "phase": phase,
            "failures": status.failures,
            "delay_ms": status.delay_ms,
            "resets": status.resets,
            "process": status.process,
            "thread": status.thread,
        });
        return Ok(writeln!(out, "{object:#}")?);
    }
    let headings = ["name", "phase", "failures", "delay", "resets", "process", "thread"];
    let row = vec![
        name.to_owned(),
        phase.to_owned(),
        status.failures.to_string(),
        format!("{} ms", status.delay_ms),
        status.resets.to_string(),
        status.process.to_string(),
        status.thread.to_string(),
    ];
    Ok(table::write(&headings, &[row], out)?)
}

/// Leaves it to the VM's daemon if there is one, so that no later request meets the old generation.
pub fn restart(lull: &Lull, name: &str) -> Result<(), Failure> {
    lull.info(name)?;
    match Connection::try_order(name, &Order::Restart) {
        Ok(mut connection) => connection.reply().map(drop),
        Err(_) => Ok(lull.restart(name)?),
    }
}
