//! Linux's calls to the firmware.

use crate::{isolated, parking, restart, system};
use lull_abi::MAX_CORES;
use lull_arch::smccc;
use lull_policy::firmware::{self, Action, Cores, LinuxEntry};
use spin::Mutex;

/// Where each core goes on in Linux when it next powers up.
static ENTRIES: [Mutex<LinuxEntry>; MAX_CORES] =
    [const { Mutex::new(LinuxEntry { pc: 0, context: 0 }) }; MAX_CORES];

pub fn linux_entry(core: usize) -> LinuxEntry {
    *ENTRIES[core].lock()
}

/// Carries out the call in `registers` for Linux on core `current`, and returns its x0.
#[cold]
pub fn call(current: usize, registers: [u64; 4]) -> u64 {
    let system = system();
    let has_smmu = system.smmu.registers.size > 0;
    let cores = Cores {
        mpidrs: system.cores(),
        current,
        dedicated: isolated::dedicated_cores(),
        el2_entry: system.entry,
        has_smmu,
    };
    match firmware::decide(registers, cores) {
        Action::Return(result) => result as u64,
        Action::Forward(call) => call_firmware(current, call),
        Action::PowerUpViaEl2 { core, entry, call } if core == current => {
            // A suspend may never return, so no lock is held across it.
            *ENTRIES[core].lock() = entry;
            call_firmware(current, call)
        }
        Action::PowerUpViaEl2 { core, entry, call } => {
            // The new core waits for this lock. One that was on already keeps its own entry.
            let mut slot = ENTRIES[core].lock();
            let result = call_firmware(current, call);
            if result as u32 == 0 {
                *slot = entry;
            }
            result
        }
        Action::ScrubThen(call) => {
            restart::erase_all();
            call_firmware(current, call)
        }
    }
}

/// Passes on one of the calls that the loader has allowed, and returns x0-x3.
#[cold]
pub fn call_chip_maker(mut registers: [u64; 8]) -> [u64; 4] {
    registers[0] &= u64::from(u32::MAX);
    // SAFETY: a board file vouches for the call, or else Linux can reach all memory by DMA anyway.
    let [results @ .., _, _, _, _] = unsafe { smccc::smc(registers) };
    results
}

/// Brings the core `index` to EL2, unless it is on already.
pub fn start_core(current: usize, index: usize) {
    call_firmware(current, firmware::start_core(system().mpidrs[index], system().entry));
}

/// Whether the firmware can empty this core's branch predictor, and the core needs that.
pub fn has_spectre_v2_workaround(core: usize) -> bool {
    firmware::has_spectre_v2_workaround(|function, about| {
        call_firmware(core, [function.into(), about.into(), 0, 0]) as i32
    })
}

fn call_firmware(core: usize, call: [u64; 4]) -> u64 {
    if parking::is_in_use() {
        return parking::call(core, call);
    }
    // SAFETY: `lull-policy` makes no call that touches memory or starts a core anywhere but at
    // EL2's entry.
    unsafe { smccc::smc(call)[0] }
}
