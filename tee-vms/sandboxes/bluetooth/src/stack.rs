//! Starts the drivers, the bus and BlueZ.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{self, ChildStdout, Command, Stdio};
use std::{fs, thread};

use lull_vm_agent::Result;

use crate::uart;

const MODULES: [&str; 5] = ["cmac", "evdev", "hci_uart", "hid-generic", "uhid"];
/// A UART whose radio the device tree describes goes to the kernel's driver, and has no such node.
const BARE_UART: &str = "/dev/ttyAMA1";
/// Old keyboards' PINs, names, input devices and powering up. The others would only invite attack.
const PLUGINS: &str = "--plugin=autopair,gap,hog,input,policy";

/// Returns once the bus takes connections. The adapter comes a little later.
pub fn start() -> Result<()> {
    if !Command::new("modprobe").arg("-a").args(MODULES).status()?.success() {
        return Err("cannot load the Bluetooth drivers".into());
    }
    fs::create_dir_all("/run/dbus")?;
    let mut bus = Command::new("dbus-daemon");
    bus.args(["--config-file=/etc/lull/bus.conf", "--nofork", "--print-address"]);
    let address = keep_running(bus.stdout(Stdio::piped()))?;

    if Path::new(BARE_UART).exists() {
        uart::reset_controller(BARE_UART).map_err(|cause| format!("{BARE_UART}: {cause}"))?;
        let mut attach = Command::new("btattach");
        attach.args(["--bredr", BARE_UART, "--protocol", "h4", "--speed", &uart::BAUD.to_string()]);
        keep_running(attach.stdout(Stdio::null()))?;
    }

    if let Some(address) = address {
        BufReader::new(address).read_line(&mut String::new())?;
    }
    keep_running(Command::new("/usr/libexec/bluetooth/bluetoothd").args(["--nodetach", PLUGINS]))?;
    Ok(())
}

/// Starts a program that the sandbox cannot do without. Its end is the agent's, and so the VM's.
fn keep_running(command: &mut Command) -> Result<Option<ChildStdout>> {
    let name = command.get_program().to_string_lossy().into_owned();
    let child = command.stdin(Stdio::null()).spawn();
    let mut child = child.map_err(|cause| format!("cannot start {name}: {cause}"))?;
    let output = child.stdout.take();
    thread::spawn(move || {
        match child.wait() {
            Ok(status) => eprintln!("{name} has ended ({status})"),
            Err(cause) => eprintln!("cannot wait for {name}: {cause}"),
        }
        process::exit(1);
    });
    Ok(output)
}
