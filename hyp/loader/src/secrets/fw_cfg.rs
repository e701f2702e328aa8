//! Reads the device secret from QEMU's fw_cfg device, which no guest can reach.

use crate::error::Error;
use crate::memory::Memory;
use lull_abi::{PAGE, Region};
use lull_keys::Secret;
use lull_paging::Access;

const DATA: u64 = 0;
const SELECTOR: u64 = 8;
const DIRECTORY: u16 = 0x19;
const SECRET_FILE: &[u8] = b"opt/lull/device-secret\0";
/// A machine that has this file keeps neither its secret, its flash nor a disk.
const DISPOSABLE_FILE: &[u8] = b"opt/lull/disposable\0";

/// The secret, and whether it outlasts the machine.
pub fn device_secret(memory: &mut Memory, address: u64) -> Result<Option<(Secret, bool)>, Error> {
    memory.map(Region::new(address, PAGE), Access::Device)?;
    let device = FwCfg(address);
    let is_lasting = device.open(DISPOSABLE_FILE).is_none();
    match device.open(SECRET_FILE) {
        Some(size) if size as usize != size_of::<Secret>() => Err(Error::DeviceSecretSize(size)),
        found => Ok(found.map(|_| (device.read(), is_lasting))),
    }
}

/// The address of the device's registers, which are mapped.
struct FwCfg(u64);

impl FwCfg {
    /// Selects the file called `wanted`, and returns its size.
    fn open(&self, wanted: &[u8]) -> Option<u32> {
        self.select(DIRECTORY);
        for _ in 0..u32::from_be_bytes(self.read()) {
            let size = u32::from_be_bytes(self.read());
            let key = u16::from_be_bytes(self.read());
            let _reserved: [u8; 2] = self.read();
            let name: [u8; 56] = self.read();
            if name.starts_with(wanted) {
                self.select(key);
                return Some(size);
            }
        }
        None
    }

    fn select(&self, key: u16) {
        // SAFETY: the register is mapped, and only chooses what is read next.
        unsafe { ((self.0 + SELECTOR) as *mut u16).write_volatile(key.to_be()) }
    }

    fn read<const N: usize>(&self) -> [u8; N] {
        // SAFETY: the register is mapped, and each read takes one byte.
        core::array::from_fn(|_| unsafe { ((self.0 + DATA) as *const u8).read_volatile() })
    }
}
