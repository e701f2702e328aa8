//! Checks that a refusal names its place, its cause and a fix.

use crate::common::parse;
use lull_manifest::Error;

/// The end of a manifest, then the `line:column`, part of the cause and part of the fix.
pub type Case<'a> = (&'a str, &'a str, &'a str, &'a str);

#[track_caller]
pub fn assert_names(error: &Error, (_, place, cause, fix): Case) {
    assert!(error.place().unwrap().ends_with(&format!("lull.toml:{place}")), "{place}: {error}");
    assert!(error.message().contains(cause), "{cause}: {error}");
    assert!(error.help().contains(fix), "{fix}: {}", error.help());
}

#[track_caller]
pub fn assert_refused(start: &str, cases: &[Case]) {
    for &case in cases {
        assert_names(&parse(format!("{start}{}", case.0)).expect_err(case.0), case);
    }
}
