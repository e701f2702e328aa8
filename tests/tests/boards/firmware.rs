//! `virt` under the firmware that a HiKey has: TF-A, and U-Boot or UEFI.

use crate::{small_system, succeeds};
use lull::Toolchain;
use lull::emulate::qemu::{Firmware, Guest, Options};
use lull_devicetree::{Node, Tree};
use lull_system_tests::checks::{check_cores, check_exits, check_hotplug};
use lull_system_tests::{Machine, PATIENCE, assert_contains, is_full};

/// The one state that TF-A can suspend to on QEMU: standby, in HiKey's original format.
pub const STANDBY: u64 = 1;
const FIRST_STATES_PHANDLE: u64 = 0x9000;

/// The tree that QEMU makes for `virt` with `settings`.
pub fn qemus_tree(settings: &str, cpus: u8) -> Tree {
    let folder = tempfile::tempdir().unwrap();
    let machine = format!("virt,virtualization=on,its=off,dumpdtb=tree,{settings}");
    let mut qemu = Toolchain::new().unwrap().qemu().unwrap();
    qemu.current_dir(&folder).args(["-nodefaults", "-display", "none", "-M", &machine]);
    // With firmware, QEMU leaves PSCI to it.
    std::fs::write(folder.path().join("firmware"), [0; 4]).unwrap();
    qemu.args(["-bios", "firmware", "-cpu", "cortex-a53", "-m", "1G", "-smp", &cpus.to_string()]);
    succeeds(&mut qemu);
    Tree::parse(&std::fs::read(folder.path().join("tree")).unwrap()).unwrap()
}

/// Gives every core idle states that Linux enters by CPU_SUSPEND, as HiKey's tree does.
pub fn with_idle_states(mut tree: Tree, parameters: &[u64]) -> Tree {
    let phandles = Vec::from_iter((FIRST_STATES_PHANDLE..).take(parameters.len()));
    let cpus = tree.root.children.iter_mut().find(|node| node.name == "cpus").unwrap();
    for cpu in cpus.children.iter_mut().filter(|node| node.has_string("device_type", "cpu")) {
        *cpu = cpu.clone().with_numbers("cpu-idle-states", 1, &phandles);
    }
    let state = |(&parameter, &phandle)| {
        let state = Node::new(format!("state-{parameter:x}"));
        let numbers = [
            ("arm,psci-suspend-param", parameter),
            ("entry-latency-us", 1),
            ("exit-latency-us", 1),
            ("min-residency-us", 10),
            ("phandle", phandle),
        ];
        let state = state.with_strings("compatible", &["arm,idle-state"]);
        numbers
            .into_iter()
            .fold(state, |state, (name, value)| state.with_numbers(name, 1, &[value]))
    };
    let states = Node::new("idle-states").with_strings("entry-method", &["psci"]);
    cpus.children.push(states.with_children(parameters.iter().zip(&phandles).map(state)));
    tree
}

#[test]
fn eight_a53s_with_gic_v2_suspend_through_tf_a() {
    let tree = tempfile::NamedTempFile::new().unwrap();
    let with_standby = with_idle_states(qemus_tree("gic-version=2,secure=on", 8), &[STANDBY]);
    std::fs::write(&tree, with_standby.flatten()).unwrap();
    let mut linux = Machine::boot(&Options {
        firmware: Some(Firmware::TfA),
        gic: Some(2),
        cpus: Some(8),
        qemu_args: vec!["-dtb".into(), tree.path().into()],
        ..small_system()
    });
    assert_contains(&linux.guest.console(), "BL31: v2.");
    check_cores(&mut linux, 8);
    check_hotplug(&mut linux, 7);

    // Linux counts a call that the firmware refused as rejected, and not as used.
    let states = "/sys/devices/system/cpu/cpu?/cpuidle/state1";
    linux.ok(&format!("while grep -qx 0 {states}/usage; do sleep 0.2; done"));
    assert_eq!(linux.ok(&format!("cat {states}/rejected")), ["0"; 8].join("\n"));
    linux.ok(&format!("echo 1 | tee {states}/disable"));
    // Wakes the cores that are in standby still.
    linux.ok("for core in 0 1 2 3 4 5 6 7; do taskset -c $core true; done");
    check_exits(&mut linux);

    if is_full() {
        linux.guest.reboot(PATIENCE).unwrap();
        check_cores(&mut linux, 8);
    }
    assert!(linux.guest.power_off(PATIENCE).unwrap().success());
}

#[test]
fn u_boots_booti_starts_the_bundle() {
    let mut linux = Machine::boot(&Options { firmware: Some(Firmware::UBoot), ..small_system() });
    assert_contains(&linux.guest.console(), "U-Boot 20");
    check_cores(&mut linux, 2);
}

#[test]
fn a_machine_with_no_entropy_does_not_boot() {
    let qemu_args = ["-M", "dtb-randomness=off"].map(Into::into).into();
    let mut guest = Guest::start(&Options { qemu_args, ..small_system() }).unwrap();
    guest.wait_for_console("lull: boot failed: there is no entropy", PATIENCE).unwrap();
}

#[test]
#[ignore = "needs --full"]
fn uefi_starts_the_bundle() {
    let mut linux = Machine::boot(&Options { firmware: Some(Firmware::Uefi), ..small_system() });
    assert_contains(&linux.guest.console(), "UEFI firmware");
    check_cores(&mut linux, 2);
}

#[test]
#[ignore = "needs --full"]
fn every_firmware_boots_linux_natively_too() {
    for firmware in [Firmware::TfA, Firmware::UBoot, Firmware::Uefi] {
        let options = Options { firmware: Some(firmware), native: true, ..small_system() };
        let mut linux = Machine::boot(&options);
        assert_eq!(linux.ok("nproc"), "2");
        linux.fails("lullctl list");
    }
}
