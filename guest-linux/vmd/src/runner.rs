//! The thread on whose time the VM runs.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use lull_client::{Channel, Info, Lull, State};
use rustix::event::{EventfdFlags, eventfd};

/// How a run ended.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum End {
    /// The VM faulted, panicked or powered off.
    Stopped,
    /// Somebody restarted it.
    Reloaded,
}

/// It polls as readable when a run has ended.
pub struct Runner {
    starts: Sender<()>,
    ends: Receiver<Result<End>>,
    alarm: Arc<OwnedFd>,
    is_running: bool,
    pub thread: u32,
}

impl Runner {
    /// The thread is called `vm/NAME`, for those who renice it or put it in a cgroup.
    pub fn new(name: &str, vm: Arc<Channel>) -> Result<Self> {
        let alarm = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        let ((starts, started), (ended, ends), (tell_id, id)) = (channel(), channel(), channel());
        let (name, its_alarm) = (name.to_owned(), alarm.clone());
        thread::Builder::new().name(format!("vm/{name}")).spawn(move || {
            let _ = tell_id.send(rustix::thread::gettid().as_raw_pid().cast_unsigned());
            for () in started {
                let _ = ended.send(run(&name, &vm));
                let _ = rustix::io::write(&its_alarm, &1_u64.to_ne_bytes());
            }
        })?;
        Ok(Self { starts, ends, alarm, is_running: false, thread: id.recv()? })
    }

    /// Whether a run has been started whose end has not been taken.
    pub fn is_running(&self) -> bool {
        self.is_running
    }

    /// Runs the VM, after reloading it if it has stopped.
    pub fn start(&mut self) {
        self.is_running = self.starts.send(()).is_ok();
    }

    pub fn take_end(&mut self) -> Result<Option<End>> {
        let _ = rustix::io::read(&self.alarm, &mut [0; 8]);
        let end = self.ends.try_recv().ok().transpose()?;
        self.is_running &= end.is_none();
        Ok(end)
    }
}

impl AsFd for Runner {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.alarm.as_fd()
    }
}

fn run(name: &str, vm: &Channel) -> Result<End> {
    if settled(name)?.state == State::Faulted {
        Lull::new().restart(name)?;
    }
    vm.run().with_context(|| format!("cannot run `{name}`"))?;
    Ok(if settled(name)?.state == State::Faulted { End::Stopped } else { End::Reloaded })
}

/// Waits for a restart by somebody else to end.
fn settled(name: &str) -> Result<Info> {
    loop {
        let info = Lull::new().info(name)?;
        if info.state != State::Restarting {
            return Ok(info);
        }
        thread::sleep(Duration::from_millis(20));
    }
}
