//! OP-TEE loses nothing that it merely cannot open, with rollback protection or without.

use lull_system_tests::{Machine, assert_contains, scenarios};

use crate::error;
use crate::storage::{LEDGER, STORAGE, assert_refused, entries};

/// How many of the ledger's words fill one of secure storage's blocks.
const BLOCK: u32 = 1024;

/// Leaves the ledger's entries as they are.
pub fn nothing_is_lost(linux: &mut Machine) {
    let before = entries(linux);
    scenarios!(
        linux,
        [
            an_index_that_does_not_open_is_kept,
            an_object_that_does_not_open_is_kept,
            a_truncation_leaves_the_old_or_the_new_object,
        ]
    );
    assert_eq!(entries(linux), before);
}

fn an_index_that_does_not_open_is_kept(linux: &mut Machine) {
    let index = format!("{STORAGE}/dirf.db");
    linux.ok(&format!("mv {index} /tmp/index"));
    let missing = linux.fails(&format!("{LEDGER} 0 99"));
    // The code tells whether there is a counter.
    let codes = [error::SECURITY, error::STORAGE_NOT_AVAILABLE];
    let code = codes.into_iter().find(|code| missing.contains(code)).expect(&missing);
    assert_refused(linux, code, "is missing");

    linux.ok(&format!("ln -s dirf.db {index}"));
    assert_refused(linux, error::STORAGE_NOT_AVAILABLE, "cannot open one of its files");
    for damage in ["true", "head -c 100 /tmp/index", "head -c 16384 /dev/zero"] {
        linux.ok(&format!("rm {index} && {damage} >{index}"));
        let failure = linux.fails(&format!("{LEDGER} 0 99"));
        assert!(failure.contains(error::CORRUPT_OBJECT) || failure.contains(error::SECURITY));
        linux.ok(&format!("{damage} | cmp - {index}"));
    }
    linux.ok(&format!("mv /tmp/index {index}"));
}

/// Writes the scroll anew, and returns its file.
fn new_scroll(linux: &mut Machine, words: u32) -> String {
    let file = linux.ok(&format!(
        "cd {STORAGE} && ls >/tmp/before && {LEDGER} 3 {words} >/dev/null && ls | grep -vxFf /tmp/before"
    ));
    format!("{STORAGE}/{file}")
}

fn scroll(linux: &mut Machine) -> u32 {
    linux.ok(&format!("{LEDGER} 5")).parse().unwrap()
}

fn an_object_that_does_not_open_is_kept(linux: &mut Machine) {
    let file = new_scroll(linux, 2 * BLOCK);
    linux.ok(&format!("mv {file} /tmp/object"));
    assert_contains(&linux.fails(&format!("{LEDGER} 5")), error::STORAGE_NOT_AVAILABLE);
    // The first fails as it is opened, and the second as it is read.
    for size in [100, 20_000] {
        linux.ok(&format!("head -c {size} /tmp/object >{file}"));
        assert_contains(&linux.fails(&format!("{LEDGER} 5")), error::CORRUPT_OBJECT);
    }
    linux.ok(&format!("mv /tmp/object {file}"));
    assert_eq!(scroll(linux), 2 * BLOCK);

    // Its TA can still replace a damaged object, and delete a sound one.
    linux.ok(&format!("echo >{file}"));
    let replacement = new_scroll(linux, 1);
    linux.ok(&format!("{LEDGER} 2 4 && [ ! -e {file} ] && [ ! -e {replacement} ]"));
    assert_contains(&linux.fails(&format!("{LEDGER} 5")), error::NOT_FOUND);
}

fn a_truncation_leaves_the_old_or_the_new_object(linux: &mut Machine) {
    let file = new_scroll(linux, 12 * BLOCK);
    // An index that takes no write leaves the files as a power cut just before the commit would.
    let index = format!("{STORAGE}/dirf.db");
    linux.ok(&format!("mount -o bind {index} {index} && mount -o remount,bind,ro {index}"));
    linux.fails(&format!("{LEDGER} 4 1"));
    linux.ok(&format!("umount {index}"));
    assert_eq!(scroll(linux), 12 * BLOCK);

    // The object's header takes 6 words, so the second length ends just where a block does.
    for words in [10 * BLOCK, 6 * BLOCK - 6, 2 * BLOCK, 0] {
        assert_eq!(
            linux.ok(&format!("printf '4 {words}\\n5\\n' | {LEDGER} | tail -n 1")),
            words.to_string()
        );
    }
    let size: u32 = linux.ok(&format!("stat -c %s {file}")).parse().unwrap();
    assert!(size <= 6 * 4096, "{size}");
}
