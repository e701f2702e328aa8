//! The Bluetooth sandbox's emulated radio: Bumble, at the far end of the second UART.

use std::os::unix::net::UnixStream;

use lull_manifest::TeeSpec;
use miette::{IntoDiagnostic, Result};

use super::Peers;
use crate::Toolchain;
use crate::host::files::FileContext;
use crate::host::process::hand_over;
use crate::host::python;

/// The file in a state folder in which the emulated devices keep their side of each pairing.
const BONDS: &str = "bluetooth-bonds-v1.json";

/// Starts the radio, and wires it to the machine, if the sandbox has that UART.
pub(super) fn provide(peers: &mut Peers, toolchain: &Toolchain, tee: &TeeSpec) -> Result<()> {
    if !tee.devices.iter().any(|device| device.get() == Some("uart1")) {
        return Ok(());
    }
    let (uart, far_end) = UnixStream::pair().into_diagnostic()?;
    let mut radio = python::with_bumble(toolchain)?;
    let far_end = hand_over(&mut radio, far_end.into());
    radio.args(["-m", "radio", &far_end.to_string()]);
    if let Some(folder) = &peers.state {
        let bonds = std::path::absolute(folder.join(BONDS)).cannot("find", folder)?;
        radio.arg("--bonds").arg(bonds);
    }
    peers.start(toolchain, "bluetooth", radio)?;

    let uart = peers.add_descriptor(uart);
    let chardev = format!("socket,id=bluetooth,fd={uart}");
    peers.add_arguments(["-chardev", &chardev, "-serial", "chardev:bluetooth"]);
    Ok(())
}
