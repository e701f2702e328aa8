//! Compares the tables of running machines with their manifests.

use crate::Verdict;
use crate::walk::{Mapping, RUNTIME, Tables};
use lull::build::system;
use lull::emulate::qemu::{Model, Options};
use lull::host::files;
use lull_manifest::{Manifest, TeeSpec};
use lull_system_tests::{Machine, fixture, is_full};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

const WINDOW: u64 = 2 << 20;
/// Its devices are a HiKey's own, and QEMU has no HiKey.
const CANNOT_BOOT: &str = "hikey-radios";

pub fn live_tables() -> Vec<Verdict> {
    let mut systems = vec![fixture("systems/proof.toml")];
    if is_full() {
        systems.extend(
            files::list(&system::shipped()).into_iter().filter(|it| name(it) != CANNOT_BOOT),
        );
    }
    let check = |path: &PathBuf| {
        let (mut linux, has_smmu) = boot(path);
        crate::begin("live_tables");
        let tables = Tables::of(&mut linux.guest, has_smmu);
        let compared = compare(&system::load(path).unwrap(), &tables);
        let covered =
            format!("{}: {} VMs, {} streams", name(path), tables.vms.len(), tables.streams.len());
        compared.map(|()| covered).map_err(|why| format!("{}: {why}", name(path)))
    };
    vec![systems.iter().map(check).collect::<Result<Vec<_>, _>>().map(|lines| lines.join("\n"))]
}

fn name(path: &Path) -> String {
    files::name(&path.with_extension(""))
}

/// The devices that `tests/systems/proof.toml` names.
pub fn with_test_devices(options: Options) -> Options {
    let mut options = Options { system: Some(fixture("systems/proof.toml")), ..options };
    options.qemu_args.extend(["-device", "edu,addr=3"].map(Into::into));
    options
}

/// Boots a system on the nearest machine that QEMU has, and says whether that has an SMMU.
fn boot(path: &Path) -> (Machine, bool) {
    let is_pi = name(path).starts_with("rpi4");
    let board = Some(if is_pi { Model::Rpi4 } else { Model::QemuVirt });
    let uart = is_pi.then_some(lull::emulate::qemu::Uart::Mini);
    let options = Options { system: Some(path.into()), board, uart, ..Options::default() };
    (
        Machine::boot(&if name(path) == "proof" { with_test_devices(options) } else { options }),
        !is_pi,
    )
}

fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start < other.end && other.start < one.end
}

/// Each VM that maps some memory, and how.
type Users<'a> = Vec<(u64, &'a Mapping)>;

/// Cuts all that is mapped into pieces that have the same users throughout.
fn pieces(tables: &Tables) -> Vec<(Range<u64>, Users<'_>)> {
    let all =
        || tables.vms.iter().flat_map(|(&vm, mappings)| mappings.iter().map(move |it| (vm, it)));
    let ends = Vec::from_iter(BTreeSet::from_iter(
        all().flat_map(|(_, it)| [it.place.start, it.place.end]),
    ));
    let pieces = ends.windows(2).map(|pair| pair[0]..pair[1]);
    pieces
        .map(|piece| (piece.clone(), all().filter(|(_, it)| overlap(&it.place, &piece)).collect()))
        .collect()
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), String> {
    holds.then_some(()).ok_or_else(otherwise)
}

fn compare(manifest: &Manifest, tables: &Tables) -> Result<(), String> {
    let tees = BTreeMap::from_iter((1..).zip(&manifest.tees));
    require(tables.vms.keys().copied().eq(0..=tees.len() as u64), || {
        "its VMs are not the manifest's".into()
    })?;
    // The memory that one VM alone can write, and how much each pair shares.
    let (mut private, mut shared) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, u64>::new());
    for (piece, users) in pieces(tables) {
        let vms = Vec::from_iter(BTreeSet::from_iter(users.iter().map(|&(vm, _)| vm)));
        let writers =
            BTreeSet::from_iter(users.iter().filter(|(_, it)| it.is_writable).map(|&(vm, _)| vm));
        let complaint = || format!("VMs {vms:?} all reach {piece:#x?}");
        match vms[..] {
            [] => {}
            // A watcher may read the registers that it watches.
            _ if users.iter().all(|(_, it)| it.is_device) => {
                require(vms.len() == 1 || writers.is_empty(), complaint)?
            }
            [vm] if writers.contains(&vm) => private.entry(vm).or_default().push(piece),
            [_] => {}
            [one, other] if users.iter().all(|(_, it)| !it.is_executable) => {
                *shared.entry((one, other)).or_default() += piece.end - piece.start;
            }
            _ => return Err(complaint()),
        }
    }
    for (vm, tee) in &tees {
        let size: u64 = private[vm].iter().map(|piece| piece.end - piece.start).sum();
        require(size == *tee.memory, || format!("`{}` has {size:#x} bytes to itself", *tee.name))?;
    }
    let expected = windows(&tees);
    require(shared == expected, || {
        format!("pairs of VMs share {shared:x?}, and should share {expected:x?}")
    })?;

    let for_devices = tables.streams.iter().flat_map(|stream| &stream.mappings);
    let runtime = tables.el2.iter().filter(|it| it.seen_at >= RUNTIME).map(|it| &it.place);
    for mapping in tables.vms.values().flatten().chain(for_devices) {
        let reached =
            tables.sensitive.iter().chain(runtime.clone()).find(|it| overlap(it, &mapping.place));
        require(reached.is_none(), || format!("the hypervisor's {reached:x?} is in {mapping:x?}"))?;
    }
    let is_both = |it: &Mapping| it.is_executable && (it.is_writable || it.is_device);
    require(!tables.el2.iter().any(is_both), || "EL2 can run what it can write".into())?;
    compare_streams(&tees, tables, &private)
}

/// How many bytes each pair of VMs shares by the manifest, with the lower number first.
fn windows(tees: &BTreeMap<u64, &TeeSpec>) -> BTreeMap<(u64, u64), u64> {
    let mut windows = BTreeMap::new();
    for (&service, tee) in tees {
        for caller in tee.callers.iter().map(|vm| vm.number()) {
            let size = tee.optee().map_or(WINDOW, |optee| *optee.shared_memory);
            *windows.entry((caller.min(service), caller.max(service))).or_default() += size;
        }
    }
    windows
}

fn compare_streams(
    tees: &BTreeMap<u64, &TeeSpec>,
    tables: &Tables,
    private: &BTreeMap<u64, Vec<Range<u64>>>,
) -> Result<(), String> {
    for stream in &tables.streams {
        let (number, vm) = (stream.number, stream.vmid);
        let device = format!("pci:{:02x}.{}", number >> 3, number & 7);
        let holder =
            tees.iter().find(|(_, tee)| tee.devices.iter().any(|it| it.get() == Some(&device)));
        let is_its_own =
            holder.map_or(vm == 0, |(&owner, tee)| vm == owner || vm == 0 && tee.borrows);
        require(is_its_own, || format!("{device} works for VM {vm}"))?;
        for Mapping { place, .. } in &stream.mappings {
            let common =
                |it: &Range<u64>| it.end.min(place.end).saturating_sub(it.start.max(place.start));
            let own: u64 = private[&vm].iter().map(common).sum();
            require(own == place.end - place.start, || {
                format!("{device} reaches {place:#x?}, beyond VM {vm}")
            })?;
        }
    }
    Ok(())
}
