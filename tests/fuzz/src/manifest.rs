//! A manifest is read, planned on each board, and packed.

use std::path::Path;

use lull_boards::BOARDS;
use lull_bundle::Bundle;
use lull_manifest::{BootImage, DEFAULT_MACHINE_MEMORY, Error, Manifest};

use crate::{bundle, ownership};

pub(crate) fn parse(text: &[u8]) -> Result<Manifest, Error> {
    Manifest::parse(Path::new("/lull.toml"), text)
}

/// `input` is the file.
pub fn check(input: &[u8]) {
    let manifest = match parse(input) {
        Ok(manifest) => manifest,
        Err(error) => return assert_is_helpful(&error),
    };
    let contents = bundle::contents_of(&manifest);
    let memory = manifest.machine.memory.unwrap_or(DEFAULT_MACHINE_MEMORY);
    let mut fits = false;
    for board in BOARDS {
        match manifest.plan(board, memory, BootImage::default(), &contents.tees) {
            Ok(plan) => {
                let ram = lull_devices::usual_ram(board, memory);
                let mut io = manifest.share_devices(board).unwrap();
                // It shares them out without knowing the RAM.
                io.firmware_memory = io.firmware_memory.without(&ram);
                ownership::assert_divides(&plan, &ram, &contents.tees);
                ownership::assert_isolates(&plan, &io, &contents.tees);
                fits = true;
            }
            Err(error) => assert_is_helpful(&error),
        }
    }
    if fits {
        assert_eq!(Bundle::parse(&bundle::write(&contents)).unwrap().contents, contents);
    }
}

/// A refusal has a place and a fix, and is safe to print.
fn assert_is_helpful(error: &Error) {
    let shown = format!("{error}{}", error.help());
    assert!(error.place().is_some() && !error.help().is_empty(), "{shown}");
    assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
    assert!(shown.lines().count() <= 3, "{shown}");
}
