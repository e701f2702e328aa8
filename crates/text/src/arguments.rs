//! A program's command line.

use std::io::{self, Write};
use std::process;

use crate::Escaped;

/// As clap's `parse`, whose errors would repeat an argument raw. A mistake ends with `status`.
pub fn parse_arguments<T: clap::Parser>(status: i32) -> T {
    T::try_parse().unwrap_or_else(|error| {
        if !error.use_stderr() {
            error.exit();
        }
        complain(error);
        process::exit(status)
    })
}

/// Prints whole lines to standard error, escaped. One write keeps those of parallel runs apart.
pub fn complain(lines: impl ToString) {
    let text = Escaped::lines(lines.to_string().trim_end().as_bytes()).to_string() + "\n";
    let _ = io::stderr().write_all(text.as_bytes());
}
