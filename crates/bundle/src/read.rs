//! Reads a bundle, trusting nothing in it.

use crate::format::{
    ANY_ADDRESS, HAS_DEVICES, Header, LinuxEntry, MAGIC, SMALL_PAGES, TeeEntry, VERSION,
};
use crate::image_header::{ImageHeader, kernel_size};
use crate::{Contents, Devices, Error, IsolatedLinux, Tee};
use alloc::vec::Vec;
use core::mem::offset_of;
use lull_abi::{BLOCK, Kind, MAX_TEES, Name, Region};
use zerocopy::FromBytes;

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
    /// Room for Linux's device tree, at the very end.
    pub device_tree: Region,
}

impl Layout {
    pub(crate) fn new(header: &Header, kernel: &[u8]) -> Result<Self, Error> {
        let kernel_end = header.kernel.start + kernel_size(kernel)?;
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

impl<'a> Bundle<'a> {
    /// Checks `bytes`, which may run on past the end of the file.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let image = ImageHeader::read(bytes).ok_or(Error::NotABundle)?;
        let table = bytes.get(image.table_offset as usize..).ok_or(Error::Damaged("table"))?;
        let (header, entries) =
            Header::read_from_prefix(table).map_err(|_| Error::Damaged("table"))?;
        if header.magic != MAGIC {
            return Err(Error::NotABundle);
        }
        if header.version != VERSION {
            return Err(Error::Version(header.version));
        }
        if header.flags & !(SMALL_PAGES | HAS_DEVICES) != 0 {
            return Err(Error::Damaged("flags"));
        }
        if header.tee_count as usize > MAX_TEES {
            return Err(Error::TooManyTees);
        }

        let private = part(bytes, Region::new(0, header.initrd.start), "initrd")?;
        let (entries, mut rest) = entries
            .split_at_checked(usize::from(header.tee_count) * size_of::<TeeEntry>())
            .ok_or(Error::Damaged("table"))?;
        let kernel = part(bytes, header.kernel, "kernel")?;
        let mut tees = Vec::new();
        for entry in entries.chunks(size_of::<TeeEntry>()) {
            tees.push(parse_tee(entry, &mut rest, private, (header.kernel, kernel))?);
        }
        let devices = match header.flags & HAS_DEVICES {
            0 => Devices::default(),
            _ => Devices::parse(rest).ok_or(Error::Damaged("devices"))?,
        };
        let cmdline = part(private, header.cmdline, "command line")?;
        let contents = Contents {
            runtime: part(private, header.runtime, "runtime")?,
            kernel,
            initrd: part(bytes, header.initrd, "initrd")?,
            cmdline: str::from_utf8(cmdline).map_err(|_| Error::Damaged("command line"))?,
            small_pages: header.flags & SMALL_PAGES != 0,
            tees,
            devices,
        };
        contents.check()?;

        let layout = Layout::new(&header, contents.kernel)?;
        if layout.initrd.end() > layout.kernel || layout.device_tree.end() > image.image_size {
            return Err(Error::Damaged("layout"));
        }
        Ok(Self { contents, layout })
    }
}

/// `rest` is the part of the table that has yet to be read.
fn parse_tee<'a>(
    bytes: &'a [u8],
    rest: &mut &[u8],
    private: &'a [u8],
    (kernel_range, kernel): (Region, &'a [u8]),
) -> Result<Tee<'a>, Error> {
    let damaged = || Error::Damaged("table");
    let entry = TeeEntry::read_from_bytes(bytes).map_err(|_| damaged())?;
    let (name, _) =
        Name::ref_from_prefix(&bytes[offset_of!(TeeEntry, name)..]).map_err(|_| damaged())?;
    let kind = Kind::try_from(u32::from(entry.kind)).map_err(|_| damaged())?;
    let linux = (kind == Kind::Linux).then(|| parse_linux(rest, private)).transpose()?;
    let shares_kernel = linux.is_some() && entry.image == kernel_range;
    Ok(Tee {
        name: name.get().ok_or_else(damaged)?,
        kind,
        role: entry.role.try_into().map_err(|_| damaged())?,
        memory: entry.memory,
        address: (entry.address != ANY_ADDRESS).then_some(entry.address),
        callers: entry.callers,
        shared_memory: entry.shared_memory,
        watchdog_ms: entry.watchdog_ms,
        image: if shares_kernel { kernel } else { part(private, entry.image, "TEE images")? },
        linux,
    })
}

fn parse_linux<'a>(rest: &mut &[u8], private: &'a [u8]) -> Result<IsolatedLinux<'a>, Error> {
    const PART: &str = "isolated Linux";
    let entry;
    (entry, *rest) = LinuxEntry::read_from_prefix(rest).map_err(|_| Error::Damaged(PART))?;
    let cmdline = part(private, entry.cmdline, PART)?;
    Ok(IsolatedLinux {
        initrd: part(private, entry.initrd, PART)?,
        cmdline: str::from_utf8(cmdline).map_err(|_| Error::Damaged(PART))?,
        cores: entry.cores.try_into().map_err(|_| Error::Damaged(PART))?,
    })
}

fn part<'a>(bytes: &'a [u8], range: Region, what: &'static str) -> Result<&'a [u8], Error> {
    bytes.get(range.start as usize..range.end() as usize).ok_or(Error::Damaged(what))
}
