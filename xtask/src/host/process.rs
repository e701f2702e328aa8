//! Runs other programs.

use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{self, Sender};
use std::{io, thread};

use miette::{Result, bail, miette};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};

use crate::host::{files, text};

const LINES_SHOWN: usize = 80;

/// Lets QEMU inherit a descriptor, and returns the number that it will have there.
pub fn hand_over(command: &mut Command, descriptor: OwnedFd) -> i32 {
    let number = descriptor.as_raw_fd();
    let keep_open = move || Ok(fcntl_setfd(&descriptor, FdFlags::empty())?);
    // SAFETY: the closure makes one system call and neither allocates nor locks.
    unsafe { command.pre_exec(keep_open) };
    number
}

/// Runs a command to its end and returns its standard output. A failure shows what it printed.
pub fn run(command: &mut Command) -> Result<String> {
    let output = capture(command)?;
    if !output.status.success() {
        let printed = [output.stdout, output.stderr].concat();
        let tail = text::tail(&printed, LINES_SHOWN);
        bail!("{} failed ({}):\n{tail}", name(command), output.status);
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Runs a command to its end, leaving its exit status to the caller.
pub fn capture(command: &mut Command) -> Result<Output> {
    end_with_this_thread(command, Signal::KILL);
    let output = command.stdin(Stdio::null()).output();
    output.map_err(|cause| miette!("cannot start {}: {cause}", name(command)))
}

/// Runs a command on the tool's own standard streams, and says whether it succeeded.
pub fn run_visibly(command: &mut Command) -> Result<bool> {
    end_with_this_thread(command, Signal::KILL);
    let status = command.status();
    let status = status.map_err(|cause| miette!("cannot start {}: {cause}", name(command)))?;
    Ok(status.success())
}

/// Has the kernel signal the child when the thread that spawns it ends, however that happens.
pub(crate) fn end_with_this_thread(command: &mut Command, signal: Signal) {
    let parent = getpid();
    let request_signal = move || {
        set_parent_process_death_signal(Some(signal))?;
        // The parent may have died before the request was made.
        if getppid() != Some(parent) {
            return Err(rustix::io::Errno::SRCH.into());
        }
        Ok(())
    };
    // SAFETY: the closure makes two system calls and neither allocates nor locks.
    unsafe { command.pre_exec(request_signal) };
}

/// Keeps alive the thread that spawned a child. The child is signalled when this is dropped.
pub(crate) struct Tether {
    _release: Sender<()>,
}

/// Starts a child that gets `signal` when this program ends, whichever thread called this.
pub(crate) fn spawn_tethered(mut command: Command, signal: Signal) -> io::Result<(Child, Tether)> {
    end_with_this_thread(&mut command, signal);
    let (spawned, child) = mpsc::channel();
    let (_release, released) = mpsc::channel();
    thread::spawn(move || {
        let _ = spawned.send(command.spawn());
        drop(command);
        let _ = released.recv();
    });
    Ok((child.recv().map_err(io::Error::other)??, Tether { _release }))
}

/// Finds a program on `PATH`.
pub fn find(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

fn name(command: &Command) -> String {
    format!("`{}`", files::name(Path::new(command.get_program())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_shows_the_programs_output() {
        let error = run(Command::new("ls").arg("/no/such/folder")).unwrap_err();
        let message = error.to_string();
        assert!(message.starts_with("`ls` failed"), "{message}");
        assert!(message.contains("/no/such/folder"), "{message}");
    }
}
