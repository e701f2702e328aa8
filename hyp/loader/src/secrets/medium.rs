//! The secret's file, which the firmware loads from the boot medium as if it were an initrd.

use crate::error::Error;
use crate::memory::{self, Memory};
use lull_abi::{PAGE, Region};
use lull_devicetree::{Hardware, Tree};
use lull_keys::device_file::{self, DeviceFile};
use lull_paging::Access;

/// Where the file lies; empty if the firmware passed none, or an initrd that is something else.
pub fn place_of_file(firmware: &Tree, hardware: &Hardware) -> Region {
    let is_the_file = |place: &Region| {
        place.size == device_file::SIZE as u64
            && hardware.ram.contains(*place)
            && !place.rounded_out(PAGE).overlaps(memory::bundle())
    };
    lull_devicetree::find_initrd(firmware).filter(is_the_file).unwrap_or_default()
}

/// Reads the file at `place`, and erases it, since its page will be Linux's.
pub fn take_file(memory: &mut Memory, place: Region) -> Result<Option<DeviceFile>, Error> {
    if place.size == 0 {
        return Ok(None);
    }
    memory.map(place, Access::Data)?;
    // SAFETY: it has just been mapped, and is not written until this borrow has ended.
    let file = DeviceFile::parse(unsafe { memory::bytes(place) });
    // SAFETY: `map` found nothing else in its pages, and `file` is a copy.
    unsafe { memory::erase(place) };
    file.map_err(Error::DeviceFile)
}
