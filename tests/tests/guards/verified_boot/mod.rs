//! The loader boots a bundle only as its signer made it, and never an older one than it has confirmed.

mod keys;
mod refusals;
mod rotation;

use crate::harness::machine;
use lull::Toolchain;
use lull::build::cross::{Build, Target};
use lull::build::program;
use lull::build::system::{self, BuiltBundle, BuiltSystem};
use lull::emulate::qemu::{DeviceSecret, Guest, Options};
use lull::host::files;
use lull_abi::BootInfo;
use lull_bundle::{Bundle, Contents, SigningKey};
use lull_system_tests::monitor::{Monitor, with_stand_in};
use lull_system_tests::{PATIENCE, assert_contains, hand_over};
use serde_json::json;
use tempfile::TempDir;
use zerocopy::FromBytes;

/// The seeds of two signers' keys.
const OWNER: u8 = 1;
const STRANGER: u8 = 2;

fn key(seed: u8) -> SigningKey {
    SigningKey::from_seed(&[seed; 32])
}

/// One build of a system, to be signed and booted many times.
struct Bench {
    system: BuiltSystem,
    options: Options,
    folder: TempDir,
}

impl Bench {
    fn new(options: Options) -> Self {
        let toolchain = Toolchain::new().unwrap();
        let kernel = toolchain.build(&Build::package("rogue-vm", Target::BareMetal)).unwrap();
        let manifest = include_str!("../../../systems/signed.toml")
            .replace("\"ROGUE_VM\"", &format!("{kernel:?}"));
        let (mut options, folder) = with_stand_in(&manifest, &options);
        let manifest = system::load(&options.system.take().unwrap()).unwrap();
        let system = system::build(&toolchain, &manifest, &Default::default()).unwrap();
        Self { system, options, folder }
    }

    fn built(&self) -> &BuiltBundle {
        self.system.bundle.as_ref().unwrap()
    }

    /// The system's bundle, signed with `key` after `change`.
    fn sign(&self, key: &SigningKey, change: impl FnOnce(&mut Contents)) -> Vec<u8> {
        let original = files::read(&self.built().path).unwrap();
        let mut contents = Bundle::parse(&original).unwrap().contents;
        // Neither stand-in reads these. Short ones keep the boots quick.
        contents.initrd = b"an initrd";
        let guest = contents.tees[1].linux.as_mut().unwrap();
        (guest.initrd, guest.cmdline) = (b"another initrd", "quiet");
        change(&mut contents);
        let loader = program::flatten_file(&self.built().loader_elf).unwrap();
        lull_bundle::write_signed(&loader, &contents, key).unwrap()
    }

    /// Options that boot `bundle`, on the device that has that name or on one with no state.
    fn options(&self, bundle: &[u8], device: Option<&str>) -> Options {
        let file = self.folder.path().join("bundle.img");
        files::write(&file, bundle).unwrap();
        let state = device.map(|name| self.folder.path().join(name));
        if let (Some(state), Ok(verified)) = (&state, lull_bundle::verify(bundle)) {
            hand_over(state, &verified.measurements.signer);
        }
        // With no state, the keys are those of the published secret, which tests can name.
        let device_secret = state.is_none().then_some(DeviceSecret::Development);
        Options { bundle: Some(file), state, device_secret, ..self.options.clone() }
    }

    /// Boots as far as the stand-in for Linux. Returns what the first TEE is told, and the console.
    fn boot(&self, bundle: &[u8], device: Option<&str>) -> (BootInfo, String) {
        let mut guest = Monitor::start(&self.options(bundle, device)).guest;
        let tees = Bundle::parse(bundle).unwrap().contents.tees;
        let ram = lull_devices::usual_ram(&lull_boards::QEMU_VIRT, 1024 * lull_abi::MIB);
        let plan = lull_plan::plan(&lull_plan::Machine { ram, ..Default::default() }, &tees);
        let (address, size) = (plan.unwrap().tees[0].boot_info, size_of::<BootInfo>());
        let file = self.folder.path().join("boot-info");
        guest.qmp("pmemsave", json!({ "val": address, "size": size, "filename": file })).unwrap();
        let info = BootInfo::read_from_bytes(&files::read(&file).unwrap()).unwrap();
        assert_eq!((info.version, info.id), (BootInfo::VERSION, 1));
        (info, guest.console())
    }

    #[track_caller]
    fn assert_refuses(&self, bundle: &[u8], device: Option<&str>, reason: &str) {
        let mut guest = Guest::start(&self.options(bundle, device)).unwrap();
        let refusal = guest.wait_for_console("ready\n", PATIENCE).expect_err("it was booted");
        assert_contains(&format!("{refusal:?}"), "Lull's loader refused to boot");
        assert_contains(&guest.console(), &format!("lull: boot failed: the bundle {reason}\n"));
    }
}

#[test]
fn on_gic_v3() {
    attack(machine(3, None));
}

#[test]
#[ignore = "a repeat"]
fn under_tf_a_on_gic_v2() {
    attack(machine(2, Some(lull::build::firmware::Firmware::TfA)));
}

fn attack(options: Options) {
    let bench = &Bench::new(options);
    lull_system_tests::scenarios!(
        bench,
        [
            refusals::a_tampered_part_is_named,
            refusals::a_tampered_table_is_refused,
            refusals::a_truncated_bundle_is_named,
            refusals::another_signers_bundle_is_refused,
            refusals::a_downgrade_is_refused,
            rotation::a_revoked_keys_bundle_is_refused,
            rotation::a_release_key_cannot_raise_its_own_serial,
            rotation::only_what_has_booted_is_confirmed,
            keys::only_the_device_the_signer_and_the_name_decide_a_key,
        ],
        the_untouched_bundle_boots_and_is_measured
    );
}

fn the_untouched_bundle_boots_and_is_measured(bench: &Bench) {
    let bundle = bench.sign(&key(OWNER), |_| ());
    let (info, console) = bench.boot(&bundle, None);
    assert_eq!(info.measurements, lull_bundle::verify(&bundle).unwrap().measurements);
    assert_eq!(info.flags & (BootInfo::DEVELOPMENT_SIGNER | BootInfo::NO_COUNTERS), 0);
    let signer = hex::encode(key(OWNER).public_key());
    assert_contains(&console, &format!("verified the bundle: security version 5, signer {signer}"));
}
