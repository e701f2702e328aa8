//! Has the main Linux keep an isolated Linux's device wired, clocked and powered.
//!
//! Pin, clock and GPIO controllers serve the whole board, so they stay with the main Linux. With
//! the device's node gone, it would never set those up, and would turn off the clock as unused.
//! Its tree therefore gets always-on regulators, whose stock driver does just what is needed.

use crate::hardware::find_board;
use crate::isolated::firmware_node;
use crate::{Node, Tree};
use alloc::{format, vec::Vec};
use lull_abi::VmId;
use lull_bundle::TeeEntry;
use lull_plan::Io;

const ACTIVE_LOW: u32 = 1;
/// The properties that name a chip's power line, and whether the chip runs while that is active.
const POWER_LINES: [(&str, bool); 3] =
    [("enable-gpios", true), ("shutdown-gpios", true), ("reset-gpios", false)];

/// Adds the regulators to `top_level`, the children of the main Linux's root.
pub(crate) fn add(top_level: &mut Vec<Node>, firmware: &Tree, io: &Io, tees: &[TeeEntry]) {
    let Some(board) = find_board(firmware) else { return };
    let isolated = VmId::tees().zip(tees).filter(|(_, tee)| tee.linux.is_some());
    for device in isolated.flat_map(|(id, _)| io.devices_of(id)) {
        let known = board.devices.iter().find(|known| Some(known.name) == device.info.name.get());
        let Some(known) = known else { continue };
        // A device without pins to set up is wired to nothing that needs this.
        let node = firmware_node(firmware, known).filter(|node| node.get("pinctrl-0").is_some());
        let Some(node) = node else { continue };
        top_level.extend(pins_and_clock(node, known.name, known.clock_hz));

        // The driver of an SDIO card's power sequence would hold the card in reset.
        let sequence = node.cell("mmc-pwrseq", 0).and_then(|phandle| {
            let place = top_level.iter().position(|node| node.cell("phandle", 0) == Some(phandle));
            Some(top_level.remove(place?))
        });
        for (number, chip) in node.children.iter().chain(&sequence).enumerate() {
            top_level.extend(power(chip, &format!("{}-chip{number}", known.name)));
        }
    }
}

fn pins_and_clock(device: &Node, name: &str, clock_hz: u32) -> Option<Node> {
    let clocks = device.get("clocks")?;
    let keeper = regulator(name, Some(clocks))
        .with_strings("pinctrl-names", &["default"])
        .with("pinctrl-0", device.get("pinctrl-0")?)
        .with("assigned-clocks", device.get("assigned-clocks").unwrap_or(clocks));
    // The VM is told of a fixed rate, so that must be the real one.
    Some(match device.get("assigned-clock-rates") {
        Some(rates) => keeper.with("assigned-clock-rates", rates),
        None => keeper.with_numbers("assigned-clock-rates", 1, &[clock_hz.into()]),
    })
}

/// Turns on a chip and its own clock.
fn power(chip: &Node, name: &str) -> Option<Node> {
    let &(line, runs_if_active) = POWER_LINES.iter().find(|(line, _)| chip.get(line).is_some())?;
    let [controller, number, flags] = chip.cells(line)[..] else { return None };
    let runs_if_high = runs_if_active == (flags & ACTIVE_LOW == 0);
    let gpio = [controller, number, if runs_if_high { 0 } else { ACTIVE_LOW }].map(u64::from);
    let keeper = regulator(name, chip.get("clocks")).with_numbers("gpio", 1, &gpio);
    Some(if runs_if_high { keeper.with("enable-active-high", []) } else { keeper })
}

fn regulator(name: &str, clocks: Option<&[u8]>) -> Node {
    let name = format!("lull-{name}");
    let node = Node::new(&name)
        .with_strings("regulator-name", &[&name])
        .with("regulator-always-on", [])
        .with("regulator-boot-on", []);
    match clocks {
        Some(clocks) => {
            node.with_strings("compatible", &["regulator-fixed-clock"]).with("clocks", clocks)
        }
        None => node.with_strings("compatible", &["regulator-fixed"]),
    }
}
