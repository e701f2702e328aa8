//! Keeps received frames from the sandbox's own IP stack, which would parse each only to drop it.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use crate::interface;

// The numbers of include/uapi/linux/bpf.h.
const LOAD: i32 = 5;
const ATTACH: i32 = 8;
const CLASSIFIER: u32 = 3;
const AT_INGRESS: u32 = 46;
const PROTOCOL_OFFSET: i16 = 16;
const PASS: i32 = 0;
const DROP: i32 = 2;

const LOAD_R2_FROM_R1: [u8; 2] = [0x61, 0x12];
const SET_R0: [u8; 2] = [0xb7, 0x00];
const SKIP_IF_R2_IS: [u8; 2] = [0x15, 0x02];
const EXIT: [u8; 2] = [0x95, 0x00];

/// An operation with its registers, an offset and a constant.
#[repr(C)]
struct Instruction([u8; 2], i16, i32);

#[repr(C)]
struct Load {
    kind: u32,
    count: u32,
    instructions: *const Instruction,
    licence: *const libc::c_char,
}

/// Drops all that `interface` receives but EAPOL, once packet sockets have had their copy.
pub fn drop_data(interface: &str) -> io::Result<()> {
    let eapol = (libc::ETH_P_PAE as u16).to_be().into();
    let program = [
        Instruction(LOAD_R2_FROM_R1, PROTOCOL_OFFSET, 0),
        Instruction(SET_R0, 0, PASS),
        Instruction(SKIP_IF_R2_IS, 1, eapol),
        Instruction(SET_R0, 0, DROP),
        Instruction(EXIT, 0, 0),
    ];
    let (count, instructions) = (program.len() as u32, program.as_ptr());
    let load = Load { kind: CLASSIFIER, count, instructions, licence: c"Dual MIT/GPL".as_ptr() };
    // SAFETY: `load` starts this command's structure, and points at `count` instructions and a
    // string. The result is a new descriptor.
    let program = unsafe { OwnedFd::from_raw_fd(bpf(LOAD, &load)?) };
    let attach = [interface::index(interface)? as u32, program.as_raw_fd() as u32, AT_INGRESS];
    // SAFETY: these three numbers start this command's structure.
    unsafe { bpf(ATTACH, &attach) }.map(drop)
}

/// # Safety
///
/// `arguments` must be the start of the structure that `command` reads, with valid pointers.
unsafe fn bpf<T>(command: i32, arguments: &T) -> io::Result<i32> {
    let (arguments, size) = (std::ptr::from_ref(arguments), size_of::<T>());
    // SAFETY: the kernel reads `size` bytes and takes the rest as zero. The caller vouches for them.
    let result = unsafe { libc::syscall(libc::SYS_bpf, command, arguments, size) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result as i32) }
}
