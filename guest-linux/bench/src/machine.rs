//! Cores, clocks and the marks that QEMU's counter looks for.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use rustix::rand::{GetRandomFlags, getrandom};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};

use crate::Result;

pub const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;

/// The monotonic clock, in nanoseconds.
pub fn now() -> i64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec * NANOSECONDS_PER_SECOND + time.tv_nsec
}

/// The time by the machine's counter, which TEEs read too.
pub fn counter() -> Duration {
    #[cfg(target_arch = "aarch64")]
    {
        let (ticks, frequency): (u64, u64);
        // SAFETY: Linux lets programs read these registers, or emulates that.
        unsafe {
            std::arch::asm!("isb", "mrs {}, cntvct_el0", "mrs {}, cntfrq_el0", out(reg) ticks, out(reg) frequency)
        };
        Duration::from_secs(ticks) / frequency as u32
    }
    #[cfg(not(target_arch = "aarch64"))]
    Duration::ZERO
}

/// Keeps this thread, and the processes that it starts, on `cores`.
pub fn pin(cores: &[usize]) -> Result<()> {
    let mut set = CpuSet::new();
    cores.iter().for_each(|core| set.set(*core));
    if sched_setaffinity(None, &set).is_err() || sched_getaffinity(None)? != set {
        return Err(format!("the row needs cores {cores:?}, and Linux does not offer them").into());
    }
    Ok(())
}

/// Lets earlier work end, and wakes within 2 ms after a tick, at another point for each sample.
/// Debian's kernel ticks every 4 ms, so a short sample meets no tick.
pub fn pause(sample: u16) {
    const WHOLE_TICKS: i64 = 20_000_000;
    let after_tick = 100_000 + 370_000 * i64::from(sample) % 1_900_000;
    let wait = 3 * WHOLE_TICKS - now() % WHOLE_TICKS + after_tick;
    std::thread::sleep(Duration::from_nanos(wait as u64));
}

/// Runs `work` between the two marks. To a real core they do nothing.
pub fn in_window<T>(work: impl FnOnce() -> T) -> T {
    mark::<0x4c01>();
    let result = work();
    mark::<0x4c02>();
    result
}

fn mark<const NUMBER: u16>() {
    // SAFETY: a write to the zero register changes nothing.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("movz xzr, #{}", const NUMBER, options(nostack, preserves_flags));
    }
}

/// Until Linux's generator is ready, every system call spends thousands of instructions on it.
pub fn await_random_numbers(with_fixed_seed: bool) -> Result<()> {
    const RNDADDENTROPY: libc::Ioctl = 0x4008_5203;
    #[repr(C)]
    struct Entropy {
        bits: i32,
        length: i32,
        bytes: [u8; 32],
    }
    if with_fixed_seed {
        let device = File::open("/dev/random")?;
        let seed = Entropy { bits: 256, length: 32, bytes: [1; 32] };
        // SAFETY: `seed` is this ioctl's structure, and holds the bytes that it announces.
        if unsafe { libc::ioctl(device.as_raw_fd(), RNDADDENTROPY, &seed) } < 0 {
            return Err(format!("cannot seed Linux: {}", io::Error::last_os_error()).into());
        }
    }
    getrandom(&mut [0_u8; 1], GetRandomFlags::empty())?;
    Ok(())
}

/// The kernel's release, and LMBench's.
pub fn versions() -> BTreeMap<String, String> {
    let linux = fs::read_to_string("/proc/sys/kernel/osrelease").ok();
    let parts = [("Linux", linux), ("LMBench", crate::lmbench::version())];
    let known =
        |(part, version): (&str, Option<String>)| Some((part.into(), version?.trim().into()));
    parts.into_iter().filter_map(known).collect()
}
