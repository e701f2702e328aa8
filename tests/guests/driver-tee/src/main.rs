//! A TEE that drives and watches devices on request, with the SDK's safe interface alone.
//! A request is a command and its arguments, numbers in hex.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use lull_sdk::{Device, DmaBuffer, Driver, Error, Reply, Request, WatchedWrite};
use probe::number;

const EDU_PENDING: usize = 0x24;
const EDU_ACKNOWLEDGE: usize = 0x64;
const RTC_PENDING: usize = 0x18;
const RTC_ACKNOWLEDGE: usize = 0x1c;

/// Watched writes of these values make it fault and hang. It allows the other even ones.
const FATAL: u64 = 0xfa;
const ENDLESS: u64 = 0xee;

lull_sdk::driver!(Tee {
    buffer: DmaBuffer::new(8).ok(),
    real: 0,
    false_alarms: 0,
    last_write: None
});

struct Tee {
    buffer: Option<DmaBuffer>,
    real: u64,
    false_alarms: u64,
    last_write: Option<WatchedWrite>,
}

impl Driver for Tee {
    fn request(&mut self, request: &Request, reply: &mut Reply) -> Result<(), Error> {
        let text = str::from_utf8(request.bytes()).map_err(|_| Error::new("not text"))?;
        let mut words = text.split(' ');
        let buffer = self.buffer.as_mut().ok_or(Error::new("no DMA memory"));
        match words.next().unwrap_or_default() {
            command @ ("read" | "write") => {
                let registers = Device::named(words.next().unwrap_or_default())?.registers(0)?;
                let offset = number(&mut words) as usize;
                if command == "write" {
                    registers.write(offset, number(&mut words) as u32);
                    return Ok(());
                }
                write!(reply, "{:#x}", registers.read::<u32>(offset))
            }
            "borrow" => lull_sdk::loan::borrow(),
            "give-back" => lull_sdk::loan::give_back(),
            "start-dma" => lull_sdk::start_dma(),
            "buffer" => write!(reply, "{:x}", buffer?.address()),
            "put" => {
                buffer?.write(0, &number(&mut words).to_le_bytes());
                Ok(())
            }
            "get" => {
                let mut bytes = [0; 8];
                buffer?.read(0, &mut bytes);
                write!(reply, "{:#x}", u64::from_le_bytes(bytes))
            }
            "interrupts" => write!(reply, "{} real, {} false", self.real, self.false_alarms),
            "last-write" => {
                let WatchedWrite { device, offset, size, value } =
                    self.last_write.ok_or(Error::new("none"))?;
                write!(reply, "{} {offset:#x} {size} {value:#x}", device.name())
            }
            _ => panic!("as asked"),
        }
    }

    fn interrupt(&mut self, device: Device) {
        let (pending, acknowledge) = match device.pci_id() {
            Some(_) => (EDU_PENDING, EDU_ACKNOWLEDGE),
            None => (RTC_PENDING, RTC_ACKNOWLEDGE),
        };
        let registers = device.registers(0).expect("both kinds have registers");
        match registers.read::<u32>(pending) {
            0 => self.false_alarms += 1,
            causes => {
                registers.write(acknowledge, causes);
                self.real += 1;
            }
        }
    }

    fn allow(&mut self, write: &WatchedWrite) -> bool {
        self.last_write = Some(*write);
        match write.value {
            FATAL => panic!("as asked"),
            ENDLESS => loop {
                core::hint::spin_loop();
            },
            value => value.is_multiple_of(2),
        }
    }
}
