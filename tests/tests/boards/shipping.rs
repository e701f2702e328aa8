//! The tool away from the checkout. Each test makes a release build, so both need `--full`.

use crate::{fails, succeeds};
use lull::host::workspace;
use lull_system_tests::{assert_contains, tool};
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

/// Both builds put the tool at one path.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// The tool at `program`, run in `folder` as from a user's shell.
fn outside(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env_remove("CARGO").env_remove("CARGO_TARGET_DIR");
    command
}

#[test]
#[ignore = "needs --full"]
fn the_tarball_needs_no_rust() {
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let folder = tempfile::tempdir().unwrap();
    let tarball = tool().args(["dist", "--out"]).arg(folder.path()).output().unwrap();
    assert!(tarball.status.success(), "{}", String::from_utf8_lossy(&tarball.stderr));
    let tarball = String::from_utf8(tarball.stdout).unwrap();
    let mut tar = Command::new("tar");
    succeeds(tar.current_dir(&folder).args(["--strip-components=1", "-xf", tarball.trim_end()]));

    // A host may have Rust in /usr/bin, so the search path is a copy of that without it.
    let programs = folder.path().join("programs");
    std::fs::create_dir(&programs).unwrap();
    for program in Path::new("/usr/bin").read_dir().unwrap().flatten() {
        let name = program.file_name().to_string_lossy().into_owned();
        if !name.starts_with("cargo") && !name.starts_with("rust") {
            std::os::unix::fs::symlink(program.path(), programs.join(name)).unwrap();
        }
    }
    let lull = || {
        let mut lull = outside(&folder.path().join("lull"), folder.path());
        lull.env("PATH", &programs).env("XDG_DATA_HOME", folder.path().join("data"));
        lull
    };
    let command = "echo hi | lullctl call echo; xtest 1000 1004 | tail -n 3; lullctl log optee";
    let printed = succeeds(lull().args(["qemu", "--timeout", "300", "--run", command]));
    assert!(printed.starts_with("hi\n"), "{printed}");
    assert_contains(&printed, "\n3 test cases of which 0 failed");
    assert!(!printed.contains("development TA signing key"), "{printed}");
    // The tarball has its maker's keys nowhere, and makes its user's own.
    let shipped = std::fs::read(folder.path().join("lull-prebuilt/systems/default/lull.img"));
    let shipped = shipped.unwrap();
    let shipped = lull_bundle::verify(&shipped).unwrap();
    assert_eq!(shipped.measurements.signer, lull_bundle::DEVELOPMENT_IDENTITY);
    assert!(shipped.bundle.contents.has_published_ta_key());
    assert!(folder.path().join("data/lull/ta-key.pem").is_file());
    assert_contains(
        &succeeds(lull().args(["image", "--board", "rpi4", "--out", "pi"])),
        "lull flash",
    );
    assert_contains(&succeeds(lull().args(["check", "phone"])), "time-shared");
    succeeds(lull().arg("doctor"));
    succeeds(lull().args(["new-tee", "mine"]));
    assert_contains(&fails(lull().args(["check", "mine"])), "install Rust");
}

#[test]
#[ignore = "needs --full"]
fn the_last_commit_installs_and_builds_from_its_own_source() {
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let folder = tempfile::tempdir().unwrap();
    let url = format!("file://{}", workspace::root().display());
    let mut install = workspace::cargo();
    install.env("CARGO_TARGET_DIR", workspace::root().join("target"));
    succeeds(
        install.args(["install", "--locked", "--git", &url, "lull", "--root"]).arg(folder.path()),
    );

    let lull = || outside(&folder.path().join("bin/lull"), folder.path());
    assert_contains(
        &succeeds(lull().args(["new-tee", "mine"])),
        "lull qemu --system mine/lull.toml",
    );
    let run =
        ["qemu", "--timeout", "300", "--system", "mine", "--run", "echo you | lullctl call mine"];
    assert_contains(&succeeds(lull().args(run)), "hello, you");
    // Cargo deletes its own checkout in time.
    let sdk = lull::host::cache::Cache::locate().unwrap().root().join("source/crates/sdk");
    let package = std::fs::read_to_string(folder.path().join("mine/Cargo.toml")).unwrap();
    assert_contains(&package, sdk.to_str().unwrap());
}
