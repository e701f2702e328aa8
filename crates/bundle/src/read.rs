//! Reads a bundle, trusting nothing in it.

use crate::format::{ANY_ADDRESS, Header, LinuxEntry, MAGIC, SMALL_PAGES};
use crate::image_header::{ImageHeader, kernel_size};
use crate::table::{Row, Table};
use crate::{Contents, Error, IsolatedLinux, TeeEntry};
use alloc::vec::Vec;
use lull_abi::{BLOCK, Kind, Region};
use zerocopy::{FromBytes, IntoBytes};

/// A checked bundle.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Bundle<'a> {
    /// What it holds.
    pub contents: Contents<'a>,
    /// Where Linux's parts are.
    pub layout: Layout,
}

/// Places in a loaded bundle, as offsets from its start.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Layout {
    /// The initrd. All that Linux must not see lies before it.
    pub initrd: Region,
    /// Linux's entry point. There is room to move the kernel up by less than 2 MiB, since it
    /// must be aligned and UEFI does not align the bundle.
    pub kernel: u64,
    /// Room for Linux's device tree and the TPM's event log, at the very end.
    pub device_tree: Region,
}

impl Layout {
    pub(crate) fn new(header: &Header, kernel: &[u8]) -> Result<Self, Error> {
        let size = if kernel.is_empty() { 0 } else { kernel_size(kernel)? };
        let kernel_end = header.kernel.start + size;
        Ok(Self {
            initrd: header.initrd,
            kernel: header.kernel.start,
            device_tree: Region::new(kernel_end.next_multiple_of(BLOCK) + BLOCK, BLOCK),
        })
    }
}

/// The memory that a bundle occupies once loaded, from its first 64 bytes.
pub fn size_in_memory(bundle: &[u8]) -> Result<u64, Error> {
    Ok(ImageHeader::read(bundle).ok_or(Error::NotABundle)?.image_size)
}

/// Where its loader ends and its table starts, from the same.
pub fn table_offset(bundle: &[u8]) -> Result<u64, Error> {
    let header = ImageHeader::read(bundle).filter(|header| header.table_offset != 0);
    Ok(header.ok_or(Error::NotABundle)?.table_offset)
}

/// Whether a bundle that is not verified yet says that it has the main Linux. It needs no heap.
pub fn holds_linux(bundle: &[u8]) -> bool {
    let table = table_offset(bundle).ok().and_then(|offset| bundle.get(offset as usize..));
    let header = table.and_then(|table| Header::read_from_prefix(table).ok());
    header.is_some_and(|(header, _)| header.magic == MAGIC && header.kernel.size > 0)
}

impl<'a> Bundle<'a> {
    /// The loader of the bundle in `bytes`, as [`write_signed`](crate::write_signed) takes one.
    pub fn loader(bytes: &[u8]) -> Result<Vec<u8>, Error> {
        let mut header = ImageHeader::read(bytes).ok_or(Error::NotABundle)?;
        header.image_size = table_offset(bytes)?;
        let code = bytes.get(size_of::<ImageHeader>()..header.image_size as usize);
        Ok([header.as_bytes(), code.ok_or(Error::Damaged("loader"))?].concat())
    }

    /// Reads `bytes`, which may run on past the end of the file, and checks all but who made them.
    /// [`verify`](crate::verify) checks that too.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let table = Table::read(bytes)?;
        let header = &table.header;
        let private = part(bytes, Region::new(0, header.initrd.start), "initrd")?;
        let kernel = part(bytes, header.kernel, "kernel")?;
        let tees = table.tees.iter().map(|row| parse_tee(row, private, (header.kernel, kernel)));
        let cmdline = part(private, header.cmdline, "command line")?;
        let manifest = table.envelope.manifest;
        let contents = Contents {
            runtime: part(private, header.runtime, "runtime")?,
            kernel,
            initrd: part(bytes, header.initrd, "initrd")?,
            cmdline: str::from_utf8(cmdline).map_err(|_| Error::Damaged("command line"))?,
            small_pages: header.flags & SMALL_PAGES != 0,
            tees: tees.collect::<Result<_, _>>()?,
            devices: table.devices,
            manifest: part(private, manifest, "manifest")?,
            security_version: table.envelope.security_version,
            board: table.board,
            trial: table.trial,
        };
        contents.check()?;

        let layout = Layout::new(header, contents.kernel)?;
        if layout.initrd.end() > layout.kernel || layout.device_tree.end() > size_in_memory(bytes)?
        {
            return Err(Error::Damaged("layout"));
        }
        Ok(Self { contents, layout })
    }
}

fn parse_tee<'a>(
    Row { name, entry, linux }: &Row<'a>,
    private: &'a [u8],
    (kernel_range, kernel): (Region, &'a [u8]),
) -> Result<TeeEntry<'a>, Error> {
    let damaged = || Error::Damaged("table");
    let shares_kernel = linux.is_some() && entry.image == kernel_range;
    Ok(TeeEntry {
        name,
        kind: Kind::try_from(u32::from(entry.kind)).map_err(|_| damaged())?,
        role: entry.role.try_into().map_err(|_| damaged())?,
        memory: entry.memory,
        address: (entry.address != ANY_ADDRESS).then_some(entry.address),
        callers: entry.callers,
        shared_memory: Some(entry.shared_memory).filter(|&size| size != 0),
        watchdog_ms: Some(entry.watchdog_ms).filter(|&time| time != 0),
        image: if shares_kernel { kernel } else { part(private, entry.image, "TEE images")? },
        linux: linux.as_ref().map(|entry| parse_linux(entry, private)).transpose()?,
    })
}

fn parse_linux<'a>(entry: &LinuxEntry, private: &'a [u8]) -> Result<IsolatedLinux<'a>, Error> {
    const PART: &str = "isolated Linux";
    let cmdline = part(private, entry.cmdline, PART)?;
    Ok(IsolatedLinux {
        initrd: part(private, entry.initrd, PART)?,
        cmdline: str::from_utf8(cmdline).map_err(|_| Error::Damaged(PART))?,
        cores: entry.cores.try_into().map_err(|_| Error::Damaged(PART))?,
    })
}

fn part<'a>(bytes: &'a [u8], range: Region, what: &'static str) -> Result<&'a [u8], Error> {
    slice(bytes, range).ok_or(Error::Damaged(what))
}

pub(crate) fn slice(bytes: &[u8], range: Region) -> Option<&[u8]> {
    bytes.get(range.start as usize..range.end() as usize)
}
