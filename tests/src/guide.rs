//! The manual's own commands.

use std::path::Path;
use std::process::Command;

use lull::host::{files, process};

use crate::{assert_contains, tool};

/// The shell blocks under `heading` in `docs/guides/PAGE.md`.
pub fn commands(page: &str, heading: &str) -> Vec<String> {
    let text = files::read_text(&crate::fixture(&format!("../docs/guides/{page}.md"))).unwrap();
    let (_, section) = text.split_once(&format!("# {heading}\n")).expect(heading);
    let blocks = section.split("\n##").next().unwrap().split("```sh\n").skip(1);
    blocks.map(|block| format!("set -e\n{}", block.split("```").next().unwrap())).collect()
}

/// Follows `docs/PAGE.md` to the letter in `folder`, and returns how many blocks it has run.
///
/// A block's first line says what it is: `sh` is run, `text` is part of what the last one printed,
/// `rust FILE` or `toml FILE` is written, and `console` is only for reading.
pub fn follow(page: &str, folder: &Path) -> usize {
    let page = files::read_text(&crate::fixture(&format!("../docs/{page}.md"))).unwrap();
    let (mut printed, mut commands) = (String::new(), 0);
    for block in page.split("```").skip(1).step_by(2) {
        let (kind, text) = block.split_once('\n').unwrap();
        match kind.split_once(' ') {
            Some((_, file)) => files::write(&folder.join(file), text).unwrap(),
            None if kind == "sh" => {
                let mut shell = Command::new("sh");
                shell.current_dir(folder).env("LULL", tool().get_program());
                let lull = r#"lull() { timeout 3600 "$LULL" "$@"; }"#;
                shell.arg("-ec").arg(format!("{lull}; exec 2>&1\n{text}"));
                printed =
                    process::run(&mut shell).unwrap_or_else(|error| panic!("{text}{error:?}"));
                commands += 1;
            }
            None if kind == "text" => text.lines().for_each(|line| assert_contains(&printed, line)),
            None => assert_eq!(kind, "console", "{text}"),
        }
    }
    commands
}
