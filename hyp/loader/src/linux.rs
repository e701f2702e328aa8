//! Gets Linux ready. Its initrd stays where the firmware loaded it, and so does an aligned kernel.

use crate::console::say;
use crate::error::Error;
use crate::secrets::Secrets;
use crate::{cpu, memory, trial};
use alloc::{format, string::ToString};
use lull_abi::{BLOCK, Region};
use lull_arch::cache;
use lull_boards::STATE_DISK_ARGUMENT;
use lull_bundle::{Bundle, Hex};
use lull_devicetree::{Chosen, Hardware, Tree};
use lull_plan::{Io, Plan};

/// Linux's kernel in the loaded bundle.
#[derive(Clone, Copy)]
pub struct Kernel {
    loaded: Region,
    /// The rest of the bundle's file, which lies in the kernel's bss.
    tail: Region,
    /// Where it must be, to be aligned as it would in a bundle on a 2 MiB boundary.
    pub entry: u64,
}

impl Kernel {
    pub fn of(bundle: &Bundle, file_size: u64) -> Self {
        let (start, offset) = (memory::bundle().start, bundle.layout.kernel);
        let loaded = Region::new(start + offset, bundle.contents.kernel.len() as u64);
        let tail = Region::between(loaded.end(), start + file_size);
        Self { loaded, tail, entry: start.next_multiple_of(BLOCK) + offset }
    }

    /// Puts it at `entry`, where a core sees it with its caches off.
    ///
    /// # Safety
    ///
    /// The bundle must not be borrowed any more.
    pub unsafe fn place(self) {
        let Region { start, size } = self.loaded;
        // SAFETY: it is mapped with the bundle, and nothing needs it.
        unsafe { memory::erase(self.tail) };
        if start != self.entry {
            // SAFETY: the bundle leaves room for this move, and is mapped.
            unsafe { core::ptr::copy(start as *const u8, self.entry as *mut u8, size as usize) };
        }
        cache::flush(Region::new(self.entry, size));
        cache::invalidate_instructions();
    }
}

fn loaded(part: Region) -> Region {
    Region::new(memory::bundle().start + part.start, part.size)
}

/// Linux's device tree.
pub fn tree(
    firmware: &Tree,
    hardware: &Hardware,
    io: &Io,
    plan: &Plan,
    bundle: &Bundle,
    secrets: &Secrets,
    event_log: Option<Region>,
) -> Tree {
    // They go first, since all after a `--` is for init.
    let mut parameters = cpu::parameters_for_trapped_extensions();
    if !(parameters.is_empty() || bundle.contents.holds_linux()) {
        say!("on this core, Linux's command line must have: {}", parameters.join(" "));
    }
    // Data that went to RAM instead would leave the counters ahead of the disk for good.
    parameters.extend(secrets.has_state_disk.then_some(STATE_DISK_ARGUMENT));
    // Linux feeds a watchdog that is running already, by default for ever.
    let seconds = bundle.contents.trial.seconds;
    let for_trial = format!("panic=10 oops=panic watchdog.open_timeout={seconds}");
    parameters.extend(trial::is_running().then_some(for_trial.as_str()));
    if bundle.contents.holds_linux() {
        parameters.push(bundle.contents.cmdline);
    }
    let chosen = Chosen {
        cmdline: &parameters.join(" "),
        initrd: loaded(bundle.layout.initrd),
        seeds: secrets.linux_seeds("linux"),
        event_log,
    };

    let mut tree =
        lull_devicetree::linux_tree(firmware, hardware, io, plan, &bundle.contents.tees, chosen);
    // Init mounts a board's data only under the keys that it was written with.
    if let Some(owner) = &secrets.data_owner {
        tree.root = tree.root.with_strings("lull,data-owner", &[&Hex(owner).to_string()]);
    }
    tree
}

/// Puts it in its room, and returns that address.
pub fn store_tree(tree: &Tree, bundle: &Bundle) -> Result<u64, Error> {
    let blob = tree.flatten();
    let room = loaded(bundle.layout.device_tree);
    if (blob.len() + lull_measured_boot::LOG_ROOM) as u64 > room.size {
        return Err(Error::TreeTooLarge("linux".into()));
    }
    // SAFETY: the bundle sets this room aside, and it is mapped with the rest.
    unsafe { memory::store(room.start, &blob) };
    Ok(room.start)
}
