//! `cargo xtask tcb`: how much code runs at EL2, and so must be trusted.

mod count;
mod sources;

use miette::Result;

use crate::Toolchain;
use crate::build::cross::Target;
use crate::build::program;
use crate::host::table::{Table, figure};
use crate::host::text;
pub use count::Count;

/// The most lines of ours that the runtime may hold.
pub const RUNTIME_LIMIT: usize = 5000;

/// One of the two programs that run at EL2.
#[derive(Debug)]
pub struct Program {
    /// Its own crate and each one that it links, by name.
    pub crates: Vec<Crate>,
    /// The bytes of code and data in its image.
    pub size: usize,
}

/// A crate of a [`Program`].
#[derive(Debug)]
pub struct Crate {
    /// The name of its package.
    pub name: String,
    /// Whether it is in Lull's own tree.
    pub is_ours: bool,
    /// All of its compiled source, whether or not the linker keeps it.
    pub count: Count,
}

impl Program {
    /// Builds and counts what stays at EL2.
    pub fn runtime(toolchain: &Toolchain) -> Result<Self> {
        Self::build(toolchain, "lull-runtime", Target::SoftFloat)
    }

    /// Builds and counts what runs once, at boot.
    pub fn loader(toolchain: &Toolchain) -> Result<Self> {
        Self::build(toolchain, "lull-loader", Target::BareMetal)
    }

    /// The sum of Lull's own crates.
    pub fn ours(&self) -> Count {
        self.part(true).map(|one| one.count).sum()
    }

    fn part(&self, is_ours: bool) -> impl Iterator<Item = &Crate> {
        self.crates.iter().filter(move |one| one.is_ours == is_ours)
    }

    fn build(toolchain: &Toolchain, package: &str, target: Target) -> Result<Self> {
        let (elf, sources) = sources::build(toolchain, package, target)?;
        let mut crates = Vec::new();
        for sources::Sources { name, is_ours, files } in sources {
            let count = files.iter().map(|file| Count::of_file(file)).sum::<Result<_>>()?;
            crates.push(Crate { name, is_ours, count });
        }
        crates.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { crates, size: program::flatten_file(&elf)?.len() })
    }

    fn table(&self, title: &str) -> Table {
        let title = format!("{title}: {} bytes", figure(self.size as f64));
        let mut table = Table::new(title, &["Crate"], &["Lines", "Unsafe blocks"]);
        let mut push = |name, Count { lines, unsafe_blocks }| {
            table.push(vec![name, figure(lines as f64), figure(unsafe_blocks as f64)]);
        };
        for (is_ours, heading) in [(true, "Ours"), (false, "Dependencies")] {
            push(heading.to_owned(), self.part(is_ours).map(|one| one.count).sum());
            self.part(is_ours).for_each(|one| push(format!("  {}", one.name), one.count));
        }
        table
    }
}

/// Prints the counts, and says whether the runtime is within its limit.
pub fn main() -> Result<bool> {
    let toolchain = Toolchain::new()?;
    let (runtime, loader) = (Program::runtime(&toolchain)?, Program::loader(&toolchain)?);
    text::print(&runtime.table("The runtime, which stays at EL2").to_text())?;
    text::print(&loader.table("The loader, which runs once").to_text())?;
    let lines = runtime.ours().lines;
    text::print(&format!(
        "Lines are those of Rust, assembly and linker scripts, without blanks, comments and tests.\n\
         Rust's own libraries, and C that a build script compiles, are not counted.\n\
         The runtime holds {} lines of ours, and its limit is {}.",
        figure(lines as f64),
        figure(RUNTIME_LIMIT as f64),
    ))?;
    Ok(lines <= RUNTIME_LIMIT)
}
