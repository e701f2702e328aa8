//! Finds the UART that the firmware has set up.

use crate::Tree;
use crate::bus::Bus;
use lull_abi::Uart;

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
    let base = bus.registers(node).first()?.start;
    if node.is_any_of(&["arm,pl011"]) {
        Some(Uart::pl011(base))
    } else {
        node.is_any_of(&["brcm,bcm2835-aux-uart"]).then(|| Uart::mini(base))
    }
}
