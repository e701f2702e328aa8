//! Scenarios that share a boot. Each has a name, is reported by itself, and can be run alone.

use std::cell::RefCell;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};

/// Holds the names of one scenario and of those around it, as in `check_vault/check_pcrs`.
pub const VARIABLE: &str = "LULL_SCENARIO";

thread_local! {
    /// The scenarios that are running, outermost first.
    static RUNNING: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) };
}

/// Runs each function on `machine`, even after one has failed, and then fails if any has.
///
/// Commas part scenarios that do not rely on each other. In `a => b`, `b` needs what `a` leaves,
/// so running `b` alone runs `a` first. A check may follow the list, to run after each. One more
/// scenario may follow that, if it leaves the machine unfit for the check.
#[macro_export]
macro_rules! scenarios {
    ($machine:expr, [$($list:tt)*]) => {
        $crate::scenarios!($machine, [$($list)*], |_: &mut _| {})
    };
    (
        $machine:expr,
        [$($($($name:ident)::+ $(($($argument:expr),*))?)=>+),* $(,)?],
        $check:expr $(, $last:path)?
    ) => {{
        let mut report = $crate::scenarios::Report::new(env!("CARGO_CRATE_NAME"));
        $(
            let chain = [$(stringify!($($name)::+)),+];
            $(report.run(&chain, stringify!($($name)::+), || {
                $($name)::+($machine $($(, $argument)*)?);
                $check($machine);
            });)+
        )*
        $(report.run(&[stringify!($last)], stringify!($last), || $last($machine));)?
        report.finish();
    }};
}

/// Says that a scenario begins. `cargo xtask test mutations` looks for this line.
pub fn announce(name: &str) {
    println!("scenario: {name}");
}

/// The outcomes of one list.
pub struct Report {
    suite: &'static str,
    /// The name of the one to run, if there is a choice at this depth.
    chosen: Option<String>,
    has_run: bool,
    failed: Vec<String>,
}

impl Report {
    /// Starts a list of the test program `suite`.
    pub fn new(suite: &'static str) -> Self {
        let wanted = std::env::var(VARIABLE).unwrap_or_default();
        let chosen = wanted.split_terminator('/').nth(RUNNING.with_borrow(Vec::len));
        Self { suite, chosen: chosen.map(String::from), has_run: false, failed: Vec::new() }
    }

    /// Runs the scenario at `path`, unless another is chosen that is not after it in `chain`.
    pub fn run(&mut self, chain: &[&'static str], path: &'static str, scenario: impl FnOnce()) {
        let mut onwards = chain.iter().skip_while(|other| **other != path).map(|path| name(path));
        if self.chosen.as_ref().is_some_and(|chosen| !onwards.any(|other| other == chosen)) {
            return;
        }
        self.has_run = true;
        // One that only prepares the chosen one runs whole, with any list that it has.
        let is_preparation = self.chosen.as_ref().is_some_and(|chosen| chosen != name(path));
        let outside = RUNNING.with_borrow(Vec::clone);
        let title = [&outside[..], &[name(path)]].concat();
        RUNNING.set(if is_preparation { vec![""; usize::from(u8::MAX)] } else { title.clone() });
        announce(name(path));
        let has_passed = panic::catch_unwind(AssertUnwindSafe(scenario)).is_ok();
        RUNNING.set(outside);

        let title = title.into_iter().filter(|name| !name.is_empty()).collect::<Vec<_>>().join("/");
        // Not `eprintln!`, which the test harness would hide.
        let verdict = if has_passed { "ok" } else { "FAILED" };
        let _ = writeln!(std::io::stderr(), "  {}: {title} ... {verdict}", test());
        self.failed.extend((!has_passed).then_some(title));
    }

    /// Fails if a scenario has, and says how to run each of those alone.
    #[track_caller]
    pub fn finish(self) {
        if let (Some(chosen), false) = (&self.chosen, self.has_run) {
            panic!("this test has no scenario called `{chosen}`");
        }
        let suite = self.suite.replace('_', "-");
        let command =
            |title| format!("  cargo xtask test {suite} --full --only {title} -- {}", test());
        let commands: Vec<_> = self.failed.iter().map(command).collect();
        assert!(
            commands.is_empty(),
            "scenarios failed; run one alone with\n{}",
            commands.join("\n")
        );
    }
}

fn name(path: &str) -> &str {
    path.rsplit(':').next().unwrap_or(path).trim()
}

fn test() -> String {
    std::thread::current().name().unwrap_or_default().into()
}
