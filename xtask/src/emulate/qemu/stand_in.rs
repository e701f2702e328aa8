//! What the tool does in the place of a board's firmware, which QEMU lacks.

use lull_devicetree::Tree;
use miette::{IntoDiagnostic, Result, WrapErr};

use crate::build::boards::tree::edit;

/// An arm64 `Image` for QEMU's `-kernel`, which goes `offset` into RAM, runs `code` and branches to
/// `entry`. QEMU puts the tree in the next 2 MiB.
pub(super) fn jump_to(entry: u64, offset: u64, code: &[u32]) -> Vec<u8> {
    // `ldr x4, .+40` and `b .+60`, over the header, and at the end `br x4`.
    let (start, end) = (0x1400_000f_5800_0144, 0xd61f_0080);
    let magic = u32::from_le_bytes(*b"ARM\x64").into();
    let header =
        [start, offset, 4096, 0, 0, entry, 0, magic].into_iter().flat_map(u64::to_le_bytes);
    header.chain(code.iter().chain([&end]).flat_map(|it| it.to_le_bytes())).collect()
}

/// Gives the kernel a seed. QEMU makes another at each reset.
pub(super) fn add_seed(tree: &mut Tree) -> Result<()> {
    let mut seed = [0; 64];
    getrandom::fill(&mut seed).into_diagnostic().wrap_err("cannot get a random seed")?;
    edit(tree, "chosen", |node| node.with("rng-seed", seed))
}
