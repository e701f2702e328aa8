//! Checks that images fit their VMs and that a system fits its machine.

use crate::error::Error;
use crate::manifest::Manifest;
use crate::tee::TeeSpec;
use crate::units::Size;
use lull_abi::{BLOCK, MIB, Region, layout::MAX_MEMORY};
use lull_boards::Board;
use lull_plan::{Error as PlanError, Plan, RegionSet};

/// The least heap that a native TEE is left with.
pub const MIN_HEAP: u64 = 64 * 1024;

/// QEMU puts its device tree this far into RAM, unless the bundle reaches further.
const DEVICE_TREE_OFFSET: u64 = 128 * MIB;
/// What Linux uses of its memory before it unpacks the initrd.
const KERNEL_OVERHEAD: u64 = 64 * MIB;

/// What Debian's kernel needs in a VM beside its image and files, to boot and run a few programs.
const VM_OVERHEAD: u64 = 32 * MIB;

const MORE_MEMORY: &str = "give the machine more, with --memory or `memory` under `[machine]`";

/// The sizes, in bytes, of what the firmware loads.
#[derive(Clone, Copy, Debug, Default)]
pub struct BootImage {
    /// The whole bundle in memory.
    pub size: u64,
    /// The initrd inside it.
    pub initrd: u64,
}

impl BootImage {
    /// The RAM that the bundle and the firmware's device tree fill when the loader starts.
    pub fn occupied(&self, board: &Board) -> RegionSet {
        let bundle = Region::new(board.load_address, self.size);
        let tree = bundle.rounded_out(BLOCK).end().max(board.ram_start + DEVICE_TREE_OFFSET);
        [bundle, Region::new(tree, BLOCK)].into_iter().collect()
    }
}

/// The sizes, in bytes, of what an isolated Linux boots from.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinuxImage {
    /// Its kernel in memory.
    pub kernel: u64,
    /// Its initrd.
    pub initrd: u64,
    /// The files in that initrd.
    pub unpacked: u64,
}

impl TeeSpec {
    /// Checks that this isolated Linux can boot from `image`.
    pub fn check_linux_size(&self, image: LinuxImage) -> Result<(), Error> {
        // What a user's kernel does with its initrd, and needs for itself, is not known.
        let is_stock = self.linux_vm().is_some_and(|vm| vm.linux.kernel.is_none());
        let to_run = if is_stock { image.unpacked.saturating_add(VM_OVERHEAD) } else { 0 };
        let blocks = [BLOCK, image.kernel, image.initrd, to_run].map(|size| size.div_ceil(BLOCK));
        let needed = blocks.iter().sum::<u64>().saturating_mul(BLOCK);
        if needed <= *self.memory {
            return Ok(());
        }
        let message = format!(
            "`{}` needs {} MiB to boot its kernel of {} MiB and its initrd of {} MiB, and has {}",
            *self.name,
            needed / MIB,
            image.kernel.div_ceil(MIB),
            image.initrd.div_ceil(MIB),
            Size(*self.memory),
        );
        let help = if needed <= MAX_MEMORY {
            format!("use `memory = \"{}\"` or more", Size(needed))
        } else {
            format!("put less in it: a VM has at most {}", Size(MAX_MEMORY))
        };
        Err(self.memory.at.error(message, help))
    }

    /// Checks that a program of `size` bytes in memory leaves this TEE a heap.
    pub fn check_image_size(&self, size: u64) -> Result<(), Error> {
        let mut needed = size.saturating_add(MIN_HEAP);
        if self.devices.iter().any(|device| crate::devices::is_pci(**device)) {
            // A quarter of its memory is for DMA.
            needed = needed.div_ceil(3).saturating_mul(4);
        }
        if needed <= *self.memory {
            return Ok(());
        }
        let message = format!(
            "`{}`'s image outgrows its VM: it needs {} KiB and {} of heap, and has {}",
            *self.name,
            size.div_ceil(1024),
            Size(MIN_HEAP),
            Size(*self.memory),
        );
        let help = if needed <= MAX_MEMORY {
            format!("use `memory = \"{}\"` or more", Size(needed.next_multiple_of(BLOCK)))
        } else {
            format!("make the program smaller: a TEE has at most {}", Size(MAX_MEMORY))
        };
        Err(self.memory.at.error(message, help))
    }
}

impl Manifest {
    /// Plans memory as the loader will on a `board` with `memory` bytes of RAM.
    ///
    /// `tees` are this manifest's, each from [`TeeSpec::with_image`]. With empty images and a smaller
    /// `boot` than the real one, this finds most faults before anything is built.
    pub fn plan(
        &self,
        board: &Board,
        memory: u64,
        boot: BootImage,
        tees: &[lull_bundle::TeeEntry],
    ) -> Result<Plan, Error> {
        self.share_devices(board)?;
        self.check_initrd(boot.initrd, memory.saturating_sub(boot.size))?;
        let ram = Region::new(board.ram_start, memory);
        let machine = lull_plan::Machine {
            ram: lull_devices::usual_ram(board, memory),
            occupied: boot.occupied(board),
            small_pages: self.linux.small_pages,
        };
        let plan = lull_plan::plan(&machine, tees)
            .map_err(|error| self.explain(&error, ram, &machine.occupied))?;
        self.check_initrd(boot.initrd, plan.linux.without(&machine.occupied).size())?;
        Ok(plan)
    }

    /// Checks that Linux can unpack an `initrd` of this size into `free` bytes of memory.
    pub fn check_initrd(&self, initrd: u64, free: u64) -> Result<(), Error> {
        // The root file system is a tmpfs, which may fill half of memory.
        let needed = initrd.saturating_mul(2).saturating_add(KERNEL_OVERHEAD);
        if initrd == 0 || needed <= free {
            return Ok(());
        }
        let message = format!(
            "the initrd of {} MiB is too large for Linux's memory: unpacking it takes {} MiB, \
             and {} MiB are free",
            initrd.div_ceil(MIB),
            needed.div_ceil(MIB),
            free / MIB,
        );
        let help = format!("put less in it, or {MORE_MEMORY}");
        let initrd = self.linux.initrd.as_ref().map(|initrd| &initrd.at);
        Err(match initrd.or(self.linux.packages.first().map(|package| &package.at)) {
            Some(location) => location.error(message, help),
            None => Error::in_file(&self.path, message, help),
        })
    }

    fn explain(&self, error: &PlanError, ram: Region, occupied: &RegionSet) -> Error {
        let named = |name: &str| self.tees.iter().find(|tee| *tee.name == name);
        let address_of = |name| Some(&named(name)?.address.as_ref()?.at);
        let or_remove = "or remove `address` to have a place chosen";
        let (location, help) = match error {
            PlanError::Misaligned { tee, wanted } => {
                let below = wanted.start - wanted.start % BLOCK;
                (address_of(tee), format!("use \"{below:#x}\", {or_remove}"))
            }
            PlanError::OutsideRam { tee, .. } => {
                (address_of(tee), format!("place it within {ram}, {or_remove}"))
            }
            PlanError::Occupied { tee, .. } => {
                let end = occupied.iter().last().map_or(ram.start, Region::end);
                (address_of(tee), format!("place it at {end:#x} or above, {or_remove}"))
            }
            PlanError::Overlap { tee, other, .. } => {
                let end =
                    named(other).and_then(|other| Some(**other.address.as_ref()? + *other.memory));
                let end = end.unwrap_or_default();
                (address_of(tee), format!("`{other}` ends at {end:#x}; move one, {or_remove}"))
            }
            PlanError::NoRoom { tee, size, .. } => {
                let location = named(tee).map(|tee| match tee.optee() {
                    Some(optee) if *size != *tee.memory => &optee.shared_memory.at,
                    _ => &tee.memory.at,
                });
                (location, format!("give the TEEs less memory, or {MORE_MEMORY}"))
            }
            PlanError::SharedMemoryTooLow { tee, .. } => {
                let location = named(tee).map(|tee| &tee.memory.at);
                (location, format!("give `{tee}` less memory, or {MORE_MEMORY}"))
            }
            PlanError::NoRoomForHypervisor | PlanError::LinuxTooSmall { .. } => {
                let largest = self.tees.iter().max_by_key(|tee| *tee.memory);
                let location = largest.map(|tee| &tee.memory.at);
                (location, format!("give the TEEs less memory, or {MORE_MEMORY}"))
            }
        };
        match location {
            Some(location) => location.error(error.to_string(), help),
            None => Error::in_file(&self.path, error.to_string(), help),
        }
    }
}
impl Manifest {
    /// Checks that a machine with `count` cores has every dedicated one. `can_grow` says whether
    /// the user chooses that count.
    pub fn check_cores(&self, count: u8, can_grow: bool) -> Result<(), Error> {
        for (tee, vm) in self.linux_vms() {
            let Some(core) = vm.cores.iter().find(|core| core.value >= count) else { continue };
            let (name, number) = (&*tee.name, core.value);
            let has = match count {
                0 | 1 => "only core 0".into(),
                _ => format!("cores 0 to {}", count - 1),
            };
            let help = if can_grow {
                let masks = self.linux_vms().map(|(_, vm)| vm.core_mask());
                let needed = u16::BITS - masks.max().unwrap_or_default().leading_zeros();
                format!("use `--cpus {needed}`, or `cpus = {needed}` under `[machine]`")
            } else {
                "use one of those, other than 0".into()
            };
            let message = format!("`{name}` asks for core {number}, and the machine has {has}");
            return Err(core.at.error(message, help));
        }
        Ok(())
    }
}
