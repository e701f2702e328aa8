//! The network interface that the main Linux gets from a WiFi sandbox.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixDatagram;

use anyhow::{Context, Result};
use lull_channel::{FramePump, Framing};

use crate::sys;

/// How long the kernel holds a TCP segment, in nanoseconds, to merge it with the next. That spares
/// TCP most of its work and acknowledgements, as a card's driver does for each burst.
const MERGE_WAIT: &str = "100000";

/// It lasts until Linux stops, so its addresses and routes outlive the VM and the daemon.
pub struct Tap {
    pub pump: FramePump<File>,
    has_carrier: bool,
    offloads: bool,
}

impl Tap {
    /// Creates the interface or takes it over, up but without carrier. It has as much of the VM's name as fits.
    pub fn new(vm: &str) -> Result<Self> {
        let name: String = vm.chars().take(libc::IFNAMSIZ - 1).collect();
        let mut options = File::options();
        let tun =
            options.read(true).write(true).custom_flags(libc::O_NONBLOCK).open("/dev/net/tun");
        let tun = tun.context("cannot open /dev/net/tun, which needs the module `tun`")?;
        Self::create(tun, &name)
            .with_context(|| format!("cannot create the network interface `{name}`"))
    }

    fn create(tun: File, name: &str) -> io::Result<Self> {
        sys::attach_tap(&tun, name)?;
        sys::keep_address(&tun)?;
        sys::set_carrier(&tun, false)?;
        sys::set_offload(&tun, false)?;
        fs::write(format!("/sys/class/net/{name}/gro_flush_timeout"), MERGE_WAIT)?;
        sys::bring_up(UnixDatagram::unbound()?, name)?;
        let pump = FramePump::new(tun, Framing::WithHeader);
        Ok(Self { pump, has_carrier: false, offloads: false })
    }

    /// The address that the VM must send from.
    pub fn mac_address(&self) -> Option<[u8; 6]> {
        sys::address(self.pump.device()).ok()
    }

    /// Has the kernel give large frames exactly while the VM takes them.
    pub fn follow_the_vm(&mut self) {
        let is_on = self.pump.may_send_large();
        if is_on != self.offloads && sys::set_offload(self.pump.device(), is_on).is_ok() {
            self.offloads = is_on;
        }
    }

    pub fn set_carrier(&mut self, is_on: bool) {
        if is_on != self.has_carrier && sys::set_carrier(self.pump.device(), is_on).is_ok() {
            self.has_carrier = is_on;
        }
    }
}
