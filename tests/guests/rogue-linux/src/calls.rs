//! Calls TEEs without the module.

use crate::machine::postpone_timer;
use core::fmt::{self, Write};
use lull_abi::{Function, LOG_CHUNK, Status, layout};
use lull_arch::{Console, smccc};
use probe::canaries::{self, LINUX, Meanwhile, SveSurvivors};
use probe::mailbox::Mailbox;

const TIME_SLICE_MICROSECONDS: u64 = 2000;

#[derive(Clone, Copy)]
pub struct Tee {
    pub id: u64,
    pub window: u64,
}

impl Tee {
    fn hvc(self, function: Function, argument: u64) -> [u64; 3] {
        postpone_timer(TIME_SLICE_MICROSECONDS);
        // SAFETY: only the window changes.
        unsafe { smccc::hvc([function as u64, self.id, argument]) }
    }

    fn finish(self, mut result: [u64; 3]) -> [u64; 3] {
        while result[0] == Status::Preempted as u64 {
            result = self.hvc(Function::Resume, 0);
        }
        result
    }

    /// Lets the TEE finish starting, and puts `request` in its window. Returns the registers for the call.
    pub fn prepare(self, request: impl AsRef<[u8]>) -> [u64; 3] {
        let request = request.as_ref();
        self.finish(self.hvc(Function::Resume, 0));
        // SAFETY: the test names a real window.
        unsafe { core::ptr::copy(request.as_ptr(), self.window as *mut u8, request.len()) };
        [Function::Call as u64, self.id, request.len() as u64]
    }

    pub fn call(self, request: &str, out: &mut Console) -> fmt::Result {
        let [_, _, length] = self.prepare(request);
        match self.finish(self.hvc(Function::Call, length)) {
            [0, length, _] => write!(out, "{}", self.reply(length)),
            [status, ..] => write!(out, "status {}", status as i64),
        }
    }

    /// As [`Self::call`], but it lends time to the TEE's services too, and marks a refusal.
    pub fn call_with_services(self, request: &str, out: &mut Console) -> fmt::Result {
        match self.exchange(request.as_bytes(), true) {
            [0, length, 0] => write!(out, "reply {}", self.reply(length)),
            failure => self.report(failure, out),
        }
    }

    /// The same with both messages in hex. Unless `is_served`, each service is kept from the TEE.
    pub fn call_in_hex(self, digits: &str, is_served: bool, out: &mut Console) -> fmt::Result {
        let request = &mut [0; 512][..digits.len() / 2];
        hex::decode_to_slice(digits, request).map_err(|_| fmt::Error)?;
        match self.exchange(request, is_served) {
            [0, length, 0] => {
                write!(out, "reply ")?;
                self.bytes_of_reply(length).iter().try_for_each(|byte| write!(out, "{byte:02x}"))
            }
            failure => self.report(failure, out),
        }
    }

    fn exchange(self, request: &[u8], is_served: bool) -> [u64; 3] {
        let [_, _, length] = self.prepare(request);
        let mut result = self.finish(self.hvc(Function::Call, length));
        while result[0] == Status::NeedsService as u64 {
            let service = Self { id: result[1], window: 0 };
            if is_served {
                service.finish(service.hvc(Function::Resume, 0));
                service.finish(service.hvc(Function::Forward, self.id));
            } else {
                self.hvc(Function::Decline, 0);
            }
            result = self.finish(self.hvc(Function::Resume, 0));
        }
        result
    }

    fn report(self, failure: [u64; 3], out: &mut Console) -> fmt::Result {
        match failure {
            [0, length, _] => write!(out, "error {}", self.reply(length)),
            [status, ..] => write!(out, "status {}", status as i64),
        }
    }

    /// Runs `rogue-vm` until it has obeyed, with canaries here across every `HVC`.
    pub fn order(self, text: &str, out: &mut Console) -> fmt::Result {
        // SAFETY: the test names a real window.
        let mut mailbox = unsafe { Mailbox::at(self.window) };
        mailbox.order(text);
        loop {
            postpone_timer(TIME_SLICE_MICROSECONDS);
            let run = Meanwhile::Call([Function::Run as u64, self.id, 0]);
            match (canaries::survive(LINUX, run), mailbox.reply(&mut [0; _])) {
                ((lost @ 1.., _), _) => return write!(out, "Linux lost {lost} registers"),
                (_, Some(reply)) => return write!(out, "{reply}"),
                ((_, status), _) if (status as i64) < 0 => {
                    return write!(out, "status {}", status as i64);
                }
                _ => {}
            }
        }
    }

    /// Returns the status of the last step.
    pub fn restart(self) -> i64 {
        let mut steps = core::iter::repeat_with(|| self.hvc(Function::Restart, 0)[0] as i64);
        let goes_on = [Status::Preempted as i64, Status::Busy as i64];
        steps.find(|status| !goes_on.contains(status)).unwrap_or_default()
    }

    fn reply(self, length: u64) -> &'static str {
        str::from_utf8(self.bytes_of_reply(length)).unwrap_or("not text")
    }

    fn bytes_of_reply(self, length: u64) -> &'static [u8] {
        let start = (self.window + layout::REPLY_OFFSET) as *const u8;
        // SAFETY: the TEE is not running, and the test guests' replies are short.
        unsafe { core::slice::from_raw_parts(start, length as usize) }
    }

    /// Makes the two calls of the rogue TEE's `canaries`, with canaries here across every `HVC`.
    pub fn trade_canaries(self, out: &mut Console) -> fmt::Result {
        const REPORT_SIZE: usize = 64;
        // SAFETY: the test names a real window.
        unsafe { ((self.window + layout::REPLY_OFFSET) as *mut u8).write_bytes(0, REPORT_SIZE) };
        let (mut changed, mut preemptions) = (0, 0);
        for request in ["canaries", ""] {
            let mut registers = self.prepare(request);
            loop {
                postpone_timer(TIME_SLICE_MICROSECONDS);
                let (lost, status) = canaries::survive(LINUX, Meanwhile::Call(registers));
                changed += lost;
                if status != Status::Preempted as u64 {
                    break;
                }
                preemptions += 1;
                registers = [Function::Resume as u64, self.id, 0];
            }
        }
        let report = self.reply(REPORT_SIZE as u64).trim_end_matches('\0');
        write!(out, "linux: changed {changed}, preempted {}; tee: {report}", preemptions > 0)?;
        let call = self.prepare("work 1");
        postpone_timer(1_000_000);
        match canaries::survive_in_sve(LINUX, call) {
            Some(SveSurvivors { kept_lanes, lanes, predicates }) => {
                write!(out, "; sve: {kept_lanes} of {lanes} lanes, {predicates} predicates")
            }
            None => Ok(()),
        }
    }
}

/// Prints the end of a log, which is enough for its last line.
pub fn print_log(vm: u64, out: &mut Console) -> fmt::Result {
    const TAIL: u64 = 256;
    // SAFETY: the call writes no memory.
    let [_, end, ..] = unsafe { smccc::hvc([Function::ReadLog as u64, vm, u64::MAX]) };
    let mut position = end.saturating_sub(TAIL);
    loop {
        // SAFETY: the call writes no memory.
        let [_, start, count, words @ ..] =
            unsafe { smccc::hvc([Function::ReadLog as u64, vm, position, 0, 0, 0, 0]) };
        let bytes = words.into_iter().flat_map(u64::to_le_bytes).take(count as usize);
        bytes.map(char::from).try_for_each(|character| out.write_char(character))?;
        if (count as usize) < LOG_CHUNK {
            return Ok(());
        }
        position = start + count;
    }
}
