//! The vault. Its logic is in `lull-vault`; this gives that its requests, its flash and Linux's disk.

#![no_std]
#![no_main]

use lull_counters::{Bus, Cfi, Counters};
use lull_sdk::vault::Refusal;
use lull_sdk::{Device, Driver, Error, Registers, Reply, Request, log};
use lull_vault::{Call, Vault};

/// The two ranges of the flash.
const COUNTERS: usize = 0;
const SHELF: usize = 1;

lull_sdk::driver!({
    let counters = sectors(COUNTERS).and_then(|flash| Counters::open(flash).map_err(failed));
    let vault = Vault::new(lull_sdk::boot_info(), lull_sdk::generation(), counters);
    Server(vault.with_shelf(sectors(SHELF)))
});

struct Server(Vault<'static, Cfi<FlashBus>>);

impl Driver for Server {
    fn request(&mut self, request: &Request, reply: &mut Reply) -> Result<(), Error> {
        let call = Call {
            caller: request.caller_id(),
            is_first: request.is_first(),
            time: lull_sdk::uptime().as_nanos() as u64,
            bytes: request.bytes(),
        };
        reply.write(&self.0.answer_with(call, &mut lull_sdk::ask_linux)?)
    }

    fn wipes_requests(&self) -> bool {
        true
    }
}

struct FlashBus(Registers);

impl Bus for FlashBus {
    fn read(&mut self, offset: usize) -> u32 {
        self.0.read(offset)
    }

    fn write(&mut self, offset: usize, value: u32) {
        self.0.write(offset, value);
    }
}

fn sectors(range: usize) -> Result<Cfi<FlashBus>, Refusal> {
    let flash = Device::named(lull_boards::COUNTER_FLASH).and_then(|flash| flash.registers(range));
    Cfi::new(FlashBus(flash.map_err(|_| Refusal::NoCounters)?)).map_err(failed)
}

fn failed(error: impl core::fmt::Display) -> Refusal {
    log::error!("{error}");
    Refusal::Flash
}
