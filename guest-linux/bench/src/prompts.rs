//! Setting up and tearing down a prompt that gives the user no time.

use std::time::Duration;

use lull_bench_results::Measurement;
use lull_bench_results::rows::PromptEnd;
use lull_client::{Error, Lull, Tee};
use lull_console_protocol::{NAME, Refusal, Request, Status};

use crate::{Result, Settings, machine};

const TEXT: &str = "Pay 250 to the bicycle shop at the corner of the market square?";

pub fn open() -> Result<Tee> {
    Ok(Lull::new().open(NAME)?)
}

pub fn measure(end: PromptEnd, settings: &Settings) -> Result<Measurement> {
    let mut console = open()?;
    // The first use of each page faults.
    prompt(&mut console, end)?;
    settings.sample(|| Ok(prompt(&mut console, end)?.as_nanos() as f64))
}

fn prompt(console: &mut Tee, end: PromptEnd) -> Result<Duration> {
    let request = Request::Confirm { text: TEXT, seconds: 0, nonce: None }.encode()?;
    let called_at = machine::counter();
    let outcome = console.call(&request).map(drop);
    let returned_at = machine::counter();
    if !matches!(outcome, Err(Error::Refused { code, .. }) if code == Refusal::TimedOut.code()) {
        return Err(format!("the prompt did not time out: {outcome:?}").into());
    }
    let status = Status::decode(console.call(&Request::Status.encode()?)?).ok_or("no status")?;
    let time = match end {
        PromptEnd::SetUp => status.shown_at.checked_sub(called_at),
        PromptEnd::TearDown => returned_at.checked_sub(status.ended_at),
    };
    Ok(time.ok_or("the console's clock is not this program's")?)
}
