//! Runs once at EL2: verifies the bundle, reads the firmware's device tree, plans memory, builds every
//! page table and Linux's tree, then erases itself and enters the runtime.

#![no_std]
#![no_main]

extern crate alloc;

mod console;
mod cpu;
mod devices;
mod error;
mod gic;
mod hypervisor;
mod isolated;
mod linux;
mod memory;
mod protection;
mod secrets;
mod smmu;
mod spin_table;
mod stage;
mod tees;
mod tpm;
mod trial;
mod uefi;
mod verify;
mod versions;

use console::say;
use core::convert::Infallible;
use error::Error;
use lull_abi::{MIB, Region, Uart};
use lull_arch::registers::*;
use lull_bundle::Verified;
use lull_devicetree::{Hardware, Start, ThisBoot, Tree};
use lull_handoff::System;
use lull_paging::{Access, registers};
use lull_plan::{Machine, RegionSet};
use memory::Memory;
use protection::Protection;
use uefi::Chain;
use versions::Versions;
use zerocopy::FromZeros;

const NOT_AT_EL2: &str = "the firmware did not start Lull at EL2";

const CPTR_EL2_RES1: u64 = 0x33ff;
const CPACR_ALLOW_FP: u64 = 0b11 << 20;

core::arch::global_asm!(
    include_str!("header.S"),
    include_str!("entry.S"),
    SCTLR_MMU = const registers::MMU,
    SCTLR_DATA_CACHE = const registers::DATA_CACHE,
    start_from_uefi = sym uefi::start,
    MAIR = const registers::MAIR,
    TCR = const registers::TCR_EL2,
    SCTLR_OFF = const registers::SCTLR_EL2_OFF,
    SCTLR_ON = const registers::SCTLR_EL2_ON,
    CPTR_ALLOW_FP = const CPTR_EL2_RES1,
    CPACR_ALLOW_FP = const CPACR_ALLOW_FP,
    map_early = sym memory::map_early,
    main = sym main,
    started_below_el2 = sym started_below_el2,
    exception = sym exception,
);

unsafe extern "C" {
    fn wipe_and_enter(start: u64, end: u64, entry: u64) -> !;
}

extern "C" fn main(firmware_tree: u64) -> ! {
    // SAFETY: `entry.S` calls this once, with the MMU on and `map_early`'s tables.
    let mut memory = unsafe { Memory::take() };
    let Err(error) = launch(&mut memory, memory::firmware_tree(firmware_tree), None);
    console::fail(format_args!("{error}"))
}

/// Sets the system up and enters the runtime. `chain` is a firmware that is to go on running.
fn launch(
    memory: &mut Memory,
    firmware_blob: Region,
    mut chain: Option<&mut Chain>,
) -> Result<Infallible, Error> {
    stage::begin("reading the device tree");
    // SAFETY: `map_early` mapped the tree, and it is not written until this borrow has ended.
    let firmware = Tree::parse(unsafe { memory::bytes(firmware_blob) })?;
    if lull_devicetree::has_psci(&firmware) {
        console::allow_power_off();
    }
    let chosen = firmware.root.child("chosen");
    trial::note(chosen.and_then(|chosen| chosen.text("bootargs")).unwrap_or_default());
    let board = lull_devicetree::find_board(&firmware).unwrap_or(&lull_boards::GENERIC);
    let uart = lull_devicetree::find_console(&firmware).or(board.consoles.first().copied());
    let uart = uart.unwrap_or(Uart::NONE);
    console::start(memory, uart)?;
    if let (Some(base), true) = (board.power_manager, trial::is_running()) {
        console::allow_reset(memory, base)?;
    }
    let hardware = Hardware::read(&firmware, uefi::ram(chain.is_some()))?;
    cpu::check_features()?;
    if board.has_cryptography {
        lull_arch::vector::allow_cryptography();
    }
    let core = cpu::index(&hardware.mpidrs)?;

    stage::begin("verifying the bundle");
    let loaded = memory::bundle();
    if !hardware.ram.without(&hardware.reserved).contains(loaded) {
        return Err(Error::BundleMisplaced(loaded));
    }
    // SAFETY: the bundle is mapped. Only its loader's variables and the room for Linux's tree are
    // written, and neither is read through this.
    let Verified { bundle, measurements, file_size, label } =
        verify::bundle(unsafe { memory::bytes(loaded) })?;
    cpu::check_pages(&bundle.contents)?;
    stage::begin("planning memory");
    let tees = &bundle.contents.tees;
    let dedicated = isolated::dedicated_cores(tees, hardware.mpidrs.len(), core)?;
    let device_file = secrets::place_of_file(&firmware, &hardware);
    let plan_around = |in_use: RegionSet| {
        let fixed = hardware.reserved.iter().chain([loaded, firmware_blob, device_file]);
        let (ram, occupied) = (hardware.ram.clone(), fixed.chain(in_use.iter()).collect());
        let small_pages = bundle.contents.small_pages;
        Ok(lull_plan::plan(&Machine { ram, occupied, small_pages }, tees)?)
    };
    let (plan, file) = match (&mut chain, bundle.contents.holds_linux()) {
        (Some(chain), false) => {
            chain.load_next(&bundle.contents)?;
            (chain.reserve(plan_around)?, chain.device_file()?)
        }
        (None, true) => {
            (plan_around(RegionSet::default())?, secrets::take_file(memory, device_file)?)
        }
        _ => return Err(Error::NeedsUefi),
    };
    say!(
        "{} on {}: {} core{}, {} TEE{}, {} MiB for Linux, {} MiB for the hypervisor",
        env!("CARGO_PKG_VERSION"),
        board.name,
        hardware.mpidrs.len(),
        plural(hardware.mpidrs.len()),
        tees.len(),
        plural(tees.len()),
        plan.linux.size() / MIB,
        plan.hypervisor.size / MIB,
    );
    chain.iter().for_each(|chain| chain.announce());
    let mut flags = verify::announce(&label, &bundle.contents);
    let versions = Versions::check(memory, board, &label)?;
    flags |= versions.flags();
    stage::begin("finding the GIC's registers");
    let (gic, redistributors) = gic::locate(memory, &hardware, dedicated)?;
    stage::begin("taking over the SMMUs and PCI");
    let (io, smmus) = devices::share_out(
        memory,
        &hardware,
        redistributors,
        &bundle.contents,
        chain.as_deref_mut(),
    )?;
    let protection = Protection::announce(&firmware, board, &io, &smmus);
    flags |= protection.flags;

    stage::begin("gathering secrets");
    let (cmdline, signer) = (bundle.contents.cmdline, measurements.signer);
    let secrets = secrets::Secrets::gather(memory, board, &hardware, file, cmdline, signer)?;
    stage::begin("loading the TEEs");
    for region in plan.tee_memory().iter().chain([plan.hypervisor]) {
        memory.map(region, Access::Data)?;
    }
    chain.iter_mut().for_each(|chain| chain.expect_keys());
    tees::install(&plan, &io, tees, &secrets, &measurements, label.rank, flags);

    let kernel = linux::Kernel::of(&bundle, file_size);
    let mut system = System::new_zeroed();
    system.console = uart;
    if hardware.start != Start::Psci {
        system.power_manager = board.power_manager.unwrap_or_default();
    }
    (system.firmware_calls, system.extensions) = (protection.firmware_calls, cpu::extensions());
    system.is_trial = trial::is_running().into();
    system.boot_core = core as u64;
    system.core_count = hardware.mpidrs.len() as u64;
    system.mpidrs[..hardware.mpidrs.len()].copy_from_slice(&hardware.mpidrs);
    system.gic = gic;
    system.linux_vms = isolated::install(&firmware, &plan, &io, tees, &secrets)?;
    let tpm = tpm::Tpm::of(&bundle, &plan, &measurements, secrets.flags | flags);
    let log = tpm.as_ref().filter(|_| chain.is_none()).map(tpm::Tpm::place_of_log);
    stage::begin("making Linux's device tree");
    let tree = linux::tree(&firmware, &hardware, &io, &plan, &bundle, &secrets, log);
    let this_boot = ThisBoot {
        label,
        board: bundle.contents.board,
        confirmed: versions.confirmed(&label),
        is_trial: trial::is_running(),
        flags: secrets.flags | flags,
        machine: board.name,
        unconfined: &protection.unconfined,
        withheld: &lull_devicetree::withheld_devices(&firmware.root, &tree.root),
        private_memory: &plan.private_memory(),
    };
    let tree = linux::store_tree(&this_boot.added_to(tree), &bundle)?;
    (system.linux_entry, system.linux_argument) = match &mut chain {
        Some(chain) => chain.entry(tree, tpm),
        None => (kernel.entry, tree),
    };
    stage::begin("building the page tables");
    let entry = hypervisor::install(system, &bundle.contents, &plan, &io, &smmus)?;
    // This comes late, so that a bundle that does not suit the machine shuts no other out.
    versions.raise(&label, &bundle.contents)?;
    if let Start::SpinTable(slots) = &hardware.start {
        spin_table::release(memory, slots, core, entry)?;
    }

    let wipe = Region::between(memory::loader_end(), loaded.start + bundle.layout.initrd.start);
    // SAFETY: the tree is mapped, `firmware` is a copy, and `bundle` is not used again. The runtime
    // is in place, and needs nothing of what is wiped.
    unsafe {
        if chain.is_none() {
            // It holds the seed from which the TEEs' seeds were derived.
            memory::erase(firmware_blob);
            kernel.place();
        }
        wipe_and_enter(wipe.start, wipe.end(), entry)
    }
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

extern "C" fn started_below_el2(firmware_tree: u64) -> ! {
    console::guess_board(firmware_tree);
    console::fail(format_args!("{NOT_AT_EL2}"))
}

extern "C" fn exception() -> ! {
    let (syndrome, address) = (ESR_EL2.get(), FAR_EL2.get());
    let offset = ELR_EL2.get().wrapping_sub(memory::code().start);
    console::fail(format_args!(
        "exception in the loader at +{offset:#x}: esr {syndrome:#x}, address {address:#x}"
    ))
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    console::fail(format_args!("the loader {info}"))
}
