//! What boards need and QEMU cannot show. These checks run on the host, and boot nothing.

use lull::Toolchain;
use lull::build::boards::hikey::stock_tree;
use lull::build::system;
use lull::host::{files, workspace};
use lull_abi::{MIB, Region};
use lull_boards::HIKEY;
use lull_devicetree::{Hardware, Tree};
use lull_plan::Machine;

/// QEMU has no caches, so this reads the source. A guest whose MMU is off sees only DRAM.
#[test]
fn zeroed_memory_is_cleaned_to_dram() {
    lull_system_tests::scenarios::announce("zeroed_memory_is_cleaned_to_dram");
    let folders = ["hyp", "tee-vms", "crates/sdk"].map(|folder| workspace::root().join(folder));
    let entries = folders.iter().flat_map(|folder| files::walk(folder).unwrap());
    let mut places = 0;
    for entry in entries.filter(|entry| entry.path().extension() == Some("rs".as_ref())) {
        for function in files::read_text(entry.path()).unwrap().split("fn ") {
            let last = [".write_bytes(", "cache::zero("].map(|call| function.rfind(call));
            let Some(last) = last.into_iter().flatten().max() else { continue };
            let rest = &function[last..];
            let file = entry.path().display();
            assert!(rest.contains("cache::flush("), "{file} zeroes only the cache: fn {function}");
            places += 1;
        }
    }
    assert!(places > 0);
}

/// `CPU_ON`, the suspend calls and the start of a dedicated core all name the hypervisor's start.
#[test]
fn hikeys_firmware_accepts_the_entry_point_with_either_size_of_ram() {
    const GIB: u64 = 1024 * MIB;
    // What TF-A's `hikey_validate_ns_entrypoint` lets through.
    let accepted = 1..GIB;
    let blob = std::fs::read(stock_tree(&Toolchain::new().unwrap()).unwrap()).unwrap();
    let tree = Tree::parse(&blob).unwrap();
    for name in ["hikey", "hikey-radios"] {
        let manifest = system::load(name.as_ref()).unwrap();
        let tees: Vec<_> = manifest.tees.iter().map(|tee| tee.with_image(&[0; 4096])).collect();
        for size in [GIB, 2 * GIB] {
            // The tree lists the first GiB. UEFI's memory map adds the second.
            let mut ram = Hardware::read(&tree, None).unwrap().ram;
            ram.insert(Region::between(GIB, size));
            let Hardware { ram, reserved, .. } = Hardware::read(&tree, Some(ram)).unwrap();
            let bundle = Region::new(HIKEY.load_address, 128 * MIB);
            let occupied = reserved.iter().chain([bundle]).collect();
            let machine = Machine { ram, occupied, ..Machine::default() };
            let plan = lull_plan::plan(&machine, &tees).unwrap();
            assert!(accepted.contains(&plan.hypervisor.start), "{name}: {}", plan.hypervisor);
            assert_eq!(plan.linux.contains(Region::new(GIB, MIB)), size > GIB);
        }
    }
}
