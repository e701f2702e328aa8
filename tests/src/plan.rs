//! Who owns which memory in a machine that has booted.

use lull::emulate::qemu::Guest;
use lull_abi::Region;
use lull_bundle::Bundle;
use lull_plan::{Machine, Plan, RegionSet};

/// The tool's plan, unless the loader has had to plan around a firmware that goes on running.
pub fn of(guest: &Guest) -> Option<Plan> {
    let built = guest.system().bundle.as_ref()?;
    let console = guest.console();
    let Some((_, rest)) = console.rsplit_once("lull: reserved from UEFI: ") else {
        return Some(built.plan.clone());
    };
    let number = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap();
    let regions = rest.lines().next().unwrap().split(' ').map(|text| text.split_once('-').unwrap());
    let reserved: RegionSet =
        regions.map(|(first, last)| Region::between(number(first), number(last) + 1)).collect();

    // The planner takes the highest places, so it finds the same ones if nothing else is left up there.
    let others = built.plan.tee_memory();
    let ram: RegionSet =
        built.plan.linux.iter().chain(others.iter()).chain([built.plan.hypervisor]).collect();
    let below = Region::between(0, reserved.iter().next().unwrap().start);
    let mut occupied = ram.without(&reserved);
    occupied.remove(below);
    let bytes = std::fs::read(&built.path).unwrap();
    let machine = Machine { ram, occupied, small_pages: built.plan.small_pages };
    let plan = lull_plan::plan(&machine, &Bundle::parse(&bytes).unwrap().contents.tees).unwrap();
    assert_eq!(machine.ram.without(&plan.linux), reserved);
    Some(plan)
}
