//! What must hold of every system that is accepted, however it was described.

use lull_abi::{Region, VmId};
use lull_bundle::TeeEntry;
use lull_paging::Access;
use lull_plan::{Grant, Io, Plan, RegionSet};

/// Every byte of `ram` has exactly one use.
pub fn assert_divides(plan: &Plan, ram: &RegionSet, tees: &[TeeEntry]) {
    let mut pieces = vec![plan.hypervisor, plan.images];
    pieces.extend(plan.linux.iter().chain(plan.windows.iter().map(|window| window.memory)));
    for (place, tee) in plan.tees.iter().zip(tees) {
        assert_eq!(place.memory.size, tee.memory);
        assert!(tee.address.is_none_or(|address| address == place.memory.start));
        assert!(plan.images.contains(place.image));
        pieces.push(place.memory);
    }
    assert_eq!(&RegionSet::from(&pieces[..]), ram);
    assert_apart(pieces);
}

/// No VM has two things at one address, and only windows and watched devices have two users.
pub fn assert_isolates(plan: &Plan, io: &Io, tees: &[TeeEntry]) {
    let tee_grants = VmId::tees().zip(tees).map(|(id, tee)| plan.tee_grants(id, tee, io));
    let mut owned = vec![plan.hypervisor];
    for (vm, grants) in VmId::all().zip([plan.linux_grants(io)].into_iter().chain(tee_grants)) {
        assert_apart(grants.iter().map(|g| Region::new(g.address, g.memory.size)).collect());
        let is_shared = |grant: &&Grant| {
            plan.windows.iter().any(|window| window.memory == grant.memory)
                || io.disguises.contains(grant)
                || (vm != VmId::LINUX && grant.access == Access::ReadOnlyDevice)
        };
        // A VM with two devices in one page sees that page twice.
        let own = grants.iter().filter(|grant| !is_shared(grant)).map(|grant| grant.memory);
        owned.extend(own.collect::<RegionSet>().iter());
    }
    assert_apart(owned);
}

fn assert_apart(mut regions: Vec<Region>) {
    regions.retain(|region| region.size > 0);
    regions.sort();
    for pair in regions.windows(2) {
        assert!(!pair[0].overlaps(pair[1]), "{} overlaps {}", pair[0], pair[1]);
    }
}
