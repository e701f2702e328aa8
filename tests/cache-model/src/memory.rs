//! The rules for loads, stores and fetches.

use crate::lines::Writer;
use crate::{Actor, CACHED, LINE, MMU, Model, Purpose, Rule};

const MAILBOX_ADDRESS: u64 = 0x3fff_fff0;
/// Two concatenated pages.
const STAGE2_ROOT: u64 = 0x2000;

/// Each line that the bytes are in, with a bit for each of them.
fn pieces(start: u64, size: u64) -> impl Iterator<Item = (u64, u64)> {
    (start & !(LINE - 1)..start + size).step_by(LINE as usize).map(move |line| {
        let (first, end) = (start.max(line) - line, (start + size).min(line + LINE) - line);
        (line, u64::MAX >> (LINE - (end - first)) << first)
    })
}

impl Model {
    pub(crate) fn translate(&mut self, actor: Actor, address: u64) -> Option<(u64, Purpose)> {
        let vm = (!actor.is_el2).then(|| self.core(actor).vm);
        self.layout.translate(vm, address)
    }

    /// A core starts on `size` bytes of code.
    pub fn fetch(&mut self, actor: Actor, address: u64, size: u64) {
        // A core starts with nothing in its instruction cache.
        if std::mem::replace(&mut self.core(actor).pc, address) == 0 {
            self.time += 1;
            self.core(actor).invalidated_at = self.time;
        }
        let Some((start, _)) = self.translate(actor, address) else { return };
        let (invalidated_at, needs_isb) =
            (self.core(actor).invalidated_at, self.core(actor).needs_isb);
        for (line, _) in pieces(start, size) {
            let state = *self.lines.at(line);
            if state.dirty == Some(Writer::Firmware) {
                let holds = self.has(actor, MMU);
                self.require(actor, Rule::UncachedAccess, holds, || {
                    format!("fetches past the dirty line {line:#x}")
                });
            } else if state.dirty.is_some() || state.clean_at != 0 {
                let is_newest = state.clean_at + 1 == invalidated_at;
                let is_ready = state.dirty.is_none()
                    && state.clean_at < invalidated_at
                    && !(is_newest && needs_isb);
                self.require(actor, Rule::NewCode, is_ready, || {
                    format!("runs new code at {line:#x}")
                });
            }
        }
    }

    /// A load, which may be a table walker's.
    pub fn load(&mut self, actor: Actor, address: u64, size: u64) {
        let is_cached = self.has(actor, CACHED);
        self.read(actor, address, size, is_cached);
    }

    pub(crate) fn read(&mut self, actor: Actor, address: u64, size: u64, is_cached: bool) {
        let place = self.translate(actor, address).filter(|(_, it)| *it != Purpose::Device);
        let Some((start, purpose)) = place else { return };
        for (line, bytes) in pieces(start, size) {
            let state = *self.lines.at(line);
            if is_cached {
                let is_fresh =
                    purpose != Purpose::Dma || self.tee(actor).fresh_for_dma.contains(&line);
                let holds = state.stale & bytes == 0 && is_fresh;
                self.require(actor, Rule::CachedRead, holds, || {
                    format!("may read an old copy of {line:#x}")
                });
            } else {
                let holds = state.dirty.is_none();
                self.require(actor, Rule::UncachedAccess, holds, || {
                    format!("reads past the dirty line {line:#x}")
                });
            }
        }
    }

    /// A store. `value` is zero only if all its bytes are.
    pub fn store(&mut self, actor: Actor, address: u64, size: u64, value: u64) {
        let Some((start, purpose)) = self.translate(actor, address) else { return };
        if purpose == Purpose::Device {
            return self.store_to_device(actor, start, value);
        }
        let writer = match purpose {
            // There the loader also uses the firmware's stack, and ends at EL1.
            _ if self.is_under_uefi() => Writer::ItsOwn,
            _ if !actor.is_el2 => Writer::Tee,
            Purpose::Runtime => Writer::ItsOwn,
            _ if self.layout.loader.contains(&start) => Writer::ItsOwn,
            _ => Writer::El2(actor.core as u8),
        };
        if matches!(writer, Writer::El2(_)) && self.core(actor).has_entered_guest {
            self.note_change_by_el2(actor, start);
        }
        for (line, bytes) in pieces(start, size) {
            if !self.has(actor, CACHED) {
                let (time, state) = (self.time, self.lines.at(line));
                (state.stale, state.clean_at) = (state.stale | bytes, time);
                let holds = state.dirty.is_none();
                self.require(actor, Rule::UncachedAccess, holds, || {
                    format!("writes under the dirty line {line:#x}")
                });
                continue;
            }
            self.lines.at(line).stale &= !bytes;
            self.lines.set_dirty(line, Some(writer));
            if purpose == Purpose::Dma {
                self.tee(actor).dirty_for_dma.insert(line);
            } else if purpose == Purpose::Window {
                let zeroed = self.tee(actor).zeroed.entry(line).or_default();
                *zeroed = if value == 0 { *zeroed | bytes } else { *zeroed & !bytes };
            }
        }
    }

    fn note_change_by_el2(&mut self, actor: Actor, address: u64) {
        if self.stage2_roots.contains(&(address & !(STAGE2_ROOT - 1))) {
            self.core(actor).has_changed_stage2 = true;
        } else if let Some(tee) = self.layout.owner(address).and_then(|vm| self.tees.get_mut(&vm)) {
            tee.is_reloaded |= tee.has_run;
            self.require_settled_stage2(actor);
        }
    }

    pub(crate) fn require_settled_stage2(&mut self, actor: Actor) {
        let holds = !self.core(actor).has_changed_stage2;
        self.require(actor, Rule::Tlbs, holds, || {
            "goes on with a changed stage 2 still in the TLBs".into()
        });
    }

    /// All that EL2 has written for others on this core must have reached memory.
    pub(crate) fn require_clean(&mut self, actor: Actor, rule: Rule, when: &str) {
        let left = self.lines.left_by(Writer::El2(actor.core as u8));
        self.require(actor, rule, left.is_none(), || {
            format!("{when} with {:#x} dirty", left.unwrap_or_default())
        });
    }

    fn store_to_device(&mut self, actor: Actor, address: u64, value: u64) {
        if !actor.is_el2 {
            self.tee(actor).fresh_for_dma.clear();
            let holds = self.tee(actor).dirty_for_dma.is_empty();
            self.require(actor, Rule::Doorbells, holds, || {
                "tells a device of a dirty buffer".into()
            });
        } else if self.layout.smmu.contains(&address) {
            self.require_clean(actor, Rule::Doorbells, "writes to the SMMU");
        } else if address == self.layout.mailbox {
            let buffer = self.lines.at(value & MAILBOX_ADDRESS);
            // The firmware answers in the buffer.
            buffer.stale = u64::MAX;
            let holds = buffer.dirty.is_none();
            self.require(actor, Rule::Doorbells, holds, || "posts a dirty buffer".into());
        } else if address == self.layout.reset {
            self.reset(actor);
        }
    }
}
