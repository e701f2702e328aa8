//! A boot under UEFI, which runs with the caches on and may leave any line dirty.
//!
//! The firmware decides where everything goes, so only the loader is held to the rules.

use crate::lines::Lines;
use crate::{Actor, CACHED, Model};

const PAGE: u64 = 4096;

impl Model {
    /// Whether this is such a boot.
    pub fn is_under_uefi(&self) -> bool {
        self.layout.uefi.is_some()
    }

    /// Whether the block of `code` at `address` is the loader's. The first that is starts the model.
    pub fn finds_loader(&mut self, address: u64, code: &[u32]) -> bool {
        let Some(entry) = &self.layout.uefi else { return false };
        if self.layout.loader.start == 0 {
            if address % PAGE != entry.offset % PAGE || !entry.code.starts_with(code) {
                return false;
            }
            let start = address - entry.offset;
            self.layout.loader = start..start + self.layout.loader.end;
            self.lines = Lines::all_left_by_firmware();
            self.core(Actor { core: 0, is_el2: true }).controls = [0, CACHED];
        }
        self.layout.loader.contains(&address)
    }
}
