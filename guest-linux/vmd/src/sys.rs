//! Safe wrappers for the ioctls of TAP and uinput. All of the daemon's `unsafe` is here.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use libc::{_IO, _IOW, Ioctl, c_char, c_int, c_short};

const UINPUT: u32 = b'U' as u32;

/// A set of things that a uinput device can report.
#[derive(Clone, Copy)]
pub enum Ability {
    Kind = 100,
    Key = 101,
    Axis = 102,
}

/// Makes `tun`, an open `/dev/net/tun`, the TAP interface of this name, which outlasts it.
pub fn attach_tap(tun: impl AsFd, name: &str) -> io::Result<()> {
    let flags = libc::IFF_TAP | libc::IFF_NO_PI | libc::IFF_NAPI | libc::IFF_VNET_HDR;
    let mut request = interface_request(name, flags);
    // SAFETY: this ioctl reads and writes one `ifreq`.
    unsafe { ioctl(&tun, libc::TUNSETIFF, (&raw mut request).expose_provenance()) }?;
    // SAFETY: this ioctl takes a number by value.
    unsafe { ioctl(&tun, libc::TUNSETPERSIST, 1) }
}

pub fn set_carrier(tap: impl AsFd, is_on: bool) -> io::Result<()> {
    let flag = c_int::from(is_on);
    // SAFETY: this ioctl reads one `int`.
    unsafe { ioctl(tap, libc::TUNSETCARRIER, (&raw const flag).expose_provenance()) }
}

pub fn address(tap: impl AsFd) -> io::Result<[u8; 6]> {
    let mut request = interface_request("", 0);
    // SAFETY: this ioctl reads and writes one `ifreq`, and fills in that field.
    let bytes = unsafe {
        ioctl(tap, libc::SIOCGIFHWADDR as Ioctl, (&raw mut request).expose_provenance())?;
        request.ifr_ifru.ifru_hwaddr.sa_data
    };
    Ok(std::array::from_fn(|index| bytes[index].to_ne_bytes()[0]))
}

/// Sets the address that it has. udev replaces one that the kernel has made up, and no other.
pub fn keep_address(tap: impl AsFd) -> io::Result<()> {
    let mut request = interface_request("", 0);
    let request = (&raw mut request).expose_provenance();
    // SAFETY: each of these ioctls takes one `ifreq`.
    unsafe {
        ioctl(&tap, libc::SIOCGIFHWADDR as Ioctl, request)?;
        ioctl(&tap, libc::SIOCSIFHWADDR as Ioctl, request)
    }
}

/// Says whether the kernel may leave checksums and the cutting of TCP segments to the reader.
pub fn set_offload(tap: impl AsFd, is_on: bool) -> io::Result<()> {
    let work = if is_on { libc::TUN_F_CSUM | libc::TUN_F_TSO4 | libc::TUN_F_TSO6 } else { 0 };
    // SAFETY: this ioctl takes a number by value.
    unsafe { ioctl(tap, libc::TUNSETOFFLOAD, work as usize) }
}

/// Brings up a new Ethernet interface. Any socket will do.
pub fn bring_up(socket: impl AsFd, name: &str) -> io::Result<()> {
    let request = interface_request(name, libc::IFF_UP | libc::IFF_BROADCAST | libc::IFF_MULTICAST);
    // SAFETY: this ioctl reads one `ifreq`.
    unsafe { ioctl(socket, libc::SIOCSIFFLAGS as Ioctl, (&raw const request).expose_provenance()) }
}

pub fn add_ability(uinput: impl AsFd, ability: Ability, code: u16) -> io::Result<()> {
    // SAFETY: these ioctls take a number by value.
    unsafe { ioctl(uinput, _IOW::<c_int>(UINPUT, ability as u32), code.into()) }
}

/// Makes `uinput`, an open `/dev/uinput`, an input device with the abilities added so far.
pub fn create_input(uinput: impl AsFd, name: &str) -> io::Result<()> {
    const BUS_VIRTUAL: u16 = 6;
    let id = libc::input_id { bustype: BUS_VIRTUAL, vendor: 0, product: 0, version: 1 };
    let setup = libc::uinput_setup { id, name: c_text(name), ff_effects_max: 0 };
    let describe = _IOW::<libc::uinput_setup>(UINPUT, 3);
    // SAFETY: this ioctl reads one `uinput_setup`.
    unsafe { ioctl(&uinput, describe, (&raw const setup).expose_provenance()) }?;
    // SAFETY: this ioctl ignores its argument.
    unsafe { ioctl(&uinput, _IO(UINPUT, 1), 0) }
}

fn interface_request(name: &str, flags: c_int) -> libc::ifreq {
    // SAFETY: it holds only numbers and a raw pointer.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name = c_text(name);
    request.ifr_ifru.ifru_flags = flags as c_short;
    request
}

/// As much of `text` as fits before a NUL.
fn c_text<const SIZE: usize>(text: &str) -> [c_char; SIZE] {
    let mut field = [0; SIZE];
    field[..SIZE - 1].iter_mut().zip(text.bytes()).for_each(|(to, from)| *to = from as c_char);
    field
}

/// # Safety
///
/// If `number` takes an address, `argument` must be that of the structure which it expects.
unsafe fn ioctl(file: impl AsFd, number: Ioctl, argument: usize) -> io::Result<()> {
    // SAFETY: the file is open, and the caller vouches for the argument.
    let result = unsafe { libc::ioctl(file.as_fd().as_raw_fd(), number, argument) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
