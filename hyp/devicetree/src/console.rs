//! Finds the UART that the firmware has set up.

use crate::bus::Bus;
use crate::{Node, Tree};
use lull_abi::Uart;

/// The 8250s whose `reg-shift` says how far apart their registers are.
const NS8250: &[&str] = &[
    "ns8250",
    "ns16450",
    "ns16550",
    "ns16550a",
    "ns16750",
    "snps,dw-apb-uart",
    "nuvoton,npcm750-uart",
    "nvidia,tegra20-uart",
];
/// Those whose registers are always 4 bytes apart.
const WIDE_NS8250: &[&str] =
    &["brcm,bcm2835-aux-uart", "brcm,bcm7271-uart", "mediatek,mt6577-uart", "ti,am654-uart"];

/// The UART that `/chosen/stdout-path` names, if Lull can drive it.
pub fn find_console(tree: &Tree) -> Option<Uart> {
    let root = &tree.root;
    // Settings such as the speed follow a colon.
    let name = root.child("chosen")?.text("stdout-path")?.split(':').next()?;
    let path = if name.starts_with('/') { name } else { root.child("aliases")?.text(name)? };

    let mut names = path.split('/').skip(1);
    let (mut node, mut bus) = (root.child(names.next()?)?, Bus::root(root));
    for name in names {
        (node, bus) = (node.child(name)?, bus.below(node));
    }
    let offset = node.cell("reg-offset", 0).unwrap_or(0);
    let base = bus.registers(node).first()?.start + u64::from(offset % 0x1_0000);
    driver(node, base).filter(|uart| uart.is_in_one_page())
}

fn driver(node: &Node, base: u64) -> Option<Uart> {
    if !base.is_multiple_of(4) || base >> lull_paging::PHYSICAL_BITS != 0 {
        None
    } else if node.is_any_of(&["arm,pl011", "arm,sbsa-uart"]) {
        Some(Uart::pl011(base))
    } else if node.is_any_of(&["cdns,uart-r1p8", "cdns,uart-r1p12", "xlnx,xuartps"]) {
        Some(Uart::cadence(base))
    } else if node.is_any_of(&["fsl,imx6q-uart", "fsl,imx21-uart"]) {
        Some(Uart::imx(base))
    } else if node.is_any_of(WIDE_NS8250) {
        Some(Uart::ns8250(base, 2))
    } else {
        let shift = node.cell("reg-shift", 0).unwrap_or(0);
        (node.is_any_of(NS8250) && shift <= 3).then(|| Uart::ns8250(base, shift))
    }
}
