//! Lists a bus that the firmware goes on using, and leaves it as it was.

use super::scan::{BUS_NUMBERS, COMMAND, FIRST_BAR, is_present, leads_to_a_bus};
use super::{Bus, ConfigSpace, FUNCTIONS_ON_BUS, Function, Host, MAX_BUSES, scan};
use crate::Error;
use alloc::vec::Vec;
use lull_abi::{PAGE, Region};

const DMA: u32 = 1 << 2;
const BAR_IS_WIDE: u32 = 0b100;
const BAR_FLAGS: u32 = 0b1111;
/// Among a bridge's words: its bus numbers, and its two windows of memory.
const NUMBERS_WORD: usize = ((BUS_NUMBERS - FIRST_BAR) / 4) as usize;
const WINDOW_WORDS: [usize; 2] = [4, 5];
const WINDOW_UNIT: u64 = 1 << 20;

/// How the firmware has set one function up.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    id: u16,
    is_bridge: bool,
    command: u16,
    /// An endpoint's BARs; or a bridge's, with its bus numbers and windows.
    words: [u32; 6],
}

/// As [`scan`], but every function keeps its addresses and goes on working.
///
/// The returned host's window starts after the addresses that are in use.
pub fn survey(config: &mut impl ConfigSpace, host: Host) -> Result<(Bus, Vec<Setting>), Error> {
    let buses = (host.config.size / PAGE / u64::from(FUNCTIONS_ON_BUS)).min(MAX_BUSES.into());
    let ids = 0..buses as u16 * FUNCTIONS_ON_BUS;
    let settings: Vec<_> = ids.filter_map(|id| Setting::read(config, id)).collect();
    let scanned = scan(&mut KeepingDma(config), host);
    // A stream's ID holds its bus number, and only one numbering can be given to both sides.
    let is_renumbered = settings.iter().filter(|setting| setting.is_bridge).any(|bridge| {
        (config.read(bridge.id, BUS_NUMBERS) ^ bridge.words[NUMBERS_WORD]) & 0xff_ffff != 0
    });
    restore(config, &settings);
    let mut bus = scanned?;
    if is_renumbered {
        return Err(Error::FirmwareBusNumbers);
    }
    let window = bus.host.memory;
    let used = bus.functions.iter().flat_map(|function| {
        let own = settings.iter().filter(|setting| setting.id == function.id);
        own.flat_map(|setting| setting.addresses(function))
    });
    let end = used.filter(|used| used.overlaps(window)).map(|used| used.end()).max();
    bus.host.memory = Region::between(end.unwrap_or(window.start), window.end());
    Ok((bus, settings))
}

/// Puts `settings` back. They are in the order of their buses, so each bridge comes before its own.
pub fn restore(config: &mut impl ConfigSpace, settings: &[Setting]) {
    for setting in settings {
        let command = u32::from(setting.command);
        config.write(setting.id, COMMAND, command & DMA);
        for (offset, word) in (FIRST_BAR..).step_by(4).zip(setting.words) {
            config.write(setting.id, offset, word);
        }
        config.write(setting.id, COMMAND, command);
    }
}

impl Setting {
    fn read(config: &mut impl ConfigSpace, id: u16) -> Option<Self> {
        is_present(config, id).then(|| Self {
            id,
            is_bridge: leads_to_a_bus(config, id),
            command: config.read(id, COMMAND) as u16,
            words: core::array::from_fn(|index| config.read(id, FIRST_BAR + 4 * index as u16)),
        })
    }

    /// The addresses at which `function` answers.
    fn addresses(&self, function: &Function) -> Vec<Region> {
        let bar = |(index, &size): (usize, &u64)| {
            let low = self.words[index];
            let high = self.words.get(index + 1).filter(|_| low & BAR_IS_WIDE != 0);
            let start = u64::from(*high.unwrap_or(&0)) << 32 | u64::from(low & !BAR_FLAGS);
            (size > 0).then(|| Region::new(start, size))
        };
        let window = |index: usize| {
            let word = u64::from(self.words[index]);
            let [first, last] = [word >> 4 & 0xfff, word >> 20];
            Region::between(first * WINDOW_UNIT, (last + 1) * WINDOW_UNIT)
        };
        let windows = WINDOW_WORDS.into_iter().filter(|_| self.is_bridge).map(window);
        function.bars.iter().enumerate().filter_map(bar).chain(windows).collect()
    }
}

/// Leaves each function's DMA as it is. A virtio device forgets its driver when that goes off.
struct KeepingDma<'a, C>(&'a mut C);

impl<C: ConfigSpace> ConfigSpace for KeepingDma<'_, C> {
    fn read(&mut self, id: u16, offset: u16) -> u32 {
        self.0.read(id, offset)
    }

    fn write(&mut self, id: u16, offset: u16, value: u32) {
        let kept = if offset == COMMAND { self.0.read(id, COMMAND) & DMA } else { 0 };
        self.0.write(id, offset, value | kept);
    }
}
