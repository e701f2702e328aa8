//! Reads memory that Linux must not reach. That harms nothing, and what is read goes nowhere.

use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode};

use lull_client::{ExitCause, Lull};
use rustix::fs::{Mode, OFlags};
use rustix::mm::{MapFlags, ProtFlags, mmap};
use rustix::process::{DumpableBehavior, Signal, set_dumpable_behavior};

use super::{Miss, Outcome, ensure};
use crate::boot::Machine;

/// The largest page that a kernel may have.
const PAGE: u64 = 64 * 1024;
const NOT_MAPPED: u8 = 2;

pub fn provoke(lull: &Lull) -> Outcome {
    let aborts = || lull.linux_exits().map(|exits| exits.count(ExitCause::Abort));
    let (before, regions) = (aborts()?, Machine::read()?.private_memory);
    let addresses = Vec::from_iter(regions.iter().flat_map(|it| [it.start, it.end() - PAGE]));
    for address in &addresses {
        let mut child = Command::new(std::env::current_exe()?);
        let status = child.args(["selftest", "--touch", &address.to_string()]).status()?;
        if status.code() == Some(NOT_MAPPED.into()) {
            return Err(Miss::Skipped("this Linux lets nobody map /dev/mem".into()));
        }
        let is_denied = status.signal() == Some(Signal::BUS.as_raw());
        ensure(is_denied, || format!("Linux can read private memory at {address:#x}"))?;
    }
    let counted = aborts()? - before;
    ensure(counted >= addresses.len() as u64, || "it was not the hypervisor that refused".into())?;
    Ok(format!("{} reads of private memory were refused", addresses.len()))
}

/// Reads one byte at the physical `address`, which should end this process.
pub fn touch(address: u64) -> ExitCode {
    read_physical(address).map_or(NOT_MAPPED.into(), |()| ExitCode::SUCCESS)
}

#[expect(unsafe_code, reason = "only a mapping reaches memory that Linux does not call RAM")]
fn read_physical(address: u64) -> io::Result<()> {
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let memory = File::from(rustix::fs::open("/dev/mem", OFlags::SYNC, Mode::empty())?);
    let (length, anywhere) = (PAGE as usize, std::ptr::null_mut());
    // SAFETY: it is a new mapping, which no reference points into, and the byte lies in it.
    unsafe {
        let page = mmap(anywhere, length, ProtFlags::READ, MapFlags::SHARED, &memory, address)?;
        page.cast::<u8>().read_volatile();
    }
    Ok(())
}
