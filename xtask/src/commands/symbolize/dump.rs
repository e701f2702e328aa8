//! Finds the code addresses in a log, and the program that each belongs to.

use uuid::Uuid;

use super::line::Line;

const INSTRUCTION: u64 = 4;
const THUMB_INSTRUCTION: u64 = 2;
/// Far more than any TA has. It bounds the work that a made-up log can cause.
const MAX_FILES: usize = 64;

/// An address that a line of the log mentions.
#[derive(Debug, PartialEq)]
pub(super) struct Reference {
    /// Counted from 0.
    pub line: usize,
    /// Its name, on a line with several addresses.
    pub register: Option<&'static str>,
    pub place: Place,
}

/// Where an address lies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    /// In the TEE's own program, which is at `load_address` if the log has said so.
    Tee { address: u64, load_address: Option<u64> },
    /// In a TA or library, whose mappings span `size` bytes if the log has them.
    Ta { uuid: Uuid, offset: u64, size: Option<u64> },
    /// In none of the programs that its dump lists.
    Unknown,
}

/// Every code address in `log`, in the order of its lines.
pub(super) fn references(log: &str) -> Vec<Reference> {
    let mut reader = Reader::default();
    for (number, text) in log.lines().enumerate() {
        if let Some(line) = Line::parse(text) {
            reader.take(number, line);
        }
    }
    reader.found.sort_by_key(|reference| reference.line);
    reader.found
}

#[derive(Default)]
struct Reader {
    dump: Dump,
    /// Random, and so good only until the TEE is restarted.
    core_load_address: Option<u64>,
    found: Vec<Reference>,
}

/// What the report being read has said so far.
#[derive(Default)]
struct Dump {
    /// They come before the addresses that explain them.
    registers: Option<Registers>,
    is_32_bit: bool,
    x14: u64,
    is_cores: bool,
    /// Each file's number, and the end of one of its mappings.
    ends: Vec<(u32, u64)>,
    files: Vec<LoadedFile>,
    has_stack: bool,
    has_frame: bool,
}

#[derive(Clone, Copy)]
struct Registers {
    line: usize,
    /// The link register's name, and the call before the address in it.
    call: (&'static str, u64),
    pc: u64,
}

struct LoadedFile {
    uuid: Uuid,
    start: u64,
    size: Option<u64>,
}

impl Reader {
    fn take(&mut self, number: usize, line: Line) {
        match line {
            Line::Abort => self.dump = Dump::default(),
            Line::Mode { is_32_bit } => self.dump.is_32_bit = is_32_bit,
            Line::X14(value) => self.dump.x14 = value,
            Line::Registers { link, pc } => {
                let call = if self.dump.is_32_bit {
                    ("lr", call_before_32(self.dump.x14))
                } else {
                    ("x30", link.saturating_sub(INSTRUCTION))
                };
                let registers = Some(Registers { line: number, call, pc });
                self.dump = Dump { registers, ..Dump::default() };
            }
            Line::TaStatus => {
                self.dump = Dump { registers: self.dump.registers, ..Dump::default() };
            }
            Line::CoreLoadAddress(start) => {
                self.core_load_address = Some(start);
                self.dump =
                    Dump { registers: self.dump.registers, is_cores: true, ..Dump::default() };
            }
            Line::Region { file, end } => self.dump.add_region(file, end),
            Line::File { file, uuid, start } => self.dump.add_file(file, uuid, start),
            Line::CallStack => self.start_stack(),
            Line::Frame(address) if self.dump.has_stack => {
                let is_return =
                    std::mem::replace(&mut self.dump.has_frame, true) && self.dump.is_32_bit;
                self.add(number, None, if is_return { call_before_32(address) } else { address });
            }
            Line::Frame(_) => {}
            Line::CalledFrom(address) => {
                let address = address.saturating_sub(INSTRUCTION);
                let place = Place::Tee { address, load_address: None };
                self.found.push(Reference { line: number, register: None, place });
            }
            Line::Fault { pc } => {
                self.dump = Dump { is_cores: true, ..Dump::default() };
                self.add(number, None, pc);
                self.dump = Dump::default();
                self.core_load_address = None;
            }
        }
    }

    fn start_stack(&mut self) {
        if self.dump.has_stack {
            // The lines that should have come first are lost, and the last dump's would mislead.
            self.dump = Dump::default();
        }
        self.dump.has_stack = true;
        if let Some(Registers { line, call: (name, call), pc }) = self.dump.registers.take() {
            // A function that calls no other has no frame, so only this shows its caller.
            self.add(line, Some(name), call);
            self.add(line, Some("elr"), pc);
        }
    }

    fn add(&mut self, line: usize, register: Option<&'static str>, address: u64) {
        let place = if self.dump.is_cores {
            Place::Tee { address, load_address: self.core_load_address }
        } else {
            self.dump.place_in_ta(address).unwrap_or(Place::Unknown)
        };
        self.found.push(Reference { line, register, place });
    }
}

/// An address inside the call that returns to `address`, which is odd if it is in Thumb.
fn call_before_32(address: u64) -> u64 {
    (address & !1).saturating_sub(THUMB_INSTRUCTION)
}

impl Dump {
    fn add_region(&mut self, file: u32, end: u64) {
        // Regions are listed from low to high.
        self.ends.retain(|(other, _)| *other != file);
        if self.ends.len() < MAX_FILES {
            self.ends.push((file, end));
        }
    }

    fn add_file(&mut self, file: u32, uuid: Uuid, start: u64) {
        let end = self.ends.iter().find(|(other, _)| *other == file);
        let size = end.and_then(|(_, end)| end.checked_sub(start));
        if self.files.len() < MAX_FILES {
            self.files.push(LoadedFile { uuid, start, size });
        }
    }

    fn place_in_ta(&self, address: u64) -> Option<Place> {
        let below = self.files.iter().filter(|file| file.start <= address);
        let &LoadedFile { uuid, start, size } = below.max_by_key(|file| file.start)?;
        let offset = address - start;
        size.is_none_or(|size| offset < size).then_some(Place::Ta { uuid, offset, size })
    }
}
