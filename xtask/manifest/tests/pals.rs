//! The `[pals]` table.

mod cases;
mod common;

use cases::assert_refused;
use common::parse;
use lull_abi::{MIB, VmSet};
use lull_bundle::Role;

const VAULT: &str = "version = 1\n[tee.safe]\nbuiltin = 'vault'\n";

#[test]
fn slots_come_last_and_call_the_vault() {
    let text = format!("{VAULT}[pals]\nslots = 2\nmemory = '6m'\n[tee.a]\nbuiltin = 'echo'");
    let tees = parse(text).unwrap().tees;
    let seen: Vec<_> =
        tees.iter().map(|tee| (tee.name.as_str(), tee.role(), tee.callers)).collect();
    let linux = VmSet(1);
    let slots = [("pal-0", Role::PalSlot, linux), ("pal-1", Role::PalSlot, linux)];
    assert_eq!(seen[..2], [("safe", Role::Vault, VmSet(0b11001)), ("a", Role::Ordinary, linux)]);
    assert_eq!((&seen[2..], *tees[3].memory), (&slots[..], 6 * MIB));
    assert_eq!(parse(format!("{VAULT}[pals]")).unwrap().tees.len(), 5);
}

#[test]
fn a_pool_needs_a_vault_room_and_its_names() {
    assert_refused("version = 1\n", &[("[pals]", "2:2", "need a vault", "builtin = \"vault\"")]);
    assert_refused(
        VAULT,
        &[
            ("[pals]\nslots = 32", "5:9", "more than the limit of 32", "slots = 31"),
            ("[pals]\nslots = -1", "5:9", "whole number", "4"),
            ("[pals]\nmemory = '3 MiB'", "5:10", "not a multiple of 2 MiB", "4 MiB"),
            ("[pals]\nslot = 1", "5:1", "unknown key `slot`", "`slots`"),
            ("[tee.pal-1]\nbuiltin = 'echo'\n[pals]", "4:6", "name of a slot", "another name"),
            ("[tee.a]\nbuiltin = 'pal-stub'", "5:11", "pal-stub", "echo"),
        ],
    );
}
