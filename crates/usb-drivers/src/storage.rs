//! A SCSI disk behind the Bulk-Only Transport. Only its first unit is used, and only to read.

use crate::descriptors::Pipe;
use crate::{Class, Device, Error};
use alloc::vec::Vec;
use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The largest sector that is read.
pub const MAX_SECTOR: u16 = 16 << 10;

const REQUEST_SENSE: u8 = 0x03;
const READ_CAPACITY_10: u8 = 0x25;
const READ_10: u8 = 0x28;
const SENSE_LENGTH: u8 = 18;
const NOT_READY: u8 = 2;
const UNIT_ATTENTION: u8 = 6;
/// A disk reports its reset, and that it is starting, before it answers anything.
const ATTEMPTS: usize = 50;
const DATA_IN: u8 = 0x80;
const PASSED: u8 = 0;
const FAILED: u8 = 1;

#[derive(Immutable, IntoBytes)]
#[repr(C)]
struct CommandWrapper {
    signature: [u8; 4],
    tag: U32,
    length: U32,
    flags: u8,
    unit: u8,
    command_length: u8,
    command: [u8; 16],
}

#[derive(FromBytes)]
#[repr(C)]
struct StatusWrapper {
    signature: [u8; 4],
    tag: U32,
    /// How much of what was asked for is not real data. A device may pad its answer.
    residue: U32,
    status: u8,
}

/// A disk that is ready.
pub struct Disk {
    transport: Transport,
    last: u32,
    sector_size: u16,
}

impl Disk {
    /// Sets the device up, and asks for its size.
    pub async fn open(device: Device) -> Result<Self, Error> {
        let interface = device.configure(Class::Storage).await?;
        let pipes = interface.input(Pipe::BULK).zip(interface.output(Pipe::BULK));
        let (input, output) = pipes.ok_or(Error::WrongClass(Class::Storage))?;
        let mut transport = Transport { device, input, output, tag: 0 };
        let capacity = transport.ask(&[READ_CAPACITY_10, 0, 0, 0, 0, 0, 0, 0, 0, 0], 8).await?;
        match capacity[..] {
            [a, b, c, d, 0, 0, e, f] if (1..=MAX_SECTOR).contains(&u16::from_be_bytes([e, f])) => {
                let last = u32::from_be_bytes([a, b, c, d]);
                Ok(Self { transport, last, sector_size: u16::from_be_bytes([e, f]) })
            }
            _ => Err(Error::Malformed("sector size")),
        }
    }

    /// Reads one sector.
    pub async fn read(&mut self, sector: u32) -> Result<Vec<u8>, Error> {
        if sector > self.last {
            return Err(Error::NoSuchSector { sector, last: self.last });
        }
        let [a, b, c, d] = sector.to_be_bytes();
        self.transport.ask(&[READ_10, 0, a, b, c, d, 0, 0, 1, 0], self.sector_size).await
    }
}

struct Transport {
    device: Device,
    input: Pipe,
    output: Pipe,
    tag: u32,
}

impl Transport {
    /// Runs a command that answers with exactly `length` bytes.
    async fn ask(&mut self, command: &[u8], length: u16) -> Result<Vec<u8>, Error> {
        let mut attempts = 0;
        loop {
            if let Some(data) = self.exchange(command, length).await? {
                let is_whole = data.len() == usize::from(length);
                return is_whole.then_some(data).ok_or(Error::Malformed("answer to a command"));
            }
            attempts += 1;
            match self.sense().await? {
                (NOT_READY | UNIT_ATTENTION, _) if attempts < ATTEMPTS => {}
                (key, code) => return Err(Error::Sense(key, code)),
            }
        }
    }

    /// Why the last command failed: the sense key, and the additional code.
    async fn sense(&mut self) -> Result<(u8, u8), Error> {
        let command = [REQUEST_SENSE, 0, 0, 0, SENSE_LENGTH, 0];
        let sense = self.exchange(&command, SENSE_LENGTH.into()).await?.unwrap_or_default();
        let fields = sense.get(2).zip(sense.get(12));
        fields.map(|(key, code)| (key & 0xf, *code)).ok_or(Error::Malformed("sense"))
    }

    /// The command's data, or `None` if it failed.
    async fn exchange(&mut self, command: &[u8], length: u16) -> Result<Option<Vec<u8>>, Error> {
        self.tag = self.tag.wrapping_add(1);
        let mut wrapper = CommandWrapper {
            signature: *b"USBC",
            tag: self.tag.into(),
            length: u32::from(length).into(),
            flags: DATA_IN,
            unit: 0,
            command_length: command.len() as u8,
            command: [0; 16],
        };
        wrapper.command[..command.len()].copy_from_slice(command);
        self.device.write(self.output, wrapper.as_bytes()).await?;

        let mut data = self.read(length).await?.unwrap_or_default();
        let mut status = self.read(size_of::<StatusWrapper>() as u16).await?;
        if status.is_none() {
            status = self.read(size_of::<StatusWrapper>() as u16).await?;
        }
        let status = StatusWrapper::read_from_bytes(&status.ok_or(Error::Stalled)?).ok();
        let status = status.filter(|status| status.signature == *b"USBS" && status.tag == self.tag);
        let real = |wrapper: &StatusWrapper| u32::from(length).checked_sub(wrapper.residue.get());
        match status.map(|wrapper| (wrapper.status, real(&wrapper))) {
            Some((PASSED, Some(real))) => {
                data.truncate(real as usize);
                Ok(Some(data))
            }
            Some((FAILED, _)) => Ok(None),
            _ => Err(Error::Malformed("command status")),
        }
    }

    /// `None` if the device stalled, which is how it ends a stage early.
    async fn read(&self, room: u16) -> Result<Option<Vec<u8>>, Error> {
        match self.device.read(self.input, room).await {
            Err(Error::Stalled) => self.device.clear_halt(self.input).await.map(|()| None),
            outcome => outcome.map(Some),
        }
    }
}
