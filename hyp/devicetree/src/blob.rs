//! The flattened form of a tree.
//!
//! `fdt` reads it. It is written here, since `vm-fdt` cannot write the HiKey's, which has a longer
//! property name than the specification allows.

use crate::tree::decode;
use crate::{Error, Node, Tree};
use alloc::collections::BTreeMap;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::ffi::CStr;
use fdt::Fdt;
use fdt::nodes::AsNode;
use fdt::parsing::{NoPanic, unaligned::UnalignedParser};
use lull_abi::Region;

const MAGIC: u32 = 0xd00d_feed;
const VERSION: u32 = 17;
const OLDEST_COMPATIBLE_VERSION: u32 = 16;
const HEADER_SIZE: usize = 40;
/// Three tokens and an empty name.
const EMPTY_ROOT_SIZE: u64 = 16;
/// Linux's own limit.
const MAX_DEPTH: usize = 64;

const BEGIN_NODE: u32 = 1;
const END_NODE: u32 = 2;
const PROPERTY: u32 = 3;
const END: u32 = 9;

impl Tree {
    /// Reads a flattened tree.
    pub fn parse(blob: &[u8]) -> Result<Self, Error> {
        read_tree(blob).ok_or(Error::NotATree)
    }

    /// Writes a flattened tree.
    pub fn flatten(&self) -> Vec<u8> {
        let listed = self.reservations.iter().copied().chain([Region::default()]);
        let numbers = listed.flat_map(|region| [region.start, region.size]);
        let reservations: Vec<u8> = numbers.flat_map(u64::to_be_bytes).collect();
        let mut writer = Writer::default();
        writer.node(&self.root);
        writer.word(END);

        let nodes_start = HEADER_SIZE + reservations.len();
        let names_start = nodes_start + writer.nodes.len();
        let header = [
            MAGIC,
            (names_start + writer.names.len()) as u32,
            nodes_start as u32,
            names_start as u32,
            HEADER_SIZE as u32,
            VERSION,
            OLDEST_COMPATIBLE_VERSION,
            0, // The boot core, which arm64 Linux does not take from here.
            writer.names.len() as u32,
            writer.nodes.len() as u32,
        ];
        let header = header.map(u32::to_be_bytes);
        [header.as_flattened(), &reservations, &writer.nodes, &writer.names].concat()
    }
}

fn read_tree(blob: &[u8]) -> Option<Tree> {
    // `fdt` reckons with the blocks' offsets and sizes unchecked.
    let field = |index: usize| Some(decode(blob.get(4 * index..4 * index + 4)?));
    let nodes_size = field(9).filter(|&size| size >= EMPTY_ROOT_SIZE)?;
    u32::try_from((field(2)? + nodes_size).max(field(3)? + field(8)?)).ok()?;
    let parsed = Fdt::new_unaligned_fallible(blob).ok()?;
    // `fdt` does not read the reservations.
    let list = blob.get(parsed.header().memory_reserve_map_offset as usize..parsed.total_size())?;
    let region = |entry: &[u8]| Region::new(decode(&entry[..8]), decode(&entry[8..]));
    let count = list.chunks_exact(16).position(|entry| region(entry).size == 0)?;
    let reservations = list.chunks_exact(16).take(count).map(region).collect();
    let root = read_node(parsed.root().ok()?.as_node(), MAX_DEPTH)?;
    Some(Tree { root: Node { name: String::new(), ..root }, reservations })
}

fn read_node<'a>(
    from: fdt::nodes::Node<'a, (UnalignedParser<'a>, NoPanic)>,
    depth_left: usize,
) -> Option<Node> {
    let mut node = Node::new(from.name().ok()?.to_string());
    for property in from.properties().ok()? {
        let property = property.ok()?;
        node.properties.push((property.name.into(), property.value.into()));
    }
    for child in from.children().ok()? {
        node.children.push(read_node(child.ok()?, depth_left.checked_sub(1)?)?);
    }
    Some(node)
}

pub(crate) fn text(bytes: &[u8]) -> Option<&str> {
    CStr::from_bytes_until_nul(bytes).ok()?.to_str().ok()
}

#[derive(Default)]
struct Writer<'a> {
    nodes: Vec<u8>,
    names: Vec<u8>,
    offsets: BTreeMap<&'a str, u32>,
}

impl<'a> Writer<'a> {
    fn word(&mut self, word: u32) {
        self.nodes.resize(self.nodes.len().next_multiple_of(4), 0);
        self.nodes.extend(word.to_be_bytes());
    }

    fn node(&mut self, node: &'a Node) {
        self.word(BEGIN_NODE);
        self.nodes.extend(node.name.bytes().chain([0]));
        for (name, value) in &node.properties {
            let offset = *self.offsets.entry(name).or_insert_with(|| {
                let offset = self.names.len() as u32;
                self.names.extend(name.bytes().chain([0]));
                offset
            });
            [PROPERTY, value.len() as u32, offset].into_iter().for_each(|word| self.word(word));
            self.nodes.extend(value);
        }
        node.children.iter().for_each(|child| self.node(child));
        self.word(END_NODE);
    }
}
