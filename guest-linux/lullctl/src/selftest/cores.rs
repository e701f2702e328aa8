//! Checks of the paths by which a core enters and leaves Linux.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use lull_client::Lull;
use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_setaffinity};

use super::calls::{echo, open_echo};
use super::{Miss, Outcome, ensure};

/// How long a core gets to fall asleep: so many naps of this length.
const NAPS: u32 = 50;
const NAP: Duration = Duration::from_millis(100);

/// The cores that Linux runs on.
pub fn online() -> Result<Vec<usize>, Miss> {
    let set = sched_getaffinity(None)?;
    Ok((0..CpuSet::MAX_CPU).filter(|&core| set.is_set(core)).collect())
}

/// Moves `thread`, or else this one, to `core`.
pub fn pin(thread: Option<Pid>, core: usize) -> Result<(), Miss> {
    let mut set = CpuSet::new();
    set.set(core);
    Ok(sched_setaffinity(thread, &set)?)
}

fn on_core<T: Send>(core: usize, work: impl FnOnce() -> Result<T, Miss> + Send) -> Result<T, Miss> {
    let work = || pin(None, core).and_then(|()| work());
    let done = thread::scope(|scope| scope.spawn(work).join().expect("no check panics"));
    done.map_err(|miss| match miss {
        Miss::Failed(why) => Miss::Failed(format!("core {core}: {why}")),
        skipped => skipped,
    })
}

fn call_from(lull: &Lull, core: usize) -> Result<(), Miss> {
    on_core(core, || echo(&mut open_echo(lull)?, core as u64, 4096))
}

fn folder(core: usize) -> PathBuf {
    format!("/sys/devices/system/cpu/cpu{core}").into()
}

fn read(file: &Path) -> Result<String, Miss> {
    Ok(fs::read_to_string(file)?.trim().into())
}

/// A file in sysfs that gets its old value back.
struct Changed(PathBuf, String);

impl Changed {
    fn to(value: &str, file: PathBuf) -> Result<Self, Miss> {
        let changed = Self(file.clone(), read(&file)?);
        let failed =
            |error| Miss::Failed(format!("cannot write {value} to {}: {error}", file.display()));
        fs::write(&file, value).map(|()| changed).map_err(failed)
    }
}

impl Drop for Changed {
    fn drop(&mut self) {
        // If a core stays away, the call that follows says so.
        let _ = fs::write(&self.0, &self.1);
    }
}

pub fn each(lull: &Lull) -> Outcome {
    let [present, up] =
        ["present", "online"].map(|list| read(&Path::new("/sys/devices/system/cpu").join(list)));
    let (present, up) = (present?, up?);
    ensure(present == up, || format!("of cores {present}, only {up} are online"))?;
    online()?.into_iter().try_for_each(|core| call_from(lull, core))?;
    Ok(format!("cores {up} call a TEE"))
}

pub fn hotplug(lull: &Lull) -> Outcome {
    let mut cores = online()?;
    // Many firmwares cannot turn the first one off.
    cores.retain(|&core| core != 0 && folder(core).join("online").exists());
    if cores.is_empty() {
        return Err(Miss::Skipped("no core can be turned off".into()));
    }
    // Without it, a core would be turned off only for the check to be skipped.
    open_echo(lull)?;
    for &core in &cores {
        drop(Changed::to("0", folder(core).join("online"))?);
        call_from(lull, core)?;
    }
    Ok(format!("{} of the cores went off and came back", cores.len()))
}

pub fn idle_states(lull: &Lull) -> Outcome {
    let mut tried = 0;
    for core in online()? {
        let states = (0..).map(|state| folder(core).join(format!("cpuidle/state{state}")));
        let states = Vec::from_iter(states.take_while(|state| state.exists()));
        // The first is a plain WFI, and one that the user has turned off stays so.
        for state in states.iter().skip(1) {
            if read(&state.join("disable"))? == "0" {
                let others = states.iter().skip(1).filter(|other| *other != state);
                let others = others.map(|other| Changed::to("1", other.join("disable")));
                let _others = others.collect::<Result<Vec<_>, _>>()?;
                on_core(core, || sleep_in(state))?;
                call_from(lull, core)?;
                tried += 1;
            }
        }
    }
    if tried == 0 {
        return Err(Miss::Skipped("Linux has no idle state beyond WFI".into()));
    }
    Ok(format!("{tried} entered and left, counted over all cores"))
}

fn sleep_in(state: &Path) -> Result<(), Miss> {
    let (name, used, refused) =
        (read(&state.join("name"))?, state.join("usage"), state.join("rejected"));
    let before = (read(&used)?, read(&refused)?);
    for _ in 0..NAPS {
        thread::sleep(NAP);
        if read(&used)? != before.0 {
            return Ok(());
        }
    }
    // A firmware may refuse now and then, when an interrupt is already waiting.
    let why =
        if read(&refused)? == before.1 { "Linux never chose" } else { "the firmware refuses" };
    Err(Miss::Failed(format!("{why} the state `{name}`")))
}
