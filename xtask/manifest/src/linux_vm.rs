//! The keys of a VM with `kind = "linux"`.

use crate::error::{Error, Located, shorten};
use crate::linux::{self, Linux};
use crate::sandbox::Sandbox;
use crate::value::{Table, Value};
use lull_abi::{MAX_CORES, MAX_VCPUS, MIB};
use lull_sandbox_protocol::usb::Usb;
use lull_sandbox_protocol::{Passed, Protocol, Settings, UsbClass};

pub(crate) const DEFAULT_MEMORY: u64 = 128 * MIB;
const OWN_KEYS: [&str; 4] = ["cores", "commands", "sandbox", "usb-classes"];

/// One isolated Linux's settings.
#[derive(Clone, Debug)]
pub struct LinuxVm {
    /// Its kernel and root file system.
    pub linux: Linux,
    /// The cores that it has to itself. With none, it runs on the main Linux's time.
    pub cores: Vec<Located<u8>>,
    /// Whether the main Linux may run commands in it.
    pub commands: bool,
    /// Its job, if it is a sandbox.
    pub sandbox: Option<Sandbox>,
    /// The devices that it lets in, if it is the USB sandbox.
    pub usb_classes: Vec<UsbClass>,
}

impl LinuxVm {
    /// Its dedicated cores, with bit n for core n.
    pub fn core_mask(&self) -> u16 {
        self.cores.iter().fold(0, |mask, core| mask | 1 << **core)
    }

    /// What its agent and its daemon must know.
    pub fn settings(&self) -> Settings {
        let is_let_in = |kind: &Passed| {
            !self.is_usb() || self.usb_classes.iter().any(|class| class.name() == kind.name())
        };
        let declared = self.sandbox.iter().flat_map(|sandbox| sandbox.passes.iter().copied());
        Settings {
            sandbox: self.sandbox.as_ref().map(|sandbox| sandbox.name.clone()),
            passes: declared.filter(is_let_in).collect(),
            commands: self.commands,
            usb_classes: self.usb_classes.clone(),
            ..Settings::default()
        }
    }

    fn is_usb(&self) -> bool {
        self.sandbox.as_ref().is_some_and(|sandbox| sandbox.name == Usb::SANDBOX)
    }
}

/// The keys that only this kind has.
pub(crate) fn keys() -> Vec<&'static str> {
    [&linux::KEYS[..], &OWN_KEYS].concat()
}

pub(crate) fn read(name: &str, table: &Table) -> Result<LinuxVm, Error> {
    let vm = LinuxVm {
        linux: Linux::read_shared_keys(table)?,
        cores: table.read("cores", cores)?.unwrap_or_default(),
        commands: table.read("commands", Value::boolean)?.unwrap_or_default(),
        sandbox: table.read("sandbox", Sandbox::read)?,
        usb_classes: table.read("usb-classes", usb_classes)?.unwrap_or_default(),
    };
    let needs_agent = table.get("sandbox").or(table.get("commands").filter(|_| vm.commands));
    if let Some(entry) = needs_agent.filter(|_| vm.linux.initrd.is_some()) {
        return Err(entry.key_location().error(
            format!("`{}` needs Lull's root file system, and `{name}` has its own", entry.key),
            "remove `initrd`; `add` and `packages` put your files in Lull's",
        ));
    }
    match (table.get("sandbox"), table.get("usb-classes")) {
        (_, Some(classes)) if !vm.is_usb() => Err(classes.key_location().error(
            "`usb-classes` is for a USB sandbox only",
            "remove it, or use `sandbox = \"usb\"`",
        )),
        (Some(sandbox), None) if vm.is_usb() => Err(sandbox.error(
            format!("`{name}` does not say which USB devices it passes on"),
            format!("add `usb-classes = {:?}`, or fewer", UsbClass::ALL.map(UsbClass::name)),
        )),
        _ => Ok(vm),
    }
}

fn cores(value: &Value) -> Result<Vec<Located<u8>>, Error> {
    let help = "list the cores by number, as in `cores = [2, 3]`, or remove it to share Linux's";
    let items = value.list("").map_err(|_| value.mismatch("a list", help))?;
    if items.is_empty() {
        return Err(value.error("`cores` names no core", help));
    } else if items.len() > MAX_VCPUS {
        let message = format!("`cores` names {}, and a VM has at most {MAX_VCPUS}", items.len());
        return Err(value.error(message, "name fewer"));
    }
    let core = |item: &Value| match item.integer("[1]")? {
        0 => Err(item.error(
            "core 0 cannot be given away: the main Linux boots on it",
            "use cores from 1 up",
        )),
        core if core < MAX_CORES as u64 => Ok(item.locate(core as u8)),
        core => Err(item.error(
            format!("there is no core {core}: Lull runs on up to {MAX_CORES} cores"),
            format!("use a number from 1 to {}", MAX_CORES - 1),
        )),
    };
    items.iter().map(core).collect()
}

fn usb_classes(value: &Value) -> Result<Vec<UsbClass>, Error> {
    let mut classes = Vec::new();
    for item in value.list("keyboard")? {
        let class = item.variant("USB class", &UsbClass::ALL, UsbClass::name)?;
        if classes.contains(&class) {
            let message = format!("`{}` names `{class}` twice", shorten(value.key));
            return Err(item.error(message, "remove one of the two"));
        }
        classes.push(class);
    }
    Ok(classes)
}
