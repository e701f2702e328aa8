//! Preloaded into a stock tee-supplicant, which `lull-teed` starts on `/dev/null` in place of its
//! device. Requests then come from `lull-teed`, through the socket that is standard input.

use std::cell::Cell;
use std::ffi::{c_int, c_ulong, c_void};
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, RawFd};
use std::sync::LazyLock;
use std::{env, slice};

use lull_supplicant::DEVICE_VARIABLE;
use lull_supplicant::message::{
    IOC_MAGIC, IOC_SHM_ALLOC, IOC_SUPPL_RECV, IOC_SUPPL_SEND, Message, Place, SUCCESS,
};
use rustix::io::retry_on_intr;
use rustix::net::{self, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::stdio::stdin;
use zerocopy::IntoBytes;

static DEVICE: LazyLock<RawFd> =
    LazyLock::new(|| env::var(DEVICE_VARIABLE).ok().and_then(|it| it.parse().ok()).unwrap_or(-1));

thread_local! {
    /// Whether the request that this thread is working on opens a file.
    static OPENS_FILE: Cell<bool> = const { Cell::new(false) };
    /// The buffer that it has made for that request.
    static BUFFER: Cell<Option<RawFd>> = const { Cell::new(None) };
}

/// Stands in for the C library's, whose variable arguments are passed alike on AArch64 Linux.
///
/// # Safety
///
/// `argument` must be what `request` expects.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ioctl(file: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    // SAFETY: the caller vouches for the argument.
    let real =
        |file: c_int| unsafe { libc::syscall(libc::SYS_ioctl, file, request, argument) } as c_int;
    let result = real(file);
    let is_for_a_tee = (request as u32 >> 8) & 0xff == IOC_MAGIC;
    // A plug-in may have a real device of its own.
    if result >= 0
        || !is_for_a_tee
        || io::Error::last_os_error().raw_os_error() != Some(libc::ENOTTY)
    {
        return result;
    }
    match request as u32 {
        number @ (IOC_SUPPL_RECV | IOC_SUPPL_SEND) => {
            // SAFETY: both take a `Place`, which names memory that this thread alone is using.
            let bytes = unsafe {
                let Place { address, length } = argument.cast::<Place>().read();
                slice::from_raw_parts_mut(address as *mut u8, length as usize)
            };
            let outcome = if number == IOC_SUPPL_RECV { receive(bytes) } else { send(bytes) };
            if outcome.is_none() {
                // SAFETY: it only ends the process, which is of no use without `lull-teed`.
                unsafe { libc::_exit(1) };
            }
            0
        }
        IOC_SHM_ALLOC => {
            let buffer = real(*DEVICE);
            BUFFER.set((buffer >= 0).then_some(buffer));
            buffer
        }
        _ => real(*DEVICE),
    }
}

fn receive(room: &mut [u8]) -> Option<()> {
    let mut request = Message::room();
    let (length, _) =
        retry_on_intr(|| net::recv(stdin(), request.as_mut_bytes(), RecvFlags::empty())).ok()?;
    (length == size_of::<Message>()).then_some(())?;
    OPENS_FILE.set(request.opens_file());
    BUFFER.set(None);
    room.get_mut(..length)?.copy_from_slice(request.as_bytes());
    Some(())
}

fn send(bytes: &[u8]) -> Option<()> {
    let mut reply = Message::room();
    let length = bytes.len().min(size_of::<Message>());
    reply.as_mut_bytes()[..length].copy_from_slice(&bytes[..length]);

    let file = OPENS_FILE.get().then_some(reply.params[2].a as RawFd);
    let made = file.or(BUFFER.get()).filter(|_| reply.word == SUCCESS);
    // SAFETY: the supplicant has just opened it, and closes it only at a later request.
    let made = made.map(|number| unsafe { BorrowedFd::borrow_raw(number) });
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut extra = SendAncillaryBuffer::new(&mut space);
    if made.is_some() {
        extra.push(SendAncillaryMessage::ScmRights(made.as_slice()));
    }
    let parts = [IoSlice::new(reply.as_bytes())];
    retry_on_intr(|| net::sendmsg(stdin(), &parts, &mut extra, SendFlags::NOSIGNAL)).ok().map(drop)
}
