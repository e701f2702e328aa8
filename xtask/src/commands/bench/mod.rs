//! `cargo xtask bench`: counts instructions on Lull and on its peers. See docs/internals/performance.md.

mod chart;
mod compare;
mod counter;
mod guest_half;
mod optee_options;
mod peer;
mod profile;
mod report;
mod sandbox;
mod session;
#[cfg(test)]
mod tests;
mod trustzone;
mod usb;

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use lull_bench_results::rows::{self, Group};
use lull_bench_results::{Clock, Report};
use miette::{Result, bail, miette};

use crate::Toolchain;
use crate::host::files::{self, FileContext};
use crate::host::table::Table;
use crate::host::text;
use crate::host::text::print;
use crate::host::workspace::{self, Workspace};
pub use counter::build as build_plugin;
pub use peer::Peer;
pub use session::{Bench, Settings};

/// One row of each kind.
const QUICK_ROWS: [&str; 9] = [
    "syscall-null",
    "signal-catch",
    "pipe-1",
    "fork-2",
    "probe-pipe",
    "tee-null",
    "tee-4k",
    "wait-user",
    "wait-tee",
];
const QUICK_PEERS: [Peer; 3] = [Peer::Native, Peer::Lull, Peer::Xen];
const RESULTS: &str = "results.json";
/// Far more than any results take.
const LARGEST_RESULTS: u64 = 16 << 20;

/// The command's arguments.
#[derive(Args, Debug)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// Measures a few rows on native Linux, Lull and Xen, unless others are named
    #[arg(long)]
    quick: bool,
    /// The systems to measure [default: all but Debian]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', ignore_case = true)]
    peers: Vec<Peer>,
    /// Rows or groups of rows [default: all]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    rows: Vec<String>,
    /// How many times to measure each row
    #[arg(long, value_name = "N", default_value = "5")]
    samples: NonZeroU16,
    /// Your own build of Xen for arm64, in place of Debian's
    #[arg(long, value_name = "FILE")]
    xen: Option<PathBuf>,
    /// Prints the instructions that each part of Lull runs in a call
    #[arg(long)]
    profile: bool,
    /// Where the JSON, Markdown and SVG go [default: target/bench]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Keeps that folder's results for the rows and peers that are not measured again
    #[arg(long)]
    merge: bool,
}

#[derive(Subcommand, Debug)]
enum Action {
    /// Sets two files of results side by side
    Compare {
        /// The baseline
        a: PathBuf,
        /// What is compared with it
        b: PathBuf,
    },
    /// Prints a file of results, and writes its Markdown and SVG beside it
    Show {
        /// The JSON file
        file: PathBuf,
    },
    /// Builds lull-bench, the half that runs in Linux, to copy to a board
    Guest {
        /// The folder to put it in
        folder: PathBuf,
    },
}

/// Runs the command, and says whether every row could be measured.
pub fn main(arguments: &Arguments) -> Result<bool> {
    match &arguments.action {
        None => return measure(arguments),
        Some(Action::Compare { a, b }) => print(&compare::compare(&read(a)?, &read(b)?)?)?,
        Some(Action::Show { file }) => show(&read(file)?, file)?,
        Some(Action::Guest { folder }) => {
            let program = guest_half::install_program(&Toolchain::new()?, folder)?;
            eprintln!("Wrote {}", text::path(&program));
        }
    }
    Ok(true)
}

fn measure(arguments: &Arguments) -> Result<bool> {
    let work = arguments.work()?;
    let xen = arguments.xen.as_deref().map(peer::check_xen).transpose()?;
    let file = arguments.folder()?.join(RESULTS);
    let mut report = Report::new(Clock::Instructions, Vec::new());
    if arguments.merge && file.exists() {
        report = read(&file)?;
        if report.clock != Clock::Instructions {
            bail!(help = "name another folder with --out", "{file:?} holds times from a board");
        }
    }

    let settings = Settings { samples: arguments.samples, xen, profile: arguments.profile };
    let mut bench = Bench::new(settings)?;
    let mut all_measured = true;
    for (peer, rows) in work {
        let run = bench.measure(peer, &rows);
        all_measured &= run.rows.iter().all(|row| row.failure.is_none());
        report.merge(run);
        // An interrupted run keeps the peers that it has finished.
        let unfinished = file.with_extension("new");
        files::write(&unfinished, report.to_json())?;
        files::rename(&unfinished, &file)?;
    }
    show(&report, &file)?;
    for profile in bench.profiles() {
        print(&profile.table().to_text())?;
        let listing = file.with_file_name(format!("profile-{}.txt", profile.name));
        files::write(&listing, profile.listing())?;
        eprintln!("Wrote {}", text::path(&listing));
    }
    Ok(all_measured)
}

impl Arguments {
    /// The rows that each peer is to run.
    fn work(&self) -> Result<Vec<(Peer, Vec<&'static rows::Row>)>> {
        let quick_rows = QUICK_ROWS.map(String::from);
        let names = if self.quick && self.rows.is_empty() { &quick_rows[..] } else { &self.rows };
        let rows = rows::select(names).map_err(|problem| miette!("{problem}"))?;
        let is_wanted = |peer: &&Peer| match (self.peers.is_empty(), self.quick) {
            (false, _) => self.peers.contains(peer),
            (true, true) => QUICK_PEERS.contains(peer),
            (true, false) => !peer.is_debian(),
        };
        let mut work = Vec::new();
        for peer in Peer::value_variants().iter().filter(is_wanted) {
            let own: Vec<_> = rows.iter().copied().filter(|row| peer.runs(row)).collect();
            work.extend((!own.is_empty()).then_some((*peer, own)));
        }
        if work.is_empty() {
            bail!(
                help = "docs/internals/performance.md lists the rows of each peer",
                "none of the chosen peers runs any of the chosen rows"
            );
        }
        let has_xen = work.iter().any(|(peer, _)| matches!(peer, Peer::Xen | Peer::XenPinned));
        if self.xen.is_some() && !has_xen {
            bail!(
                help = "choose xen or xen-pinned, and a row of Linux's",
                "nothing would use --xen"
            );
        }
        let on_lull = work.iter().filter(|(peer, _)| *peer == Peer::Lull);
        let has_call = on_lull.flat_map(|(_, rows)| rows).any(|row| row.group == Group::Calls);
        if self.profile && !has_call {
            bail!(help = "choose lull, and a row such as tee-null", "there is no call to profile");
        }
        Ok(work)
    }

    fn folder(&self) -> Result<PathBuf> {
        let folder = match &self.out {
            Some(folder) => folder.clone(),
            None => Workspace::of(workspace::root())?.target_folder.join("bench"),
        };
        files::create_folder(&folder).map(|()| folder)
    }
}

fn read(file: &Path) -> Result<Report> {
    let json = lull_text::read_text(file, LARGEST_RESULTS).cannot("read", file)?;
    Report::parse(&json).map_err(|problem| {
        miette!(
            help = "give a results.json of `cargo xtask bench`, or what `lull-bench` printed",
            "{file:?} {}",
            text::escape(&problem)
        )
    })
}

fn show(report: &Report, json: &Path) -> Result<()> {
    let tables = report::tables(report);
    let markdown: Vec<_> = tables.iter().map(Table::to_markdown).collect();
    let legend = report::legend(report);
    let [page, chart] = ["md", "svg"].map(|extension| json.with_extension(extension));
    if json == page || json == chart {
        bail!(help = "end its name in .json", "{json:?} would be overwritten by its own report");
    }
    files::write(&page, format!("{}\n{legend}", markdown.join("\n")))?;
    files::write(&chart, chart::draw(report))?;
    tables.iter().try_for_each(|table| print(&table.to_text()))?;
    print(&legend)?;
    eprintln!("The results are in {}, with Markdown and SVG beside it", text::path(json));
    Ok(())
}
