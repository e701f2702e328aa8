//! The vault's way to Linux's disk, in the middle of a request. Linux answers no other TEE.

use crate::machine::{hvc, window_from};
use crate::window::Mailbox;
use crate::{boot_info, generation};
use alloc::vec::Vec;
use core::sync::atomic::{AtomicU32, Ordering};
use lull_abi::{Errand, Function, Status, VmId};

static ASKED: AtomicU32 = AtomicU32::new(0);

/// Returns Linux's answer to `question`, which is empty if there is none.
pub fn ask_linux(question: &[u8]) -> Vec<u8> {
    if !boot_info().callers.contains(VmId::LINUX) || question.len() > Errand::MAX_LENGTH {
        return Vec::new();
    }
    let ticket = generation() << 32 | u64::from(ASKED.fetch_add(1, Ordering::Relaxed));
    let header = window_from(VmId::LINUX) as *mut Errand;
    // SAFETY: Linux is a caller, so its window is mapped, and the longest errand lies inside it.
    // No reference points there, and any bits will do.
    let (answer, body) = unsafe {
        let body = Mailbox::pair(header.add(1) as u64).0;
        let _ = body.write(0, question);
        header.write_volatile(Errand { ticket, length: question.len() as u32, is_answered: 0 });
        // If its caller has gone, Linux resumes this TEE without knowing what it wants.
        while header.read_volatile().is_answered == 0 {
            if hvc([Function::AskLinux as u64, 0, 0, 0])[0] != Status::Done as u64 {
                return Vec::new();
            }
        }
        (header.read_volatile(), body)
    };
    body.read(answer.length.min(Errand::MAX_LENGTH as u32).into()).unwrap_or_default()
}
