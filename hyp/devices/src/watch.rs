//! Turns the manifest's watches into rules for the runtime.

use crate::assign::{Sharing, board_device};
use crate::error::Error;
use lull_abi::{DeviceInfo, DeviceName, PAGE, Region, VmId};
use lull_handoff::Watch;
use lull_paging::Access;

/// A rule that denies every write to `registers`.
pub(crate) fn denial(device: &str, base: u64, registers: Region) -> Watch {
    let device = DeviceName::new(device).unwrap_or_default();
    Watch { registers, device, base, kind: Watch::DENY, ..Watch::default() }
}

impl Sharing<'_> {
    pub(crate) fn watch(&mut self, wanted: &lull_bundle::Watch) -> Result<(), Error> {
        let device = wanted.device;
        let whole =
            board_device(self.machine.board, device).ok_or(Error::Unknown(device))?.registers;
        if self.owner_of(device) != VmId::LINUX {
            return Err(Error::WatchOnAssigned(self.owned(device)));
        }
        let registers = Region::new(whole.start + u64::from(wanted.offset), wanted.size.into());
        if !whole.contains(registers) {
            return Err(Error::WatchOutside { device, offset: wanted.offset, size: whole.size });
        }
        let pages = registers.rounded_out(PAGE);
        let mut watch = Watch {
            registers,
            device,
            base: whole.start,
            fixed_bits: !wanted.allowed_bits,
            fixed_value: wanted.other_bits & !wanted.allowed_bits,
            kind: if wanted.allowed_bits == 0 { Watch::DENY } else { Watch::FILTER },
            ..Watch::default()
        };
        if let Some(watcher) = wanted.watcher() {
            self.refuse_second_watcher(device, pages, watcher)?;
            watch.watcher = watcher.number() as u16;
            watch.watchers_index = self.show(watcher, device, whole)? as u16;
        }
        self.io.watched.insert(pages);
        self.io.watches.push(watch);
        Ok(())
    }

    /// One write can touch two registers, and only one TEE is asked about it.
    fn refuse_second_watcher(
        &self,
        device: DeviceName,
        pages: Region,
        tee: VmId,
    ) -> Result<(), Error> {
        let neighbours = self.io.watches.iter().filter(|other| other.registers.overlaps(pages));
        let mut watchers = neighbours.filter_map(|other| VmId::new(other.watcher.into()));
        match watchers.find(|&other| other != VmId::LINUX && other != tee) {
            Some(other) => {
                Err(Error::TwoWatchers { device, first: self.name(other), second: self.name(tee) })
            }
            None => Ok(()),
        }
    }

    /// Lets `watcher` read the device, and returns the device's place in its list.
    fn show(&mut self, watcher: VmId, name: DeviceName, registers: Region) -> Result<usize, Error> {
        if let Some(index) = self.io.devices_of(watcher).position(|known| known.info.name == name) {
            return Ok(index);
        }
        let info = DeviceInfo { name, ..DeviceInfo::default() };
        self.give(watcher, info, &[registers], Access::ReadOnlyDevice)?;
        Ok(self.io.devices_of(watcher).count() - 1)
    }
}
