//! Other programs, and waiting for what they do.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{io, thread};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Runs a program to its end. What it prints goes to the console.
pub fn run(program: &str, arguments: &[&str]) -> io::Result<()> {
    let problem = match Command::new(program).args(arguments).status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(cause) => cause.to_string(),
    };
    Err(io::Error::other(format!("`{program} {}` failed: {problem}", arguments.join(" "))))
}

/// Tries `attempt` until it gives something, or `limit` has passed.
pub fn wait_for<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let found = attempt();
        if found.is_some() || start.elapsed() > limit {
            return found;
        }
        thread::sleep(POLL_INTERVAL);
    }
}
