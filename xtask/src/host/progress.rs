//! Progress on standard error: a spinner on a terminal, plain lines elsewhere.

use std::cell::Cell;
use std::io::IsTerminal;
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

/// Quicker steps are not shown, which keeps a warm run quiet.
const SHOWN_AFTER: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(100);

static SPINNERS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

thread_local! {
    /// The number of this thread's stage, and how many there are.
    static STAGE: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

/// Numbers this thread's steps by their stage, until it is dropped.
#[must_use = "the numbering ends when this is dropped"]
pub struct Stages(Option<(usize, usize)>);

/// Starts work of `count` stages, each of which begins with [`next_stage`].
pub fn stages(count: usize) -> Stages {
    Stages(STAGE.replace(Some((0, count))))
}

/// Moves on to the next stage, if there are any.
pub fn next_stage() {
    STAGE.set(STAGE.get().map(|(number, count)| (number + 1, count)));
}

impl Drop for Stages {
    fn drop(&mut self) {
        STAGE.set(self.0);
    }
}

/// A step that is shown until it is dropped.
#[must_use = "the step ends when this is dropped"]
pub struct Step(Option<(Sender<()>, JoinHandle<()>)>);

/// Starts a step. `label` reads like "Building the loader".
pub fn step(label: impl Into<String>) -> Step {
    let stage = STAGE.get().map(|(number, count)| format!("[{number}/{count}] "));
    let label = stage.unwrap_or_default() + &label.into();
    let (running, ended) = mpsc::channel();
    Step(Some((running, thread::spawn(move || show(label, &ended)))))
}

/// Runs `action` with the spinners out of its way.
pub fn suspend<T>(action: impl FnOnce() -> T) -> T {
    SPINNERS.suspend(action)
}

fn show(label: String, ended: &Receiver<()>) {
    let start = Instant::now();
    let outlasts = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if !outlasts(SHOWN_AFTER) {
        return;
    }
    if !std::io::stderr().is_terminal() {
        eprintln!("{label}...");
        return;
    }
    let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
    let spinner = ProgressBar::hidden()
        .with_style(style.expect("the template is valid"))
        .with_elapsed(start.elapsed())
        .with_message(label.clone());
    let spinner = SPINNERS.add(spinner);
    while outlasts(TICK) {
        spinner.tick();
    }
    spinner.finish_and_clear();
    SPINNERS.remove(&spinner);
    suspend(|| eprintln!("  {label} ({}s)", start.elapsed().as_secs()));
}

impl Drop for Step {
    fn drop(&mut self) {
        if let Some((running, display)) = self.0.take() {
            drop(running);
            let _ = display.join();
        }
    }
}
