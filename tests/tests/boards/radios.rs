//! The boards' radios in sandboxes: the real trees on the host, and the controllers in QEMU.

use crate::trees::{Outcome, hikey_tree, pi_with};
use lull::build::boards::Model;
use lull::emulate::qemu::{Options, Uart};
use lull_abi::{MIB, PAGE, Region};
use lull_devicetree::{Bus, Node, Tree};
use lull_system_tests::{Machine, assert_contains, system, tool};
use std::os::unix::fs::FileExt;

fn node<'a>(tree: &'a Tree, path: &str) -> &'a Node {
    path.split('/').try_fold(&tree.root, Node::child).unwrap_or_else(|| panic!("no {path}"))
}

fn compatible<'a>(tree: &'a Tree, model: &str) -> &'a Node {
    Bus::root(&tree.root).find(&tree.root, &[model]).unwrap_or_else(|| panic!("no {model}")).0
}

fn with_phandle(parent: &Node, phandle: u32) -> Option<&Node> {
    let is_it = parent.cell("phandle", 0) == Some(phandle);
    let below = || parent.children.iter().find_map(|child| with_phandle(child, phandle));
    is_it.then_some(parent).or_else(below)
}

/// The main Linux sets the pins and the clock of the firmware's node at `path` as its driver
/// would have, and at the rate that `vm` is told.
fn check_pins_and_clock(outcome: &Outcome, vm: &Tree, device: &str, path: &str) {
    let (source, keeper) =
        (node(&outcome.firmware, path), node(&outcome.linux, &format!("lull-{device}")));
    for property in ["pinctrl-0", "clocks"] {
        assert_eq!(keeper.cells(property), source.cells(property), "{device}");
    }
    for phandle in keeper.cells("pinctrl-0").into_iter().chain(keeper.cell("clocks", 0)) {
        assert!(with_phandle(&outcome.linux.root, phandle).is_some(), "{device}");
    }
    let rate = node(vm, &format!("clock-{device}")).cells("clock-frequency");
    assert_eq!(keeper.cells("assigned-clock-rates"), rate, "{device}");
}

/// The name of the line that the main Linux holds high for the chip on `device`.
fn power_line(outcome: &Outcome, device: &str) -> String {
    let prefix = format!("lull-{device}-chip");
    let keepers = outcome.linux.root.children.iter().filter(|node| node.name.starts_with(&prefix));
    let [keeper] = keepers.collect::<Vec<_>>()[..] else { panic!("not one chip on {device}") };
    assert!(keeper.get("enable-active-high").and(keeper.get("regulator-always-on")).is_some());
    let [controller, line, 0] = keeper.cells("gpio")[..] else { panic!("{keeper:?}") };
    let names = with_phandle(&outcome.linux.root, controller).unwrap().get("gpio-line-names");
    let name = names.unwrap().split(|&byte| byte == 0).nth(line as usize).unwrap();
    String::from_utf8_lossy(name).into_owned()
}

#[test]
fn the_pis_radios_leave_the_main_linux_which_keeps_them_powered() {
    let pi = Outcome::of_system("rpi4-radios", Model::Rpi4, pi_with(1024 * MIB));
    let lost = ["serial@7e201000", "mmc@7e300000", "mmc@7e340000", "wifi-pwrseq"];
    assert_eq!(pi.withheld().iter().filter(|name| lost.contains(&name.as_str())).count(), 4);
    assert_eq!(pi.withheld().len(), 5, "{:?}", pi.withheld());
    let [uart, sdio, card] =
        [0xfe20_1000, 0xfe30_0000, 0xfe34_0000].map(|at| Region::new(at, PAGE));
    assert!([uart, sdio, card].iter().all(|&page| !pi.reaches(page)));

    let (bluetooth, registers) = pi.isolated("bluetooth");
    assert_eq!(registers, [uart].into_iter().collect());
    assert_eq!(compatible(&bluetooth, "brcm,bcm43438-bt").cells("max-speed"), [115_200]);
    check_pins_and_clock(&pi, &bluetooth, "uart0", "soc/serial@7e201000");
    assert_eq!(power_line(&pi, "uart0"), "BT_ON");

    let (wifi, registers) = pi.isolated("wifi");
    assert_eq!(registers, [sdio].into_iter().collect(), "the card's controller could do DMA");
    assert_eq!(compatible(&wifi, "brcm,bcm2835-sdhci").children[0].name, "wifi@1");
    assert!(wifi.root.get("compatible").unwrap().starts_with(b"raspberrypi,4-model-b\0"));
    check_pins_and_clock(&pi, &wifi, "sdio", "soc/mmc@7e300000");
    assert_eq!(power_line(&pi, "sdio"), "WL_ON");
}

#[test]
#[ignore = "needs --full"]
fn hikeys_bluetooth_leaves_the_main_linux_which_keeps_it_powered() {
    let usual = Outcome::of(Model::Hikey, hikey_tree()).withheld();
    let hikey = Outcome::of_system("hikey-radios", Model::Hikey, hikey_tree());
    let mut lost = hikey.withheld();
    lost.retain(|name| !usual.contains(name));
    // This system has no OP-TEE.
    assert_eq!(lost, ["serial@f7111000", "optee"]);

    let (bluetooth, registers) = hikey.isolated("bluetooth");
    assert_eq!(registers, [Region::new(0xf711_1000, PAGE)].into_iter().collect());
    let chip = compatible(&bluetooth, "ti,wl1835-st");
    assert_eq!((chip.get("enable-gpios"), chip.get("clocks")), (None, None));
    check_pins_and_clock(&hikey, &bluetooth, "uart1", "soc/serial@f7111000");
    assert_eq!(power_line(&hikey, "uart1"), "BT_REG_ON");
    let slow_clock = node(&hikey.linux, "lull-uart1-chip0").cell("clocks", 0).unwrap();
    assert_eq!(with_phandle(&hikey.linux.root, slow_clock).unwrap().name, "pmic@f8000000");
}

#[test]
fn what_would_be_no_isolation_is_refused() {
    let cases = [
        ("hikey", "'sdio'", "no SMMU would confine its DMA"),
        ("rpi4", "'sdio'", "shares interrupt 158 with `emmc2`"),
        ("rpi4", "'uart0'", "shares a page with `uart2`"),
    ];
    for (board, devices, reason) in cases {
        let manifest = tempfile::NamedTempFile::new().unwrap();
        let vm = format!("tee.radio = {{ kind = 'linux', devices = [{devices}] }}");
        std::fs::write(&manifest, format!("version = 1\nmachine.board = '{board}'\n{vm}")).unwrap();
        let printed = crate::fails(tool().arg("check").arg(manifest.path()));
        assert_contains(&printed.split_whitespace().collect::<Vec<_>>().join(" "), reason);
    }
}

#[test]
#[ignore = "needs --full"]
fn the_radios_systems_can_be_built() {
    for name in ["rpi4-radios", "hikey-radios"] {
        assert_contains(&crate::succeeds(tool().args(["check", name])), "time-shared");
    }
}

#[test]
#[ignore = "needs --full"]
fn vms_drive_the_pis_radio_controllers_on_shared_and_dedicated_cores() {
    let card = tempfile::NamedTempFile::new().unwrap();
    card.as_file().set_len(64 * MIB).unwrap();
    card.as_file().write_all_at(b"on the card", 0).unwrap();
    let drive = format!("if=sd,format=raw,file={}", card.path().display());
    let qemu_args = ["-drive", &drive].map(Into::into).into();
    let mut linux =
        Machine::boot(&Options { uart: Some(Uart::Mini), qemu_args, ..system("pi-vms") });
    assert_eq!(linux.ok("nproc"), "3");

    let debug = "/sys/kernel/debug";
    linux.ok(&format!("mount -t debugfs debugfs {debug}"));
    let pins = linux.ok(&format!("cat {debug}/pinctrl/*/pinmux-pins"));
    for (pin, keeper) in [(32, "lull-uart0"), (34, "lull-sdio")] {
        assert_contains(&pins, &format!("pin {pin} (gpio{pin}): {keeper} "));
    }
    assert_eq!(linux.ok(&format!("cat {debug}/clk/uart/clk_enable_count")), "1");
    linux.fails("ls /dev/ttyAMA* || ls /dev/mmcblk*");

    // QEMU's card is where the board has its WiFi chip.
    let read_card = "modprobe sdhci_iproc; until [ -b /dev/mmcblk0 ]; do sleep 0.2; done; \
                     head -c 11 /dev/mmcblk0";
    for _ in 0..2 {
        linux.ok("lullctl wait serial --timeout 400 && lullctl wait card --timeout 400");
        linux.ok("lullctl run serial 'test -c /dev/ttyAMA1 && echo sent >/dev/ttyAMA1'");
        assert_eq!(linux.ok(&format!("lullctl run card '{read_card}'")), "on the card");
        linux.fails("lullctl run serial 'echo c >/proc/sysrq-trigger'");
        linux.fails("lullctl run card 'echo c >/proc/sysrq-trigger'");
    }
}
