//! The keys of a VM with `kind = "linux"`.

use crate::error::{Error, Located, shorten};
use crate::linux::{self, Linux};
use crate::value::{Table, Value};
use crate::{Manifest, Tee};
use lull_abi::{MAX_CORES, MAX_LINUX_VMS, MIB};
use std::path::PathBuf;

/// The classes of device that a USB sandbox can pass on.
pub const USB_CLASSES: [&str; 3] = ["keyboard", "mouse", "hub"];

pub(crate) const DEFAULT_MEMORY: u64 = 128 * MIB;
const OWN_KEYS: [&str; 5] = ["cores", "add", "commands", "sandbox", "usb-classes"];

/// One isolated Linux's settings.
#[derive(Clone, Debug)]
pub struct LinuxVm {
    /// Its kernel and root file system.
    pub linux: Linux,
    /// The cores that it has to itself. With none, it runs on the main Linux's time.
    pub cores: Vec<Located<u8>>,
    /// Folders to copy over its root.
    pub add: Vec<Located<PathBuf>>,
    /// Whether the main Linux may run commands in it.
    pub commands: bool,
    /// Its job, if it is one of the sandboxes that come with Lull.
    pub sandbox: Option<Sandbox>,
    /// Those of [`USB_CLASSES`] that it passes on.
    pub usb_classes: Vec<&'static str>,
}

/// A sandbox that comes with Lull.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sandbox {
    /// mac80211 and wpa_supplicant.
    Wifi,
    /// BlueZ.
    Bluetooth,
    /// A USB host controller's drivers.
    Usb,
}

impl Sandbox {
    /// Every sandbox.
    pub const ALL: [Self; 3] = [Self::Wifi, Self::Bluetooth, Self::Usb];

    /// Its name in a manifest, and that of its folder in `tee-vms`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wifi => "wifi",
            Self::Bluetooth => "bluetooth",
            Self::Usb => "usb",
        }
    }

    fn read(value: &Value) -> Result<Self, Error> {
        let name = value.choice("sandbox", &Self::ALL.map(Self::name))?;
        Ok(Self::ALL.into_iter().find(|sandbox| sandbox.name() == name).expect("it is a choice"))
    }
}

impl LinuxVm {
    /// Its dedicated cores, with bit n for core n.
    pub fn core_mask(&self) -> u8 {
        self.cores.iter().fold(0, |mask, core| mask | 1 << **core)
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
        add: table.read_list("add", "my-files", Value::path)?,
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
        (_, Some(classes)) if vm.sandbox != Some(Sandbox::Usb) => {
            Err(classes.key_location().error(
                "`usb-classes` is for a USB sandbox only",
                "remove it, or use `sandbox = \"usb\"`",
            ))
        }
        (Some(sandbox), None) if vm.sandbox == Some(Sandbox::Usb) => Err(sandbox.error(
            format!("`{name}` does not say which USB devices it passes on"),
            format!("add `usb-classes = {USB_CLASSES:?}`, or fewer"),
        )),
        _ => Ok(vm),
    }
}

fn cores(value: &Value) -> Result<Vec<Located<u8>>, Error> {
    let help = "list the cores by number, as in `cores = [2, 3]`, or remove it to share Linux's";
    let items = value.list("").map_err(|_| value.mismatch("a list", help))?;
    if items.is_empty() {
        return Err(value.error("`cores` names no core", help));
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

fn usb_classes(value: &Value) -> Result<Vec<&'static str>, Error> {
    let mut classes = Vec::new();
    for item in value.list(USB_CLASSES[0])? {
        let class = item.choice("USB class", &USB_CLASSES)?;
        if classes.contains(&class) {
            let message = format!("`{}` names `{class}` twice", shorten(value.key));
            return Err(item.error(message, "remove one of the two"));
        }
        classes.push(class);
    }
    Ok(classes)
}

/// Checks what no one table shows.
pub(crate) fn check_all(tees: &[Tee], tables: &[Table]) -> Result<(), Error> {
    let vms = || tees.iter().filter_map(|tee| Some((tee, tee.linux_vm()?)));
    if let Some((extra, _)) = vms().nth(MAX_LINUX_VMS) {
        return Err(extra.name.at.error(
            format!("`{}` is one Linux VM too many: the limit is {MAX_LINUX_VMS}", *extra.name),
            "move its work into one of the others",
        ));
    }
    let mut owners = [None; MAX_CORES];
    for (tee, core) in vms().flat_map(|(tee, vm)| vm.cores.iter().map(move |core| (tee, core))) {
        let (name, number) = (tee.name.as_str(), **core);
        let message = match owners[usize::from(number)].replace(name) {
            None => continue,
            Some(first) if first == name => format!("`{name}` names core {number} twice"),
            Some(first) => format!("core {number} is given to both `{first}` and `{name}`"),
        };
        return Err(core.at.error(message, "a core has one owner; use another, or remove this"));
    }
    for (tee, table) in tees.iter().zip(tables).filter(|(tee, _)| tee.devices.is_empty()) {
        if let Some(sandbox) = table.get("sandbox") {
            return Err(sandbox.error(
                format!("the sandbox `{}` has no device to drive", *tee.name),
                "add `devices`, with a name that `cargo xtask check` lists or \"pci:SLOT.FUNCTION\"",
            ));
        }
    }
    Ok(())
}

impl Manifest {
    /// The isolated Linux VMs, in the file's order.
    pub fn linux_vms(&self) -> impl Iterator<Item = (&Tee, &LinuxVm)> {
        self.tees.iter().filter_map(|tee| Some((tee, tee.linux_vm()?)))
    }

    /// Checks that a machine with `count` cores has every dedicated one. `can_grow` says whether
    /// the user chooses that count.
    pub fn check_cores(&self, count: u8, can_grow: bool) -> Result<(), Error> {
        for (tee, vm) in self.linux_vms() {
            let Some(core) = vm.cores.iter().find(|core| core.value >= count) else { continue };
            let (name, number) = (&*tee.name, core.value);
            let has = match count {
                0 | 1 => "only core 0".into(),
                _ => format!("cores 0 to {}", count - 1),
            };
            let help = if can_grow {
                let masks = self.linux_vms().map(|(_, vm)| vm.core_mask());
                let needed = u8::BITS - masks.max().unwrap_or_default().leading_zeros();
                format!("use `--cpus {needed}`, or `cpus = {needed}` under `[machine]`")
            } else {
                "use one of those, other than 0".into()
            };
            let message = format!("`{name}` asks for core {number}, and the machine has {has}");
            return Err(core.at.error(message, help));
        }
        Ok(())
    }
}
