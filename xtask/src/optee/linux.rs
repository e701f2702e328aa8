//! What an instance needs in Linux's root file system.

use std::path::Path;

use super::{Instance, SUITE};
use crate::debian::Dependencies;
use crate::rootfs::{Package, Rootfs};
use crate::{files, workspace};

/// libteec, its PKCS#11 module and the supplicant.
const CLIENT_PACKAGES: [&str; 3] = ["libteec2", "libckteec0t64", "tee-supplicant"];
const XTEST_PACKAGE: &str = "optee-test-qemu";

impl Instance {
    /// Adds the instance's TAs and clients, and what starts its supplicant.
    pub fn install(&self, rootfs: &mut Rootfs) {
        let mut add = |path: String, source: &Path| {
            rootfs.files.retain(|(other, _)| *other != path);
            rootfs.files.push((path, source.to_owned()));
        };
        for ta in &self.tas {
            add(format!("/usr/lib/lull/optee/{}/{}.ta", self.name, ta.uuid), &ta.file);
        }
        for client in &self.clients {
            add(format!("/usr/bin/{}", files::name(client)), client);
        }
        if let Some(plugin) = &self.plugin {
            add("/usr/lib/tee-supplicant/plugins/lull-vault.plugin".into(), plugin);
        }
        let scripts = workspace::root().join("guest-linux/optee");
        add("/usr/bin/optee-run".into(), &scripts.join("optee-run"));
        // A user's initrd brings its own libteec and starts its own supplicant.
        if rootfs.own_initrd.is_none() {
            add("/etc/init.d/S50optee".into(), &scripts.join("S50optee"));
            rootfs.packages.extend(CLIENT_PACKAGES.map(pinned));
        }
    }
}

/// Takes those of OP-TEE's packages that a manifest names from the suite of the core's source.
pub fn pin_packages(rootfs: &mut Rootfs) {
    if rootfs.packages.contains(&Package::new(XTEST_PACKAGE)) {
        rootfs.packages.push(Package::new("libssl3t64"));
        rootfs.packages.extend(CLIENT_PACKAGES.map(pinned));
    }
    for name in CLIENT_PACKAGES.into_iter().chain([XTEST_PACKAGE]) {
        let named = rootfs.packages.iter_mut().filter(|package| **package == Package::new(name));
        named.for_each(|package| *package = pinned(name));
    }
}

/// They run on the usual suite's libraries, which their dependencies would replace.
fn pinned(name: &str) -> Package {
    Package { name: name.into(), suite: SUITE.into(), dependencies: Dependencies::Omitted }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_pinning(names: &[&str]) -> Vec<Package> {
        let packages = names.iter().map(|name| Package::new(name)).collect();
        let mut rootfs = Rootfs { packages, ..Rootfs::default() };
        pin_packages(&mut rootfs);
        rootfs.packages
    }

    #[test]
    fn xtest_matches_the_core_and_brings_its_libraries() {
        let packages = after_pinning(&["optee-test-qemu"]);
        for wanted in [pinned(XTEST_PACKAGE), pinned("libteec2"), Package::new("libssl3t64")] {
            assert!(packages.contains(&wanted), "{wanted:?}");
        }
        assert!(!packages.contains(&Package::new(XTEST_PACKAGE)));
    }

    #[test]
    fn other_packages_and_chosen_suites_stay() {
        let names = ["strace", "libteec2/forky"];
        assert_eq!(after_pinning(&names), names.map(Package::new));
    }
}
