//! What a system does with devices. These records are stored as they are.

use crate::{Contents, Error, TeeEntry};
use alloc::vec::Vec;
use core::num::NonZeroU32;
use lull_abi::{DeviceName, Kind, MAX_DEVICES, VmId};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The devices that are not simply Linux's.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Devices {
    /// Those that TEEs own.
    pub assignments: Vec<Assignment>,
    /// The registers that Linux cannot write freely.
    pub watches: Vec<Watch>,
}

/// A device that a TEE owns.
#[derive(Clone, Copy, Debug, Eq, PartialEq, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Assignment {
    /// The device.
    pub device: DeviceName,
    /// The number of a native TEE or an isolated Linux.
    pub owner: u32,
}

/// A rule for Linux's writes to some registers of a device that it keeps.
#[derive(Clone, Copy, Debug, Eq, PartialEq, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Watch {
    /// The device.
    pub device: DeviceName,
    /// The first register's offset in the device: a multiple of 4.
    pub offset: u32,
    /// How many bytes: a multiple of 4.
    pub size: u32,
    /// The bits of each register that Linux may choose. With none, every write is denied.
    pub allowed_bits: u32,
    /// What it must write in the others.
    pub other_bits: u32,
    /// The number of a native TEE that must also allow each write.
    pub watcher: Option<NonZeroU32>,
}

impl Watch {
    /// The VM that `watcher` names.
    pub fn watcher(&self) -> Option<VmId> {
        VmId::new(self.watcher?.get().into())
    }
}

impl Devices {
    pub(crate) fn is_empty(&self) -> bool {
        self.assignments.is_empty() && self.watches.is_empty()
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let counts = [self.assignments.len() as u32, self.watches.len() as u32];
        [counts.as_bytes(), self.assignments.as_bytes(), self.watches.as_bytes()].concat()
    }

    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        fn list<T: FromBytes>(count: u32, rest: &mut &[u8]) -> Option<Vec<T>> {
            let next = |_| {
                let (item, left) = T::read_from_prefix(rest).ok()?;
                *rest = left;
                Some(item)
            };
            // One more than the limit is enough for the check to refuse it.
            (0..count.min(MAX_DEVICES as u32 + 1)).map(next).collect()
        }
        let ([assignments, watches], mut rest) = <[u32; 2]>::read_from_prefix(bytes).ok()?;
        Some(Self {
            assignments: list(assignments, &mut rest)?,
            watches: list(watches, &mut rest)?,
        })
    }
}

impl Contents<'_> {
    /// What can be checked without knowing the board.
    pub(crate) fn check_devices(&self) -> Result<(), Error> {
        let Devices { assignments, watches } = &self.devices;
        let tee =
            |number: u32| -> Option<&TeeEntry> { self.tees.get(number.checked_sub(1)? as usize) };
        let is_assignment = |entry: &Assignment| {
            entry.device.get().is_some()
                && tee(entry.owner).is_some_and(|tee| tee.kind != Kind::Optee)
        };
        let is_watch = |watch: &Watch| {
            let has_time = |watcher: NonZeroU32| {
                tee(watcher.get())
                    .is_some_and(|tee| tee.kind == Kind::Native && tee.watchdog_ms > Some(0))
            };
            watch.device.get().is_some()
                && watch.size > 0
                && (watch.offset | watch.size).is_multiple_of(4)
                && watch.watcher.is_none_or(has_time)
        };
        let is_sound = assignments.len().max(watches.len()) <= MAX_DEVICES
            && assignments.iter().all(is_assignment)
            && watches.iter().all(is_watch);
        if is_sound { Ok(()) } else { Err(Error::Damaged("devices")) }
    }
}
