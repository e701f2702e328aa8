//! Says which parts of the runtime a call's instructions belong to.

use std::collections::BTreeMap;
use std::path::Path;

use lull_bench_results::Measurement;
use miette::Result;

use super::counter::Window;
use crate::Toolchain;
use crate::build::system::BuiltSystem;
use crate::host::table::{Table, figure};
use crate::host::{process, workspace};

/// The instructions at EL2 in one operation of a row.
pub struct Profile {
    pub name: String,
    sites: Vec<Site>,
}

struct Site {
    address: u64,
    /// How often it runs in one operation.
    count: f64,
    /// A file of Rust, or a routine of assembly.
    part: String,
    line: Option<u32>,
}

impl Profile {
    /// Profiles the sample that was interrupted least. A row that failed has none.
    pub fn new(
        toolchain: &Toolchain,
        system: &BuiltSystem,
        measurement: &Measurement,
        windows: &[Window],
    ) -> Result<Option<Self>> {
        let window = windows.iter().min_by_key(|window| window.instructions);
        let (Some(window), Some(operations), Some(bundle)) =
            (window, measurement.operations, &system.bundle)
        else {
            return Ok(None);
        };
        let mut addr2line = toolchain.c_tools()?.command("aarch64-linux-gnu-addr2line");
        addr2line.args(["--addresses", "--functions", "--inlines", "--demangle", "--exe"]);
        addr2line.arg(&bundle.runtime_elf);
        addr2line.args(window.profile.iter().map(|(address, _)| format!("{address:#x}")));
        let answers = format!("\n{}", process::run(&mut addr2line)?);

        let site = |(&(address, count), answer): (_, &str)| {
            let (part, line) = locate(answer, workspace::root());
            Site { address, count: count as f64 / operations as f64, part: part.into(), line }
        };
        let sites = window.profile.iter().zip(answers.split("\n0x").skip(1)).map(site).collect();
        Ok(Some(Self { name: measurement.row.clone(), sites }))
    }

    /// The parts, the costliest first.
    pub fn table(&self) -> Table {
        let mut parts = BTreeMap::<_, f64>::new();
        for site in &self.sites {
            *parts.entry(&site.part).or_default() += site.count;
        }
        let mut parts = Vec::from_iter(parts);
        parts.sort_by(|a, b| b.1.total_cmp(&a.1));
        let total: f64 = self.sites.iter().map(|site| site.count).sum();
        let title = format!("{}: {} instructions at EL2", self.name, figure(total));
        let mut table = Table::new(title, &["Routine or file"], &["Instructions"]);
        for (part, count) in parts {
            table.push(vec![part.clone(), figure(count)]);
        }
        table
    }

    /// Every instruction that ran, with its count and its line of source.
    pub fn listing(&self) -> String {
        let line = |Site { address, count, part, line }: &Site| {
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            format!("{address:x} {count:6.1} {part}{line}\n")
        };
        self.sites.iter().map(line).collect()
    }
}

/// The innermost file of Rust below `root` and its line, so that what libraries inline counts towards
/// the code of ours that called them. Failing that, the symbol. `answer` starts with the address.
///
/// Functions would be no use: addr2line names the outermost in place of many an inlined one.
fn locate<'a>(answer: &'a str, root: &Path) -> (&'a str, Option<u32>) {
    let lines: Vec<_> = answer.lines().skip(1).collect();
    let own = lines.chunks_exact(2).find_map(|frame| {
        let place = Path::new(frame[1]).strip_prefix(root).ok()?.to_str()?;
        let (file, line) = place.split_once(':').filter(|(file, _)| file.ends_with(".rs"))?;
        Some((file, line.parse().ok()))
    });
    own.unwrap_or((lines.iter().nth_back(1).unwrap_or(&"??"), None))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_librarys_code_counts_towards_its_caller() {
        let answer = "800000000010\nlock\n/spin/mutex.rs:9\nrun\n/lull/a.rs:17\nmain\n/lull/b.rs:3";
        assert_eq!(locate(answer, Path::new("/lull")), ("a.rs", Some(17)));
        assert_eq!(locate("800000000010\nvectors\n??:?", Path::new("/lull")), ("vectors", None));
    }
}
