//! Hands a device to Linux's `usbip-host` driver, and takes it back.

use std::io;
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::devices::DEVICES;
use crate::disks;

const DRIVER: &str = "/sys/bus/usb/drivers/usbip-host";
const PROBE: &str = "/sys/bus/usb/drivers_probe";
/// What `usbip_status` says until the driver has dropped its socket and reset the device.
const IN_USE: &str = "2";
const RESET_LIMIT: Duration = Duration::from_secs(5);
/// The driver stops reading only if something is badly wrong.
const WRITE_LIMIT: Duration = Duration::from_secs(30);

/// A device that this machine's own drivers have lost until this is dropped.
pub struct Export {
    /// Carries its USB/IP. It is no network socket, so nothing else can reach the device.
    pub socket: UnixStream,
    port: String,
}

impl Export {
    pub fn start(port: &str) -> io::Result<Self> {
        if !Path::new(DRIVER).exists() {
            return Err(io::Error::other("its driver is missing; run `modprobe usbip-host`"));
        }
        // Nothing can mount its disks between this and their removal.
        let _claims = disks::claim(port)?;
        let (socket, drivers_end) = UnixStream::pair()?;
        socket.set_write_timeout(Some(WRITE_LIMIT))?;
        let export = Self { socket, port: port.to_owned() };
        let unbind = export.file("driver/unbind");
        if unbind.exists() {
            write(&unbind, port)?;
        }
        write(&Path::new(DRIVER).join("match_busid"), &format!("add {port}"))?;
        write(&Path::new(DRIVER).join("bind"), port)?;
        write(&export.file("usbip_sockfd"), &drivers_end.as_raw_fd().to_string())?;
        Ok(export)
    }

    fn file(&self, name: &str) -> PathBuf {
        Path::new(DEVICES).join(&self.port).join(name)
    }
}

impl Drop for Export {
    /// Each step may fail because the device has gone, or was never handed over.
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
        let (status, start) = (self.file("usbip_status"), Instant::now());
        while fs::read_to_string(&status).is_ok_and(|status| status.trim() == IN_USE)
            && start.elapsed() < RESET_LIMIT
        {
            thread::sleep(Duration::from_millis(20));
        }
        let _ = write(&Path::new(DRIVER).join("unbind"), &self.port);
        let _ = write(&Path::new(DRIVER).join("match_busid"), &format!("del {}", self.port));
        let _ = write(PROBE.as_ref(), &self.port);
    }
}

fn write(file: &Path, text: &str) -> io::Result<()> {
    fs::write(file, text)
        .map_err(|cause| io::Error::other(format!("cannot write {file:?}: {cause}")))
}
