//! The manual's own commands.

use lull::host::files;

/// The shell blocks under `heading` in `docs/guides/PAGE.md`.
pub fn commands(page: &str, heading: &str) -> Vec<String> {
    let text = files::read_text(&crate::fixture(&format!("../docs/guides/{page}.md"))).unwrap();
    let (_, section) = text.split_once(&format!("# {heading}\n")).expect(heading);
    let blocks = section.split("\n##").next().unwrap().split("```sh\n").skip(1);
    blocks.map(|block| format!("set -e\n{}", block.split("```").next().unwrap())).collect()
}
