//! Boots one peer at a time, and measures its rows.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use lull_bench_results::rows::{Group, Row};
use lull_bench_results::{Measurement, Report, Run};
use miette::{Result, bail, miette};

use super::counter::{self, Counter, Window};
use super::profile::Profile;
use super::{Peer, guest_half, peer, sandbox};
use crate::Toolchain;
use crate::build::rootfs::Extras;
use crate::build::system::{self, BuiltSystem};
use crate::emulate::qemu::{Guest, Options, Output};
use crate::host::cache::RunFolder;
use crate::host::{process, progress, text};

const BOOT_LIMIT: Duration = Duration::from_secs(300);
/// For its boot and all its rows.
const DEBIANS_LIMIT: Duration = Duration::from_secs(3 * 3600);
const SAMPLE_LIMIT: Duration = Duration::from_secs(240);
/// Linux goes on with work from its boot for this long. An idle guest's seconds pass at once.
const SETTLE: &str = "sleep 12";

/// How to measure.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How many times each row is measured.
    pub samples: NonZeroU16,
    /// The user's build of Xen.
    pub xen: Option<PathBuf>,
    /// Whether to profile the calls on Lull.
    pub profile: bool,
}

/// What the peers share.
pub struct Bench {
    settings: Settings,
    toolchain: Toolchain,
    folder: RunFolder,
    plugin: PathBuf,
    /// By manifest. Each is built once, so that the peers boot the very same files.
    systems: BTreeMap<PathBuf, Arc<BuiltSystem>>,
    profiles: Vec<Profile>,
}

impl Bench {
    /// Builds the counter and the guest's half.
    pub fn new(settings: Settings) -> Result<Self> {
        let toolchain = Toolchain::new()?;
        let folder = toolchain.cache().run_folder()?;
        let plugin = counter::build(folder.path())?;
        guest_half::install_program(&toolchain, &folder.path().join("host"))?;
        guest_half::install_fast_clock(&toolchain, &folder.path().join("host"))?;
        let (systems, profiles) = Default::default();
        Ok(Self { settings, toolchain, folder, plugin, systems, profiles })
    }

    /// Boots `peer` and measures `rows`. If it fails, so do the rows that are left.
    pub fn measure(&mut self, peer: Peer, rows: &[&Row]) -> Run {
        let mut run = Run { system: peer.name(), ..Run::default() };
        if let Err(failure) = self.fill(&mut run, peer, rows) {
            progress::suspend(|| eprintln!("{} failed: {failure:?}", run.system));
            let causes: Vec<_> = failure.chain().map(ToString::to_string).collect();
            let summary = causes.join(": ");
            let summary = summary.lines().next().unwrap_or_default();
            let left = &rows[run.rows.len()..];
            run.rows.extend(left.iter().map(|row| Measurement::failed(row.name, summary)));
        }
        run
    }

    pub(super) fn profiles(&self) -> &[Profile] {
        &self.profiles
    }

    fn fill(&mut self, run: &mut Run, peer: Peer, rows: &[&Row]) -> Result<()> {
        if rows.iter().all(|row| row.group == Group::Sandboxes) {
            run.versions.insert("QEMU".into(), self.qemu_version()?);
            let Self { toolchain, plugin, settings, .. } = self;
            return sandbox::fill(toolchain, plugin, settings.samples, run, peer, rows);
        }
        let is_profiled = self.settings.profile && peer == Peer::Lull;
        let (mut guest, mut counter) = self.boot(run, peer, is_profiled)?;
        for row in rows {
            let _step = progress::step(format!("Measuring {} on {}", row.name, run.system));
            let mut measurement = self.run_row(&mut guest, run, row)?;
            let windows = counter.take()?;
            if measurement.failure.is_none() {
                add_counts(&mut measurement, &windows)?;
            }
            if is_profiled && row.group == Group::Calls {
                let profile = Profile::new(&self.toolchain, guest.system(), &measurement, &windows);
                self.profiles.extend(profile?);
            }
            run.rows.push(measurement);
        }
        Ok(())
    }

    fn boot(&mut self, run: &mut Run, peer: Peer, is_profiled: bool) -> Result<(Guest, Counter)> {
        let log = self.folder.path().join(format!("{}.counts", run.system));
        let (counter, qemu_args) = if peer.models_the_tlb() {
            Counter::with_tlb(&self.plugin, log)?
        } else {
            let (counter, arguments) = Counter::new(&self.plugin, log, is_profiled);
            (counter, arguments.into())
        };
        let options = Options { qemu_args, ..Options::default() };
        let (mut guest, setup) = if peer.is_debian() {
            self.start_debian(peer, options)?
        } else {
            let system = self.system(peer)?;
            let boot = peer.boot(&self.toolchain, &system, self.settings.xen.as_deref())?;
            run.versions = boot.versions;
            let _step = progress::step(format!("Booting {}", run.system));
            let mut guest = Guest::start_command(boot.qemu, system, &options)?;
            guest.wait_for_agent(BOOT_LIMIT).map(|()| (guest, boot.setup))?
        };
        run.versions.insert("QEMU".into(), self.qemu_version()?);
        if let Some(xen) = run.versions.get_mut("Xen") {
            let console = guest.console();
            let scheduler = peer::xen_scheduler(&console).unwrap_or("an unknown scheduler");
            *xen += &format!(", running {scheduler}");
        }
        for command in setup.iter().chain([&SETTLE]) {
            let output = guest.run(command, BOOT_LIMIT)?;
            if output.status != 0 {
                bail!("`{command}` failed in Linux\n{}", text::escape(&output.error_text()));
            }
        }
        Ok((guest, counter))
    }

    /// Returns it booted, with the commands that ready it.
    fn start_debian(
        &self,
        peer: Peer,
        mut options: Options,
    ) -> Result<(Guest, &'static [&'static str])> {
        const FIXED_ADDRESSES: &str = "sysctl kernel.randomize_va_space=0";
        let _step = progress::step(format!("Booting {}", peer.name()));
        options.qemu_args.extend(peer::CLOCK.map(Into::into));
        let native = peer == Peer::DebianNative;
        let guest = Guest::boot(&Options {
            system: Some(peer.manifest()),
            native,
            add: vec![self.folder.path().join("host")],
            timeout: Some(DEBIANS_LIMIT),
            ..options
        })?;
        Ok((guest, if native { &[FIXED_ADDRESSES] } else { &[FIXED_ADDRESSES, "lullctl list"] }))
    }

    fn system(&mut self, peer: Peer) -> Result<Arc<BuiltSystem>> {
        let manifest = peer.manifest();
        if !self.systems.contains_key(&manifest) {
            let extras = Extras {
                host_folders: vec![self.folder.path().join("host")],
                agent: true,
                ..Extras::default()
            };
            let options = system::Options { extras, ..system::Options::default() };
            let built = system::build(&self.toolchain, &system::load(&manifest)?, &options)?;
            self.systems.insert(manifest.clone(), Arc::new(built));
        }
        Ok(Arc::clone(&self.systems[&manifest]))
    }

    fn qemu_version(&self) -> Result<String> {
        let banner = process::run(self.toolchain.qemu()?.arg("--version"))?;
        Ok(banner.split_whitespace().nth(3).unwrap_or_default().to_owned())
    }

    fn run_row(&self, guest: &mut Guest, run: &mut Run, row: &Row) -> Result<Measurement> {
        let (program, samples) = (guest_half::PROGRAM, self.settings.samples);
        let command =
            format!("/host/{program} qemu --icount --samples {samples} --rows {}", row.name);
        let output = guest.run(&command, SAMPLE_LIMIT * samples.get().into())?;
        take_results(run, &output)
    }
}

/// The one row that the guest's half has printed. Its versions go to `run`.
pub(super) fn take_results(run: &mut Run, output: &Output) -> Result<Measurement> {
    let program = guest_half::PROGRAM;
    let report = Report::parse(&output.text()).ok();
    let Some(mut own) = report.and_then(|mut report| report.runs.pop()) else {
        bail!("{program} gave no results\n{}", text::escape(&output.error_text()));
    };
    run.versions.extend(own.versions);
    own.rows.pop().ok_or_else(|| miette!("{program} left out its row"))
}

pub(super) fn add_counts(measurement: &mut Measurement, windows: &[Window]) -> Result<()> {
    // Without this, a counter that saw nothing would pass for a hypervisor that did nothing.
    if windows.len() != measurement.samples.len() {
        bail!("the counter saw {} of {} samples", windows.len(), measurement.samples.len());
    }
    for (sample, window) in measurement.samples.iter_mut().zip(windows) {
        if let Some((accesses, fetches)) = window.tlb {
            *sample = 1000.0 * fetches as f64 / accesses as f64;
        }
    }
    measurement.exits = windows.iter().map(|window| window.exits).collect();
    measurement.monitor_instructions = windows.iter().map(|window| window.instructions).collect();
    Ok(())
}
