//! `lullctl usb`.

use std::io::Write;

use lull_client::Escaped;
use lull_sandbox_protocol::usb::{Device, Request, Usb};

use crate::{Failure, daemon, table};

/// More than a controller can address. A sandbox could send rows for ever.
const MAX_DEVICES: usize = 256;

#[derive(clap::Args)]
pub struct Arguments {
    /// The sandbox, if there are several
    #[arg(long, global = true, value_name = "NAME")]
    vm: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Lists the devices that are plugged in, and what is allowed of each
    List,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<(), Failure> {
    let Command::List = arguments.command;
    let devices = daemon::ask::<Usb>(arguments.vm.as_deref(), &Request::List)?.take(MAX_DEVICES);
    let rows = devices.map(|device| Ok(row(&device?))).collect::<Result<Vec<_>, Failure>>()?;
    Ok(table::write(&["port", "id", "allowed", "blocked", "name"], &rows, out)?)
}

fn row(device: &Device) -> Vec<String> {
    let classes = |allowed: bool| {
        let interfaces = device.interfaces.iter().filter(|interface| interface.1 == allowed);
        let names: Vec<_> = interfaces.map(|(class, _)| class.as_str()).collect();
        if names.is_empty() { "-".to_owned() } else { names.join(",") }
    };
    let id = format!("{:04x}:{:04x}", device.id[0], device.id[1]);
    let cells = [&device.port, &id, &classes(true), &classes(false), &device.name];
    let shown =
        |cell: &String| Escaped::line(cell.as_bytes()).to_string().chars().take(120).collect();
    cells.map(shown).to_vec()
}
