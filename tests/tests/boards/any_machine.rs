//! Machines that have no board file, and the self-test that their first user runs.

use crate::firmware::{STANDBY, qemus_tree, with_idle_states};
use crate::small_system;
use lull::Toolchain;
use lull::build::boards::tree::{edit, find};
use lull::emulate::qemu::{Guest, Model, Options};
use lull_abi::Region;
use lull_devicetree::{Node, Tree};
use lull_system_tests::checks::{check_calls, check_cores, check_exits, check_hotplug};
use lull_system_tests::monitor::UNDEFINED_INSTRUCTION;
use lull_system_tests::{
    Machine, PATIENCE, assert_contains, count_in_memory, fixture, scenarios, system, wait_until,
};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

/// A power-down of the whole cluster, which QEMU's PSCI refuses.
const CLUSTER_OFF: u64 = 0x0101_0000;
/// RAM that the tree sets aside, and Linux may reach.
const SCRATCH: u64 = 0x5000_0000;
const EDU: &str = "/sys/bus/pci/devices/0000:00:05.0";

fn check_soc(model: Model) {
    let add = vec![fixture("scripts")];
    let linux = &mut Machine::boot(&Options { board: Some(model), add, ..Options::default() });
    scenarios!(
        linux,
        [
            linux_has_all_cores_and_no_exits,
            optee_runs,
            its_weaknesses_are_named,
            the_selftest_passes
        ]
    );
    assert!(linux.guest.power_off(PATIENCE).unwrap().success());
}

#[test]
fn imx8mp() {
    check_soc(Model::Imx8mp);
}

#[test]
#[ignore = "needs --full"]
fn zcu102() {
    check_soc(Model::Zcu102);
}

fn linux_has_all_cores_and_no_exits(linux: &mut Machine) {
    assert_contains(&linux.guest.console(), "on generic: 4 cores");
    check_cores(linux, 4);
    check_exits(linux);
}

fn optee_runs(linux: &mut Machine) {
    let xtest = linux.ok("xtest -t regression 1004 4001 6001 | tail");
    assert_contains(&xtest, "\n3 test cases of which 0 failed");
}

fn about(linux: &mut Machine) -> Value {
    serde_json::from_str(&linux.ok("lullctl machine --json")).unwrap()
}

fn its_weaknesses_are_named(linux: &mut Machine) {
    assert_contains(&linux.guest.console(), "warning: this machine has no board file");
    assert_contains(&linux.guest.console(), "warning: DMA is not confined");
    let machine = about(linux);
    for (list, part) in [
        ("weaknesses", "unreviewed-machine"),
        ("weaknesses", "unconfined-dma"),
        ("unconfined", "ethernet@"),
    ] {
        assert_contains(&machine[list].to_string(), part);
    }
    let token = linux.run("lullctl attest linux --nonce 00112233445566778899aabbccddeeff").stdout;
    let flags = lull_attestation::Unverified::parse(&token).unwrap().claims.system.flags;
    assert_ne!(flags & lull_abi::BootInfo::UNREVIEWED_MACHINE, 0);
}

fn the_selftest_passes(linux: &mut Machine) {
    linux.ok("printf 'Lull self-test, report version 1\\nhotplug ...' >/tmp/report");
    let printed = linux.ok("lullctl selftest -o /tmp/report");
    assert_eq!(printed.matches(": pass (").count(), 7, "{printed}");
    assert_contains(&printed, "idle states: skipped");
    let report = linux.ok("cat /tmp/report");
    for part in
        ["Board file: generic", "never finished the check `hotplug`", "denials ... pass", "denied"]
    {
        assert_contains(&report, part);
    }
    assert_eq!(linux.ok("nproc"), "4");
}

/// Has `start` use `virt` with `tree`, under a name that no board file has.
fn unreviewed<T>(mut tree: Tree, mut options: Options, start: fn(&Options) -> T) -> T {
    tree.root = tree.root.with_strings("compatible", &["another,board"]);
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, tree.flatten()).unwrap();
    options.qemu_args.extend(["-dtb".into(), file.path().into()]);
    start(&options)
}

fn boot_unreviewed(tree: Tree, options: Options) -> Machine {
    unreviewed(tree, options, Machine::boot)
}

fn without_console() -> Tree {
    let mut tree = qemus_tree("gic-version=3", 2);
    edit(&mut tree, "chosen", |chosen| chosen.without("stdout-path")).unwrap();
    tree
}

#[test]
#[ignore = "needs --full"]
fn with_no_console_it_boots_silently_and_keeps_its_log() {
    let mut linux = boot_unreviewed(without_console(), small_system());
    assert!(!linux.guest.console().contains("on generic"));
    assert_contains(&linux.ok("lullctl log"), "on generic: 2 cores");
}

#[test]
fn a_silent_boot_that_dies_leaves_word_in_ram() {
    let mut tree = without_console();
    edit(&mut tree, "chosen", |chosen| chosen.without("rng-seed")).unwrap();
    let qemu_args = ["-no-shutdown", "-M", "dtb-randomness=off"].map(Into::into).into();
    let start = |options: &Options| {
        let mut guest = Guest::start(options).unwrap();
        // Once QEMU answers, it has read the tree's file.
        guest.monitor("info status").map(|_| guest).unwrap()
    };
    let mut guest = unreviewed(tree, Options { qemu_args, ..small_system() }, start);
    let record = Region::new(lull_boards::QEMU_VIRT.load_address + 0x8_0000, 256);
    wait_until("the record", || {
        count_in_memory(&mut guest, record, &[b"there is no entropy"]) == [1]
    });
}

/// A cluster of `virt` has 16 cores. This keeps the `first` ones of one, and two of the next.
fn two_clusters(first: usize) -> Tree {
    let mut tree = qemus_tree("gic-version=3", 18);
    let cpus = find(&mut tree, "cpus").unwrap();
    let is_kept = |number: usize| number < first || number >= 16;
    cpus.children.retain(|node| {
        node.name.strip_prefix("cpu@").is_some_and(|it| is_kept(it.parse().unwrap()))
    });
    tree
}

/// The VM has two cores, and they signal each other and the main Linux.
fn check_vm(linux: &mut Machine) {
    for _ in 0..2 {
        linux.ok("lullctl wait vm");
        assert_eq!(linux.ok("lullctl run vm nproc"), "2");
        let across = "for i in $(seq 20); do taskset -c 0 echo $i | taskset -c 1 cat; done | wc -l";
        assert_eq!(linux.ok(&format!("lullctl run vm '{across}'")), "20");
        let table = linux.ok("lullctl run vm grep IPI /proc/interrupts");
        let count =
            |line: &str, core: usize| line.split_whitespace().nth(1 + core).unwrap().parse::<u64>();
        for core in 0..2 {
            assert!(table.lines().any(|line| count(line, core).unwrap() > 0), "{table}");
        }
        linux.ok("lullctl restart vm");
    }
}

#[test]
#[ignore = "needs --full"]
fn sixteen_cores_in_two_clusters_signal_each_other() {
    let mut linux = boot_unreviewed(two_clusters(14), Options { cpus: Some(18), ..small_system() });
    // On a host with few cores Linux may complain of a lock-up, which `check_cores` would not allow.
    assert_eq!(linux.ok("nproc"), "16");
    check_calls(&mut linux, 16);
    check_hotplug(&mut linux, 15);
}

#[test]
#[ignore = "needs --full"]
fn a_vm_in_the_second_cluster_is_signalled_and_stopped() {
    check_vm(&mut boot_unreviewed(
        two_clusters(2),
        Options { cpus: Some(18), ..system("two-vcpus") },
    ));
}

#[test]
#[ignore = "needs --full"]
fn a_real_linux_has_two_vcpus_over_gic_v2() {
    check_vm(&mut Machine::boot(&Options { gic: Some(2), cpus: Some(4), ..system("two-vcpus") }));
}

#[test]
fn an_unreviewed_machine_with_an_smmu_and_a_stubborn_firmware() {
    // Linux turns a GICv3 off for a suspend, and QEMU would then never wake the core.
    let mut tree =
        with_idle_states(qemus_tree("gic-version=2,iommu=smmuv3", 2), &[STANDBY, CLUSTER_OFF]);
    // The streams are no longer known to be the functions' numbers, so none can be given to a TEE.
    edit(&mut tree, "pcie@10000000", |host| {
        let smmu = host.cell("iommu-map", 1).unwrap().into();
        host.with_numbers("iommu-map", 1, &[0, smmu, 0, 0x8000, 0x8000, smmu, 0x8000, 0x8000])
    })
    .unwrap();
    let scratch =
        Node::new("scratch").with_numbers("reg", 2, &[SCRATCH, 0x1_0000]).with("no-map", []);
    let list = Node::new("reserved-memory").with("ranges", []).with_children([scratch]);
    let list = list.with_numbers("#address-cells", 1, &[2]).with_numbers("#size-cells", 1, &[2]);
    tree.root.children.push(list);
    tree.root.children.retain(|node| !node.name.starts_with("flash"));
    let qemu_args = ["-device", "edu,addr=5,dma_mask=0xffffffffff"].map(Into::into).into();
    let linux = &mut boot_unreviewed(tree, Options { qemu_args, gic: Some(2), ..small_system() });
    scenarios!(
        linux,
        [the_smmu_confines_what_is_behind_it, a_refused_suspend_is_survived_and_reported]
    );
}

fn the_smmu_confines_what_is_behind_it(linux: &mut Machine) {
    assert_contains(&linux.guest.console(), "DMA can go around the SMMU, from virtio_mmio@");
    let machine = about(linux);
    assert_eq!(machine["board_file"], json!("generic"));
    assert!(!machine["unconfined"].to_string().contains("pcie"), "{machine}");
    assert_contains(&machine["withheld"].to_string(), "fw-cfg@");

    linux.ok(&format!("echo 1 >{EDU}/enable; printf '\\6' | dd of={EDU}/config bs=1 seek=4"));
    let registers = linux.ok(&format!("head -n 1 {EDU}/resource | cut -d ' ' -f 1"));
    let (buffer, from_ram, to_ram) = (0x4_0000, 1, 3);
    let copy = |linux: &mut Machine, from: u64, to: u64| {
        for (source, target, command) in [(from, buffer, from_ram), (buffer, to, to_ram)] {
            for (offset, value) in [(0x80, source), (0x88, target), (0x90, 4), (0x98, command)] {
                linux.ok(&format!("devmem $(({registers} + {offset})) 64 {value}"));
            }
            linux.ok(&format!(
                "until [ $(($(devmem $(({registers} + 0x98))) & 1)) = 0 ]; do :; done"
            ));
        }
    };
    let (tee, mark) = (linux.plan().tees[0].memory.start, "0x600df00d");
    let word =
        |linux: &mut Machine, at: u64| linux.guest.monitor(&format!("xp /1wx {at:#x}")).unwrap();
    let code = word(linux, tee);
    linux.ok(&format!("devmem {SCRATCH} 32 {mark}"));
    copy(linux, SCRATCH, SCRATCH + 8);
    assert_contains(&word(linux, SCRATCH + 8), mark);
    copy(linux, SCRATCH, tee);
    assert_eq!(word(linux, tee), code);
    assert_eq!(linux.call("echo", "whole"), "whole");
}

fn a_refused_suspend_is_survived_and_reported(linux: &mut Machine) {
    let states = "/sys/devices/system/cpu/cpu?/cpuidle/state2";
    linux.ok(&format!("while grep -qx 0 {states}/rejected; do sleep 0.2; done"));
    let failed = linux.run("lullctl selftest");
    assert_eq!((failed.status, failed.text().matches("FAIL (").count()), (1, 1), "{failed:?}");
    assert_contains(
        &failed.text(),
        "idle states: FAIL (core 0: the firmware refuses the state `state-1010000`)",
    );

    linux.ok(&format!("echo 1 | tee {states}/disable"));
    assert_contains(&linux.ok("lullctl selftest"), "idle states: pass (2 entered and left");
}

#[test]
#[ignore = "needs --full"]
fn linux_uses_permission_indirection_and_no_tee_can() {
    let emulator = Some(Toolchain::new().unwrap().newest_qemu().unwrap());
    let cpu = Some("max,pauth-impdef=on".into());
    let add = vec![fixture("scripts")];
    let mut linux = Machine::boot(&Options { emulator, cpu, add, ..system("rogue") });
    assert_contains(&linux.ok("dmesg | grep 'CPU features'"), "Permission Indirection");
    check_cores(&mut linux, 2);
    check_exits(&mut linux);
    check_hotplug(&mut linux, 1);
    linux.ok("lullctl selftest");
    let outcomes = linux.call("rogue", "newer");
    assert_eq!(outcomes.matches(UNDEFINED_INSTRUCTION).count(), 6, "{outcomes}");
    check_calls(&mut linux, 2);
}
