//! Runs LMBench's programs, and turns each result into the cost of one operation.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use lull_bench_results::Measurement;
use lull_bench_results::rows::{Cores, Lmbench, Pages};

use crate::{Result, Settings, machine};

/// Where Debian's package puts the programs.
const INSTALLED: &str = "/usr/lib/lmbench/bin";
/// Debian's `lat_proc` runs `hello` from here.
const SCRATCH: &str = "/var/tmp/lmbench";
const DATA_FILE: &str = "lull-bench.data";
/// The library beside this program, and how much it speeds up the clock.
const FAST_CLOCK: &str = "liblull_fast_clock.so";
const FAST_CLOCK_SPEED: f64 = 100.0;
/// How many MiB outgrow a board's caches and TLBs.
const ON_A_BOARD: usize = 64;
const LOOPBACK: &str = "127.0.0.1";

pub fn measure(what: Lmbench, cores: Cores, settings: &Settings) -> Result<Measurement> {
    let suite = Suite::prepare(settings.icount)?;
    let _server = match what {
        Lmbench::Network(program) => Some(Server::start(&suite, program, cores)?),
        _ => None,
    };
    let (program, arguments) = suite.invocation(what);
    let mut command = suite.command(program);
    if settings.icount {
        command.args(["-N", "3"]);
    }
    command.args(arguments.split_whitespace());
    if cores == Cores::Two {
        machine::pin(&[0, 1])?;
        command.env("LMBENCH_SCHED", "CUSTOM_SPREAD 0 1");
    }
    let speed = if settings.icount { FAST_CLOCK_SPEED } else { 1.0 };
    settings.sample(|| {
        let output = command.output().map_err(|cause| format!("cannot run {program}: {cause}"))?;
        let printed = [output.stdout, output.stderr].concat();
        let printed = String::from_utf8_lossy(&printed);
        let cost = nanoseconds(what, &printed).filter(|cost| cost.is_finite() && *cost > 0.0);
        let cost = cost.ok_or_else(|| format!("{program} gave no result: {:?}", printed.trim()))?;
        Ok(cost / speed)
    })
}

/// Runs a program over as much memory as on a board. The host puts its own figure in the one sample.
pub fn run_once(what: Lmbench, pages: Pages) -> Result<Measurement> {
    let mut suite = Suite::prepare(true)?;
    suite.mebibytes = ON_A_BOARD;
    let (program, arguments) = suite.invocation(what);
    let mut command = suite.command(program);
    command.args(["-N", "1"]).args(arguments.split_whitespace());
    rustix::thread::disable_transparent_huge_pages(pages == Pages::Small)?;
    let output = machine::in_window(|| command.output())?;
    rustix::thread::disable_transparent_huge_pages(false)?;
    let printed = String::from_utf8_lossy(&output.stderr);
    nanoseconds(what, &printed)
        .ok_or_else(|| format!("{program} gave no result: {:?}", printed.trim()))?;
    Ok(Measurement { samples: vec![0.0], ..Measurement::default() })
}

/// The version of the programs, if Lull's tool provided them.
pub fn version() -> Option<String> {
    let record = fs::read_to_string(programs()?.join("versions.txt")).ok()?;
    record.split_whitespace().nth(1).map(String::from)
}

/// The folder beside this program, or else Debian's.
fn programs() -> Option<PathBuf> {
    let beside = std::env::current_exe().ok()?.with_file_name("lmbench");
    [beside, INSTALLED.into()].into_iter().find(|folder| folder.join("lat_syscall").exists())
}

/// LMBench's programs and the files that they work on.
struct Suite {
    programs: PathBuf,
    fast_clock: Option<PathBuf>,
    /// The size of the file and of the memory that are read. A board's must outgrow its caches.
    mebibytes: usize,
}

impl Suite {
    fn prepare(icount: bool) -> Result<Self> {
        let missing = "LMBench is missing; copy the `lmbench` folder that came with this program";
        let programs = programs().ok_or(missing)?;
        let fast_clock = std::env::current_exe()?.with_file_name(FAST_CLOCK);
        if icount && !fast_clock.exists() {
            return Err(format!("--icount needs {fast_clock:?}").into());
        }
        let mebibytes = if icount { 1 } else { ON_A_BOARD };
        let scratch = Path::new(SCRATCH);
        fs::create_dir_all(scratch)?;
        fs::copy(programs.join("hello"), scratch.join("hello"))?;
        fs::write(scratch.join(DATA_FILE), vec![1; mebibytes << 20])?;
        Ok(Self { programs, fast_clock: icount.then_some(fast_clock), mebibytes })
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(SCRATCH).env_clear().env("PATH", "/usr/bin:/bin");
        if let Some(library) = &self.fast_clock {
            // These spare each program its calibration of a clock that needs none.
            command.envs([("ENOUGH", "50000"), ("TIMING_O", "0"), ("LOOP_O", "0")]);
            command.env("LD_PRELOAD", library);
        }
        command
    }

    fn invocation(&self, what: Lmbench) -> (&'static str, String) {
        let size = self.mebibytes;
        match what {
            Lmbench::CreateFile | Lmbench::RemoveFile => ("lat_fs", "-s 0 .".into()),
            Lmbench::Syscall(call) => ("lat_syscall", format!("{call} {DATA_FILE}")),
            Lmbench::Select => ("lat_select", "-n 250 file".into()),
            Lmbench::Signal("prot") => ("lat_sig", format!("prot {DATA_FILE}")),
            Lmbench::Signal(step) => ("lat_sig", step.into()),
            Lmbench::Arithmetic(_) => ("lat_ops", String::new()),
            Lmbench::ReadFile(how) => ("bw_file_rd", format!("{size}m {how} {DATA_FILE}")),
            Lmbench::ReadMapping(how) => ("bw_mmap_rd", format!("{size}m {how} {DATA_FILE}")),
            Lmbench::MemoryLatency => ("lat_mem_rd", format!("{size} 128")),
            Lmbench::MemoryBandwidth(how) => ("bw_mem", format!("{size}m {how}")),
            Lmbench::PipeLatency => ("lat_pipe", String::new()),
            Lmbench::PipeBandwidth => ("bw_pipe", String::new()),
            Lmbench::UnixLatency => ("lat_unix", String::new()),
            Lmbench::UnixBandwidth => ("bw_unix", String::new()),
            Lmbench::Process(kind) => ("lat_proc", kind.into()),
            Lmbench::ContextSwitch => ("lat_ctx", "-s 4 2 4 8 16 24 32 64 96".into()),
            Lmbench::Network(program) => (program, LOOPBACK.into()),
        }
    }
}

impl Drop for Suite {
    fn drop(&mut self) {
        let _ = fs::remove_file(Path::new(SCRATCH).join(DATA_FILE));
    }
}

/// The server of a network row, which puts itself in the background.
struct Server {
    stop: Command,
}

impl Server {
    fn start(suite: &Suite, program: &str, cores: Cores) -> Result<Self> {
        machine::pin(&[usize::from(cores == Cores::Two)])?;
        suite.command(program).arg("-s").stdout(Stdio::null()).stderr(Stdio::null()).status()?;
        machine::pin(&[0])?;
        let mut stop = suite.command(program);
        stop.args(["-S", LOOPBACK]);
        Ok(Self { stop })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.stop.output();
    }
}

/// The cost of one operation, or of 1 KiB, by the clock that LMBench saw.
fn nanoseconds(what: Lmbench, printed: &str) -> Option<f64> {
    let number = |line: &str, from_end| line.split_whitespace().nth_back(from_end)?.parse().ok();
    let last_line = printed.trim_end().lines().last()?;
    let last = |from_end| -> Option<f64> { number(last_line, from_end) };
    let per_kibibyte = |megabytes_a_second: f64| 1024.0 * 1e3 / megabytes_a_second;
    Some(match what {
        Lmbench::CreateFile => 1e9 / last(1)?,
        Lmbench::RemoveFile => 1e9 / last(0)?,
        Lmbench::Arithmetic(label) => number(printed.lines().find(|l| l.contains(label))?, 1)?,
        Lmbench::MemoryLatency => last(0)?,
        Lmbench::ReadFile(_) | Lmbench::ReadMapping(_) | Lmbench::MemoryBandwidth(_) => {
            per_kibibyte(last(0)?)
        }
        Lmbench::PipeBandwidth | Lmbench::UnixBandwidth => per_kibibyte(last(1)?),
        Lmbench::ContextSwitch => {
            let rings: Vec<f64> = printed.lines().filter_map(|line| number(line, 0)).collect();
            1e3 * rings.iter().sum::<f64>() / rings.len() as f64
        }
        _ => 1e3 * last(1)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_output_gives_nanoseconds() {
        let arithmetic = "int64 bit: 0.50 nanoseconds\nuint64 add: 2.00 nanoseconds\n";
        let cases = [
            (Lmbench::Syscall("null"), "Simple syscall: 0.2500 microseconds\n", 250.0),
            (Lmbench::CreateFile, "0k\t120\t40000\t50000\n", 25_000.0),
            (Lmbench::RemoveFile, "0k\t120\t40000\t50000\n", 20_000.0),
            (Lmbench::Arithmetic("int64 add"), arithmetic, 2.0),
            (Lmbench::MemoryLatency, "\"stride=128\n0.00049 2.5\n64.00000 107.5\n\n", 107.5),
            (Lmbench::MemoryBandwidth("rd"), "67.11 2048.00\n", 500.0),
            (Lmbench::PipeBandwidth, "Pipe bandwidth: 1024.00 MB/sec\n", 1000.0),
            (Lmbench::ContextSwitch, "\n\"size=4k ovr=1.50\n2 3.00\n16 5.00\n", 4000.0),
        ];
        for (what, printed, expected) in cases {
            assert_eq!(nanoseconds(what, printed), Some(expected), "{what:?}");
        }
    }

    #[test]
    fn a_complaint_is_no_result() {
        assert_eq!(nanoseconds(Lmbench::PipeLatency, "pipe: Too many open files\n"), None);
        assert_eq!(nanoseconds(Lmbench::CreateFile, ""), None);
    }
}
