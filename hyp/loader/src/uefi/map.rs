//! A copy of UEFI's memory map.

use super::check;
use crate::error::Error;
use lull_abi::{PAGE, Region};
use lull_plan::RegionSet;
use r_efi::efi::{self, BootServices, MemoryDescriptor, MemoryType};

const WORDS: usize = 8192;

pub struct Map {
    words: [u64; WORDS],
    size: usize,
    entry_size: usize,
}

impl Map {
    pub const EMPTY: Self = Self { words: [0; _], size: 0, entry_size: 0 };

    /// Returns the key that ends the boot services.
    pub fn read(&mut self, services: &BootServices) -> Result<usize, Error> {
        let (mut size, mut key, mut version) = (size_of_val(&self.words), 0, 0);
        let (words, entry_size) = (self.words.as_mut_ptr().cast(), &mut self.entry_size);
        check((services.get_memory_map)(&mut size, words, &mut key, entry_size, &mut version))
            .map_err(|_| Error::MemoryMapTooLarge)?;
        self.size = size;
        Ok(key)
    }

    pub fn is_empty(&self) -> bool {
        self.size == 0
    }

    /// Once nothing calls UEFI again, its run-time memory is free too.
    pub fn ram_after_exit(&self) -> RegionSet {
        self.ram(|kind| {
            matches!(kind, efi::LOADER_CODE..=efi::CONVENTIONAL_MEMORY | efi::ACPI_RECLAIM_MEMORY)
        })
    }

    /// A firmware that goes on running also needs what it has reserved for itself.
    pub fn all_ram(&self) -> RegionSet {
        self.ram(|kind| kind <= efi::ACPI_MEMORY_NVS && kind != efi::UNUSABLE_MEMORY)
    }

    pub fn free_ram(&self) -> RegionSet {
        self.ram(|kind| kind == efi::CONVENTIONAL_MEMORY)
    }

    fn ram(&self, is_wanted: impl Fn(MemoryType) -> bool) -> RegionSet {
        let region = |offset: usize| {
            // SAFETY: UEFI wrote a descriptor at each multiple of `entry_size` below `size`.
            let entry: MemoryDescriptor = unsafe {
                self.words.as_ptr().byte_add(offset).cast::<MemoryDescriptor>().read_unaligned()
            };
            (is_wanted(entry.r#type) && entry.attribute & efi::MEMORY_WB != 0)
                .then(|| Region::new(entry.physical_start, entry.number_of_pages * PAGE))
        };
        (0..self.size).step_by(self.entry_size).filter_map(region).collect()
    }
}
