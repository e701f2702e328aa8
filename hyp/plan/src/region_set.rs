//! A set of addresses.

use alloc::vec::Vec;
use lull_abi::Region;

/// A set of addresses, kept as sorted regions that neither overlap nor touch.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct RegionSet(Vec<Region>);

impl RegionSet {
    /// The regions, lowest first.
    pub fn iter(&self) -> impl Iterator<Item = Region> + '_ {
        self.0.iter().copied()
    }

    /// The number of addresses.
    pub fn size(&self) -> u64 {
        self.iter().map(|region| region.size).sum()
    }

    /// Whether all of `region` is in the set.
    pub fn contains(&self, region: Region) -> bool {
        self.iter().any(|member| member.contains(region))
    }

    /// Adds `region` to the set.
    pub fn insert(&mut self, region: Region) {
        *self = self.iter().chain([region]).collect();
    }

    /// Takes `hole` out of the set.
    pub fn remove(&mut self, hole: Region) {
        let sides = |member: Region| {
            let below = Region::between(member.start, member.end().min(hole.start));
            let above = Region::between(member.start.max(hole.end()), member.end());
            [below, above]
        };
        *self = self.iter().flat_map(sides).collect();
    }

    /// This set less `holes`.
    pub fn without(&self, holes: &Self) -> Self {
        let mut rest = self.clone();
        holes.iter().for_each(|hole| rest.remove(hole));
        rest
    }

    /// The whole `unit`s in the set.
    pub fn rounded_in(&self, unit: u64) -> Self {
        self.iter().map(|region| region.rounded_in(unit)).collect()
    }

    pub(crate) fn take_highest(&mut self, size: u64) -> Option<Region> {
        let source = self.0.iter().rfind(|region| region.size >= size)?;
        let taken = Region::new(source.end() - size, size);
        self.remove(taken);
        Some(taken)
    }
}

impl From<&[Region]> for RegionSet {
    fn from(regions: &[Region]) -> Self {
        regions.iter().copied().collect()
    }
}

impl FromIterator<Region> for RegionSet {
    fn from_iter<I: IntoIterator<Item = Region>>(regions: I) -> Self {
        let mut sorted: Vec<Region> =
            regions.into_iter().filter(|region| region.size > 0).collect();
        sorted.sort_unstable();
        let mut merged: Vec<Region> = Vec::new();
        for region in sorted {
            match merged.last_mut() {
                Some(last) if region.start <= last.end() => {
                    *last = Region::between(last.start, last.end().max(region.end()));
                }
                _ => merged.push(Region::between(region.start, region.end())),
            }
        }
        Self(merged)
    }
}
