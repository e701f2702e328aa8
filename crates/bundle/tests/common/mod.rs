//! The sample systems.

use lull_abi::{DeviceName, Kind, MIB, VmSet};
use lull_bundle::{Assignment, Contents, Devices, IsolatedLinux, TeeEntry, Watch};

pub const HEADER_SIZE: usize = 64;
/// Where the fixtures' table is.
pub const TABLE: usize = 0x2000;

pub const LOADER: [u8; HEADER_SIZE] = image_header(0, TABLE as u64);
pub const KERNEL: [u8; HEADER_SIZE] = image_header(0, 3 * MIB);

pub const fn image_header(text_offset: u64, image_size: u64) -> [u8; HEADER_SIZE] {
    let words = [0, text_offset, image_size, 0, 0, 0, 0, u64::from_le_bytes(*b"ARM\x64\0\0\0\0")];
    let mut header = [0; HEADER_SIZE];
    let mut index = 0;
    while index < HEADER_SIZE {
        header[index] = words[index / 8].to_le_bytes()[index % 8];
        index += 1;
    }
    header
}

pub fn sample() -> Contents<'static> {
    let echo = TeeEntry {
        name: "echo",
        kind: Kind::Native,
        memory: 4 * MIB,
        address: Some(0x7000_0000),
        callers: VmSet(1),
        shared_memory: None,
        watchdog_ms: None,
        role: lull_bundle::Role::Ordinary,
        linux: None,
        image: b"echo's image",
    };
    let optee = TeeEntry {
        name: "optee",
        kind: Kind::Optee,
        memory: 32 * MIB,
        address: None,
        callers: VmSet(1),
        shared_memory: Some(16 * MIB),
        watchdog_ms: Some(5000),
        role: lull_bundle::Role::Ordinary,
        linux: None,
        image: b"OP-TEE's image",
    };
    Contents {
        runtime: b"the runtime",
        kernel: &KERNEL,
        initrd: b"the initrd",
        cmdline: "console=ttyAMA0",
        small_pages: false,
        tees: vec![echo, optee],
        devices: Devices::default(),
        manifest: b"",
        security_version: 0,
        board: None,
        trial: Default::default(),
    }
}

pub fn with_devices(change: impl FnOnce(&mut Assignment, &mut Watch)) -> Contents<'static> {
    let name = |text| DeviceName::new(text).unwrap();
    let mut assignment = Assignment { device: name("pci:03.0"), owner: 1 };
    let (device, allowed_bits, other_bits) = (name("gpio"), 0x0f, 0x80);
    let mut watch =
        Watch { device, offset: 0x400, size: 8, allowed_bits, other_bits, watcher: None };
    change(&mut assignment, &mut watch);
    Contents {
        devices: Devices { assignments: vec![assignment], watches: vec![watch] },
        ..sample()
    }
}

pub fn isolated(name: &'static str, kernel: &'static [u8], cores: u16) -> TeeEntry<'static> {
    let linux = Some(IsolatedLinux { initrd: b"its initrd", cmdline: "quiet", cores });
    TeeEntry {
        name,
        kind: Kind::Linux,
        memory: 8 * MIB,
        address: None,
        image: kernel,
        linux,
        ..sample().tees[0]
    }
}
