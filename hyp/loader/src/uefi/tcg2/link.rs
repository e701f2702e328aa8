//! Calls the TPM's TEE as Linux would.

use lull_abi::{Function, MAX_MESSAGE, Region, Status, VmId, layout};
use lull_arch::smccc::hvc;
use lull_tpm_protocol::Request;

pub struct Link {
    pub id: VmId,
    /// The firmware's tables map it, as they do all RAM.
    pub window: Region,
}

impl Link {
    /// Returns the reply, unless the TEE refuses or has stopped.
    pub fn call(&mut self, request: Request) -> Option<&[u8]> {
        let tpm = self.id.number();
        // This ends its start-up.
        run(Function::Resume, tpm, 0);
        let mut length = 0;
        for byte in request.encode() {
            // SAFETY: the window is Linux's, and no request is longer than a command.
            unsafe { ((self.window.start + length) as *mut u8).write(byte) };
            length += 1;
        }
        let mut result = run(Function::Call, tpm, length);
        while result[0] == Status::NeedsService as u64 {
            let vault = result[1];
            run(Function::Resume, vault, 0);
            // On a machine without flash it wants a disk, which only Linux has.
            if run(Function::Forward, vault, tpm)[0] == Status::NeedsLinux as u64 {
                run(Function::Restart, vault, 0);
            }
            result = run(Function::Resume, tpm, 0);
        }
        let [status, length, code] = result;
        let is_answered = status == Status::Done as u64 && code == 0;
        let reply = (self.window.start + layout::REPLY_OFFSET) as *const u8;
        // SAFETY: that lies in the window, and the TEE does not run until the next call.
        is_answered
            .then(|| unsafe { core::slice::from_raw_parts(reply, MAX_MESSAGE.min(length as _)) })
    }
}

/// The firmware takes its interrupts between the turns.
fn run(function: Function, tee: u64, argument: u64) -> [u64; 3] {
    let again = if function == Function::Restart { function } else { Function::Resume };
    // SAFETY: only the windows change.
    let turn = |function: Function, argument| unsafe { hvc([function as u64, tee, argument]) };
    let mut result = turn(function, argument);
    while result[0] == Status::Preempted as u64 {
        result = turn(again, 0);
    }
    result
}
