//! Follows the tutorial to the letter.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use lull::host::process;
use lull_system_tests::{assert_contains, tool};

const PAGE: &str = include_str!("../../../docs/tutorial.md");

/// A block's first line says what it is: `sh` is run, `text` is part of what the last one printed,
/// and `rust FILE` or `toml FILE` is written.
#[test]
#[ignore = "needs --full"]
fn its_commands_work_and_print_what_it_says() {
    let folder = tempfile::tempdir().unwrap();
    let (mut printed, mut commands) = (String::new(), 0);
    let lull = PathBuf::from(tool().get_program());
    for block in PAGE.split("```").skip(1).step_by(2) {
        let (kind, text) = block.split_once('\n').unwrap();
        match kind.split_once(' ') {
            Some((_, file)) => {
                let path = folder.path().join(file);
                lull::host::files::write(&path, text).unwrap();
            }
            None if kind == "sh" => {
                let mut shell = Command::new("sh");
                shell.current_dir(folder.path()).env("LULL", &lull);
                shell.arg("-ec").arg(format!("lull() {{ \"$LULL\" \"$@\"; }}; exec 2>&1\n{text}"));
                printed =
                    process::run(&mut shell).unwrap_or_else(|error| panic!("{text}{error:?}"));
                commands += 1;
            }
            None if kind == "text" => text.lines().for_each(|line| assert_contains(&printed, line)),
            None => assert_eq!(kind, "console", "{text}"),
        }
    }
    assert!(commands > 5 && fs::exists(folder.path().join("token")).unwrap());
}
