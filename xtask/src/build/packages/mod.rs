//! Lull as Debian packages: the tools, the module's source, and one manifest's `lull.efi`.

mod deb;

use std::path::{Path, PathBuf};

use lull_bundle::Hex;
use lull_manifest::{Manifest, Program};
use miette::Result;

use crate::Toolchain;
use crate::build::optee;
use crate::build::rootfs::{LULLCTL_PATH, Rootfs};
use crate::build::signing::Signer;
use crate::build::system::{self, BuiltSystem};
use crate::host::{files, prebuilt, process, progress, workspace};
use deb::Tree;
pub(crate) use deb::source;

/// The packages' version, unless the user gives another.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The three packages.
#[derive(Debug)]
pub struct Packages {
    /// `lull-dkms`.
    pub module: PathBuf,
    /// `lull`.
    pub tools: PathBuf,
    /// `lull-system`.
    pub system: PathBuf,
}

/// Writes the packages for `manifest` into `folder`, and returns them with the system in them.
pub fn build(
    toolchain: &Toolchain,
    manifest: &Manifest,
    options: &system::Options,
    key: &Signer,
    version: &str,
    folder: &Path,
) -> Result<(Packages, BuiltSystem)> {
    let (built, additions) = system::build_for_packages(toolchain, manifest, options, key)?;
    let scratch = built.folder();
    let tools = tools(toolchain, version, scratch)?;
    let _step = progress::step("Writing the packages");

    let module = Tree::new("lull-dkms", version, scratch)?;
    let installed = format!("/usr/src/lull-{version}");
    module.add(&installed, &workspace::root().join("guest-linux/module"))?;
    module.add(&format!("{installed}/dkms.conf"), &source("dkms.conf"))?;

    let system = Tree::new("lull-system", version, scratch)?;
    system.add("/usr/lib/lull/lull.efi", built.bundle_file().expect("it was signed"))?;
    // The daemons are in `lull`, whatever the manifest needs.
    for (path, file) in additions.files.iter().filter(|(path, _)| !tools.path(path).is_file()) {
        system.add(path, file)?;
    }
    let modules: String =
        manifest.linux.modules.iter().map(|name| format!("{}\n", name.value)).collect();
    if !modules.is_empty() {
        files::write(&system.path("/usr/lib/modules-load.d/lull.conf"), modules)?;
    }

    let depends: String = dependencies(manifest).iter().map(|name| format!(", {name}")).collect();
    system.fill("@DEPENDS@", &depends)?;
    system.fill("@SIGNER@", &Hex(&key.identity()).to_string())?;

    files::create_folder(folder)?;
    let [module, tools, system] = [module, tools, system].map(|tree| tree.pack(toolchain, folder));
    let packages = Packages { module: module?, tools: tools?, system: system? };
    Ok((packages, built))
}

/// The Debian packages that the manifest's Linux needs.
pub fn dependencies(manifest: &Manifest) -> Vec<String> {
    let has_optee = manifest.tees.iter().any(|tee| matches!(tee.program, Program::Optee(_)));
    let named = manifest.linux.packages.iter().filter_map(|package| package.split('/').next());
    let of_optee = ["libteec2", "tee-supplicant"].into_iter().filter(|_| has_optee);
    named.chain(of_optee).map(String::from).collect()
}

fn tools<'a>(toolchain: &Toolchain, version: &'a str, scratch: &Path) -> Result<Tree<'a>> {
    let tree = Tree::new("lull", version, scratch)?;
    let program = |name| toolchain.build_program(name, &Rootfs::default(), scratch);
    tree.add(LULLCTL_PATH, &program("lullctl")?)?;
    for name in ["lull-vmd", optee::KEEPER] {
        tree.add(&format!("/usr/bin/{name}"), &program(name)?)?;
    }
    tree.add(optee::SHIM_PATH, &optee::build_library(toolchain, optee::SHIM, scratch)?)?;
    for (path, file) in [
        ("/usr/bin/optee-run", "optee/optee-run"),
        ("/usr/lib/lull/supervise", "rootfs/etc/lull/supervise"),
        ("/usr/include", "include"),
        ("/usr/include", "module/uapi"),
    ] {
        tree.add(path, &workspace::root().join("guest-linux").join(file))?;
    }

    for (target, unit) in
        [("multi-user", "lull"), ("multi-user", "lull-confirm"), ("sysinit", "lull-trial")]
    {
        let wants = tree.path(&format!("/usr/lib/systemd/system/{target}.target.wants"));
        files::create_folder(&wants)?;
        files::symlink(format!("../{unit}.service"), &wants.join(format!("{unit}.service")))?;
    }
    match prebuilt::manual() {
        Some(manual) => tree.add("/usr/share", &manual)?,
        None => write_manual(&tree.path("/usr/share"))?,
    }
    Ok(tree)
}

/// Has a build of `lullctl` for the host write its manual pages and completions into `share`.
pub fn write_manual(share: &Path) -> Result<()> {
    let _step = progress::step("Writing the manual pages");
    let mut lullctl = workspace::cargo();
    lullctl.args(["run", "--quiet", "--package", "lullctl", "--features", "manual", "--"]);
    process::run(lullctl.arg("manual").arg(share)).map(drop)
}
