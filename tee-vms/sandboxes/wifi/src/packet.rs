//! Sockets that carry whole Ethernet frames.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with, sockopt};

use crate::interface;

/// Room for a few hundred frames, so that a burst outlasts a reader that is not running.
const BUFFER_SIZE: usize = 1 << 20;

/// Opens a non-blocking socket for the frames of one `ether_type` that `interface` receives.
pub fn open(interface: &str, ether_type: u16) -> io::Result<OwnedFd> {
    let socket = unbound()?;
    bind(&socket, interface, ether_type).map(|()| socket)
}

/// The same for all frames but EAPOL's, which carry the keys' exchange and are the supplicant's.
/// Each has a `virtio_net_hdr` before it.
pub fn open_for_data(interface: &str) -> io::Result<OwnedFd> {
    const ETHER_TYPE_OFFSET: u32 = 12;
    let step = |code: u32, jt, k| libc::sock_filter { code: code as u16, jt, jf: 0, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_H | libc::BPF_ABS, 0, ETHER_TYPE_OFFSET),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, libc::ETH_P_PAE as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, u32::MAX),
        step(libc::BPF_RET | libc::BPF_K, 0, 0),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let socket = unbound()?;
    // SAFETY: each value has its option's type, and the filter points at as many steps as it says.
    unsafe {
        set_option(&socket, libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, &filter)?;
        set_option(&socket, libc::SOL_PACKET, libc::PACKET_IGNORE_OUTGOING, &1_i32)?;
        set_option(&socket, libc::SOL_PACKET, libc::PACKET_VNET_HDR, &1_i32)?;
    }
    bind(&socket, interface, libc::ETH_P_ALL as u16).map(|()| socket)
}

fn unbound() -> io::Result<OwnedFd> {
    let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
    // With no protocol it receives nothing until it is bound to the right interface.
    let socket = socket_with(AddressFamily::PACKET, SocketType::RAW, flags, None)?;
    sockopt::set_socket_recv_buffer_size_force(&socket, BUFFER_SIZE)?;
    sockopt::set_socket_send_buffer_size_force(&socket, BUFFER_SIZE)?;
    Ok(socket)
}

/// # Safety
///
/// `value` must be what the option takes, and any pointer in it valid.
unsafe fn set_option<T>(socket: &OwnedFd, level: i32, option: i32, value: &T) -> io::Result<()> {
    let (value, length) = (std::ptr::from_ref(value).cast(), size_of::<T>() as libc::socklen_t);
    // SAFETY: `length` is the value's size, and the caller vouches for the rest.
    outcome(unsafe { libc::setsockopt(socket.as_raw_fd(), level, option, value, length) })
}

fn bind(socket: &OwnedFd, interface: &str, ether_type: u16) -> io::Result<()> {
    let address = libc::sockaddr_ll {
        sll_family: libc::AF_PACKET as u16,
        sll_protocol: ether_type.to_be(),
        sll_ifindex: interface::index(interface)?,
        sll_hatype: 0,
        sll_pkttype: 0,
        sll_halen: 0,
        sll_addr: [0; 8],
    };
    let length = size_of_val(&address) as libc::socklen_t;
    // SAFETY: `address` is this family's structure, and `length` is its size.
    outcome(unsafe { libc::bind(socket.as_raw_fd(), (&raw const address).cast(), length) })
}

fn outcome(status: i32) -> io::Result<()> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
