//! The module's ioctls that this crate uses. `guest-linux/module/uapi/lull.h` describes each field.

#![allow(missing_docs)]

use libc::{_IO, _IOR, _IOWR, Ioctl};

/// The size of each VM's log, and the most that one ioctl returns.
pub const LOG_SIZE: usize = 16 << 10;

const MAGIC: u32 = 0xb9;
pub const IOC_CALL: Ioctl = _IOWR::<Call>(MAGIC, 0x40);
pub const IOC_READ_LOG: Ioctl = _IOWR::<Log>(MAGIC, 0x43);
pub const IOC_COUNT_EXITS: Ioctl = _IOR::<Exits>(MAGIC, 0x44);
pub const IOC_RESTART: Ioctl = _IO(MAGIC, 0x45);
pub const IOC_RUN: Ioctl = _IO(MAGIC, 0x46);
pub const IOC_START_DMA: Ioctl = _IO(MAGIC, 0x47);
pub const IOC_REGISTER: Ioctl = _IOWR::<Pal>(MAGIC, 0x48);
pub const IOC_RECLAIM: Ioctl = _IO(MAGIC, 0x49);
pub const IOC_ATTEND: Ioctl = _IO(MAGIC, 0x4a);
pub const IOC_VIEW: Ioctl = _IO(MAGIC, 0x4b);

pub const BUFFER_ABANDONED: i32 = 0;
pub const BUFFER_UNCLAIMED: i32 = 1;

/// `struct lull_pal`.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Pal {
    pub image: u64,
    pub length: u64,
    pub limit: u64,
    pub slots: u64,
    pub reserved: [u64; 4],
}

/// `struct lull_call`.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Call {
    pub request: u64,
    pub request_length: u64,
    pub reply: u64,
    pub reply_capacity: u64,
    pub reply_length: u64,
    pub generation: u64,
    pub error: u32,
    pub flags: u32,
    pub wait_ms: u64,
    pub reserved: [u64; 2],
}

/// `struct lull_log`.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Log {
    pub buffer: u64,
    pub position: u64,
    pub capacity: u32,
    pub length: u32,
    pub reserved: [u64; 3],
}

/// `struct lull_exits`.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Exits {
    pub count: [u64; 16],
}
