//! The sandboxes' rows: the WiFi stack in a sandbox beside the same stack without one.

mod machine;
mod tables;

use std::num::NonZeroU16;
use std::path::Path;

use lull_abi::{MIB, VmId};
use lull_bench_results::rows::{Load, Method, Row};
use lull_bench_results::{Measurement, Run};
use miette::{Result, miette};

use super::Peer;
use super::session::{add_counts, take_results};
use crate::Toolchain;
use crate::build::system::{self, BuiltSystem};
use crate::host::progress;
use machine::Machine;
pub use tables::{costs, sizes};

/// The system whose sandboxes' memory is added up.
const PHONE: &str = "phone";

/// Measures `rows` on `peer`, which is booted only if one of them needs that.
pub fn fill(
    toolchain: &Toolchain,
    plugin: &Path,
    samples: NonZeroU16,
    run: &mut Run,
    peer: Peer,
    rows: &[&Row],
) -> Result<()> {
    let (mut machine, mut phone) = (None, None);
    for row in rows {
        let _step = progress::step(format!("Measuring {} on {}", row.name, run.system));
        let measurement = match row.method {
            Method::Memory(sandbox) => {
                size(made_once(&mut phone, || Phone::build(toolchain))?, sandbox)
            }
            Method::Machine(load) => {
                let machine = made_once(&mut machine, || Machine::boot(toolchain, plugin, peer))?;
                count(machine, run, row, load, samples)
            }
            _ => Err(miette!("{} is not a sandbox's row", row.name)),
        };
        run.rows.push(Measurement { row: row.name.to_owned(), ..measurement? });
    }
    Ok(())
}

fn made_once<T>(slot: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<&mut T> {
    let made = slot.take().map_or_else(make, Ok)?;
    Ok(slot.insert(made))
}

fn count(
    machine: &mut Machine,
    run: &mut Run,
    row: &Row,
    load: Load,
    samples: NonZeroU16,
) -> Result<Measurement> {
    let mut measurement = take_results(run, &machine.perform(row, load, samples)?)?;
    let windows = machine.counter.take()?;
    if let Some(operations) = measurement.operations {
        add_counts(&mut measurement, &windows)?;
        let costs = windows.iter().map(|window| Some(window.all? as f64 / operations as f64));
        let costs: Option<_> = costs.collect();
        measurement.samples = costs.ok_or_else(|| miette!("the counter left out its totals"))?;
    }
    Ok(measurement)
}

struct Phone {
    names: Vec<String>,
    built: BuiltSystem,
}

impl Phone {
    fn build(toolchain: &Toolchain) -> Result<Self> {
        let manifest = system::load(PHONE.as_ref())?;
        let built = system::build(toolchain, &manifest, &system::Options::default())?;
        Ok(Self { names: manifest.tees.into_iter().map(|tee| tee.name.value).collect(), built })
    }
}

/// In MiB: a sandbox's memory, channel and copies other than its kernel's, or else that kernel's.
fn size(phone: &Phone, sandbox: Option<&str>) -> Result<Measurement> {
    let plan = &phone.built.bundle.as_ref().expect("it was built with Lull").plan;
    let tees = VmId::tees().zip(&phone.names).zip(&plan.tees);
    let mut vms = tees.filter_map(|((id, name), place)| Some((id, name, place, place.linux?)));
    let vm = vms.find(|(_, name, ..)| sandbox.is_none_or(|wanted| wanted == *name));
    let (id, _, place, copies) = vm.ok_or_else(|| miette!("{PHONE} lacks that sandbox"))?;
    let channel = plan.windows.iter().filter(|window| window.service == id);
    let own = [place.memory, copies.initrd, copies.tree, copies.pci_functions].into_iter();
    let own = own.chain(channel.map(|window| window.memory)).map(|region| region.size).sum();
    let bytes = if sandbox.is_some() { own } else { place.image.size };
    Ok(Measurement { samples: vec![bytes as f64 / MIB as f64], ..Measurement::default() })
}
