//! What the instances need in Linux's root file system.

use std::path::{Path, PathBuf};

use miette::Result;

use super::packages::{CLIENT, Packages, XTEST, XTEST_LIBRARY, XTEST_TAS};
use super::{Instance, KEEPER, SHIM, build_library, ta};
use crate::Toolchain;
use crate::build::rootfs::{Package, Rootfs};
use crate::host::{files, workspace};

const PLUGINS: &str = "/usr/lib/tee-supplicant/plugins";

/// Adds the instances' files to `rootfs`, and those of OP-TEE's packages that they or it need.
pub fn install(
    toolchain: &Toolchain,
    instances: &mut [&mut Instance],
    rootfs: &mut Rootfs,
    scratch: &Path,
) -> Result<()> {
    // A user's initrd brings its own libteec and starts its own supplicant.
    if rootfs.has_lulls_init() {
        let Named { client, xtest } = take_packages(rootfs);
        if client || xtest || !instances.is_empty() {
            let packages = Packages::get(toolchain)?;
            rootfs.files.push(("/".into(), packages.client));
            rootfs.files.extend(xtest.then(|| ("/".into(), packages.xtest)));
            if let Some(first) = instances.first_mut().filter(|_| xtest) {
                if first.key.private.is_none() {
                    eprintln!("warning: xtest's TAs will not load: a public key cannot sign them");
                }
                let folder = first.image.with_file_name("xtest");
                first.xtest_tas = ta::adopt_all(&packages.xtest_tas, &first.key, &folder)?;
            }
        }
    }
    if !instances.is_empty() {
        let keeper = toolchain.build_program(KEEPER, rootfs, scratch)?;
        let shim = build_library(toolchain, SHIM, scratch)?;
        rootfs.files.push((format!("/usr/bin/{KEEPER}"), keeper));
        rootfs.files.push((super::SHIM_PATH.into(), shim));
    }
    instances.iter().for_each(|instance| instance.install(rootfs));
    Ok(())
}

impl Instance {
    /// Each signed file's path in Linux, from the root, and on the host.
    pub fn signed_files(&self) -> Vec<(String, PathBuf)> {
        let own = self.tas.iter().map(|ta| {
            (format!("usr/lib/lull/optee/{}/{}.ta", self.name, ta.uuid), ta.file.clone())
        });
        let xtest = self.xtest_tas.iter();
        own.chain(xtest.map(|file| (format!("{XTEST_TAS}/{}", files::name(file)), file.clone())))
            .collect()
    }

    /// Adds the instance's TAs and clients, and what starts its supplicant.
    fn install(&self, rootfs: &mut Rootfs) {
        let has_lulls_init = rootfs.has_lulls_init();
        let mut add = |path: String, source: &Path| {
            rootfs.files.retain(|(other, _)| *other != path);
            rootfs.files.push((path, source.to_owned()));
        };
        for (path, file) in self.signed_files() {
            add(format!("/{path}"), &file);
        }
        for file in &self.clients {
            let folder = if crate::build::clients::is_plugin(file) { PLUGINS } else { "/usr/bin" };
            add(format!("{folder}/{}", files::name(file)), file);
        }
        if let Some(plugin) = &self.plugin {
            add(format!("{PLUGINS}/lull-vault.plugin"), plugin);
        }
        let scripts = workspace::root().join("guest-linux/optee");
        add("/usr/bin/optee-run".into(), &scripts.join("optee-run"));
        if has_lulls_init {
            add("/etc/init.d/S50optee".into(), &scripts.join("S50optee"));
        }
    }
}

/// Which of OP-TEE's packages a manifest names without a suite.
#[derive(Debug, PartialEq)]
struct Named {
    client: bool,
    xtest: bool,
}

/// Takes them off the list, since they come from [`Packages`].
fn take_packages(rootfs: &mut Rootfs) -> Named {
    let mut take = |names: &[&str]| {
        let before = rootfs.packages.len();
        rootfs.packages.retain(|package| names.iter().all(|name| *package != Package::new(name)));
        rootfs.packages.len() < before
    };
    let named = Named { client: take(&CLIENT), xtest: take(&[XTEST]) };
    rootfs.packages.extend(named.xtest.then(|| Package::new(XTEST_LIBRARY)));
    named
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_taking(names: &[&str]) -> (Named, Vec<Package>) {
        let packages = names.iter().map(|name| Package::new(name)).collect();
        let mut rootfs = Rootfs { packages, ..Rootfs::default() };
        (take_packages(&mut rootfs), rootfs.packages)
    }

    #[test]
    fn xtest_comes_with_the_client_and_brings_its_library() {
        let expected = (Named { client: true, xtest: true }, vec![Package::new("libssl3t64")]);
        assert_eq!(after_taking(&["optee-test-qemu", "libteec2"]), expected);
    }

    #[test]
    fn other_packages_and_chosen_suites_stay() {
        let names = ["strace", "libteec2/forky"];
        let none = Named { client: false, xtest: false };
        assert_eq!(after_taking(&names), (none, names.map(Package::new).into()));
    }
}
