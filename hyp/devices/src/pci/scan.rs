//! Lists the functions and numbers the buses.

use super::{Bus, FUNCTIONS_IN_SLOT, FUNCTIONS_ON_BUS, Function, Host, MAX_BUSES, virtio};
use crate::Error;
use alloc::vec::Vec;
use lull_abi::PAGE;
use lull_handoff::MAX_STREAMS;
use lull_plan::Io;

const IDENTITY: u16 = 0x00;
pub(super) const COMMAND: u16 = 0x04;
const CLASS: u16 = 0x08;
const HEADER_TYPE: u16 = 0x0c;
pub(super) const FIRST_BAR: u16 = 0x10;
pub(super) const BUS_NUMBERS: u16 = 0x18;
const SUBSYSTEM: u16 = 0x2c;
const INTERRUPT_PIN: u16 = 0x3c;

const ABSENT: u16 = 0xffff;
const BRIDGE_CLASS: u32 = 0x06;
const BRIDGE_HEADER: u32 = 1;
const MEMORY_AND_DMA: u32 = 0b110;
const NO_INTERRUPT: u32 = 1 << 10;
const BAR_IS_PORTS: u32 = 0b001;
const BAR_IS_WIDE: u32 = 0b100;
const BAR_FLAGS: u32 = 0b1111;

/// Configuration space, in aligned 32-bit words.
pub trait ConfigSpace {
    /// Reads a word of the function `id`. One that is not there reads as all ones.
    fn read(&mut self, id: u16, offset: u16) -> u32;
    /// Writes a word.
    fn write(&mut self, id: u16, offset: u16, value: u32);
}

/// Stops every function behind `host` and lists it.
///
/// Buses are numbered depth first, as Linux will want them.
pub fn scan(config: &mut impl ConfigSpace, host: Host) -> Result<Bus, Error> {
    let mut scanner = Scanner { config, host: &host, functions: Vec::new(), last_bus: 0 };
    scanner.scan_bus(0, None)?;
    let functions = scanner.functions;
    Ok(Bus { host, functions })
}

struct Scanner<'a, C> {
    config: &'a mut C,
    host: &'a Host,
    functions: Vec<Function>,
    last_bus: u16,
}

/// How a bus's interrupt pins reach the root bus: by a slot there, rotated by so many places.
type Route = (usize, usize);

impl<C: ConfigSpace> Scanner<'_, C> {
    fn scan_bus(&mut self, bus: u16, route: Option<Route>) -> Result<(), Error> {
        // Every function is tried, since a hostile Linux would not stop at an empty function 0.
        let ids = (0..FUNCTIONS_ON_BUS).map(|index| bus * FUNCTIONS_ON_BUS + index);
        let present: Vec<u16> = ids.filter(|&id| is_present(self.config, id)).collect();
        for &id in &present {
            self.config.write(id, COMMAND, 0);
            if leads_to_a_bus(self.config, id) {
                // The firmware's numbers could claim a bus that is about to be given out.
                self.config.write(id, BUS_NUMBERS, 0);
            }
        }
        for id in present {
            let slot = usize::from(id % FUNCTIONS_ON_BUS / FUNCTIONS_IN_SLOT);
            let route = route.map_or((slot, 0), |(root, rotation)| (root, rotation + slot));
            let function = self.describe(id, route);
            self.add(function)?;
            if leads_to_a_bus(self.config, id) {
                self.scan_behind(id, route)?;
            }
        }
        Ok(())
    }

    fn scan_behind(&mut self, bridge: u16, route: Route) -> Result<(), Error> {
        self.last_bus += 1;
        let secondary = self.last_bus;
        // The last bus of the configuration space must stay empty, to stand in for hidden functions.
        let available = self.host.config.size / PAGE / u64::from(FUNCTIONS_ON_BUS);
        if secondary >= MAX_BUSES || u64::from(secondary) + 1 >= available {
            return Err(Error::TooManyFunctions);
        }
        let numbers = |last: u16| {
            u32::from(bridge / FUNCTIONS_ON_BUS) | u32::from(secondary) << 8 | u32::from(last) << 16
        };
        self.config.write(bridge, BUS_NUMBERS, numbers(MAX_BUSES - 1));
        self.scan_bus(secondary, Some(route))?;
        self.config.write(bridge, BUS_NUMBERS, numbers(self.last_bus));
        Ok(())
    }

    fn add(&mut self, function: Function) -> Result<(), Error> {
        self.functions.push(function);
        if self.functions.len() > MAX_STREAMS { Err(Error::TooManyFunctions) } else { Ok(()) }
    }

    fn describe(&mut self, id: u16, (root_slot, rotation): Route) -> Function {
        let identity = self.config.read(id, IDENTITY);
        let pci_id = [identity as u16, (identity >> 16) as u16];
        let pin = usize::from((self.config.read(id, INTERRUPT_PIN) >> 8) as u8).checked_sub(1);
        let leads_to_a_bus = leads_to_a_bus(self.config, id);
        let class = self.config.read(id, CLASS);
        Function {
            id,
            pci_id,
            class,
            subsystem: self.config.read(id, SUBSYSTEM),
            is_bridge: leads_to_a_bus || class >> 24 == BRIDGE_CLASS,
            interrupt: pin.and_then(|pin| self.host.interrupts[root_slot][(pin + rotation) % 4]),
            bars: self.size_bars(id, if leads_to_a_bus { 2 } else { 6 }),
            bypasses_smmu: virtio::bypasses_smmu(self.config, id, pci_id),
        }
    }

    /// Leaves each BAR at address 0, so that none is left where the firmware put it.
    fn size_bars(&mut self, id: u16, count: usize) -> [u64; 6] {
        let mut writable_bits = |index: usize| {
            self.config.write(id, bar(index), u32::MAX);
            let bits = self.config.read(id, bar(index));
            self.config.write(id, bar(index), 0);
            bits
        };
        let mut sizes = [0; 6];
        let mut indices = 0..count;
        while let Some(index) = indices.next() {
            let low = writable_bits(index);
            if low & BAR_IS_PORTS == 0 {
                let high = if low & BAR_IS_WIDE == 0 { None } else { indices.next() };
                let bits = u64::from(high.map_or(0, &mut writable_bits)) << 32
                    | u64::from(low & !BAR_FLAGS);
                // The lowest bit that can be set is the size.
                sizes[index] = bits & bits.wrapping_neg();
            }
        }
        sizes
    }
}

pub(super) fn is_present(config: &mut impl ConfigSpace, id: u16) -> bool {
    config.read(id, IDENTITY) as u16 != ABSENT
}

pub(super) fn leads_to_a_bus(config: &mut impl ConfigSpace, id: u16) -> bool {
    (config.read(id, HEADER_TYPE) >> 16) & 0x7f == BRIDGE_HEADER
}

fn bar(index: usize) -> u16 {
    FIRST_BAR + 4 * index as u16
}

/// Points the BARs of the TEEs' functions where `io` has them, and switches those functions on.
pub fn enable_assigned(config: &mut impl ConfigSpace, bus: &Bus, io: &Io) {
    for (function, device) in bus.assigned(io) {
        config.write(function.id, COMMAND, 0);
        (0..function.bars.len()).for_each(|index| config.write(function.id, bar(index), 0));
        let indices = (0..function.bars.len()).filter(|&index| function.bars[index] > 0);
        for (index, grant) in indices.zip(&device.grants) {
            config.write(function.id, bar(index), grant.memory.start as u32);
        }
        let quiet = if device.info.interrupt == 0 { NO_INTERRUPT } else { 0 };
        config.write(function.id, COMMAND, MEMORY_AND_DMA | quiet);
    }
}
