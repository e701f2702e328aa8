//! Turns a node's `reg` into physical addresses.

use crate::Node;
use crate::tree::{decode, encode};
use alloc::{vec, vec::Vec};
use lull_abi::Region;

/// The address space of one node's children.
#[derive(Clone)]
pub struct Bus {
    pub(crate) address_cells: usize,
    size_cells: usize,
    /// Addresses on the bus, each with the physical address of its start.
    /// Empty on a bus that is not memory-mapped, such as I2C or the list of CPUs.
    windows: Vec<(Region, u64)>,
}

impl Bus {
    /// The bus of the top-level nodes.
    pub fn root(root: &Node) -> Self {
        Self::sized_by(root, vec![(Region::new(0, u64::MAX), 0)])
    }

    fn sized_by(node: &Node, windows: Vec<(Region, u64)>) -> Self {
        let cells = |name, default| node.cell(name, 0).unwrap_or(default) as usize;
        Self {
            address_cells: cells("#address-cells", 2),
            size_cells: cells("#size-cells", 1),
            windows,
        }
    }

    /// The bus below `node`, which is on this one.
    pub fn below(&self, node: &Node) -> Self {
        let mut bus = Self::sized_by(node, Vec::new());
        // A PCI address takes three cells, and a PCI child's `reg` is no address at all.
        if !(1..=2).contains(&bus.address_cells) {
            return bus;
        }
        bus.windows = match node.get("ranges") {
            None => Vec::new(),
            Some([]) => self.windows.clone(),
            Some(ranges) => {
                let entries = ranges
                    .chunks_exact(4 * (bus.address_cells + self.address_cells + bus.size_cells));
                let window = |entry: &[u8]| {
                    let (child, rest) = entry.split_at(4 * bus.address_cells);
                    let (parent, size) = rest.split_at(4 * self.address_cells);
                    Some((
                        Region::new(decode(child), decode(size)),
                        self.translate(decode(parent))?,
                    ))
                };
                entries.filter_map(window).collect()
            }
        };
        bus
    }

    pub(crate) fn translate(&self, address: u64) -> Option<u64> {
        let (window, physical) =
            self.windows.iter().find(|(window, _)| window.contains(Region::new(address, 1)))?;
        physical.checked_add(address - window.start)
    }

    /// The size of one entry of a `reg`, in bytes.
    pub fn entry_size(&self) -> usize {
        (4 * (self.address_cells + self.size_cells)).max(4)
    }

    /// The entries of `node`'s `reg`, untranslated.
    pub fn raw_registers(&self, node: &Node) -> Vec<Region> {
        let entries = node.get("reg").unwrap_or_default().chunks_exact(self.entry_size());
        let split = entries.map(|entry| entry.split_at(4 * self.address_cells));
        split.map(|(start, size)| Region::new(decode(start), decode(size))).collect()
    }

    /// The physical ranges that `node` occupies.
    pub fn registers(&self, node: &Node) -> Vec<Region> {
        let physical =
            |region: Region| Some(Region::new(self.translate(region.start)?, region.size));
        self.raw_registers(node).into_iter().filter_map(physical).collect()
    }

    /// Whether [`Self::encode`] can describe any part of `region`.
    pub fn can_name(&self, region: Region) -> bool {
        let has_address =
            self.address_cells == 2 || self.address_cells == 1 && region.end() <= 1 << 32;
        has_address && (1..=2).contains(&self.size_cells)
    }

    /// A `reg` for a node on this bus. A region whose size does not fit takes several entries.
    pub fn encode(&self, regions: impl Iterator<Item = Region>) -> Vec<u8> {
        let entries = regions.flat_map(|region| {
            let fits = self.size_cells > 1 || u32::try_from(region.size).is_ok();
            let step = if fits { u64::MAX } else { 1 << 31 };
            let starts = (region.start..region.end()).step_by(step as usize);
            starts.map(move |start| Region::new(start, step.min(region.end() - start)))
        });
        entries
            .flat_map(|entry| {
                encode(entry.start, self.address_cells).chain(encode(entry.size, self.size_cells))
            })
            .collect()
    }

    /// The first enabled node below `parent` that is one of `models`, with the bus that it is on.
    pub fn find<'a>(&self, parent: &'a Node, models: &[&str]) -> Option<(&'a Node, Self)> {
        self.find_by(parent, &|node, _| node.is_any_of(models))
    }

    /// Likewise, the first that `is_wanted`.
    pub fn find_by<'a>(
        &self,
        parent: &'a Node,
        is_wanted: &impl Fn(&Node, &Self) -> bool,
    ) -> Option<(&'a Node, Self)> {
        parent.children.iter().filter(|child| child.is_enabled()).find_map(|child| {
            if is_wanted(child, self) {
                Some((child, self.clone()))
            } else {
                self.below(child).find_by(child, is_wanted)
            }
        })
    }
}
