//! The daemon's log: two files of bounded size.

use std::cell::Cell;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use crate::limit::Limit;

/// A file that has reached this size replaces the older one.
const FILE_SIZE: u64 = 32 << 10;

pub struct Log {
    path: PathBuf,
    limit: Cell<Limit>,
    left_out: Cell<u64>,
}

impl Log {
    pub fn new(path: PathBuf) -> Self {
        Self { path, limit: Limit::new(10, Duration::from_secs(10)).into(), left_out: 0.into() }
    }

    /// Adds a line, timed as in the kernel's log. A full disk is no reason to stop the VM.
    pub fn write(&self, line: impl Display) {
        let now = clock_gettime(ClockId::Monotonic);
        let _ = self.append(&format!("[{:5}.{:03}] {line}\n", now.tv_sec, now.tv_nsec / 1_000_000));
    }

    /// Adds a line that the VM can provoke at will, unless it has provoked too many.
    pub fn complain(&self, line: impl Display) {
        let mut limit = self.limit.get();
        if !limit.allows(Instant::now()) {
            return self.left_out.set(self.left_out.get() + 1);
        }
        self.limit.set(limit);
        match self.left_out.take() {
            0 => self.write(line),
            count => self.write(format_args!("{line} ({count} earlier complaints left out)")),
        }
    }

    fn append(&self, line: &str) -> io::Result<()> {
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        if fs::metadata(&self.path).is_ok_and(|file| file.len() >= FILE_SIZE) {
            fs::rename(&self.path, self.path.with_extension("log.old"))?;
        }
        File::options().append(true).create(true).open(&self.path)?.write_all(line.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_newest_lines_in_bounded_room() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("vm.log");
        let log = Log::new(path.clone());
        (0..2000).for_each(|number| log.write(format_args!("{number:100}")));
        let sizes = fs::read_dir(&folder).unwrap().map(|f| f.unwrap().metadata().unwrap().len());
        assert!(sizes.sum::<u64>() < 2 * FILE_SIZE + 256);
        assert!(fs::read_to_string(path).unwrap().ends_with(" 1999\n"));
    }

    #[test]
    fn leaves_out_a_flood_of_complaints() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("vm.log");
        let log = Log::new(path.clone());
        (0..1000).for_each(|_| log.complain("again"));
        assert!((10..100).contains(&fs::read_to_string(path).unwrap().lines().count()));
    }
}
