//! Each TEE's `devices`, and the `[[watch]]` tables.

use crate::error::{Error, Located, Location, shorten, suggest};
use crate::manifest::Manifest;
use crate::optee;
use crate::tee::TeeSpec;
use crate::value::{Table, Value};
use lull_abi::{DeviceName, Kind, MAX_DEVICES, VmId};
use lull_boards::Board;
use lull_bundle::{Assignment, Devices, Watch};
use lull_devices::{Error as DeviceError, Machine, pci};
use lull_plan::Io;
use std::num::NonZeroU32;

const WATCH_KEYS: [&str; 7] =
    ["device", "offset", "size", "allow-bits", "other-bits", "report-to", "watchdog"];

/// Reads a device's name. Whether the board has it is checked later.
pub(crate) fn name(value: &Value) -> Result<Located<DeviceName>, Error> {
    let text = value.string("rtc")?.trim().to_lowercase();
    // `lspci` prints `00:03.0`.
    let bare_address = || pci::parse_name(&format!("pci:{text}")).filter(|_| text.contains(':'));
    let name = match pci::parse_name(&text).or_else(bare_address) {
        Some(id) => Some(pci::name(id)),
        None => DeviceName::new(&text).filter(|_| !text.contains([':', '.'])),
    };
    let message = || format!("\"{}\" is not the name of a device", shorten(&text));
    let help =
        "use a name that `cargo xtask check` lists, or \"pci:SLOT.FUNCTION\" for a device on bus 0";
    name.map(|name| value.locate(name)).ok_or_else(|| value.error(message(), help))
}

pub(crate) fn is_pci(name: DeviceName) -> bool {
    name.get().and_then(pci::parse_name).is_some()
}

/// Reads the watches, and gives each watcher its time limit.
pub(crate) fn read_watches(
    root: &Table,
    tees: &mut [TeeSpec],
) -> Result<Vec<Located<Watch>>, Error> {
    let assigned = tees.iter().flat_map(|tee| &tee.devices).map(|device| device.at.clone());
    refuse_extra(assigned, "assigned devices")?;
    let tables = root.read("watch", |value| value.tables("watch"))?.unwrap_or_default();
    refuse_extra(tables.iter().map(|table| table.location().clone()), "watches")?;
    tables.iter().map(|table| read_watch(table, tees)).collect()
}

fn refuse_extra(mut places: impl Iterator<Item = Location>, what: &str) -> Result<(), Error> {
    match places.nth(MAX_DEVICES) {
        Some(extra) => {
            Err(extra.error(format!("a system has up to {MAX_DEVICES} {what}"), "remove some"))
        }
        None => Ok(()),
    }
}

fn read_watch(table: &Table, tees: &mut [TeeSpec]) -> Result<Located<Watch>, Error> {
    table.allow(&WATCH_KEYS)?;
    let missing = |key: &str, example: &str| {
        table
            .location()
            .error(format!("this watch has no `{key}`"), format!("add `{key} = {example}`"))
    };
    let device = table.read("device", name)?.ok_or_else(|| missing("device", "\"gpio\""))?;
    if is_pci(*device) {
        let help = "name one of the board's own devices; Linux can move a PCI device's registers";
        return Err(device.at.error("a PCI device cannot be watched", help));
    }
    let watcher = table.read("report-to", |value| watcher(value, tees))?;
    let time = table.read("watchdog", optee::watchdog)?;
    if let Some(id) = watcher {
        let limit = &mut tees[id.index() - 1].watch_time_ms;
        *limit = Some(time.unwrap_or(optee::DEFAULT_WATCHDOG_MS)).max(*limit);
    }
    let allowed_bits = table.read("allow-bits", bits)?;
    let needs = [
        ("watchdog", "report-to", watcher.is_some()),
        ("other-bits", "allow-bits", allowed_bits.is_some()),
    ];
    for (key, needed, is_there) in needs {
        if let Some(value) = table.get(key).filter(|_| !is_there) {
            return Err(value
                .key_location()
                .error(format!("`{key}` needs `{needed}`"), "add that, or remove this"));
        }
    }
    let other_bits = table.read("other-bits", bits)?.unwrap_or(0);
    refuse_idle_keys(table, allowed_bits, other_bits)?;
    let size = table.read("size", |value| match words(value)? {
        0 => Err(value.error("a watch cannot be empty", "use 4 for one register")),
        size => Ok(size),
    })?;
    let watch = Watch {
        device: *device,
        offset: table.read("offset", words)?.ok_or_else(|| missing("offset", "0x400"))?,
        size: size.unwrap_or(4),
        allowed_bits: allowed_bits.unwrap_or(if watcher.is_some() { u32::MAX } else { 0 }),
        other_bits,
        watcher: watcher.and_then(|id| NonZeroU32::new(id.number() as u32)),
    };
    Ok(Located { value: watch, at: device.at })
}

/// A key that would have no effect leaves the watch doing something else than was meant.
fn refuse_idle_keys(table: &Table, allowed: Option<u32>, other: u32) -> Result<(), Error> {
    let for_allowed_writes = table.get("other-bits").or(table.get("report-to"));
    match (allowed, for_allowed_writes) {
        (Some(0), Some(idle)) => Err(idle.key_location().error(
            format!("`{}` has no effect, since `allow-bits = 0` denies every write", idle.key),
            "allow some bits, or remove this",
        )),
        (Some(allowed), Some(idle)) if allowed & other != 0 => Err(idle.error(
            format!("the bits {:#x} are in both `allow-bits` and `other-bits`", allowed & other),
            "Linux chooses the allowed bits; take these out of one of the two",
        )),
        _ => Ok(()),
    }
}

fn bits(value: &Value) -> Result<u32, Error> {
    let text = value.string("").unwrap_or_default().trim().replace('_', "");
    // Data sheets pad hexadecimal and binary numbers with zeros, and nobody pads decimal ones.
    if matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]) {
        let help = "start it with `0x` for hexadecimal or `0b` for binary";
        return Err(value.mismatch("a number whose base is clear", help));
    }
    let binary = text.strip_prefix("0b").and_then(|digits| u64::from_str_radix(digits, 2).ok());
    let number = binary.map_or_else(|| value.bytes("a number", "0x0f"), Ok)?;
    let message = || format!("`{}` does not fit in 32 bits", value.key);
    number.try_into().map_err(|_| value.error(message(), "use 0xffffffff or less"))
}

/// An offset or a size, in whole registers.
fn words(value: &Value) -> Result<u32, Error> {
    let number = bits(value)?;
    if !number.is_multiple_of(4) {
        let message = format!("`{}` is {number:#x}, which is not a multiple of 4", value.key);
        return Err(value.error(message, "registers are watched in whole 32-bit words"));
    }
    Ok(number)
}

fn watcher(value: &Value, tees: &[TeeSpec]) -> Result<VmId, Error> {
    let word = value.string("monitor")?;
    let natives = || VmId::tees().zip(tees).filter(|(_, tee)| tee.kind() == Kind::Native);
    if tees.iter().any(|tee| *tee.name == word && tee.kind() == Kind::Linux) {
        let message = format!("`{word}` is a Linux VM, which cannot watch registers");
        return Err(value.error(message, "report to a native TEE"));
    }
    let Some((id, tee)) = natives().find(|(_, tee)| *tee.name == word) else {
        let names: Vec<&str> = natives().map(|(_, tee)| tee.name.as_str()).collect();
        let help = if names.is_empty() { "add one".into() } else { suggest(word, &names) };
        return Err(value.error(format!("there is no native TEE called `{}`", shorten(word)), help));
    };
    if tee.borrows {
        let message = format!("`{word}` cannot both watch registers and borrow devices");
        return Err(value.error(message, "report to another TEE"));
    }
    match tees.iter().find(|service| service.callers.contains(id)) {
        Some(service) => Err(value.error(
            format!("`{word}` cannot both watch registers and call `{}`", *service.name),
            "Linux waits while a watcher decides; remove it from that TEE's `callers`",
        )),
        None => Ok(id),
    }
}

impl Manifest {
    /// The bundle's list of assigned devices and watches.
    pub fn devices(&self) -> Devices {
        let assignments = VmId::tees().zip(&self.tees).flat_map(|(id, tee)| {
            tee.devices
                .iter()
                .map(move |device| Assignment { device: **device, owner: id.number() as u32 })
        });
        Devices {
            assignments: assignments.collect(),
            watches: self.watches.iter().map(|watch| **watch).collect(),
        }
    }

    /// Shares out the devices of `board` as the loader will. Only the loader can list PCI devices,
    /// so of those this refuses just one that is assigned twice.
    pub fn share_devices(&self, board: &Board) -> Result<Io, Error> {
        let wanted = self.devices();
        let ids =
            wanted.assignments.iter().filter_map(|entry| pci::parse_name(entry.device.get()?));
        let pci = board.has_smmu.then(|| pci::Bus::assuming(ids));
        let machine =
            Machine { board, ram: Default::default(), gic: Default::default(), pci, listed: None };
        let tees: Vec<_> = self.tees.iter().map(|tee| tee.with_image(&[])).collect();
        lull_devices::assign(&machine, &tees, &wanted)
            .map_err(|error| self.explain_device(&error, board))
    }

    fn explain_device(&self, error: &DeviceError, board: &Board) -> Error {
        let assigned =
            self.tees.iter().flat_map(|tee| &tee.devices).map(|device| (**device, &device.at));
        let watched = self.watches.iter().map(|watch| (watch.device, &watch.at));
        let last_mention = |name| assigned.chain(watched).rfind(|&(device, _)| device == name);
        let (location, help) = match error {
            DeviceError::Unknown(name) if is_pci(*name) => (
                last_mention(*name),
                format!("{} has no SMMU, so none of its PCI devices can be assigned", board.name),
            ),
            DeviceError::Unknown(name) => {
                let names: Vec<&str> = board.devices.iter().map(|device| device.name).collect();
                (last_mention(*name), suggest(&name.to_string(), &names))
            }
            DeviceError::SharedPage(one, other)
            | DeviceError::SharedInterrupt(one, other, _)
            | DeviceError::SharedSlot(one, other) => (
                last_mention(one.device),
                format!("give `{}` to `{}` too, or neither of them", other.device, one.owner),
            ),
            DeviceError::Unconfined(name) => (
                last_mention(*name),
                "with it, the VM could read and write all memory; leave it to the main Linux"
                    .into(),
            ),
            DeviceError::WatchOutside { device, offset, .. } => {
                let watch = self
                    .watches
                    .iter()
                    .rfind(|watch| (watch.device, watch.offset) == (*device, *offset));
                (watch.map(|watch| (*device, &watch.at)), "lower its `offset` or its `size`".into())
            }
            DeviceError::TwoWatchers { device, .. } => {
                (last_mention(*device), "report to one TEE".into())
            }
            DeviceError::AssignedTwice { first: owned, .. }
            | DeviceError::WatchOnAssigned(owned)
            | DeviceError::TooMuch(owned) => (last_mention(owned.device), "remove this".into()),
            _ => (None, "assign other devices".into()),
        };
        match location {
            Some((_, location)) => location.error(error.to_string(), help),
            None => Error::in_file(&self.path, error.to_string(), help),
        }
    }
}
