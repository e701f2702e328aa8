//! A PAL's sealed data depends on its digest, so no folder's name may go into that.

use lull::host::{files, workspace};
use lull_system_tests::tool;
use std::path::Path;

/// Builds a new crate in `folder` against a copy of the SDK there, and returns its image.
fn build_in(folder: &Path) -> Vec<u8> {
    let (root, copy) = (workspace::root(), folder.join("lull"));
    // Cargo also reads what a new crate's host tests depend on.
    for file in ["crates", "tee-vms", "xtask"]
        .iter()
        .flat_map(|name| files::walk(&root.join(name)).unwrap())
    {
        if file.file_type().is_file() {
            files::copy(file.path(), &copy.join(file.path().strip_prefix(root).unwrap())).unwrap();
        }
    }
    files::copy(&root.join("Cargo.toml"), &copy.join("Cargo.toml")).unwrap();
    let package =
        lull::commands::new_tee::create("same", &folder.join("pal")).unwrap().join("Cargo.toml");
    let text = files::read_text(&package).unwrap();
    let moved = text.replace(root.to_str().unwrap(), copy.to_str().unwrap());
    assert_ne!(moved, text);
    files::write(&package, moved).unwrap();

    let output =
        tool().args(["pal", "pal", "-o", "same.pal"]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    files::read(&folder.join("same.pal")).unwrap()
}

#[test]
#[ignore = "needs --full"]
fn a_pal_has_one_digest_wherever_it_and_the_sdk_are() {
    let scratch = tempfile::tempdir().unwrap();
    let [one, other] = ["a", "some other/place"].map(|name| build_in(&scratch.path().join(name)));
    assert!(one == other, "the images differ");
    // These are the same for both builds here, and differ on another machine.
    let cache = lull::host::cache::Cache::locate().unwrap();
    for folder in [cache.root().to_str().unwrap(), "/registry/src/"] {
        assert!(!String::from_utf8_lossy(&one).contains(folder), "the image names {folder}");
    }
}
