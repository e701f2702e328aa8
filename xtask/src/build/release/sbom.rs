//! A release's bill of materials, in CycloneDX's JSON.

use std::collections::BTreeMap;

use miette::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::build::cross::{self, Build};
use crate::host::cache::inputs;
use crate::host::debian::{GUEST_ARCH, refresh};
use crate::host::process;

/// The name of its file.
pub const FILE: &str = "sbom.cdx.json";
const ESCAPED_IN_URL: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~').remove(b':');

/// Runs `build`, and returns with its result a bill for the product `name`, of all that it took.
pub fn record<T>(
    name: &str,
    version: &str,
    build: impl FnOnce() -> Result<T>,
) -> Result<(T, String)> {
    let ((built, programs), taken) = inputs::collect(|| cross::record(build));
    let built = built?;
    let debian = taken.iter().flat_map(|input| refresh::files_for(GUEST_ARCH, input));
    let mut components: Vec<_> = debian.filter_map(|file| of_debian(&file)).collect();
    for program in programs {
        components.extend(crates_in(&program)?);
    }
    let by_reference = components.into_iter().map(|it| (it["bom-ref"].to_string(), it));
    let bill = json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "component": { "type": "firmware", "name": name, "version": version },
            "tools": { "components": [
                { "type": "application", "name": "lull", "version": env!("CARGO_PKG_VERSION") },
            ] },
        },
        "components": BTreeMap::from_iter(by_reference).into_values().collect::<Vec<_>>(),
    });
    Ok((built, format!("{bill:#}\n")))
}

/// `file` is named as apt names a package, or the description of a source package.
fn of_debian(file: &str) -> Option<Value> {
    let stem = file.strip_suffix(".deb").map(String::from);
    let stem = stem.or_else(|| Some(format!("{}_source", file.strip_suffix(".dsc")?)))?;
    let [name, version, architecture] = stem.split('_').collect::<Vec<_>>()[..] else {
        return None;
    };
    let version = version.replace("%3a", ":");
    let url = format!("{}?arch={architecture}", url("deb/debian", name, &version));
    Some(
        json!({ "type": "library", "bom-ref": url, "purl": url, "name": name, "version": version }),
    )
}

fn crates_in(program: &Build) -> Result<Vec<Value>> {
    Ok(process::run(program.tree().args(["--format", "{p}|{l}"]))?
        .lines()
        .filter_map(of_crate)
        .collect())
}

fn of_crate(line: &str) -> Option<Value> {
    let (package, licence) = line.trim_end_matches(" (*)").rsplit_once('|')?;
    let mut words = package.splitn(3, ' ');
    let (name, version) = (words.next()?, words.next()?.strip_prefix('v')?);
    let url = url("cargo", name, version);
    let mut component =
        json!({ "type": "library", "bom-ref": url, "name": name, "version": version });
    // One that has a path or a repository is not the registry's crate of that name.
    if words.next().is_none() {
        component["purl"] = url.into();
    }
    if !licence.is_empty() {
        component["licenses"] = json!([{ "expression": licence.replace('/', " OR ") }]);
    }
    Some(component)
}

fn url(kind: &str, name: &str, version: &str) -> String {
    let [name, version] = [name, version].map(|it| utf8_percent_encode(it, ESCAPED_IN_URL));
    format!("pkg:{kind}/{name}@{version}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_gets_its_package_url_and_no_path() {
        let url = |file| of_debian(file).map(|it| it["purl"].clone());
        let binary = url("busybox_1%3a1.37.0-6+b9_arm64.deb").unwrap();
        assert_eq!(binary, "pkg:deb/debian/busybox@1:1.37.0-6%2Bb9?arch=arm64");
        assert_eq!(
            url("optee-os_4.10.0-1.dsc").unwrap(),
            "pkg:deb/debian/optee-os@4.10.0-1?arch=source"
        );
        assert_eq!(url("optee-os_4.10.0.orig.tar.gz"), None);

        let registered = of_crate("spin v0.10.0|MIT/Apache-2.0 (*)").unwrap();
        assert_eq!(registered["purl"], "pkg:cargo/spin@0.10.0");
        assert_eq!(registered["licenses"][0]["expression"], "MIT OR Apache-2.0");
        let own = of_crate("mine v1.0.0 (/home/a b/mine)|").unwrap();
        assert!(own["purl"].is_null() && !own.to_string().contains("home"), "{own}");
    }
}
