//! Stops what the VM's PCI devices were doing before a restart, and only then allows their DMA.
//!
//! A device runs on across a restart with its DMA blocked. Let through as it is, it would write
//! into buffers of the old kernel, where the new one keeps other things.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{io, ptr, thread};

use lull_client::Channel;
use rustix::mm::{MapFlags, ProtFlags, mmap};

use crate::Result;

/// The argument with which init runs an agent for this step alone, before any start script.
pub const ARGUMENT: &str = "start-devices";

const BUS: &str = "/sys/bus/pci";
const XHCI_CLASS: &str = "0x0c0330";

/// Resets each device, allows DMA, and gives each device its driver. Without `with_usb`, an xHCI
/// is left for a caller that must first say which USB devices to accept.
pub fn start(with_usb: bool) -> Result<()> {
    let mut devices = Vec::new();
    for entry in fs::read_dir(Path::new(BUS).join("devices")).into_iter().flatten() {
        let path = entry?.path();
        let is_xhci = fs::read_to_string(path.join("class"))?.trim() == XHCI_CLASS;
        devices.push(Device { path, is_xhci });
    }
    if devices.is_empty() {
        return Ok(());
    }
    for device in &devices {
        device.reset().map_err(|cause| format!("cannot reset {}: {cause}", device.name()))?;
    }
    Channel::to_main_linux()?.start_dma().map_err(|cause| format!("cannot start DMA: {cause}"))?;
    for device in devices.iter().filter(|device| with_usb || !device.is_xhci) {
        device.bind().map_err(|cause| format!("cannot start {}: {cause}", device.name()))?;
    }
    Ok(())
}

struct Device {
    path: PathBuf,
    is_xhci: bool,
}

impl Device {
    fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// A driver resets its device as it probes it, but an xHCI's driver needs DMA to probe.
    fn reset(&self) -> io::Result<()> {
        if self.is_xhci {
            self.unbind()?;
            return Xhci::map(&self.path.join("resource0"))?.reset();
        }
        self.bind()?;
        if !self.unbind()? {
            eprintln!("agent: no driver has reset the PCI device {}", self.name());
        }
        Ok(())
    }

    fn bind(&self) -> io::Result<()> {
        let alias = fs::read_to_string(self.path.join("modalias"))?;
        // It fails if the driver is built in or absent, and neither is a fault.
        Command::new("modprobe").args(["-q", alias.trim()]).status()?;
        fs::write(Path::new(BUS).join("drivers_probe"), self.name())
    }

    /// Returns whether it had a driver.
    fn unbind(&self) -> io::Result<bool> {
        let control = self.path.join("driver/unbind");
        if !control.exists() {
            return Ok(false);
        }
        fs::write(control, self.name()).map(|()| true)
    }
}

/// The first page of an xHCI's registers.
struct Xhci(*mut u32);

impl Xhci {
    const SIZE: usize = 4096;
    // Offsets among the operational registers, each with its bits.
    const COMMAND: usize = 0;
    const RESET: u32 = 1 << 1;
    const STATUS: usize = 4;
    const HALTED: u32 = 1 << 0;
    const NOT_READY: u32 = 1 << 11;
    /// The specification allows a controller 16 ms to halt, and sets no limit for a reset.
    const PATIENCE: Duration = Duration::from_secs(10);

    fn reset(&self) -> io::Result<()> {
        // The low byte of the first register is the length of the capability registers.
        let operational = self.read(0) as usize & 0xfc;
        let (command, status) = (operational + Self::COMMAND, operational + Self::STATUS);
        self.write(command, 0);
        self.wait("halt", || self.read(status) & Self::HALTED != 0)?;
        self.write(command, Self::RESET);
        self.wait("finish its reset", || {
            self.read(command) & Self::RESET == 0 && self.read(status) & Self::NOT_READY == 0
        })
    }

    fn wait(&self, action: &str, is_done: impl Fn() -> bool) -> io::Result<()> {
        let start = Instant::now();
        loop {
            // Some controllers hang if they are read straight after a reset begins.
            thread::sleep(Duration::from_millis(1));
            if is_done() {
                return Ok(());
            } else if start.elapsed() > Self::PATIENCE {
                return Err(io::Error::other(format!("the USB controller does not {action}")));
            }
        }
    }
}

#[allow(unsafe_code)]
impl Xhci {
    /// The mapping lasts as long as the process, which ends with this step.
    fn map(resource: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(resource)?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so no other mapping is replaced.
        let start = unsafe { mmap(ptr::null_mut(), Self::SIZE, access, MapFlags::SHARED, file, 0) };
        Ok(Self(start?.cast()))
    }

    fn register(&self, offset: usize) -> *mut u32 {
        assert!(offset < Self::SIZE);
        self.0.wrapping_add(offset / size_of::<u32>())
    }

    fn read(&self, offset: usize) -> u32 {
        // SAFETY: the pointer is aligned and within the mapping, which holds no Rust object.
        unsafe { self.register(offset).read_volatile() }
    }

    fn write(&self, offset: usize, value: u32) {
        // SAFETY: as in `read`.
        unsafe { self.register(offset).write_volatile(value) }
    }
}
