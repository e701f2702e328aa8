//! What is built into OP-TEE, and what becomes of the build when OP-TEE's source changes.

use std::process::Command;

use lull::Toolchain;
use lull::build::{optee, system};
use lull::host::{files, process};
use lull_system_tests::assert_contains;

use crate::own_build::{build, manifest};

#[test]
fn only_the_demo_ships_with_options_and_none_with_the_published_key() {
    for path in files::list(&system::shipped()) {
        for optee in system::load(&path).unwrap().tees.iter().filter_map(|tee| tee.optee()) {
            assert_eq!(optee.options.is_empty(), !path.ends_with("optee-demo.toml"), "{path:?}");
            assert!(optee.ta_signing_key.is_none() && optee.guards_rollback(), "{path:?}");
        }
    }
}

#[test]
#[ignore = "needs --full"]
fn a_hook_that_no_longer_binds_fails_the_build() {
    let toolchain = Toolchain::new().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("optee_os");
    let debian = optee::debian_source(&toolchain).unwrap();
    process::run(Command::new("cp").arg("-R").args([&debian, &source])).unwrap();
    for entry in files::walk(&source.join("core")).unwrap() {
        let Ok(text) = files::read_text(entry.path()) else { continue };
        // The platform knows the second new name, and not the first.
        let renamed = text.replace("plat_get_aslr_seed", "plat_aslr_seed");
        files::write(entry.path(), renamed.replace("plat_rng_init", "plat_init_soft_prng"))
            .unwrap();
    }

    let manifest = manifest(folder.path(), "lull.toml", "source = 'optee_os'");
    let error = build(&toolchain, &manifest, folder.path()).unwrap_err();
    assert_contains(&error, "does not call plat-lull's plat_get_aslr_seed");
    assert_eq!(error.matches("does not call").count(), 1, "{error}");
}
