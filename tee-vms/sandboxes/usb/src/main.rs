//! The USB sandbox: lets in the classes of device that the manifest allows, and no others.

#![forbid(unsafe_code)]

mod class;
mod gate;

use std::convert::Infallible;
use std::os::fd::OwnedFd;
use std::process::{Command, ExitCode};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use lull_sandbox_protocol::usb::{Request, Usb};
use lull_vm_agent::{Host, Replies, Result, Service};
use rustix::io::Errno;
use rustix::net::netlink::{KOBJECT_UEVENT, SocketAddrNetlink};
use rustix::net::{AddressFamily, SocketFlags, SocketType};

use gate::Gate;

/// The multicast group on which the kernel announces devices.
const KERNEL_EVENTS: u32 = 1;

#[derive(Clone)]
struct Sandbox(Arc<Mutex<Gate>>);

fn main() -> ExitCode {
    lull_vm_agent::serve(start)
}

fn start(host: Host) -> Result<Sandbox> {
    let (family, kind) = (AddressFamily::NETLINK, SocketType::DGRAM);
    let events =
        rustix::net::socket_with(family, kind, SocketFlags::CLOEXEC, Some(KOBJECT_UEVENT))?;
    rustix::net::bind(&events, &SocketAddrNetlink::new(0, KERNEL_EVENTS))?;
    // Before any controller has a driver, so that no device is ever let in by default.
    modprobe(&["usbcore", "authorized_default=0"])?;
    modprobe(&["-a", "evdev", "hid_generic", "usbhid", "xhci_pci"])?;
    host.forward_input()?;

    let gate = Gate::new("/sys/bus/usb".into(), host.settings().usb_classes.clone());
    let sandbox = Sandbox(Arc::new(Mutex::new(gate)));
    let watcher = sandbox.clone();
    thread::Builder::new().name("gate".into()).spawn(move || {
        let Err(error) = watcher.watch(&events);
        lull_vm_agent::fail(&error)
    })?;
    Ok(sandbox)
}

fn modprobe(arguments: &[&str]) -> Result<()> {
    let succeeded = Command::new("modprobe").args(arguments).status()?.success();
    succeeded
        .then_some(())
        .ok_or_else(|| format!("`modprobe {}` failed", arguments.join(" ")).into())
}

impl Sandbox {
    /// Looks at all devices after each event, so that a lost event does no harm.
    fn watch(&self, events: &OwnedFd) -> Result<Infallible> {
        loop {
            let verdicts = self.0.lock().unwrap_or_else(PoisonError::into_inner).admit()?;
            verdicts.iter().for_each(|verdict| eprintln!("usb: {verdict}"));
            match rustix::io::read(events, &mut [0; 64]) {
                Ok(_) | Err(Errno::NOBUFS | Errno::INTR) => {}
                Err(error) => return Err(format!("cannot follow device events: {error}").into()),
            }
        }
    }
}

impl Service for Sandbox {
    type Protocol = Usb;

    fn handle(&self, Request::List: Request, replies: &Replies<Usb>) -> Result<()> {
        let devices = self.0.lock().unwrap_or_else(PoisonError::into_inner).devices();
        devices.iter().try_for_each(|device| replies.send(device))
    }
}
