//! The display and the keyboard that the trusted console borrows, and showing them to the user.

use std::path::Path;
use std::process::Command;

use clap::ValueEnum;
use lull_manifest::{Emulated, Manifest, TeeSpec};
use miette::{Result, bail};

use super::Options;
use crate::Toolchain;
use crate::host::toolchain::qemu_of;

/// QEMU's name for the display. Keys that are sent to it reach the console's keyboard.
pub const SCREEN: &str = "screen";

/// A way to see the screen and type on its keyboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Screen {
    /// A window on this desktop
    Window,
    /// A VNC server on a private Unix socket
    Vnc,
}

/// Refuses a screen that cannot be shown.
pub(super) fn check(options: &Options, manifest: &Manifest) -> Result<()> {
    let has_desktop =
        ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
    if options.screen.is_some() && console(manifest).is_none() {
        bail!(
            help = "add `--system console` or `--system phone`",
            "this system has no trusted console, and so no screen"
        );
    } else if options.screen == Some(Screen::Window) && !has_desktop {
        bail!(help = "use `--screen vnc`", "there is no desktop to open a window on");
    }
    Ok(())
}

/// The command that starts a QEMU which can show the screen that `options` ask for.
/// A VNC server's socket goes in `folder`.
pub(super) fn qemu(toolchain: &Toolchain, options: &Options, folder: &Path) -> Result<Command> {
    let has_window = options.screen == Some(Screen::Window);
    let mut qemu = match &options.emulator {
        Some(tools) => qemu_of(tools),
        None if has_window => toolchain.qemu_with_window()?,
        None => toolchain.qemu()?,
    };
    qemu.args(["-display", if has_window { "sdl,gl=off" } else { "none" }]);
    if options.screen == Some(Screen::Vnc) {
        let socket = folder.join("vnc");
        qemu.args(["-vnc", &format!("unix:{}", socket.display())]);
        eprintln!(
            "See the screen with TigerVNC:\n  vncviewer {}",
            crate::host::text::path(&socket)
        );
    }
    Ok(qemu)
}

/// The arguments that add the console's devices, if `manifest` has one.
pub(crate) fn console_devices(manifest: &Manifest) -> Vec<String> {
    let Some(console) = console(manifest) else { return Vec::new() };
    let has_usb = manifest
        .tees
        .iter()
        .any(|tee| crate::emulate::peers::emulated(tee) == Some(Emulated::UsbKeyboard));
    // Beside a USB keyboard it takes only the screen's keys, and the monitor's go to that one.
    let binding = if has_usb { format!(",display={SCREEN}") } else { String::new() };
    let kinds = [
        format!("bochs-display,id={SCREEN},romfile=,vgamem=4M,xres=800,yres=600"),
        format!("virtio-keyboard-pci{binding}"),
    ];
    let addresses = console.devices.iter().filter_map(|device| device.get()?.strip_prefix("pci:"));
    let device = |(kind, address)| ["-device".into(), format!("{kind},addr={address}")];
    kinds.iter().zip(addresses).flat_map(device).collect()
}

fn console(manifest: &Manifest) -> Option<&TeeSpec> {
    manifest.tees.iter().find(|tee| tee.is_console())
}
