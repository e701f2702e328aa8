//! Machines and systems for the tests.

use lull_abi::{DeviceName, Kind, MIB, Region, VmSet};
use lull_boards::Board;
use lull_bundle::{Assignment, TeeEntry};
use lull_devices::pci::{Bus, Function, Host};
use lull_devices::{Gic, Machine};

pub const GIB: u64 = 1024 * MIB;

pub fn name(text: &str) -> DeviceName {
    DeviceName::new(text).unwrap()
}

pub fn assignment(device: &str, owner: u32) -> Assignment {
    Assignment { device: name(device), owner }
}

pub fn tees() -> [TeeEntry<'static>; 3] {
    ["a", "b", "c"].map(|name| TeeEntry {
        name,
        kind: Kind::Native,
        memory: 4 * MIB,
        address: None,
        callers: VmSet(1),
        shared_memory: None,
        watchdog_ms: Some(1),
        role: lull_bundle::Role::Ordinary,
        linux: None,
        image: &[0],
    })
}

/// The host bridge of QEMU's `virt`.
pub fn host() -> Host {
    Host {
        config: Region::new(0x40_1000_0000, 256 * MIB),
        memory: Region::new(0x1000_0000, 0x2eff_0000),
        interrupts: std::array::from_fn(|slot| {
            std::array::from_fn(|pin| Some(35 + (slot + pin) as u32 % 4))
        }),
        is_confined: true,
    }
}

/// `board` with `memory` bytes of RAM. One with an SMMU also has `functions` and a GICv3.
pub fn machine(board: &Board, memory: u64, functions: Vec<Function>) -> Machine<'_> {
    let ram = lull_devices::usual_ram(board, memory);
    let gic_v3 = Gic {
        open: vec![Region::new(0x800_0000, 0x1_0000)],
        redistributor_ranges: vec![Region::new(0x80a_0000, 0xf6_0000)],
        redistributors: vec![0x80a_0000, 0x80c_0000],
    };
    let gic = if board.has_smmu { gic_v3 } else { Gic::default() };
    Machine {
        board,
        ram,
        gic,
        pci: board.has_smmu.then(|| Bus { host: host(), functions }),
        listed: None,
    }
}
