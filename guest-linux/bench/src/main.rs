//! The half of the benchmark that runs in Linux: in QEMU for `cargo xtask bench`, or on a board.

mod calls;
mod cryptography;
mod interrupts;
mod library;
mod lmbench;
mod machine;
mod openssl;
mod pals;
mod pkcs11;
mod probes;
mod prompts;
mod sandbox;
mod teec;
mod tpm;
mod usb;

use std::io::Write;
use std::num::NonZeroU16;
use std::process::ExitCode;

use clap::Parser;
use lull_bench_results::rows::{self, Callee, Group, Method, Row};
use lull_bench_results::{Clock, Measurement, Report, Run};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Measures this machine, and prints the results as JSON for `cargo xtask bench compare`.
#[derive(Parser)]
#[command(version)]
struct Settings {
    /// What the results call this system, such as native or lull
    system: String,
    /// Rows or groups of rows [default: all but those whose TEE is absent]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    rows: Vec<String>,
    /// How many times to measure each row
    #[arg(long, value_name = "N", default_value = "5")]
    samples: NonZeroU16,
    /// For QEMU under -icount only: short runs, and a fixed seed for Linux's random numbers
    #[arg(long)]
    icount: bool,
}

fn main() -> ExitCode {
    match run(&Settings::parse()) {
        Ok(all_measured) => ExitCode::from(u8::from(!all_measured)),
        Err(cause) => {
            eprintln!("lull-bench: {cause}");
            ExitCode::FAILURE
        }
    }
}

fn run(settings: &Settings) -> Result<bool> {
    let mut rows = rows::select(&settings.rows)?;
    if settings.rows.is_empty() {
        rows.retain(|row| !matches!(row.group, Group::Sandboxes | Group::Tlb));
        leave_out_absent_tees(&mut rows);
    }
    machine::await_random_numbers(settings.icount)?;
    let run = Run {
        system: settings.system.clone(),
        versions: machine::versions(),
        rows: rows.into_iter().map(|row| measure(row, settings)).collect(),
    };
    let all_measured = run.rows.iter().all(|row| row.failure.is_none());
    let clock = if settings.icount { Clock::Instructions } else { Clock::Nanoseconds };
    std::io::stdout().write_all(Report::new(clock, vec![run]).to_json().as_bytes())?;
    Ok(all_measured)
}

fn leave_out_absent_tees(rows: &mut Vec<&Row>) {
    for (callee, name) in [(Callee::Tee, "Rust TEE"), (Callee::Ta, "TA")] {
        if let Err(cause) = calls::Connection::open(callee) {
            eprintln!("lull-bench: leaving out the rows that call the {name}: {cause}");
            rows.retain(|row| row.callee() != Some(callee));
        }
    }
    if let Err(cause) = openssl::sha256(b"").and_then(|_| calls::Connection::open(Callee::Tee)) {
        eprintln!("lull-bench: leaving out the rows for cryptography: {cause}");
        rows.retain(|row| row.group != Group::Cryptography);
    }
    if let Err(cause) = pals::register() {
        eprintln!("lull-bench: leaving out the rows for PALs: {cause}");
        rows.retain(|row| row.group != Group::Pals);
    }
    if let Err(cause) = prompts::open() {
        eprintln!("lull-bench: leaving out the rows for prompts: {cause}");
        rows.retain(|row| row.group != Group::Prompts);
    }
    if let Err(cause) = tpm::open() {
        eprintln!("lull-bench: leaving out the rows for the TPM: {cause}");
        rows.retain(|row| row.group != Group::Tpm);
    }
    if let Err(cause) = usb::open() {
        eprintln!("lull-bench: leaving out the rows for the USB channel: {cause}");
        rows.retain(|row| row.group != Group::Usb);
    }
}

fn measure(row: &Row, settings: &Settings) -> Measurement {
    // Under -icount, the console's work on another core would count towards the row.
    if !settings.icount {
        eprintln!("{}", row.name);
    }
    let outcome = machine::pin(&[0]).and_then(|()| match row.method {
        Method::Lmbench(what, cores) => lmbench::measure(what, cores, settings),
        Method::Multiply => multiply(settings),
        Method::Probe(channel) => probes::measure(channel, settings),
        Method::Call(callee, size) => calls::measure(callee, size, settings),
        Method::Cryptography(work) => cryptography::measure(work, settings),
        Method::Pal(step) => pals::measure(step, settings),
        Method::Prompt(end) => prompts::measure(end, settings),
        Method::Usb(work) => usb::measure(work, settings),
        Method::Tpm(command) => tpm::measure(command, settings),
        Method::InterruptWait(work) => interrupts::measure(work, settings),
        Method::Machine(load) if settings.icount => sandbox::perform(load, settings),
        Method::Tlb(what, pages) if settings.icount => lmbench::run_once(what, pages),
        Method::Machine(_) | Method::Memory(_) | Method::Tlb(..) => {
            Err("only `cargo xtask bench` can measure it".into())
        }
    });
    match outcome {
        Ok(measurement) => Measurement { row: row.name.to_owned(), ..measurement },
        Err(cause) => {
            eprintln!("lull-bench: {} failed: {cause}", row.name);
            Measurement::failed(row.name, cause)
        }
    }
}

fn multiply(settings: &Settings) -> Result<Measurement> {
    let mut product = 3_u64;
    let measurement = settings.time(100_000, || {
        product = std::hint::black_box(product.wrapping_mul(product));
        Ok(())
    })?;
    // Its exits are totals, like those of the rows around it.
    Ok(Measurement { operations: None, ..measurement })
}

impl Settings {
    /// Takes each sample in a window that QEMU's counter can see.
    fn sample(&self, mut take: impl FnMut() -> Result<f64>) -> Result<Measurement> {
        let one = |index| {
            machine::pause(index);
            machine::in_window(&mut take)
        };
        let samples = (0..self.samples.get()).map(one).collect::<Result<_>>()?;
        Ok(Measurement { samples, ..Measurement::default() })
    }

    /// The least time that `operation` takes, outside any window.
    fn time_unseen(&self, mut operation: impl FnMut() -> Result<()>) -> Result<f64> {
        (0..self.samples.get()).try_fold(f64::MAX, |least, index| {
            machine::pause(index);
            let start = machine::now();
            operation().map(|()| least.min((machine::now() - start) as f64))
        })
    }

    /// Times a fixed number of operations for each sample: `count` in QEMU, and more on a board.
    fn time(&self, count: u64, mut operation: impl FnMut() -> Result<()>) -> Result<Measurement> {
        let count = if self.icount { count } else { count * 100 };
        // The first use of each page faults.
        operation()?;
        let measurement = self.sample(|| {
            let start = machine::now();
            (0..count).try_for_each(|_| operation())?;
            Ok((machine::now() - start) as f64 / count as f64)
        })?;
        Ok(Measurement { operations: Some(count), ..measurement })
    }
}
