//! What an isolated Linux has beyond a TEE's entry.

use crate::image_header::ImageHeader;
use crate::{Contents, Error, TeeEntry, is_cmdline, kernel_size};
use lull_abi::isolated::KERNEL_BASE;
use lull_abi::{Kind, Region, VmId, layout};

/// Linux reserves and frees its initrd in whole pages, which may be this large.
pub(crate) const INITRD_ALIGNMENT: u64 = 64 * 1024;

/// The parts of an isolated Linux other than its kernel.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct IsolatedLinux<'a> {
    /// Its initial file system; empty for none.
    pub initrd: &'a [u8],
    /// Its command line.
    pub cmdline: &'a str,
    /// The cores that are its alone: bit n is core n. With none, it runs on the main Linux's time.
    pub cores: u16,
}

/// Where an isolated Linux sees its parts.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct IsolatedLayout {
    /// The kernel, which is entered at its start.
    pub kernel: u64,
    /// The initrd, which comes last.
    pub initrd: Region,
}

impl IsolatedLinux<'_> {
    /// Places `kernel` and this initrd.
    pub fn layout(&self, kernel: &[u8]) -> Result<IsolatedLayout, Error> {
        let size = kernel_size(kernel)?;
        let start = KERNEL_BASE + ImageHeader::read(kernel).ok_or(Error::NotAKernel)?.text_offset;
        let initrd = (start + size).next_multiple_of(INITRD_ALIGNMENT);
        Ok(IsolatedLayout { kernel: start, initrd: Region::new(initrd, self.initrd.len() as u64) })
    }

    /// How many vCPUs it has.
    pub fn cpu_count(&self) -> u32 {
        self.cores.count_ones().max(1)
    }
}

impl TeeEntry<'_> {
    /// The cores that are its alone: bit n is core n.
    pub fn cores(&self) -> u16 {
        self.linux.map_or(0, |linux| linux.cores)
    }

    /// If this is an isolated Linux, the place of the first one in `others` with the same kernel.
    pub fn first_with_its_kernel(&self, others: &[TeeEntry]) -> Option<usize> {
        let is_same = |image: &[u8]| core::ptr::eq(image, self.image) || image == self.image;
        let is_twin =
            |other: &TeeEntry| self.linux.and(other.linux).is_some() && is_same(other.image);
        others.iter().position(is_twin)
    }
}

impl Contents<'_> {
    pub(crate) fn problem_with_linux(&self, tee: &TeeEntry) -> Option<&'static str> {
        let linux = match (tee.kind, tee.linux) {
            (Kind::Linux, Some(linux)) if tee.callers.contains(VmId::LINUX) => linux,
            (Kind::Native | Kind::Optee, None) => return None,
            _ => return Some("has settings that do not suit its kind"),
        };
        let Ok(parts) = linux.layout(tee.image) else {
            return Some("has a kernel that is not an uncompressed little-endian arm64 Image");
        };
        if parts.initrd.end() > layout::MEMORY + tee.memory {
            Some("has a kernel and an initrd that are larger than its memory")
        } else if !is_cmdline(linux.cmdline) {
            Some("has a command line that is too long or holds a NUL")
        } else if linux.cores.count_ones() as usize > lull_abi::MAX_VCPUS {
            Some("has more cores than an isolated Linux can")
        } else if self.tees.iter().filter(|other| other.cores() & linux.cores != 0).count() > 1 {
            Some("shares a core with another")
        } else {
            None
        }
    }
}
