//! Builds all that a manifest describes, and packs it into one bootable bundle.

mod additions;
mod ahead;
mod choice;
pub mod fit;
mod linux;
mod lmbench;
pub(crate) mod map;
pub(crate) mod measurements;
mod module;
mod own_initrd;
mod own_kernel;
mod prebuilt;
pub mod saved;
mod tees;
#[cfg(test)]
mod tests;
pub mod vms;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::slice;

use lull_boards::{Board, QEMU_VIRT};
use lull_bundle::Contents;
use lull_manifest::{BootImage, DEFAULT_MACHINE_MEMORY, Linux, Manifest, SecureBoot, TeeSpec};
use lull_plan::Plan;
use miette::{IntoDiagnostic, Result, WrapErr, bail};

use crate::Toolchain;
use crate::build::boards::Model;
use crate::build::cross::{Build, Target};
use crate::build::program;
use crate::build::rootfs::{Extras, Rootfs};
use crate::build::signing::{self, Signer};
use crate::build::{optee, secure_boot};
use crate::host::cache::RunFolder;
use crate::host::{files, progress};
pub use choice::{choose, load, shipped, with_model};
use tees::TeeImage;

/// The system that is meant when none is named.
pub const DEFAULT: &str = "default";
/// How many cores QEMU's `virt` has if neither the manifest nor a flag says.
pub const DEFAULT_CPUS: u8 = 2;
/// Likewise, their model.
pub const DEFAULT_CPU: &str = "cortex-a53";

/// What one run asks for beyond the manifest.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Overrides the manifest's board.
    pub board: Option<&'static Board>,
    /// Overrides the size of the manifest's machine, in bytes.
    pub memory: Option<u64>,
    /// Overrides the number of its cores.
    pub cpus: Option<u8>,
    /// Overrides their model.
    pub cpu: Option<String>,
    /// Builds Linux alone, to boot without the hypervisor.
    pub native: bool,
    /// Leaves Linux out of the bundle, which is then `lull.efi`.
    pub efi: bool,
    /// Whether a device keeps it on its boot medium, and so must be able to update it.
    pub is_release: bool,
    /// Fetches QEMU meanwhile.
    pub will_boot: bool,
    /// Words for the kernel's command line. The manifest's come after them, and so win.
    pub kernel_arguments: Vec<String>,
    /// Stock modules for the devices that this run adds.
    pub modules: Vec<String>,
    /// Additions to the root file system.
    pub extras: Extras,
    /// Overrides the manifest's signing key.
    pub signing_key: Option<PathBuf>,
}

impl Options {
    /// The board that `manifest` is built for.
    pub fn board_for(&self, manifest: &Manifest) -> &'static Board {
        self.board.or(manifest.machine.board).unwrap_or(&QEMU_VIRT)
    }

    /// The size of the machine's memory that `manifest` is planned for.
    pub fn memory_for(&self, manifest: &Manifest) -> u64 {
        self.memory.or(manifest.machine.memory).unwrap_or(DEFAULT_MACHINE_MEMORY)
    }

    /// Checks the kernels and initrds that `linuxes` bring, as far as that needs no build.
    fn check_own_files<'a>(
        &self,
        toolchain: &Toolchain,
        manifest: &Manifest,
        linuxes: impl IntoIterator<Item = &'a Linux>,
    ) -> Result<()> {
        let chosen = self.cpu.as_deref().or(manifest.machine.cpu.as_deref());
        let fixed = Model::of(self.board_for(manifest)).description().cores;
        let core = fixed.map(|(_, core)| core).or(chosen).unwrap_or(DEFAULT_CPU);
        for linux in linuxes {
            if let Some(file) = &linux.kernel {
                own_kernel::check_pages(file, &own_kernel::read(file)?, core)?;
            }
            linux.initrd.iter().try_for_each(|initrd| own_initrd::check(toolchain, initrd))?;
        }
        Ok(())
    }

    /// Checks that the machine has the cores that `manifest` gives to its VMs.
    fn check_cores(&self, manifest: &Manifest) -> Result<()> {
        let fixed = Model::of(self.board_for(manifest)).description().cores.map(|(count, _)| count);
        let count = fixed.or(self.cpus).or(manifest.machine.cpus).unwrap_or(DEFAULT_CPUS);
        Ok(manifest.check_cores(count, fixed.is_none())?)
    }
}

/// A system that is ready to boot. Its files are this run's own, and go when it is dropped.
#[derive(Debug)]
pub struct BuiltSystem {
    /// The hypervisor's bundle. A native build has none, and nor has one that was saved earlier.
    pub bundle: Option<BuiltBundle>,
    /// Linux, as an uncompressed arm64 `Image`.
    pub kernel: PathBuf,
    /// Linux's root file system.
    pub initrd: PathBuf,
    /// Linux's command line.
    pub cmdline: String,
    saved: Option<PathBuf>,
    folder: RunFolder,
}

/// One arm64 `Image` that holds the hypervisor, the TEEs and Linux.
#[derive(Debug)]
pub struct BuiltBundle {
    /// The file to boot.
    pub path: PathBuf,
    /// Who will own which memory.
    pub plan: Plan,
    /// The loader's symbols.
    pub loader_elf: PathBuf,
    /// The runtime's symbols.
    pub runtime_elf: PathBuf,
    /// Each TEE's name and symbols.
    pub tee_elfs: Vec<(String, PathBuf)>,
    /// The OP-TEE instances, with their TAs' symbols.
    pub optees: Vec<optee::Instance>,
}

impl BuiltSystem {
    /// A private folder that lasts as long as the system.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// QEMU's arguments that load it.
    pub fn qemu_arguments(&self) -> Vec<&OsStr> {
        let settings: &[(&str, &OsStr)] = match self.bundle_file() {
            Some(bundle) => &[("-kernel", bundle.as_ref())],
            None => &[
                ("-kernel", self.kernel.as_ref()),
                ("-initrd", self.initrd.as_ref()),
                ("-append", self.cmdline.as_ref()),
            ],
        };
        settings.iter().flat_map(|&(flag, value)| [flag.as_ref(), value]).collect()
    }
}

/// What goes into a bundle beside the hypervisor.
struct Parts {
    kernel: PathBuf,
    initrd: PathBuf,
    images: Vec<TeeImage>,
}

/// Builds a system. Whatever can be refused without a download or a build is refused first.
pub fn build(toolchain: &Toolchain, manifest: &Manifest, options: &Options) -> Result<BuiltSystem> {
    let key = (!options.native).then(|| signing::choose(options.signing_key.as_deref(), manifest));
    build_signed(toolchain, manifest, options, key.transpose()?.as_ref())
}

/// The same, for a caller that has chosen the key. A native build has none.
pub fn build_signed(
    toolchain: &Toolchain,
    manifest: &Manifest,
    options: &Options,
    key: Option<&Signer>,
) -> Result<BuiltSystem> {
    if let (Some(key), true) = (key, manifest.linux.is_debian) {
        return build_for_packages(toolchain, manifest, options, key).map(|(system, _)| system);
    }
    let cmdline = linux::cmdline(manifest, options)?;
    let own_files = linux::size_of_own_files(manifest, options)?;
    let least = BootImage { size: own_files, initrd: own_files };
    let tees = if options.native { &[] } else { manifest.tees.as_slice() };
    if !options.native {
        options.check_cores(manifest)?;
    }
    let unbuilt: Vec<_> = tees.iter().map(|tee| tee.with_image(&[])).collect();
    plan(manifest, options, least, &unbuilt)?;
    let isolated = tees.iter().filter_map(|tee| Some(&tee.linux_vm()?.linux));
    options.check_own_files(toolchain, manifest, isolated.chain([&manifest.linux]))?;
    let own_kernel = manifest.linux.kernel.as_ref().map(own_kernel::read).transpose()?;
    let module_for = own_kernel.as_deref().filter(|_| !options.native);

    let folder = toolchain.cache().run_folder()?;
    let model = Model::of(options.board_for(manifest));
    let shipped = prebuilt::find(manifest, model).filter(|_| options.modules.is_empty());
    // Linux and the hypervisor come after the TEEs.
    let _stages =
        shipped.is_none().then(|| progress::stages(tees.len() + 1 + usize::from(key.is_some())));
    let Parts { kernel, initrd, images } = match shipped {
        Some(shipped) => prebuilt::unpack(toolchain, &shipped, &options.extras, folder.path())?,
        None => {
            tees::check(tees)?;
            ahead::start(toolchain, manifest, options);
            let mut rootfs = linux::rootfs(manifest, options);
            let images = tees::build(toolchain, tees, model, folder.path(), &mut rootfs)?;
            progress::next_stage();
            vms::install(toolchain, tees, model, folder.path(), &mut rootfs)?;
            if model.is_virtual() {
                linux::add_usb_link(tees, &mut rootfs);
            }
            additions::install(toolchain, &manifest.linux, folder.path(), &mut rootfs)?;
            Parts {
                images,
                kernel: linux::provide_kernel(toolchain, own_kernel.as_deref(), folder.path())?,
                initrd: linux::build_initrd(
                    toolchain,
                    manifest,
                    module_for,
                    rootfs,
                    folder.path(),
                )?,
            }
        }
    };
    let mut system = BuiltSystem { bundle: None, saved: None, kernel, initrd, cmdline, folder };
    if let Some(key) = key {
        progress::next_stage();
        system.bundle = Some(pack(toolchain, manifest, options, &system, &images, key)?);
    } else {
        let initrd = files::size(&system.initrd)?;
        let loaded = initrd + files::size(&system.kernel)?;
        manifest.check_initrd(initrd, options.memory_for(manifest).saturating_sub(loaded))?;
    }
    Ok(system)
}

/// Builds `lull.efi`, and what the manifest adds to an installed Debian. The system has no Linux.
pub fn build_for_packages(
    toolchain: &Toolchain,
    manifest: &Manifest,
    options: &Options,
    key: &Signer,
) -> Result<(BuiltSystem, Rootfs)> {
    let options = &Options { efi: true, ..options.clone() };
    let (tees, model) = (&manifest.tees, Model::of(options.board_for(manifest)));
    options.check_cores(manifest)?;
    let isolated = tees.iter().filter_map(|tee| Some(&tee.linux_vm()?.linux));
    options.check_own_files(toolchain, manifest, isolated)?;
    tees::check(tees)?;

    let folder = toolchain.cache().run_folder()?;
    let mut rootfs = Rootfs { is_packaged: true, ..Rootfs::default() };
    let images = tees::build(toolchain, tees, model, folder.path(), &mut rootfs)?;
    vms::install(toolchain, tees, model, folder.path(), &mut rootfs)?;
    additions::install(toolchain, &manifest.linux, folder.path(), &mut rootfs)?;
    let (kernel, initrd, cmdline) = Default::default();
    let mut system = BuiltSystem { bundle: None, saved: None, kernel, initrd, cmdline, folder };
    system.bundle = Some(pack(toolchain, manifest, options, &system, &images, key)?);
    Ok((system, rootfs))
}

/// Builds one TEE alone, with its files in `folder` or the cache. Returns its ELF file, and the
/// rest of it if it is an OP-TEE.
pub fn build_tee(
    toolchain: &Toolchain,
    tee: &TeeSpec,
    model: Model,
    folder: &Path,
) -> Result<(PathBuf, Option<optee::Instance>)> {
    if tee.linux_vm().is_some() {
        bail!(
            help = "Linux names the functions in its own backtraces: read `lullctl log`",
            "`{}` is a Linux VM, whose symbols Lull does not have",
            *tee.name
        );
    }
    let (tees, rootfs) = (slice::from_ref(tee), &mut Rootfs::default());
    tees::check(tees)?;
    let mut images = tees::build(toolchain, tees, model, folder, rootfs)?;
    let TeeImage { elf, optee, .. } = images.remove(0);
    Ok((elf.expect("only a Linux VM has no symbols"), optee))
}

fn plan(
    manifest: &Manifest,
    options: &Options,
    boot: BootImage,
    tees: &[lull_bundle::TeeEntry],
) -> Result<Plan> {
    Ok(manifest.plan(options.board_for(manifest), options.memory_for(manifest), boot, tees)?)
}

/// Builds the hypervisor and writes the bundle.
fn pack(
    toolchain: &Toolchain,
    manifest: &Manifest,
    options: &Options,
    system: &BuiltSystem,
    images: &[TeeImage],
    key: &Signer,
) -> Result<BuiltBundle> {
    let build = |package: &str, target| -> Result<_> {
        let elf = system.folder().join(format!("{package}.elf"));
        files::copy(&toolchain.build(&Build::package(package, target))?, &elf)?;
        Ok((program::flatten_file(&elf)?, elf))
    };
    let (loader, loader_elf) = build("lull-loader", Target::BareMetal)?;
    let (runtime, runtime_elf) = build("lull-runtime", Target::SoftFloat)?;
    let tees = || manifest.tees.iter().zip(images);
    let (kernel, initrd, cmdline) = if options.efi {
        (Vec::new(), Vec::new(), linux::efi_cmdline(manifest, options))
    } else {
        (files::read(&system.kernel)?, files::read(&system.initrd)?, system.cmdline.clone())
    };
    let contents = Contents {
        runtime: &runtime,
        kernel: &kernel,
        initrd: &initrd,
        cmdline: &cmdline,
        small_pages: manifest.linux.small_pages,
        tees: tees().map(|(tee, image)| image.entry(tee)).collect(),
        devices: manifest.devices(),
        manifest: &manifest.bytes.0,
        security_version: manifest.boot.security_version,
        board: Some(options.board_for(manifest).name),
        trial: manifest.boot.trial,
    };
    let bundle = lull_bundle::write_unsigned(&loader, &contents).into_diagnostic();
    let mut bundle = bundle.wrap_err("cannot pack the system")?;
    key.sign_bundle(&mut bundle)?;

    let size = lull_bundle::size_in_memory(&bundle).into_diagnostic()?;
    let boot = BootImage { size, initrd: contents.initrd.len() as u64 };
    let plan = plan(manifest, options, boot, &contents.tees)?;
    let path = system.folder().join(if options.efi { "lull.efi" } else { "lull.img" });
    files::write(&path, bundle)?;
    if let Some(SecureBoot { key, certificate }) = &manifest.boot.secure_boot {
        secure_boot::sign(toolchain, &path, key, certificate)?;
    }
    let tee_elfs = tees()
        .filter_map(|(tee, image)| Some((tee.name.value.clone(), image.elf.clone()?)))
        .collect();
    let optees = images.iter().filter_map(|image| image.optee.clone()).collect();
    Ok(BuiltBundle { path, plan, loader_elf, runtime_elf, tee_elfs, optees })
}
