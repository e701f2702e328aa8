//! `flash` for HiKey, with `tests/mocks/fastboot` as the program and the board.

use crate::{fails, succeeds};
use lull_system_tests::{assert_contains, fixture, tool};
use std::fs;
use std::process::Command;

const CAN_READ_BACK: (&str, &str) = ("max-fetch-size.var", "0x1000");

/// A folder with both images and the mock's state.
struct Board(tempfile::TempDir);

impl Board {
    fn with(changes: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, filler) in [("boot.img", b'6'), ("system.img", b'7')] {
            let mut image = [filler; 1024];
            // The number of the volume's sectors.
            image[32..36].copy_from_slice(&2_u32.to_le_bytes());
            fs::write(folder.path().join(name), image).unwrap();
        }
        let usual = [("devices", "0123\n"), ("product.var", "Linaro HiKey")];
        for (name, text) in usual.iter().chain(changes) {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self(folder)
    }

    fn flash(&self, arguments: &[&str]) -> Command {
        let mut flash = tool();
        flash.env("PATH", format!("{}:/usr/bin:/bin", fixture("mocks").display()));
        flash.current_dir(&self.0).args(["flash", "."]).args(arguments);
        flash
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.0.path().join(name)).ok()
    }
}

#[test]
fn both_partitions_are_written_and_read_back_where_that_can_be_done() {
    let cases: [(&[_], _); 2] = [(&[], "cannot read them back"), (&[CAN_READ_BACK], "verified")];
    for (changes, report) in cases {
        let board = Board::with(changes);
        assert_contains(&succeeds(&mut board.flash(&["--yes"])), report);
        assert_eq!(board.read("boot.partition"), board.read("boot.img"));
        assert_eq!(board.read("system.partition"), board.read("system.img"));
    }
    let forgetful = Board::with(&[CAN_READ_BACK, ("forgetful", "")]);
    assert_contains(
        &fails(&mut forgetful.flash(&["--yes"])),
        "system did not keep what was written",
    );
}

#[test]
fn the_secret_and_the_data_are_written_only_to_erase_them() {
    let board = Board::with(&[]);
    let kept = || ["reserved.partition", "cache.partition"].map(|name| board.read(name));
    succeeds(&mut board.flash(&["--yes"]));
    assert_eq!(kept(), [None, None]);
    assert_contains(&succeeds(&mut board.flash(&["--yes", "--erase"])), "its secret and its data");
    assert!(kept().iter().all(|partition| *partition == Some(vec![0; 1 << 20])));
}

#[test]
fn it_shows_the_board_and_asks() {
    let board = Board::with(&[("devices", "0123\n4567\n")]);
    let printed = fails(&mut board.flash(&["--device", "4567"]));
    assert_contains(&printed, "boot and system of the device 4567 (Linaro HiKey) will be lost");
    assert_eq!(board.read("serial").unwrap(), b"4567\n");
    assert_eq!(board.read("boot.partition"), None);
}

#[test]
fn nothing_is_written_to_a_wrong_board() {
    let cases = [
        (("devices", ""), "finds no device"),
        (("devices", "0123\n4567\n"), "finds 0123, 4567"),
        (("product.var", "hikey960"), "not a HiKey"),
        (("partition-size:system.var", "0x200"), "holds 512 bytes, and its image takes 1024"),
        (("system.img", "short"), "cut short or damaged"),
        (("locked", ""), "remote: 'locked'"),
    ];
    for (change, reason) in cases {
        let board = Board::with(&[change]);
        assert_contains(&fails(&mut board.flash(&["--yes"])), reason);
        assert_eq!(board.read("boot.partition"), None);
    }
}
