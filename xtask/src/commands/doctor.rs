//! `cargo xtask doctor`: what is present, missing and cached. It changes nothing.

use std::path::Path;
use std::process::Command;

use indicatif::HumanBytes;
use miette::Result;
use rustix::fs::{Access, access, statvfs};

use crate::build::cross::Target;
use crate::build::cross::sysroot::Rustc;
use crate::build::user_keys;
use crate::host::cache::Cache;
use crate::host::debian::{VERSIONS, host, mirror};
use crate::host::{files, process, python, text, workspace};

/// What a first run needs free for the cache.
const SPACE_NEEDED: u64 = 2 << 30;
/// The packages worth naming among an entry's many. A name that ends in `-` is a prefix.
const NOTABLE: [&str; 11] = [
    "bumble",
    "busybox",
    "gcc-14-aarch64-linux-gnu",
    "libc6",
    "linux-image-",
    "mypy",
    "python3",
    "qemu-system-arm",
    "ruff",
    "rustc",
    "shellcheck",
];

enum Finding {
    Present(String),
    /// Absent, and how the tool will get it.
    Automatic(String),
    /// Absent, and what the user must do.
    Missing(String),
}
use Finding::{Automatic, Missing, Present};

/// Prints the report, and says whether nothing needs the user's attention.
pub fn main() -> Result<bool> {
    let cache = Cache::locate()?;
    let findings = examine(&cache);
    for (subject, finding) in &findings {
        let (state, detail) = match finding {
            Present(detail) => ("ok", detail),
            Automatic(detail) => ("later", detail),
            Missing(detail) => ("MISSING", detail),
        };
        println!("{state:8}{subject:32}{}", text::escape(detail));
    }
    list_entries(&cache);
    Ok(!findings.iter().any(|(_, found)| matches!(found, Missing(_))))
}

fn examine(cache: &Cache) -> Vec<(&'static str, Finding)> {
    let mut findings = vec![("cache", cache_folder(cache.root())), ("your keys", own_keys())];
    let is_prebuilt = crate::host::prebuilt::program("lull-runtime").is_some();
    match Rustc::find() {
        Ok(rustc) => {
            findings.push(("rustc", Present(rustc.version.clone())));
            findings.extend(Target::ALL.map(|t| (t.triple(), rust_target(cache, &rustc, t))));
        }
        Err(_) if is_prebuilt => {
            findings.push(("rustc", Present("not needed, but to build Rust TEEs and TAs".into())));
        }
        Err(_) => findings.push(("rustc", Missing("install Rust with rustup".into()))),
    }
    let linters = [("rustfmt", "fmt"), ("clippy", "clippy")];
    for (component, subcommand) in linters.into_iter().filter(|_| !is_prebuilt) {
        let fix = format!("`test` needs it: run `rustup component add {component}`");
        findings.push((component, program(workspace::cargo().arg(subcommand), &fix)));
    }
    for name in ["apt-get", "dpkg-deb"] {
        let fix = "use Debian or Ubuntu, or a container of either";
        findings.push((name, program(&mut Command::new(name), fix)));
    }
    findings.push(("Debian mirror", debian_mirror()));
    findings.push((host::KEYRING.name, host_package(host::KEYRING)));
    findings.extend(python::SETS.map(|set| (set.name, python_packages(cache, set))));
    findings
}

fn own_keys() -> Finding {
    match user_keys::folder() {
        Ok(folder) if user_keys::are_in(&folder) => Present(folder.display().to_string()),
        Ok(folder) => Automatic(format!("will be made in {}", folder.display())),
        Err(failure) => Missing(format!("{failure}: set XDG_DATA_HOME")),
    }
}

fn python_packages(cache: &Cache, set: python::Packages) -> Finding {
    if cache.contains(&set.recipe()) {
        Present("in the cache".into())
    } else {
        Automatic("will be fetched with Debian's pip and your pip settings".into())
    }
}

fn cache_folder(root: &Path) -> Finding {
    let nearest = root.ancestors().find(|path| path.exists()).unwrap_or(root);
    let free = statvfs(nearest).map_or(0, |disk| disk.f_bavail * disk.f_frsize);
    let state = format!("{}, {} free", root.display(), HumanBytes(free));
    if !nearest.is_dir() || access(nearest, Access::WRITE_OK).is_err() {
        Missing(format!("{state}: set LULL_CACHE to a writable folder"))
    } else if free < SPACE_NEEDED {
        let needed = HumanBytes(SPACE_NEEDED);
        Missing(format!("{state}: free {needed}, or set LULL_CACHE"))
    } else {
        Present(state)
    }
}

fn rust_target(cache: &Cache, rustc: &Rustc, target: Target) -> Finding {
    if rustc.has_target(target) {
        Present("installed".into())
    } else if cache.contains(&rustc.recipe(target)) {
        Present("built from source, in the cache".into())
    } else if rustc.library_source().is_some() {
        Automatic("will be built from rust-src".into())
    } else if process::find("micromamba").is_some() {
        Automatic("will be built from conda-forge's rust-src".into())
    } else if process::find("rustup").is_some() {
        Automatic("will be added with rustup".into())
    } else {
        Missing("install this target, rust-src or rustup".into())
    }
}

fn program(command: &mut Command, fix: &str) -> Finding {
    match process::run(command.arg("--version")) {
        Ok(version) => Present(version.lines().next().unwrap_or_default().into()),
        Err(_) => Missing(fix.into()),
    }
}

fn debian_mirror() -> Finding {
    match mirror::known() {
        Ok(Some((address, origin))) => {
            Present(format!("{}, from {origin}", without_password(&address)))
        }
        Ok(None) => host_package(host::MMDEBSTRAP),
        Err(failure) => Missing(failure.to_string()),
    }
}

/// People paste this report into bug trackers.
fn without_password(address: &str) -> String {
    match (address.split_once("://"), address.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, place))) => format!("{scheme}://{place}"),
        _ => address.to_owned(),
    }
}

fn host_package(package: host::HostPackage) -> Finding {
    let name = package.name;
    if package.is_installed() {
        Present("installed".into())
    } else if rustix::process::geteuid().is_root() || process::find("sudo").is_some() {
        Automatic(format!("{name} will be installed, as root"))
    } else {
        Missing(format!("have root run `apt-get install {name}`"))
    }
}

fn list_entries(cache: &Cache) {
    let entries = cache.entries();
    if entries.is_empty() {
        let tool = workspace::tool_command();
        println!("\nNothing is cached yet. `{tool} qemu` fetches what it needs.");
        return;
    }
    println!("\nCached:");
    for (key, folder) in entries {
        let contents = files::walk(&folder).unwrap_or_default();
        let sizes = contents.iter().filter_map(|file| file.metadata().ok());
        let size = HumanBytes(sizes.map(|metadata| metadata.len()).sum()).to_string();
        let versions = files::read_text(&folder.join(VERSIONS)).unwrap_or_default();
        let line = format!("{size:>12}  {key}  {}", notable(&versions).join(", "));
        println!("{}", line.trim_end());
    }
}

fn notable(versions: &str) -> Vec<&str> {
    let all: Vec<_> = versions.lines().collect();
    let is_notable = |line: &&str| {
        let name = line.split(' ').next().unwrap_or_default();
        let matches =
            |known: &&str| name == *known || known.ends_with('-') && name.starts_with(known);
        NOTABLE.iter().any(matches)
    };
    if all.len() <= 3 {
        return all;
    }
    all.into_iter().filter(is_notable).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirrors_password_is_not_shown() {
        let shown = without_password("https://me:s@cret@mirror.example/debian");
        assert_eq!(shown, "https://mirror.example/debian");
    }
}
