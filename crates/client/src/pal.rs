//! Code that a program has registered at run time.

use std::borrow::Cow;
use std::path::PathBuf;

use lull_abi::{layout::MAX_MEMORY, pal::RESERVE};
use lull_program::Program;

use crate::device::Device;
use crate::system::read_log;
use crate::{Error, Log, Result, Tee};

/// A running PAL. Dropping it, or the end of the process, scrubs it and frees its slot.
#[derive(Debug)]
pub struct Pal(Tee);

/// Who has registered a PAL.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct PalOwner {
    /// The user's number.
    pub user: u32,
    /// The process's, which may since have passed the PAL on. 0 if the reader cannot see it.
    pub process: u32,
}

impl Pal {
    pub(crate) fn register(path: PathBuf, device: Device, program: &[u8]) -> Result<Self> {
        let (image, size) = flatten(program).map_err(|problem| Error::BadPal { problem })?;
        let (result, pool) = device.register(&image);
        let pal = Self(Tee::new("PAL", path.clone(), device));
        let Err(error) = result else { return Ok(pal) };
        Err(match error.raw_os_error() {
            Some(libc::ENODEV) => Error::NoPool,
            Some(libc::ENOSPC) => Error::PoolFull { slots: pool.slots },
            Some(libc::EFBIG) => Error::PalTooLarge { size, limit: pool.limit },
            Some(libc::ESHUTDOWN) if size >= pool.limit + RESERVE => {
                Error::PalTooLarge { size, limit: pool.limit }
            }
            Some(libc::ESHUTDOWN) => faulted(&pal.0.device),
            Some(libc::ECONNRESET) => Error::PalEvicted,
            Some(libc::ENOLINK) => Error::VaultUnavailable,
            _ => Error::from_io(&path, error),
        })
    }

    /// As [`Tee::call`].
    pub fn call(&mut self, request: &[u8]) -> Result<&[u8]> {
        match self.0.call(request).map(drop) {
            Ok(()) => Ok(&self.0.reply),
            Err(Error::Faulted { .. }) => Err(faulted(&self.0.device)),
            Err(Error::Restarted { .. }) => Err(Error::PalEvicted),
            Err(error) => Err(error),
        }
    }

    /// What it has logged. [`Log::dropped`] counts what earlier PALs logged in its slot, too.
    pub fn log(&self) -> Result<Log> {
        read_log(&self.0.device).map_err(|error| Error::from_io(&self.0.path, error))
    }
}

fn faulted(device: &Device) -> Error {
    Error::PalFaulted { log: read_log(device).map(|log| log.text).unwrap_or_default() }
}

/// The flat image, and the memory that it takes as far as that is known.
fn flatten(file: &[u8]) -> std::result::Result<(Cow<'_, [u8]>, u64), String> {
    if file.is_empty() {
        return Err("is empty".into());
    } else if !lull_program::is_elf(file) {
        return Ok((file.into(), file.len() as u64));
    }
    let program = Program::parse(file)?;
    program.check_is_tee()?;
    if program.size > MAX_MEMORY {
        return Err("needs more memory than any slot can have".into());
    }
    Ok((program.flatten()?.into(), program.size))
}
