//! Which folders may hold files that counters guard.

use std::fs;
use std::path::Path;

use lull_client::{Error, Lull};

#[test]
fn ram_is_refused_only_where_counters_last() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("proc")).unwrap();
    let is_refused = |command_line: &str, folder: &str| {
        fs::write(root.path().join("proc/cmdline"), command_line).unwrap();
        let outcome = Lull::under(root.path()).check_storage_lasts(Path::new(folder));
        assert!(matches!(outcome, Ok(()) | Err(Error::StorageInRam { .. })), "{outcome:?}");
        outcome.is_err()
    };
    for folder in ["/dev/shm", "/dev/shm/yet/to/be/made"] {
        assert!(is_refused("quiet state.disk=lull-state\n", folder));
        assert!(!is_refused("quiet no.state.disk=lull-state\n", folder));
    }
    assert!(!is_refused("state.disk=lull-state\n", "/proc/yet/to/be/made"));
}
