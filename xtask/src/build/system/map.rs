//! Describes who owns what in a system.

use lull_abi::{DeviceName, Kind, MIB, Region, VmId};
use lull_boards::{Board, COUNTER_FLASH};
use lull_bundle::{Role, Watch};
use lull_manifest::{Located, Manifest, Size, TeeSpec};
use lull_plan::Plan;

use crate::host::text;

/// The tables that `check` prints.
pub fn describe(manifest: &Manifest, board: &Board, memory: u64, plan: &Plan) -> String {
    let path = text::escape(&manifest.path.display().to_string());
    let title = format!("{path} fits {} with {} of memory.\n", board.name, Size(memory));
    let sections = [
        title,
        vms(manifest, plan),
        linux_vms(manifest, plan),
        memory_map(manifest, plan),
        devices(manifest, board),
        watches(manifest),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn vms(manifest: &Manifest, plan: &Plan) -> String {
    let linux_memory = Size(plan.linux.size()).to_string();
    let mut rows = vec![["0", "linux", "linux", &linux_memory, "-", "-"].map(String::from)];
    for (id, (tee, placement)) in VmId::tees().zip(manifest.tees.iter().zip(&plan.tees)) {
        let callers: Vec<&str> = tee.callers.iter().map(|vm| name(manifest, vm)).collect();
        let kind = match tee.kind() {
            Kind::Native => "native",
            Kind::Optee => "optee",
            Kind::Linux => "linux",
        };
        let takes_calls = !callers.is_empty() && tee.kind() != Kind::Linux;
        rows.push([
            id.number().to_string(),
            tee.name.value.clone(),
            kind.into(),
            Size(*tee.memory).to_string(),
            format!("{} KiB", placement.image.size.div_ceil(1024)),
            if takes_calls { callers.join(", ") } else { "-".into() },
        ]);
    }
    table(["VM", "NAME", "KIND", "MEMORY", "IMAGE", "CALLED BY"], rows)
}

fn linux_vms(manifest: &Manifest, plan: &Plan) -> String {
    let mut rows = Vec::new();
    for (id, (tee, placement)) in VmId::tees().zip(manifest.tees.iter().zip(&plan.tees)) {
        let (Some(vm), Some(copies)) = (tee.linux_vm(), &placement.linux) else { continue };
        let cores: Vec<_> = vm.cores.iter().map(|core| core.to_string()).collect();
        let windows = plan.windows.iter().filter(|window| window.service == id);
        let channel: u64 = windows.map(|window| window.memory.size).sum();
        rows.push([
            tee.name.value.clone(),
            vm.sandbox.as_ref().map_or("-", |sandbox| &sandbox.name).into(),
            if cores.is_empty() { "time-shared".into() } else { cores.join(", ") },
            format!("{} KiB", copies.initrd.size.div_ceil(1024)),
            format!("{} MiB", (*tee.memory + channel + copies.initrd.size).div_ceil(MIB)),
        ]);
    }
    if rows.is_empty() {
        return String::new();
    }
    table(["LINUX VM", "SANDBOX", "CORES", "INITRD", "IN ALL"], rows)
        + "IN ALL is its memory, its channel and the copy of its initrd. \
           VMs with equal kernels share one copy.\n"
}

fn memory_map(manifest: &Manifest, plan: &Plan) -> String {
    let mut regions: Vec<(Region, String, String)> = vec![
        (plan.hypervisor, "hypervisor".into(), "runtime, logs and page tables".into()),
        (plan.images, "hypervisor".into(), "copies of the TEEs' images, for restarts".into()),
    ];
    regions.extend(plan.linux.iter().map(|region| (region, "linux".into(), "private".into())));
    for (tee, placement) in manifest.tees.iter().zip(&plan.tees) {
        let purpose = if tee.address.is_some() { "private, at a fixed address" } else { "private" };
        regions.push((placement.memory, tee.name.value.clone(), purpose.into()));
    }
    for window in &plan.windows {
        let (caller, service) = (name(manifest, window.caller), name(manifest, window.service));
        let purpose = match manifest.tees[window.service.index() - 1].kind() {
            Kind::Linux => format!("channel of {service}"),
            Kind::Native | Kind::Optee => format!("window: {caller} calls {service}"),
        };
        regions.push((window.memory, format!("{caller} + {service}"), purpose));
    }
    regions.retain(|(region, ..)| region.size > 0);
    regions.sort();
    let row = |(region, owner, purpose): (Region, String, String)| {
        [region.to_string(), Size(region.size).to_string(), owner, purpose]
    };
    table(["MEMORY", "SIZE", "OWNER", "USE"], regions.into_iter().map(row).collect())
}

fn devices(manifest: &Manifest, board: &Board) -> String {
    let assigned = || {
        let names = manifest
            .tees
            .iter()
            .flat_map(|tee| tee.devices.iter().map(move |device| (device, tee)));
        let lent = |tee: &TeeSpec| if tee.borrows { "linux, lent to " } else { "" };
        names.map(move |(device, tee)| (device.to_string(), format!("{}{}", lent(tee), *tee.name)))
    };
    let listed = board.devices.iter().map(|device| {
        let is_it = |name: &Located<DeviceName>| name.get() == Some(device.name);
        let owner = match manifest.tees.iter().find(|tee| tee.devices.iter().any(is_it)) {
            Some(tee) if device.is_dma_master && tee.kind() == Kind::Linux => "nobody".into(),
            Some(tee) => tee.name.value.clone(),
            None => "linux".into(),
        };
        [device.name.into(), device.registers.to_string(), owner, device.interrupt.to_string()]
    });
    let on_pci =
        assigned().filter(|(name, _)| board.devices.iter().all(|known| known.name != name));
    let on_pci =
        on_pci.map(|(name, owner)| [name, "found at boot".into(), owner, "found at boot".into()]);
    let vault = manifest.tees.iter().find(|tee| tee.role() == Role::Vault);
    let flash = [board.shelf_flash, board.counter_flash].into_iter();
    let flash = flash.filter_map(|flash| vault.zip(flash)).map(|(vault, flash)| {
        [COUNTER_FLASH, &flash.to_string(), &vault.name, "-"].map(String::from)
    });
    let ranges = board.linux_ranges.iter();
    let ranges = ranges
        .map(|range| [range.name, &range.registers.to_string(), "linux", "-"].map(String::from));
    table(
        ["DEVICE", "REGISTERS", "OWNER", "INTERRUPT"],
        listed.chain(flash).chain(on_pci).chain(ranges).collect(),
    ) + "Linux also owns the GIC, the physical timer and every other interrupt. \
           No VM reaches any other device.\n"
}

fn watches(manifest: &Manifest) -> String {
    let row = |watch: &Watch| {
        let last = u64::from(watch.offset) + u64::from(watch.size) - 1;
        let allowed = match watch.allowed_bits {
            0 => "nothing".into(),
            u32::MAX => "any value".into(),
            bits => format!("bits {bits:#x}, the others as in {:#x}", watch.other_bits & !bits),
        };
        let watcher = watch.watcher().map_or("-", |vm| name(manifest, vm)).into();
        [watch.device.to_string(), format!("{:#x}-{last:#x}", watch.offset), allowed, watcher]
    };
    let rows: Vec<_> = manifest.watches.iter().map(|watch| row(watch)).collect();
    if rows.is_empty() {
        return String::new();
    }
    table(["WATCHED", "OFFSETS", "LINUX MAY WRITE", "IF ALLOWED BY"], rows)
}

fn name(manifest: &Manifest, vm: VmId) -> &str {
    vm.index().checked_sub(1).map_or("linux", |slot| &manifest.tees[slot].name)
}

pub(super) fn table<const N: usize>(heading: [&str; N], mut rows: Vec<[String; N]>) -> String {
    rows.insert(0, heading.map(String::from));
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
