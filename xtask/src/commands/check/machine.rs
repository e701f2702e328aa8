//! What `check --dtb` says of a machine.

use lull_abi::MIB;
use lull_devicetree::{Gic, Tree};
use lull_manifest::Manifest;

use crate::build::system::fit::Fit;
use crate::host::text;

pub(super) fn describe(manifest: &Manifest, tree: &Tree, fit: &Fit) -> String {
    let hardware = &fit.hardware;
    let model = text::escape(tree.root.text("model").unwrap_or("this machine"));
    let gic = if matches!(hardware.gic, Gic::V2 { .. }) { "GICv2" } else { "GICv3" };
    let source = if fit.is_ram_assumed { "assumed; set it with --memory" } else { "from the tree" };
    let ram = Vec::from_iter(hardware.ram.iter().map(|bank| bank.to_string())).join(", ");
    let console = match fit.console {
        Some(uart) => format!("the UART at {:#x}", uart.data),
        None => "UEFI's or none; `lullctl log` has the boot's messages".into(),
    };
    let (board, registers) = if hardware.board.is_reviewed() {
        (hardware.board.name, "only those in the board file")
    } else {
        ("none", "NOT REVIEWED: all that the tree lists, less debug, trace and IOMMUs")
    };
    let dma = if fit.dma.is_confined() {
        "confined by an SMMU, if that has stage 2".into()
    } else {
        format!("NOT CONFINED: these may reach every TEE: {}", list(&fit.dma.unconfined))
    };
    let rows = [
        ("Board file", board.into()),
        ("Cores", format!("{}, with a {gic}", hardware.mpidrs.len())),
        ("RAM", format!("{ram} ({source})")),
        ("Left to Linux", format!("{} MiB", fit.plan.linux.size() / MIB)),
        ("Console", console),
        ("Linux loses", list(&fit.withheld)),
        ("TEEs' memory", "out of the reach of Linux's cores".into()),
        ("Linux's registers", registers.into()),
        ("DMA", dma),
    ];
    let rows = rows.map(|(name, value)| format!("{:19}{value}\n", format!("{name}:"))).concat();
    let path = text::escape(&manifest.path.display().to_string());
    format!("{path} fits {model}.\n\n{rows}")
}

fn list(devices: &[String]) -> String {
    if devices.is_empty() { "nothing".into() } else { text::escape(&devices.join(" ")) }
}
