//! Updates, the keys that sign them, and the guide to both.

mod keys;
mod power_cuts;
mod released;
mod trials;

use std::path::PathBuf;

use lull::build::firmware::Firmware;
use lull::emulate::qemu::Options;
use lull::host::{files, process};
use lull_bundle::{Bundle, Contents, SigningKey};
use lull_system_tests::{Machine, PATIENCE, fixture, guide, tool};
use serde_json::Value;
use tempfile::TempDir;

const SIGN: &str = "lullctl key sign mine /etc/hosts -o /tmp/signature";

/// One build, from which a test makes its releases, and a device that runs version 1 of it.
struct Product {
    folder: TempDir,
    unsigned: Vec<u8>,
    device: Options,
}

impl Product {
    /// Boots the new device, and has it make a key.
    fn ship(firmware: Firmware) -> (Self, Machine) {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let mut build = tool();
        build.args(["build", "--unsigned", "--system"]).arg(fixture("systems/updates.toml"));
        process::run(build.arg("--out").arg(path("share"))).unwrap();
        let device = Options {
            state: Some(path("device")),
            boot_disk: Some(path("boot.img")),
            share: Some(path("share")),
            firmware: Some(firmware),
            ..Options::default()
        };
        let product =
            Self { unsigned: files::read(&path("share/lull.img")).unwrap(), folder, device };
        let bundle = Some(product.release(1, |_| ()));
        let mut linux = Machine::boot(&Options { bundle, ..product.device.clone() });
        linux.ok("lullctl key create mine");
        (product, linux)
    }

    /// Signs that version after `change`. The device finds it at `/share/next`.
    fn release(&self, version: u64, change: impl FnOnce(&mut Contents)) -> PathBuf {
        let mut contents = Bundle::parse(&self.unsigned).unwrap().contents;
        contents.security_version = version;
        change(&mut contents);
        let (loader, key) =
            (Bundle::loader(&self.unsigned).unwrap(), SigningKey::from_seed(&[1; 32]));
        let path = self.folder.path().join("share/next");
        files::write(&path, lull_bundle::write_signed(&loader, &contents, &key).unwrap()).unwrap();
        path
    }

    /// Installs such a release, and reboots until a Linux answers.
    fn try_out(&self, linux: &mut Machine, version: u64, change: impl FnOnce(&mut Contents)) {
        self.release(version, change);
        linux.ok("lullctl update /share/next");
        linux.guest.reboot(PATIENCE).unwrap();
    }
}

fn status(linux: &mut Machine) -> Value {
    linux.ok("lullctl update status --json").parse().unwrap()
}

/// The versions that are running, permanent and confirmed.
fn versions(linux: &mut Machine) -> [u64; 3] {
    let status = status(linux);
    let version = |which| status[which]["security_version"].as_u64().expect(which);
    ["running", "permanent", "confirmed"].map(version)
}

#[test]
#[ignore = "needs --full"]
fn the_guides_commands_work_and_print_what_it_says() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(guide::follow("guides/life", folder.path()), 8);

    let bill: Value =
        files::read_text(&folder.path().join("v1/sbom.cdx.json")).unwrap().parse().unwrap();
    let names = Vec::from_iter(
        bill["components"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()),
    );
    for name in ["lull-runtime", "ring", "busybox", "libc6", "linux-image-arm64"] {
        assert!(names.contains(&name), "{name}");
    }
    assert!(!names.iter().any(|name| name.contains("qemu") || *name == "syn"), "{names:?}");
}
