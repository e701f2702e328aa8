//! Changes to the device trees in Debian's kernel package.

use lull_devicetree::{Node, Tree};
use miette::{Result, miette};

/// Replaces the node at `path`, such as `soc/usb@7e980000`.
pub fn edit(tree: &mut Tree, path: &str, change: impl FnOnce(Node) -> Node) -> Result<()> {
    let node = find(tree, path)?;
    *node = change(std::mem::take(node));
    Ok(())
}

/// The node, marked as not to be used.
pub fn disabled(node: Node) -> Node {
    node.with_strings("status", &["disabled"])
}

/// The node without the devices that are wired to it.
pub fn childless(node: Node) -> Node {
    Node { children: Vec::new(), ..node }
}

/// The node at `path`.
pub fn find<'a>(tree: &'a mut Tree, path: &str) -> Result<&'a mut Node> {
    let child = |node: &'a mut Node, name| node.children.iter_mut().find(|node| node.name == name);
    let found = path.split('/').try_fold(&mut tree.root, child);
    found.ok_or_else(|| miette!("Debian's device tree no longer has the node /{path}"))
}
