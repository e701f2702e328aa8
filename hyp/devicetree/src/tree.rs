//! A device tree in memory.

use alloc::string::String;
use alloc::vec::Vec;
use lull_abi::Region;

/// A whole tree.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Tree {
    /// The root node.
    pub root: Node,
    /// The `/memreserve/` entries.
    pub reservations: Vec<Region>,
}

/// One node.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Node {
    /// Its name, with any unit address. The root's is empty.
    pub name: String,
    /// Its properties, in order.
    pub properties: Vec<(String, Vec<u8>)>,
    /// Its children, in order.
    pub children: Vec<Node>,
}

impl Node {
    /// An empty node.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Sets a property.
    pub fn with(mut self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        self = self.without(name);
        self.properties.push((name.into(), value.into()));
        self
    }

    /// Sets a property to a list of strings.
    pub fn with_strings(self, name: &str, strings: &[&str]) -> Self {
        self.with(name, strings.iter().flat_map(|text| text.bytes().chain([0])).collect::<Vec<_>>())
    }

    /// Sets a property to a list of numbers, each `cells` 32-bit cells wide.
    pub fn with_numbers(self, name: &str, cells: usize, numbers: &[u64]) -> Self {
        self.with(
            name,
            numbers.iter().flat_map(|&number| encode(number, cells)).collect::<Vec<_>>(),
        )
    }

    /// Removes a property.
    pub fn without(mut self, name: &str) -> Self {
        self.properties.retain(|(key, _)| key != name);
        self
    }

    /// Adds children.
    pub fn with_children(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    /// A property's bytes.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.properties.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_slice())
    }

    /// A property's first string.
    pub fn text(&self, name: &str) -> Option<&str> {
        crate::blob::text(self.get(name)?)
    }

    /// A property's 32-bit cell number `index`.
    pub fn cell(&self, name: &str, index: usize) -> Option<u32> {
        self.cells(name).get(index).copied()
    }

    /// All of a property's 32-bit cells; none if it is missing.
    pub fn cells(&self, name: &str) -> Vec<u32> {
        self.get(name).unwrap_or_default().chunks_exact(4).map(|cell| decode(cell) as u32).collect()
    }

    /// Whether a list of strings holds `wanted`.
    pub fn has_string(&self, name: &str, wanted: &str) -> bool {
        self.get(name)
            .is_some_and(|list| list.split(|&byte| byte == 0).any(|text| text == wanted.as_bytes()))
    }

    /// Whether the node is compatible with any of `models`.
    pub fn is_any_of(&self, models: &[&str]) -> bool {
        models.iter().any(|model| self.has_string("compatible", model))
    }

    /// Whether its `status` says that the device is there to be used.
    pub fn is_enabled(&self) -> bool {
        self.get("status").is_none()
            || self.has_string("status", "okay")
            || self.has_string("status", "ok")
    }

    /// The child called `name`.
    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }
}

/// A big-endian number; of one wider than 64 bits, the low part.
pub(crate) fn decode(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

pub(crate) fn encode(number: u64, cells: usize) -> impl Iterator<Item = u8> {
    u128::from(number).to_be_bytes().into_iter().skip(16 - 4 * cells.min(4))
}
