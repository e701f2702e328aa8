//! Listing a simulated bus.

#[expect(dead_code, reason = "this test needs only the host bridge")]
mod common;

use lull_devices::Error;
use lull_devices::pci::{ConfigSpace, scan, survey};

/// A function in a slot. It is a bridge if it has `children`.
#[derive(Clone, Default)]
struct Fake {
    slot: u16,
    children: Option<Vec<Fake>>,
    words: [u32; 16],
    /// The bits of each BAR that can be written, and those that always read as one.
    bars: [(u32, u32); 6],
    /// Whether its DMA has ever been switched off.
    was_stopped: bool,
}

fn endpoint(slot: u16) -> Fake {
    let mut fake = Fake { slot, ..Fake::default() };
    (fake.words[0], fake.words[1], fake.words[15]) = (0x11e8_1234, 0b110, 1 << 8);
    fake
}

fn bridge(slot: u16, children: Vec<Fake>) -> Fake {
    let mut fake = Fake { children: Some(children), ..endpoint(slot) };
    // As firmware might leave it: claiming every bus.
    (fake.words[3], fake.words[6]) = (1 << 16, 0xff_01_00);
    fake
}

struct Root(Vec<Fake>);

/// Routes by the bridges' bus numbers, as hardware does.
fn find(fakes: &mut [Fake], here: u8, id: u16) -> Option<&mut Fake> {
    let bus = (id >> 8) as u8;
    if bus == here {
        return fakes.iter_mut().find(|fake| fake.slot << 3 == id & 0xff);
    }
    let mut claimants = fakes.iter_mut().filter_map(|fake| {
        let [_, secondary, last, _] = fake.words[6].to_le_bytes();
        fake.children.as_mut().zip((secondary..=last).contains(&bus).then_some(secondary))
    });
    let (children, secondary) = claimants.next()?;
    assert!(claimants.next().is_none(), "two bridges claim bus {bus}");
    find(children, secondary, id)
}

impl ConfigSpace for Root {
    fn read(&mut self, id: u16, offset: u16) -> u32 {
        find(&mut self.0, 0, id).map_or(u32::MAX, |fake| fake.words[usize::from(offset / 4)])
    }

    fn write(&mut self, id: u16, offset: u16, value: u32) {
        let (fake, index) = (find(&mut self.0, 0, id).unwrap(), usize::from(offset / 4));
        let bars = if fake.children.is_some() { 4..6 } else { 4..10 };
        let (writable, ones) = if bars.contains(&index) { fake.bars[index - 4] } else { (!0, 0) };
        fake.words[index] = value & writable | ones;
        fake.was_stopped |= fake.words[1] & 0b100 == 0;
    }
}

#[test]
fn buses_are_numbered_depth_first_and_pins_are_followed_through_bridges() {
    let nested = bridge(1, vec![bridge(2, vec![endpoint(3)]), endpoint(4)]);
    let mut root = Root(vec![nested, bridge(2, vec![]), bridge(3, vec![endpoint(0)])]);
    let functions = scan(&mut root, common::host()).unwrap().functions;
    let found: Vec<_> = functions.iter().map(|f| (f.id, f.interrupt.unwrap())).collect();
    let expected =
        [(0x8, 36), (0x110, 38), (0x218, 37), (0x120, 36), (0x10, 37), (0x18, 38), (0x400, 38)];
    assert_eq!(found, expected);
    assert_eq!(
        [0x8, 0x110, 0x10].map(|id| root.read(id, 0x18)),
        [0x02_01_00, 0x02_02_01, 0x03_03_00]
    );
    assert!(functions.iter().all(|function| root.read(function.id, 4) == 0), "DMA is still on");
}

#[test]
fn memory_bars_are_sized_and_cleared() {
    let (ports, wide) = ((!0x1f, 1), 0b100);
    let bars = [(!0xfff, 0), ports, (!0x3fff, wide), (!0, 0), (0, wide), (!1, 0)];
    let mut root = Root(vec![Fake { bars, ..endpoint(1) }]);
    let functions = scan(&mut root, common::host()).unwrap().functions;
    assert_eq!(functions[0].bars, [0x1000, 0, 0x4000, 0, 1 << 33, 0]);
    assert_eq!(root.read(0x8, 0x10), 0);
}

#[test]
fn too_many_buses_are_refused() {
    let scan = |bridges| {
        scan(&mut Root((0..bridges).map(|slot| bridge(slot, vec![])).collect()), common::host())
    };
    assert_eq!(scan(15).unwrap().functions.len(), 15);
    assert_eq!(scan(16).unwrap_err(), Error::TooManyFunctions);
}

/// A disk at 0x1000_4000, and a bridge with these bus `numbers` and a window up to 0x1040_0000.
fn set_up_by_firmware(numbers: u32) -> Root {
    let mut disk = endpoint(1);
    (disk.bars[0], disk.words[4]) = ((!0x3fff, 0), 0x1000_4000);
    let mut bridge = bridge(2, vec![endpoint(0)]);
    (bridge.words[6], bridge.words[8]) = (numbers, 0x1030_1020);
    Root(vec![disk, bridge])
}

fn registers(root: &Root) -> Vec<([u32; 16], bool)> {
    root.0.iter().map(|fake| (fake.words, fake.was_stopped)).collect()
}

#[test]
fn a_survey_changes_nothing_and_keeps_clear_of_the_firmwares_addresses() {
    let mut root = set_up_by_firmware(0x01_01_00);
    let before = registers(&root);
    let (bus, _) = survey(&mut root, common::host()).unwrap();
    assert_eq!(registers(&root), before);
    assert_eq!(
        bus.functions.iter().map(|f| (f.id, f.bars[0])).collect::<Vec<_>>(),
        [(0x8, 0x4000), (0x10, 0), (0x100, 0)]
    );
    assert_eq!(
        (bus.host.memory.start, bus.host.memory.end()),
        (0x1040_0000, common::host().memory.end())
    );
}

#[test]
fn other_bus_numbers_are_refused_and_left_as_they_were() {
    let mut root = set_up_by_firmware(0x04_04_00);
    let before = registers(&root);
    assert_eq!(survey(&mut root, common::host()).unwrap_err(), Error::FirmwareBusNumbers);
    assert_eq!(registers(&root), before);
}
