//! Builds a system and turns the options into QEMU's command line.

use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;

use lull_boards::STATE_DISK_ARGUMENT;
use lull_keys::sources::PUBLISHED_SECRET;
use lull_manifest::Manifest;
use miette::{IntoDiagnostic, Result, WrapErr, bail};

use super::emulator::Operator;
use super::{Options, boot_disk, card, device, host_access, raspi4b, screen, soc, virt};
use crate::Toolchain;
use crate::build::boards::{Emulation, Model};
use crate::build::firmware::Firmware;
use crate::build::rootfs::{self, Extras};
use crate::build::signing::Signer;
use crate::build::system::saved::SavedBundle;
use crate::build::system::{self, BuiltSystem};
use crate::emulate::peers::{Peers, usb_proxy};
use crate::emulate::qemu::debian;
use crate::emulate::state::{Secret, State};
use crate::host::process;

pub(super) const NOTHING_UNASKED: [&str; 4] = ["-nodefaults", "-no-user-config", "-nic", "none"];
const GDB_PORT: u16 = 1234;

/// QEMU with everything but its console and monitor, the system that it boots, and its peers.
pub(super) fn prepare(
    toolchain: &Toolchain,
    options: &Options,
    operator: Operator,
    agent: bool,
) -> Result<(Command, BuiltSystem, Peers)> {
    if let Some(card) = card::find(options)? {
        let (mut qemu, system) = card::prepare(toolchain, options, agent, card)?;
        qemu.args(NOTHING_UNASKED);
        if options.gdb {
            await_debugger(&mut qemu)?;
        }
        return Ok((qemu, system, Peers::default()));
    }
    let scratch = toolchain.cache().run_folder()?;
    let on_disk = scratch.path().join("lull.img");
    let file = match &options.boot_disk {
        Some(disk) => {
            boot_disk::prepare(toolchain, options, disk, &on_disk).map(|()| Some(&on_disk))?
        }
        None => options.bundle.as_ref(),
    };
    let saved = file.map(|file| SavedBundle::read(file)).transpose()?;
    let takes_host_files = saved.as_ref().is_some_and(SavedBundle::takes_host_files);
    if saved.is_some() && !takes_host_files && (options.share.is_some() || !options.add.is_empty())
    {
        bail!(help = "make it with `build`", "this bundle cannot take --add or --share");
    }
    let (manifest, model) = match &saved {
        Some(saved) => system::with_model(saved.manifest(), options.board),
        None => system::choose(options.system.as_deref(), options.board)?,
    };
    let is_debian = manifest.linux.is_debian && saved.is_none();
    let options = &Options { efi: options.efi || is_debian, ..options.clone() };
    let emulation = check(model, options, &manifest)?;
    let (is_pi, is_virtual) = (emulation == Emulation::Raspi4b, model.is_virtual());
    let saved_signer = saved.as_ref().and_then(SavedBundle::signer);
    let is_disposable = options.fresh || options.device_secret.is_some() || options.native;
    let mut state = match &options.state {
        Some(path) => Some(State::open(toolchain, path)?),
        None if is_disposable || operator != Operator::User || !is_virtual => None,
        None => device::kept(toolchain, options, &manifest, saved_signer)?,
    };
    state.iter().try_for_each(|state| state.check_disk(is_debian))?;
    // A native Debian has the packages too, and its lull.efi finds no EL2.
    let is_signed_here = saved.is_none() && (is_debian || !options.native);
    let key = is_signed_here.then(|| device::signing_key(options, &manifest, state.as_ref()));
    let key = key.transpose()?;
    let signer = saved_signer.or(key.as_ref().map(Signer::identity));
    if let (Some(state), Some(signer)) = (&mut state, &signer) {
        state.check_signer(signer, &manifest)?;
        if saved.as_ref().is_some_and(SavedBundle::ignores_the_state_disk) {
            eprintln!("warning: the bundle does not mount the disk, so this boot keeps nothing");
            state.freeze_counters();
        }
    }
    let mut wanted = system::Options {
        board: Some(model.board()),
        memory: if is_pi { Some(raspi4b::MEMORY) } else { options.memory },
        cpus: options.cpus,
        cpu: options.cpu.clone(),
        native: options.native,
        efi: options.efi,
        will_boot: true,
        kernel_arguments: kernel_arguments(options, is_virtual, state.is_some()),
        extras: Extras { host_folders: options.add.clone(), agent, ..Extras::default() },
        ..system::Options::default()
    };
    host_access::prepare_linux(options, &mut wanted);
    let (system, debian) = match (saved, &key) {
        (Some(saved), _) => (saved.into_system(toolchain, agent)?, None),
        (None, Some(key)) if is_debian => {
            let order = debian::Order { manifest: &manifest, options: &wanted, key };
            let (system, machine) = order.for_qemu(toolchain, state.as_ref())?;
            (system, Some(machine))
        }
        (None, _) => (system::build_signed(toolchain, &manifest, &wanted, key.as_ref())?, None),
    };
    if let (Some(state), Some(signer)) = (&state, &signer) {
        state.record_signer(signer, &manifest)?;
    }
    options.save_bundle.iter().try_for_each(|path| system.save_bundle(path))?;

    let mut qemu = screen::qemu(toolchain, options, system.folder())?;
    qemu.args(NOTHING_UNASKED);
    if is_pi {
        raspi4b::boot(&mut qemu, toolchain, options, &system)?;
    } else if let Emulation::Soc(soc) = emulation {
        soc::boot(&mut qemu, toolchain, soc, options.memory.or(manifest.machine.memory), &system)?;
    } else {
        virt::boot(
            &mut qemu,
            toolchain,
            &manifest.machine,
            options,
            &system,
            state.as_ref(),
            debian.as_ref(),
        )?;
        if is_debian || takes_host_files {
            let shared = system.folder().join("shared");
            debian::share(toolchain, &shared, agent, &options.add)?;
            qemu.args(host_access::files_for_init(&shared));
        }
        qemu.args(screen::console_devices(&manifest));
        qemu.args(host_access::arguments(options)?);
    }
    let mut peers =
        Peers::new(options.console_log.as_deref()).with_state(state.as_ref().map(State::path));
    if is_virtual && !options.native {
        peers.provide_for(toolchain, &manifest)?;
        // A native Linux gets none, since it could read the secret itself.
        let secret = match &state {
            Some(state) => state.secret()?,
            None => Secret::disposable(options.device_secret, system.folder())?,
        };
        qemu.args(secret.arguments());
        let key = key.and_then(Signer::into_owners_key);
        usb_proxy::provide(&mut peers, toolchain, &manifest, &system, &secret.bytes, key)?;
    }
    if let Some(state) = state {
        if !is_debian {
            qemu.args(state.disk_arguments());
        }
        process::hand_over(&mut qemu, state.into_lock());
    }
    if options.gdb {
        await_debugger(&mut qemu)?;
    }
    Ok((qemu, system, peers))
}

fn kernel_arguments(options: &Options, is_virtual: bool, has_state: bool) -> Vec<String> {
    // The loader adds it for a Linux in the bundle, so that one bundle suits any machine.
    let disk = ((options.native || options.efi) && has_state).then_some(STATE_DISK_ARGUMENT);
    // Only `virt` can be handed a secret.
    let secret = options.device_secret.filter(|_| !is_virtual).map(|_| PUBLISHED_SECRET);
    disk.into_iter().chain(secret).map(String::from).collect()
}

/// Refuses what it can before anything slow starts.
fn check(model: Model, options: &Options, manifest: &Manifest) -> Result<Emulation> {
    let emulation = model.description().emulation;
    match emulation {
        Emulation::Virt if options.uart.is_some() => {
            bail!(help = "add --board rpi4", "--uart is for the Raspberry Pi 4")
        }
        Emulation::Virt if options.efi && options.firmware == Some(Firmware::TfA) => {
            bail!(help = "choose `uefi` or `u-boot`", "--efi needs a firmware that offers UEFI")
        }
        Emulation::Virt => {}
        Emulation::Raspi4b if manifest.linux.is_debian => bail!(
            help = "write a card with `image`, and give that to --card",
            "QEMU's Raspberry Pi 4 boots Debian only from a card"
        ),
        Emulation::Raspi4b if options.efi => {
            bail!(help = "leave --board out", "--efi is for QEMU's `virt`")
        }
        Emulation::Raspi4b => raspi4b::check(options, manifest)?,
        Emulation::Soc(_) => soc::check(options, manifest)?,
        Emulation::None { title, nearest } => {
            bail!(help = format!("the nearest is `{nearest}`"), "QEMU has no {title}")
        }
    }
    screen::check(options, manifest)?;
    host_access::check(options, model, manifest)?;
    rootfs::check_host_folders(&options.add).map(|()| emulation)
}

fn await_debugger(qemu: &mut Command) -> Result<()> {
    let listen = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let listener = listen(GDB_PORT).or_else(|_| listen(0)).into_diagnostic();
    let listener = listener.wrap_err("cannot listen for a debugger")?;
    let address = listener.local_addr().into_diagnostic()?;
    let socket = process::hand_over(qemu, listener.into());
    let device = format!("socket,id=gdb,fd={socket},server=on,wait=off,nodelay=on");
    qemu.args(["-chardev", &device, "-gdb", "chardev:gdb", "-S"]);
    eprintln!("The machine is paused. Attach with:\n  gdb-multiarch -ex 'target remote {address}'");
    Ok(())
}
