//! Builds the QEMU plugin in `tests/qemu-counter`, and reads its log.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use miette::{Result, miette};

use crate::host::workspace::{self, Workspace};
use crate::host::{files, process, progress};

const LIBRARY: &str = "liblull_qemu_counter.so";

/// What EL2 and EL3 did between two of the guest's marks.
#[derive(Debug, PartialEq)]
pub struct Window {
    pub exits: u64,
    pub instructions: u64,
    /// The instructions of every level, if they were asked for.
    pub all: Option<u64>,
    /// The loads and stores of user space, and the descriptors that the TLB's model fetched for them.
    pub tlb: Option<(u64, u64)>,
    /// How often the instruction at each address ran.
    pub profile: Vec<(u64, u64)>,
}

/// The plugin of one QEMU.
pub struct Counter {
    log: PathBuf,
    windows_taken: usize,
}

/// Builds the plugin, and returns a copy of it in `folder`.
pub fn build(folder: &Path) -> Result<PathBuf> {
    let _step = progress::step("Building the counter");
    process::run(workspace::cargo().args(["build", "--release", "--package=lull-qemu-counter"]))?;
    let built = Workspace::of(workspace::root())?.target_folder.join("release").join(LIBRARY);
    let copy = folder.join(LIBRARY);
    files::copy(&built, &copy).map(|()| copy)
}

impl Counter {
    /// The counter, and QEMU's arguments that load it.
    pub fn new(plugin: &Path, log: PathBuf, profile: bool) -> (Self, [OsString; 2]) {
        let profile = if profile { "on" } else { "off" };
        let option = format!("{},log={},profile={profile}", plugin.display(), log.display());
        (Self { log, windows_taken: 0 }, ["-plugin".into(), option.into()])
    }

    /// The same, counting every level's instructions, and only the exits of the main Linux.
    pub fn of_whole_machine(plugin: &Path, log: PathBuf) -> (Self, [OsString; 2]) {
        let (counter, mut arguments) = Self::new(plugin, log, false);
        arguments[1].push(",whole=on");
        (counter, arguments)
    }

    /// The same with the TLB's model, for a machine of 1 GiB. Its RAM is then a file beside the log.
    pub fn with_tlb(plugin: &Path, log: PathBuf) -> Result<(Self, Vec<OsString>)> {
        let ram = log.with_extension("ram");
        files::write(&ram, [])?;
        let (counter, mut arguments) = Self::new(plugin, log, false);
        arguments[1].push(format!(",ram={}", ram.display()));
        let backend =
            format!("memory-backend-file,id=ram,size=1G,share=on,mem-path={}", ram.display());
        let machine = ["-object", &backend, "-M", "memory-backend=ram"].map(OsString::from);
        Ok((counter, arguments.into_iter().chain(machine).collect()))
    }

    /// The windows that have closed since the last call.
    pub fn take(&mut self) -> Result<Vec<Window>> {
        let log = files::read_text(&self.log)?;
        let windows: Option<Vec<_>> = log.lines().skip(self.windows_taken).map(parse).collect();
        self.windows_taken = log.lines().count();
        windows.ok_or_else(|| miette!("the counter's log is damaged"))
    }
}

fn parse(line: &str) -> Option<Window> {
    let site = |word: &str| {
        let (address, count) = word.split_once(':')?;
        Some((u64::from_str_radix(address, 16).ok()?, count.parse().ok()?))
    };
    let mut words = line.split(' ').peekable();
    let tlb = words.next_if(|word| word.starts_with("tlb="));
    let tlb = tlb.and_then(|word| word.strip_prefix("tlb=")?.split_once('/'));
    let all = words.next_if(|word| word.starts_with("all="));
    Some(Window {
        tlb: tlb.and_then(|(accesses, fetches)| accesses.parse().ok().zip(fetches.parse().ok())),
        all: all.and_then(|word| word.strip_prefix("all=")?.parse().ok()),
        exits: words.next()?.parse().ok()?,
        instructions: words.next()?.parse().ok()?,
        profile: words.map(site).collect::<Option<_>>()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_window_is_taken_once() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        let (mut counter, _) = Counter::new(Path::new("plugin"), log.clone(), true);
        files::write(&log, "0 0\n").unwrap();
        assert_eq!(counter.take().unwrap().len(), 1);
        files::write(&log, "0 0\ntlb=5/4 all=90 2 30 ff00:20 ff04:10\n").unwrap();
        let profile = vec![(0xff00, 20), (0xff04, 10)];
        assert_eq!(
            counter.take().unwrap(),
            [Window { exits: 2, instructions: 30, all: Some(90), tlb: Some((5, 4)), profile }]
        );
        files::write(&log, "0 0\n2 30\n7\n").unwrap();
        assert!(counter.take().is_err());
    }
}
