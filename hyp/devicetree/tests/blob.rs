//! The flattened form.

mod common;

use common::*;
use lull_devicetree::{Error, Node, Tree};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

fn tree_of(root: Node) -> Tree {
    Tree { root, ..Tree::default() }
}

#[test]
fn a_tree_survives_flattening() {
    let long_name = tree_of(Node::new("").with("#pinctrl-single,gpio-range-cells", [1]));
    for tree in [virt_gic_v2(), virt_gic_v3(), two_clusters(), spin_table(), long_name] {
        assert_eq!(Tree::parse(&tree.flatten()), Ok(tree));
    }
}

#[test]
fn a_property_that_was_blanked_out_is_skipped() {
    const FIRST_PROPERTY: usize = 40 + 16 + 8;
    let mut blob = tree_of(Node::new("").with("gone", [7; 4]).with("kept", [8])).flatten();
    blob[FIRST_PROPERTY..][..16].copy_from_slice([[0, 0, 0, 4]; 4].as_flattened());
    assert_eq!(Tree::parse(&blob), Ok(tree_of(Node::new("").with("kept", [8]))));
}

#[test]
fn what_is_no_tree_is_refused() {
    let blob = virt_gic_v2().flatten();
    let deep = (0..65).fold(Node::new("a"), |child, _| Node::new("a").with_children([child]));
    for bytes in [&[], &[0; 64][..], &blob[..blob.len() / 2], &tree_of(deep).flatten()] {
        assert_eq!(Tree::parse(bytes), Err(Error::NotATree));
    }
}

/// Sizes and offsets that overflow, and each token in the wrong place.
#[test]
fn no_word_of_a_tree_makes_the_reader_panic() {
    let sound = two_clusters().flatten();
    for at in (0..sound.len() - 3).step_by(4) {
        for word in [0, 1, 2, 3, 4, 9, 0x7fff_ffff, u32::MAX] {
            let mut blob = sound.clone();
            blob[at..at + 4].copy_from_slice(&word.to_be_bytes());
            if let Ok(tree) = Tree::parse(&blob) {
                assert_eq!(Tree::parse(&tree.flatten()), Ok(tree), "{word:#x} at {at}");
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 512,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_tree_is_refused_or_reads_as_one_that_can_be_written(at: Index, byte: u8) {
        let mut blob = two_clusters().flatten();
        *at.get_mut(&mut blob) = byte;
        if let Ok(tree) = Tree::parse(&blob) {
            prop_assert_eq!(Tree::parse(&tree.flatten()), Ok(tree));
        }
    }
}
