//! The `dist` command, which packs the tool for users without Rust.

use std::path::{Path, PathBuf};
use std::process::Command;

use lull_manifest::{BUILTINS, KeyChoice, Located, Program, Sandbox};
use miette::Result;

use crate::Toolchain;
use crate::build::boards::Model;
use crate::build::cross::{Build, Target};
use crate::build::system::vms;
use crate::build::{packages, system};
use crate::host::files::{self, FileContext};
use crate::host::prebuilt::{self, PREBUILT};
use crate::host::workspace::{self, Workspace};
use crate::host::{process, progress, text};

/// With these, the built-in TEEs and the agents, a manifest that names no crate needs no Rust.
const PROGRAMS: [(&str, Target); 12] = [
    ("lull-loader", Target::BareMetal),
    ("lull-runtime", Target::SoftFloat),
    ("lull-agent", Target::Linux),
    (crate::build::optee::PLUGIN, Target::Linux),
    (crate::build::optee::KEEPER, Target::Linux),
    (crate::build::optee::SHIM, Target::Linux),
    ("lull-bench", Target::Linux),
    ("lull-usb-proxy", Target::Linux),
    ("lull-usb-verifier", Target::Linux),
    ("lull-vmd", Target::Linux),
    ("lullctl", Target::Linux),
    ("pal-stub", Target::BareMetal),
];
const TEXTS: [&str; 4] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs"];

/// The command's arguments.
#[derive(Debug, clap::Args)]
pub struct Dist {
    /// The folder for the tarball [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Dist {
    /// Writes the tarball and prints its path.
    pub fn run(&self) -> Result<()> {
        let toolchain = Toolchain::new()?;
        let target = Workspace::of(workspace::root())?.target_folder;
        let out = self.out.clone().unwrap_or_else(|| target.join("dist"));
        files::create_folder(&out)?;

        let name = format!("lull-{}-{}-linux", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
        let scratch = toolchain.cache().run_folder()?;
        let top = scratch.path().join(&name);
        add_systems(&toolchain, &top.join(PREBUILT).join(prebuilt::SYSTEMS))?;
        add_programs(&toolchain, &top.join(PREBUILT).join(prebuilt::PROGRAMS))?;
        packages::write_manual(&top.join(PREBUILT).join(prebuilt::MANUAL))?;
        add_tool(&target, &top)?;
        process::run(
            Command::new("cp").current_dir(workspace::root()).arg("-R").args(TEXTS).arg(&top),
        )?;

        let tarball = out.join(format!("{name}.tar.gz"));
        files::replace(&tarball, |unfinished| {
            let _step = progress::step("Packing the tarball");
            let unfinished = std::path::absolute(unfinished).cannot("resolve", unfinished)?;
            let mut tar = Command::new("tar");
            tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--file"]);
            process::run(tar.arg(unfinished).arg(&name).current_dir(scratch.path())).map(drop)
        })?;
        text::print(&text::escape(&tarball.to_string_lossy()))
    }
}

/// The default system, and the one for each board that has images. They have the published keys, so that
/// nothing of their maker's is shipped, and get the user's own each time that they are used.
fn add_systems(toolchain: &Toolchain, folder: &Path) -> Result<()> {
    for name in
        [Model::QemuVirt, Model::Rpi4, Model::Hikey].map(|model| model.description().usual_system)
    {
        let mut manifest = system::load(name.as_ref())?;
        for tee in &mut manifest.tees {
            if let Program::Optee(optee) = &mut tee.program {
                let at = tee.name.at.clone();
                optee.ta_signing_key = Some(Located { value: KeyChoice::Development, at });
            }
        }
        let signing_key = Some(KeyChoice::DEVELOPMENT.into());
        let options = system::Options { signing_key, ..Default::default() };
        let built = system::build(toolchain, &manifest, &options)?;
        let bundle = built.bundle.as_ref().expect("only a native build has no bundle");
        files::copy(&bundle.path, &folder.join(name).join(prebuilt::BUNDLE))?;
        for (tee, elf) in &bundle.tee_elfs {
            files::copy(elf, &folder.join(name).join(prebuilt::symbols_of(tee)))?;
        }
        for instance in &bundle.optees {
            let tree = folder.join(name).join(prebuilt::tas_of(&instance.name));
            for (path, file) in instance.signed_files() {
                files::copy(&file, &tree.join(path))?;
            }
        }
    }
    Ok(())
}

fn add_programs(toolchain: &Toolchain, folder: &Path) -> Result<()> {
    let tees = BUILTINS.iter().map(|tee| (tee.name, Target::BareMetal));
    let sandboxes: Vec<_> = Sandbox::shipped().collect();
    let agents = sandboxes.iter().map(vms::shipped_agent).collect::<Vec<_>>();
    let agents = agents.iter().map(String::as_str).chain([vms::PLAIN_AGENT]);
    let agents = agents.map(|name| (name, Target::Linux));
    for (name, target) in PROGRAMS.into_iter().chain(tees).chain(agents) {
        // Another run may be building a statically linked one at the same path.
        let _lock = toolchain.cache().lock(name)?;
        files::copy(&toolchain.build(&Build::package(name, target))?, &folder.join(name))?;
    }
    Ok(())
}

/// A release build, which carries the source.
fn add_tool(target: &Path, folder: &Path) -> Result<()> {
    let _step = progress::step("Building the tool");
    process::run(workspace::cargo().args(["build", "--release", "--package", "lull"]))?;
    files::copy(&target.join("release/lull"), &folder.join("lull"))
}
