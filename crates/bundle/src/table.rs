//! Splits the table into its records, without looking at anything that they point to.

use crate::format::{BEFORE_RELEASE_KEYS, Envelope, HAS_DEVICES, Header, LinuxEntry, MAGIC};
use crate::format::{MANUAL_CONFIRMATION, Release, SMALL_PAGES, TeeFields, VERSION};
use crate::image_header::ImageHeader;
use crate::trial::Terms;
use crate::{Devices, Digest, Error};
use alloc::vec::Vec;
use core::mem::offset_of;
use lull_abi::{Kind, MAX_TEES, Name};
use zerocopy::FromBytes;

const DAMAGED: Error = Error::Damaged("table");

pub struct Table<'a> {
    pub header: Header,
    pub envelope: Envelope,
    pub serial: u16,
    pub board: Option<&'a str>,
    pub trial: Terms,
    pub tees: Vec<Row<'a>>,
    pub devices: Devices,
    pub digests: &'a [Digest],
}

/// All that the table says of one TEE.
pub struct Row<'a> {
    pub name: &'a str,
    pub entry: TeeFields,
    pub linux: Option<LinuxEntry>,
}

impl<'a> Table<'a> {
    pub fn read(bundle: &'a [u8]) -> Result<Self, Error> {
        let image = ImageHeader::read(bundle).ok_or(Error::NotABundle)?;
        let table = bundle.get(image.table_offset as usize..).ok_or(DAMAGED)?;
        let mut rest = table;
        let header: Header = take(&mut rest)?;
        if header.magic != MAGIC {
            return Err(Error::NotABundle);
        }
        if !matches!(header.version, BEFORE_RELEASE_KEYS | VERSION) {
            return Err(Error::Version(header.version));
        }
        let envelope: Envelope = take(&mut rest)?;
        // No record is read from beyond what is signed.
        let signed = table.get(table.len() - rest.len()..envelope.table_size as usize);
        let signed = signed.ok_or(DAMAGED)?;
        let size = signed.len().checked_sub(envelope.digests_size()).ok_or(DAMAGED)?;
        let (mut rest, digests) = (&signed[..size], signed[size..].as_chunks().0);
        if header.flags & !(SMALL_PAGES | HAS_DEVICES | MANUAL_CONFIRMATION) != 0 {
            return Err(Error::Damaged("flags"));
        }
        if header.tee_count as usize > MAX_TEES {
            return Err(Error::TooManyTees);
        }

        let (mut serial, mut board, mut trial) = (0, None, Terms::default());
        if header.version != BEFORE_RELEASE_KEYS {
            board = Name::ref_from_prefix(rest).ok().and_then(|(name, _)| name.get());
            let release: Release = take(&mut rest)?;
            let is_manual = header.flags & MANUAL_CONFIRMATION != 0;
            (serial, trial) = (release.serial, Terms { seconds: release.trial_seconds, is_manual });
        }
        if serial != 0 && envelope.security_version > crate::Rank::MAX_CERTIFIED_VERSION {
            return Err(Error::VersionTooHigh);
        }

        let size = usize::from(header.tee_count) * size_of::<TeeFields>();
        let (entries, mut rest) = rest.split_at_checked(size).ok_or(DAMAGED)?;
        let rows = entries.chunks(size_of::<TeeFields>()).map(|entry| Row::read(entry, &mut rest));
        let tees = rows.collect::<Result<_, _>>()?;
        let devices = match header.flags & HAS_DEVICES {
            0 => Devices::default(),
            _ => Devices::parse(rest).ok_or(Error::Damaged("devices"))?,
        };
        Ok(Self { header, envelope, serial, board, trial, tees, devices, digests })
    }
}

impl<'a> Row<'a> {
    /// `rest` is the part of the table that has yet to be read.
    fn read(mut bytes: &'a [u8], rest: &mut &[u8]) -> Result<Self, Error> {
        let name = Name::ref_from_prefix(&bytes[offset_of!(TeeFields, name)..]);
        let name = name.ok().and_then(|(name, _)| name.get()).ok_or(DAMAGED)?;
        let entry: TeeFields = take(&mut bytes)?;
        let linux = (entry.kind == Kind::Linux as u16).then(|| take(rest)).transpose()?;
        Ok(Self { name, entry, linux })
    }
}

fn take<T: FromBytes>(rest: &mut &[u8]) -> Result<T, Error> {
    let record;
    (record, *rest) = T::read_from_prefix(rest).map_err(|_| DAMAGED)?;
    Ok(record)
}
