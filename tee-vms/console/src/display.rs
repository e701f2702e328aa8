//! QEMU's `bochs-display`: a frame buffer and a few registers, with no DMA.

use core::iter::repeat_n;
use lull_console::canvas::{Area, Colour};
use lull_console::screen::SCREEN;
use lull_sdk::{Device, Error, Registers};

const PCI_ID: [u16; 2] = [0x1234, 0x1111];
const MEMORY_BAR: usize = 0;
const CONTROL_BAR: usize = 2;

const WIDTH: usize = 0x502;
const HEIGHT: usize = 0x504;
const DEPTH: usize = 0x506;
const ENABLE: usize = 0x508;
const BANK: usize = 0x50a;
const ROW_LENGTH: usize = 0x50c;
const ROW_COUNT: usize = 0x50e;
const FIRST_COLUMN: usize = 0x510;
const FIRST_ROW: usize = 0x512;
const BYTE_ORDER: usize = 0x604;

const ENABLED_AND_LINEAR: u16 = 0x41;
const LITTLE_ENDIAN: u32 = 0x1e1e_1e1e;

pub struct Display {
    memory: Registers,
    control: Registers,
}

impl Display {
    pub fn find() -> Result<Self, Error> {
        let device = Device::all().find(|device| device.pci_id() == Some(PCI_ID));
        let device =
            device.ok_or(Error::new("none of the console's devices is a bochs-display"))?;
        Ok(Self { memory: device.registers(MEMORY_BAR)?, control: device.registers(CONTROL_BAR)? })
    }

    /// Sets every register, since Linux may have left any to hide or shift a part of the picture.
    pub fn set_mode(&self) {
        let (width, height) = (SCREEN.width as u16, SCREEN.height as u16);
        self.control.write(BYTE_ORDER, LITTLE_ENDIAN);
        for (register, value) in [
            (ENABLE, 0),
            (DEPTH, Colour::BITS as u16),
            (WIDTH, width),
            (HEIGHT, height),
            (BANK, 0),
            (ROW_LENGTH, width),
            (ROW_COUNT, height),
            (FIRST_COLUMN, 0),
            (FIRST_ROW, 0),
            (ENABLE, ENABLED_AND_LINEAR),
        ] {
            self.control.write(register, value);
        }
    }

    pub fn fill(&self, area: Area, colour: Colour) {
        for top in area.top..area.top + area.height {
            let start = offset(area.left, top);
            if (area.left | area.width).is_multiple_of(2) {
                let pair = u64::from(colour) << Colour::BITS | u64::from(colour);
                self.memory.write_run(start, repeat_n(pair, area.width / 2));
            } else {
                self.memory.write_run(start, repeat_n(colour, area.width));
            }
        }
    }

    pub fn last_pixel(&self) -> Colour {
        self.memory.read(offset(SCREEN.width - 1, SCREEN.height - 1))
    }

    pub fn put(&self, left: usize, top: usize, pixels: &[Colour]) {
        self.memory.write_run(offset(left, top), pixels.iter().copied());
    }
}

fn offset(left: usize, top: usize) -> usize {
    (top * SCREEN.width + left) * size_of::<Colour>()
}
