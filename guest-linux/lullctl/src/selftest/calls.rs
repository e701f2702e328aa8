//! Checks that call the TEE `echo`. It keeps no data, so it is the only one that is restarted.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use lull_client::{Error, Lull, Tee};

use super::cores::{online, pin};
use super::{Miss, Outcome, ensure};

const ECHO: &str = "echo";
const LARGEST: usize = 1 << 20;
const MIGRATIONS: usize = 200;
const RESTARTS: u32 = 20;
/// Larger than most caches, so that some of it is in DRAM and some is not.
const CANARY: usize = 16 << 20;

pub fn open_echo(lull: &Lull) -> Result<Tee, Miss> {
    lull.open(ECHO).map_err(|error| match error {
        Error::UnknownName { .. } => {
            Miss::Skipped("it needs `[tee.echo]` with `builtin = \"echo\"`".into())
        }
        error => error.into(),
    })
}

/// Bytes that differ in every word from those of another `seed`.
fn pattern(seed: u64, length: usize) -> Vec<u8> {
    let word = |index: u64| (seed << 32 | index).wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes();
    Vec::from_iter((0..length as u64 / 8).map(word)).into_flattened()
}

fn is_echoed(tee: &mut Tee, seed: u64, length: usize) -> Result<bool, Error> {
    let request = pattern(seed, length);
    Ok(tee.call(&request)? == request)
}

pub fn echo(tee: &mut Tee, seed: u64, length: usize) -> Result<(), Miss> {
    ensure(is_echoed(tee, seed, length)?, || "a reply differs from its request".into())
}

/// Runs `work` over and over on `threads` threads for as long as `disturb` takes.
fn under_load(
    lull: &Lull,
    threads: usize,
    work: impl Fn(&mut Tee, u64) -> Result<(), Miss> + Sync,
    disturb: impl FnOnce(&[rustix::thread::Pid]) -> Result<(), Miss>,
) -> Result<u64, Miss> {
    let tees = (0..threads).map(|_| open_echo(lull)).collect::<Result<Vec<_>, _>>()?;
    let (is_over, rounds, work) = (&AtomicBool::new(false), &AtomicU64::new(0), &work);
    let (tell, names) = std::sync::mpsc::channel();
    thread::scope(|scope| {
        let start = |mut tee| {
            let tell = tell.clone();
            scope.spawn(move || {
                let _ = tell.send(rustix::thread::gettid());
                loop {
                    work(&mut tee, rounds.fetch_add(1, Relaxed))?;
                    if is_over.load(Relaxed) {
                        return Ok::<_, Miss>(());
                    }
                }
            })
        };
        let workers = Vec::from_iter(tees.into_iter().map(start));
        let disturbed = disturb(&Vec::from_iter(names.iter().take(threads)));
        is_over.store(true, Relaxed);
        workers.into_iter().try_for_each(|worker| worker.join().expect("no check panics"))?;
        disturbed.map(|()| rounds.load(Relaxed))
    })
}

pub fn migrating(lull: &Lull) -> Outcome {
    let cores = online()?;
    if cores.len() < 2 {
        return Err(Miss::Skipped("Linux has one core".into()));
    }
    let calls = under_load(
        lull,
        1,
        |tee, round| echo(tee, round, LARGEST),
        |callers| {
            cores.iter().cycle().take(MIGRATIONS).try_for_each(|&core| {
                thread::sleep(Duration::from_millis(1));
                pin(Some(callers[0]), core)
            })
        },
    )?;
    Ok(format!("{calls} calls of 1 MiB, moved {MIGRATIONS} times"))
}

pub fn restarts(lull: &Lull) -> Outcome {
    echo(&mut open_echo(lull)?, 0, 8)?;
    let others = || -> Result<Vec<_>, Miss> {
        let tees =
            lull.list()?.into_iter().filter(|tee| tee.name != ECHO && !lull.is_slot(&tee.name));
        Ok(tees.map(|tee| tee.generation).collect())
    };
    let (canary, generations) = (pattern(u32::MAX.into(), CANARY), others()?);
    let call = |tee: &mut Tee, round| match is_echoed(tee, round, LARGEST / 16) {
        Err(Error::Restarted { .. } | Error::Busy { .. }) => Ok(()),
        answer => ensure(answer?, || "a reply differs from its request".into()),
    };
    let restart = |_: &[_]| {
        (0..RESTARTS).try_for_each(|_| {
            thread::sleep(Duration::from_millis(10));
            Ok(lull.restart(ECHO)?)
        })
    };
    let calls = under_load(lull, online()?.len(), call, restart)?;
    echo(&mut open_echo(lull)?, 1, LARGEST)?;
    ensure(*black_box(&canary) == pattern(u32::MAX.into(), CANARY), || {
        "Linux's memory has changed".into()
    })?;
    ensure(others()? == generations, || "another TEE has restarted".into())?;
    Ok(format!("{RESTARTS} restarts among {calls} calls"))
}

pub fn benchmark(lull: &Lull) -> Outcome {
    let mut tee = open_echo(lull)?;
    let mut median = |length, count| -> Result<f64, Miss> {
        let request = pattern(0, length);
        let time = |_| {
            let start = Instant::now();
            tee.call(&request).map(|_| start.elapsed())
        };
        let mut times = (0..count).map(time).collect::<Result<Vec<_>, _>>()?;
        times.sort();
        Ok(times[count / 2].as_secs_f64() * 1e6)
    };
    let (empty, largest) = (median(0, 2001)?, median(LARGEST, 21)?);
    Ok(format!("median of an empty call {empty:.2} us, of 1 MiB there and back {largest:.0} us"))
}
