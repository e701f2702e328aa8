//! The structures of Linux's `uapi/linux/tee.h`, and the numbers of OP-TEE's `optee_rpc_cmd.h`.

#![allow(missing_docs, reason = "the constants have upstream's names")]

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

pub const IOC_MAGIC: u32 = 0xa4;
pub const IOC_SHM_ALLOC: u32 = 0xc010_a401;
pub const IOC_SUPPL_RECV: u32 = 0x8010_a406;
pub const IOC_SUPPL_SEND: u32 = 0x8010_a407;

pub const CMD_FS: u32 = 2;
pub const CMD_SHM_ALLOC: u32 = 6;
pub const CMD_SHM_FREE: u32 = 7;

pub const FS_OPEN: u64 = 0;
pub const FS_CREATE: u64 = 1;
pub const FS_CLOSE: u64 = 2;
pub const FS_WRITE: u64 = 4;
pub const FS_TRUNCATE: u64 = 5;

pub const VALUE_INPUT: u64 = 1;
pub const VALUE_INOUT: u64 = 3;
pub const MEMREF_INPUT: u64 = 5;
pub const MEMREF_INOUT: u64 = 7;
pub const META: u64 = 0x100;

pub const SUCCESS: u32 = 0;
pub const ERROR_COMMUNICATION: u32 = 0xffff_000e;

/// `struct tee_ioctl_buf_data`, by which an ioctl names a [`Message`].
#[repr(C)]
pub struct Place {
    pub address: u64,
    pub length: u64,
}

/// `struct tee_ioctl_param`. In a reference to a buffer, `c` is that buffer's number.
#[derive(Clone, Copy, Debug, Default, Eq, FromBytes, Immutable, IntoBytes, PartialEq)]
#[repr(C)]
pub struct Param {
    pub attr: u64,
    pub a: u64,
    pub b: u64,
    pub c: u64,
}

/// A request or its reply, with as much room as the supplicant has.
#[derive(Clone, Copy, Debug, Eq, FromBytes, Immutable, IntoBytes, PartialEq)]
#[repr(C)]
pub struct Message {
    /// A request's command, or a reply's result.
    pub word: u32,
    /// How many parameters there are, `meta` included.
    pub count: u32,
    /// Its `a` tells which request a reply is for.
    pub meta: Param,
    pub params: [Param; 4],
}

impl Message {
    /// What the driver fills with the next request.
    pub fn room() -> Self {
        Self { count: 5, meta: Param { attr: META, ..Param::default() }, ..Self::new_zeroed() }
    }

    /// A request as the driver would make it, with no number yet.
    pub fn new(command: u32, given: &[Param]) -> Self {
        let meta = Param { attr: META | VALUE_INOUT, ..Param::default() };
        let mut params = [Param::default(); 4];
        params[..given.len()].copy_from_slice(given);
        Self { word: command, count: given.len() as u32 + 1, meta, params }
    }

    /// What this request does to a file, if it is about one.
    pub fn file_operation(&self) -> Option<u64> {
        (self.word == CMD_FS).then_some(self.params[0].a)
    }

    /// Whether success gives this request a file's descriptor, in its third parameter.
    pub fn opens_file(&self) -> bool {
        matches!(self.file_operation(), Some(FS_OPEN | FS_CREATE))
    }

    /// The descriptor that this request is about.
    pub fn file(&self) -> Option<u64> {
        matches!(self.file_operation(), Some(FS_CLOSE..=FS_TRUNCATE)).then_some(self.params[0].b)
    }

    /// The buffer that this request frees.
    pub fn freed_buffer(&self) -> Option<u64> {
        (self.word == CMD_SHM_FREE).then_some(self.params[0].b)
    }

    /// The buffers that this request reads or writes.
    pub fn buffers(&self) -> impl Iterator<Item = u64> + use<> {
        let params = self.params.into_iter().take((self.count as usize).saturating_sub(1));
        params
            .filter(|param| (MEMREF_INPUT..=MEMREF_INOUT).contains(&param.attr))
            .map(|param| param.c)
    }
}
