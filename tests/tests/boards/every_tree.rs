//! Every device tree in Debian's kernel package, planned as the loader would.

#[path = "../../fuzz/src/ownership.rs"]
mod ownership;

use crate::{fails, succeeds};
use lull::Toolchain;
use lull::build::system::fit::{self, Fit};
use lull::build::system::load;
use lull::host::files;
use lull_abi::{MIB, PAGE, Region};
use lull_devicetree::Tree;
use lull_plan::RegionSet;
use lull_system_tests::{assert_contains, is_full, tool};
use std::collections::BTreeMap;
use std::path::PathBuf;

fn stock(name: &str) -> PathBuf {
    Toolchain::new().unwrap().kernel().unwrap().device_trees().join(name)
}

fn fit_of(tree: &Tree, memory: Option<u64>) -> Result<Fit, String> {
    let manifest = load("generic".as_ref()).unwrap();
    let tees = Vec::from_iter(manifest.tees.iter().map(|tee| tee.with_image(&[0; 4096])));
    let fit = Fit::of(tree, &manifest, &tees, 128 * MIB, memory).map_err(|it| it.to_string())?;
    ownership::assert_divides(&fit.plan, &fit.hardware.ram, &tees);
    ownership::assert_isolates(&fit.plan, &fit.io, &tees);
    Ok(fit)
}

#[test]
fn each_is_accepted_or_refused_by_name_and_no_page_has_two_owners() {
    let folder = std::env::var_os("LULL_TREES").map_or_else(|| stock(""), PathBuf::from);
    let mut paths =
        Vec::from_iter(files::walk(&folder).unwrap().into_iter().map(|it| it.into_path()));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "dtb"));
    paths.sort();
    let step = if is_full() { 1 } else { 10 };
    let (mut accepted, mut with_console, mut refusals) = (0, 0, BTreeMap::<_, Vec<_>>::new());
    for path in paths.iter().step_by(step) {
        let tree = fit::read_tree(path).unwrap();
        match std::panic::catch_unwind(|| fit_of(&tree, None))
            .unwrap_or_else(|_| panic!("{path:?}"))
        {
            Ok(fit) => {
                assert_eq!(Tree::parse(&fit.linux.flatten()).as_ref(), Ok(&fit.linux), "{path:?}");
                accepted += 1;
                with_console += usize::from(fit.console.is_some());
            }
            Err(reason) => refusals.entry(reason).or_default().push(files::name(path)),
        }
    }
    println!(
        "{accepted} of {} are accepted, {with_console} with a console",
        paths.len().div_ceil(step)
    );
    for (reason, names) in &refusals {
        println!("{}, such as {}: {reason}", names.len(), names[0]);
    }
    // Most of the rest are of machines with no GIC or no PSCI.
    assert!(accepted * step > paths.len() * 4 / 5);
}

/// All that Linux's stage 2 maps on the board of this stock tree.
fn reviewed(name: &str, memory: u64) -> (Fit, RegionSet) {
    let fit = fit_of(&fit::read_tree(&stock(name)).unwrap(), Some(memory)).unwrap();
    assert!(fit.hardware.board.is_reviewed() && fit.console.is_some());
    let mapped = fit.plan.linux_grants(&fit.io).iter().map(|grant| grant.memory).collect();
    (fit, mapped)
}

fn assert_out_of_reach(mapped: &RegionSet, pages: &[u64]) {
    for &page in pages {
        assert!(!mapped.contains(Region::new(page, PAGE)), "{page:#x}");
    }
}

#[test]
fn the_pi_5_keeps_its_devices_and_linux_cannot_reach_tf_a() {
    let (fit, mapped) = reviewed("broadcom/bcm2712-rpi-5-b.dtb", 8192 * MIB);
    assert_eq!((fit.hardware.board.name, fit.hardware.mpidrs.len()), ("rpi5", 4));
    assert_eq!(fit.withheld, [""; 0]);
    // TF-A, the cores' local block, and the GIC's virtualization.
    assert_out_of_reach(&mapped, &[0, 0x7_f000, 0x10_7c28_0000, 0x10_7fff_c000, 0x10_7fff_e000]);
}

#[test]
fn the_rock_5b_keeps_its_devices_and_linux_cannot_reach_tf_a() {
    let (fit, mapped) = reviewed("rockchip/rk3588-rock-5b.dtb", 3840 * MIB);
    assert_eq!((fit.hardware.board.name, fit.hardware.mpidrs.len()), ("rock5b", 8));
    assert!(
        fit.withheld.iter().all(|name| name.starts_with("msi-controller@")),
        "{:?}",
        fit.withheld
    );
    // TF-A, its SRAM, the SMMUs, the firewalls and the ITSs.
    let pages = [0x4_0000, 0xff00_0000, 0xff10_0000, 0xfc90_0000, 0xfe03_0000, 0xfe64_0000];
    assert_out_of_reach(&mapped, &pages);
}

#[test]
fn check_says_what_a_machine_protects_or_why_it_does_not_fit() {
    let check = |path: PathBuf| {
        let mut check = tool();
        check.args(["check", "--dtb"]).arg(path);
        check
    };
    let report = succeeds(&mut check(stock("freescale/imx8mp-evk.dtb")));
    for part in [
        "fits NXP i.MX8MPlus EVK",
        "4, with a GICv3",
        "NOT REVIEWED",
        "NOT CONFINED",
        "etm@28440000",
    ] {
        assert_contains(&report, part);
    }
    assert_contains(&fails(&mut check(stock("broadcom/bcm2837-rpi-3-b.dtb"))), "no PSCI");
    assert_contains(&fails(&mut check(lull_system_tests::fixture("Cargo.toml"))), "a damaged one");
}
