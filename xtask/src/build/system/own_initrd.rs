//! Refuses a user's initramfs that Linux could not unpack. It would boot on with a part of it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use lull_manifest::Located;
use miette::Result;

use crate::Toolchain;
use crate::build::program::MAX_SIZE;
use crate::host::files::FileContext;

const HEADER: usize = 110;
const CPIO_MAGICS: [&[u8]; 2] = [b"070701", b"070702"];
/// Its legacy format has no end mark, so `lz4` takes whatever follows a stream for damage.
const LZ4: &[u8] = b"\x02\x21";

/// A way to compress it that Linux knows.
struct Compression {
    magic: &'static [u8],
    /// Debian's package of the program, unless every host has that.
    package: Option<&'static str>,
    /// It writes the first stream to standard output, and takes no offence at what follows.
    command: &'static [&'static str],
}

const COMPRESSIONS: [Compression; 7] = [
    Compression { magic: b"\x1f\x8b", package: None, command: &["gzip", "-dcf"] },
    Compression { magic: b"\x28\xb5", package: Some("zstd"), command: &["zstd", "-dcf"] },
    Compression {
        magic: b"\xfd7",
        package: Some("xz-utils"),
        command: &["xz", "-dc", "--single-stream"],
    },
    Compression {
        magic: b"\x5d\0",
        package: Some("xz-utils"),
        command: &["xz", "-dc", "--single-stream"],
    },
    Compression { magic: b"BZ", package: Some("bzip2"), command: &["bzip2", "-dc"] },
    Compression { magic: LZ4, package: Some("lz4"), command: &["lz4", "-dcq"] },
    Compression { magic: b"\x89L", package: Some("lzop"), command: &["lzop", "-dcq"] },
];

pub fn check(toolchain: &Toolchain, initrd: &Located<PathBuf>) -> Result<()> {
    let mut file = BufReader::new(File::open(&initrd.value).cannot("read", initrd)?);
    let outcome = match skip_archives(&mut file) {
        Ok(Some(compression)) => {
            let start = file.stream_position().cannot("read", initrd)?;
            let [program, arguments @ ..] = compression.command else { unreachable!() };
            let mut command = match compression.package {
                Some(package) => toolchain.debian().tools(package, &[package])?.command(program),
                None => Command::new(program),
            };
            check_compressed(command.args(arguments), initrd, start, compression.magic != LZ4)
        }
        outcome => outcome.map(drop),
    };
    outcome.map_err(|cause| {
        let problem = match cause.kind() {
            ErrorKind::UnexpectedEof => "is cut short or damaged".into(),
            ErrorKind::InvalidData => {
                "is not a cpio archive of the `newc` format, or is damaged".into()
            }
            _ => format!("cannot be read: {cause}"),
        };
        let help = "copy it again, or make it with `find . | cpio -o -H newc | gzip`";
        initrd.at.error(format!("the initrd `{}` {problem}", initrd.display()), help).into()
    })
}

fn check_compressed(
    command: &mut Command,
    path: &Path,
    start: u64,
    has_end: bool,
) -> io::Result<()> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(start))?;
    let mut child = command.stdin(file).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut unpacked = BufReader::new(child.stdout.take().expect("it is piped")).take(MAX_SIZE);
    let outcome =
        skip_archives(&mut unpacked).and_then(|_| io::copy(&mut unpacked, &mut io::sink()));
    // What lies beyond that goes unchecked.
    let (is_huge, is_empty) = (unpacked.limit() == 0, unpacked.limit() == MAX_SIZE);
    drop(unpacked);
    let status = child.wait()?;
    match outcome {
        _ if is_huge => Ok(()),
        // A block that is cut gives no output, so the archive would end too early.
        Ok(_) if !has_end && !is_empty => Ok(()),
        // Status 2 only warns of data after the end.
        Ok(_) if !matches!(status.code(), Some(0 | 2)) => Err(ErrorKind::UnexpectedEof.into()),
        outcome => outcome.map(drop),
    }
}

/// Reads plain archives and the zeros between them, up to the end or to one that is compressed.
fn skip_archives(input: &mut impl BufRead) -> io::Result<Option<&'static Compression>> {
    loop {
        match input.fill_buf()? {
            [] => return Ok(None),
            bytes @ [0, ..] => {
                let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
                input.consume(zeros);
            }
            [b'0', ..] => skip_entry(input)?,
            bytes => {
                let starts = |way: &&Compression| way.magic.iter().zip(bytes).all(|(a, b)| a == b);
                return COMPRESSIONS
                    .iter()
                    .find(starts)
                    .map(Some)
                    .ok_or(ErrorKind::InvalidData.into());
            }
        }
    }
}

fn skip_entry(input: &mut impl BufRead) -> io::Result<()> {
    let mut header = [0; HEADER];
    input.read_exact(&mut header)?;
    let field = |index: usize| {
        let digits = str::from_utf8(&header[6 + 8 * index..][..8]).ok();
        let number = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok());
        number.filter(|_| CPIO_MAGICS.contains(&&header[..6])).ok_or(ErrorKind::InvalidData)
    };
    let (contents, name) = (field(6)?, field(11)?);
    let rest = (HEADER as u64 + name).next_multiple_of(4) - HEADER as u64 + contents;
    let skipped = io::copy(&mut input.take(rest), &mut io::sink())?;
    if skipped == rest { Ok(()) } else { Err(ErrorKind::UnexpectedEof.into()) }
}
