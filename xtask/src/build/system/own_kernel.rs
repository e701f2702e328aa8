//! Reads a user's kernel, and refuses one that could not run.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use lull_manifest::{Located, Size};
use miette::Result;

use crate::build::program::{self, MAX_SIZE, Program};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Of the cores that QEMU and the boards have, these lack 16 KiB pages. The loader asks any other.
const WITHOUT_16K: [&str; 5] = ["a64fx", "cortex-a35", "cortex-a53", "cortex-a57", "cortex-a72"];

/// The user's kernel, as an uncompressed `Image`.
pub fn read(file: &Located<PathBuf>) -> Result<Vec<u8>> {
    unpack_kernel(file).map_err(|problem| {
        let message = format!("the kernel `{}` {problem}", file.display());
        let help = "use arch/arm64/boot/Image or Image.gz from the kernel's build";
        file.at.error(message, help).into()
    })
}

fn unpack_kernel(path: &Path) -> Result<Vec<u8>, String> {
    let mut kernel = program::read(path)?;
    if kernel.starts_with(&GZIP_MAGIC) {
        kernel = gunzip(path).map_err(|cause| format!("cannot be unpacked: {cause}"))?;
    }
    if program::is_elf(&kernel) {
        kernel = Program::parse(&kernel)?.flatten()?;
    } else if let Some(size) = size_for_uefi(&kernel).filter(|size| *size > kernel.len()) {
        return Err(format!("is cut short: it has {} of its {size} bytes", kernel.len()));
    }
    match lull_bundle::kernel_size(&kernel) {
        Ok(_) => Ok(kernel),
        Err(_) => Err("is not a little-endian arm64 Image".into()),
    }
}

/// The host's gzip is many times quicker than a library in this unoptimised tool.
fn gunzip(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut gzip = Command::new("gzip")
        .arg("--decompress")
        .stdin(File::open(path)?)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let mut unpacked = Vec::new();
    if let Some(output) = gzip.stdout.take() {
        output.take(MAX_SIZE + 1).read_to_end(&mut unpacked)?;
    }
    // Status 2 only warns of data after the end, such as an appended device tree.
    let is_whole = matches!(gzip.wait()?.code(), Some(0 | 2));
    if unpacked.len() as u64 > MAX_SIZE {
        Err(std::io::Error::other(format!("it holds more than {}", Size(MAX_SIZE))))
    } else if !is_whole {
        Err(std::io::Error::other("it is cut short or damaged"))
    } else {
        Ok(unpacked)
    }
}

/// Where its last section ends, if it has a header for UEFI. Nothing else records its length.
fn size_for_uefi(kernel: &[u8]) -> Option<usize> {
    const SECTION: usize = 40;
    let half = |at: usize| Some(usize::from(u16::from_le_bytes(*kernel.get(at..)?.first_chunk()?)));
    let word = |at: usize| Some(half(at)? | half(at + 2)? << 16);
    let header = word(60).filter(|&at| kernel.get(at..at + 4) == Some(b"PE\0\0"))?;
    let (count, first) = (half(header + 6)?, header + 24 + half(header + 20)?);
    let end = |at: usize| Some(word(at + 16)? + word(at + 20)?);
    (0..count).filter_map(|index| end(first + index * SECTION)).max()
}

/// Such a kernel would stop before it had a console.
pub fn check_pages(file: &Located<PathBuf>, kernel: &[u8], core: &str) -> Result<()> {
    let model = core.split(',').next().unwrap_or(core);
    if lull_bundle::kernel_page_size(kernel) == Some(16 << 10) && WITHOUT_16K.contains(&model) {
        let message =
            format!("the kernel `{}` uses 16 KiB pages, which a {model} lacks", file.display());
        let help = "build it with CONFIG_ARM64_4K_PAGES, or in QEMU take a core that has them, such as `cpu = \"max\"`";
        return Err(file.at.error(message, help).into());
    }
    Ok(())
}
