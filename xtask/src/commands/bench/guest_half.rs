//! Builds what runs in Linux: `guest-linux/bench`.

use std::path::{Path, PathBuf};

use miette::Result;

use crate::Toolchain;
use crate::build::cross::{self, Build, Target};
use crate::build::program;
use crate::host::debian::{Dependencies, GUEST_ARCH, SUITE, VERSIONS};
use crate::host::workspace;
use crate::host::{files, process};

pub const PROGRAM: &str = "lull-bench";
const LMBENCH_PROGRAMS: &str = "bw_file_rd bw_mem bw_mmap_rd bw_pipe bw_unix hello lat_ctx lat_fs \
    lat_mem_rd lat_ops lat_pipe lat_proc lat_select lat_sig lat_syscall lat_tcp lat_udp lat_unix";
const FAST_CLOCK: &str = "liblull_fast_clock.so";

/// Puts the program in `folder`, with LMBench's and its PAL beside it.
pub fn install_program(toolchain: &Toolchain, folder: &Path) -> Result<PathBuf> {
    // The package's dependencies are for its scripts, and take 270 MB.
    let debian = toolchain.debian();
    let package = debian.unpacked(SUITE, GUEST_ARCH, &["lmbench"], Dependencies::Omitted)?;
    let (from, to) = (package.join("usr/lib/lmbench/bin"), folder.join("lmbench"));
    for program in LMBENCH_PROGRAMS.split(' ') {
        files::copy(&from.join(program), &to.join(program))?;
    }
    files::copy(&package.join(VERSIONS), &to.join(VERSIONS))?;
    let pal = toolchain.build(&Build::package("lull-bench-pal", Target::BareMetal))?;
    files::write(&folder.join("bench.pal"), program::flatten_file(&pal)?)?;
    let copy = folder.join(PROGRAM);
    files::copy(&toolchain.build(&Build::package(PROGRAM, Target::Linux))?, &copy).map(|()| copy)
}

/// Puts in `folder` the library that the program needs beside it in QEMU.
pub fn install_fast_clock(toolchain: &Toolchain, folder: &Path) -> Result<()> {
    let mut cargo = toolchain.cross_cargo(Target::Linux, workspace::root())?;
    process::run(cargo.args(["build", "--release", "--package=lull-fast-clock"]))?;
    let cross = cross::target_folder(workspace::root())?;
    let built = cross.join(Target::Linux.triple()).join("release").join(FAST_CLOCK);
    files::copy(&built, &folder.join(FAST_CLOCK))
}
