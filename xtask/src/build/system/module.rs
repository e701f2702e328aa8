//! Provides `lull.ko` for the kernel that will load it.

use std::path::{Path, PathBuf};

use lull_manifest::{Linux, Module};
use memchr::memmem;
use miette::{Result, WrapErr};

use crate::Toolchain;
use crate::build::rootfs::MODULE_PATH;
use crate::host::cache::Recipe;
use crate::host::{files, workspace};

/// The files of a build tree that change when its modules must be built again.
const FINGERPRINT: [&str; 3] = ["Module.symvers", ".config", "include/generated/utsrelease.h"];

/// Its path in Linux and its file, unless `linux` does without. It must suit `own_kernel`.
pub fn provide(
    toolchain: &Toolchain,
    linux: &Linux,
    own_kernel: Option<&[u8]>,
) -> Result<Option<(String, PathBuf)>> {
    let file = match &linux.module {
        Module::Omitted => return Ok(None),
        Module::Built => build(toolchain, linux)?,
        Module::File(file) => file.value.clone(),
    };
    let module = files::read(&file)?;
    let built_for = release_after(b"vermagic=", &module);
    if let Module::File(file) = &linux.module {
        let Some(built_for) = &built_for else {
            let message = format!("`{}` is not a kernel module", file.display());
            return Err(file
                .at
                .error(message, "name the lull.ko of your build, not compressed")
                .into());
        };
        if linux.kernel.is_none() && *built_for != toolchain.kernel()?.release {
            let message = format!(
                "`{}` was built for Linux {built_for}, which is not Debian's",
                file.display()
            );
            return Err(file.at.error(message, "name that kernel as `kernel`").into());
        }
    }
    let release = own_kernel.and_then(|kernel| release_after(b"Linux version ", kernel));
    if let (Some(kernel), Some(release), Some(built_for)) = (&linux.kernel, release, built_for)
        && release != built_for
    {
        let message = format!(
            "the kernel `{}` is Linux {release}, and lull.ko is built for {built_for}",
            kernel.display()
        );
        let help = "set `build-dir` to that kernel's build tree, or `lull-module` to a lull.ko that \
                    you have built for it; `lull-module = false` boots without one";
        return Err(kernel.at.error(message, help).into());
    }
    Ok(Some((MODULE_PATH.into(), file)))
}

/// The release of Linux that follows `label`, if one does.
fn release_after(label: &[u8], file: &[u8]) -> Option<String> {
    let mut rests = memmem::find_iter(file, label).map(|start| &file[start + label.len()..]);
    let rest = rests.find(|rest| rest.first().is_some_and(u8::is_ascii_digit))?;
    Some(
        rest.iter()
            .take(64)
            .take_while(|byte| byte.is_ascii_graphic())
            .map(|&byte| char::from(byte))
            .collect(),
    )
}

fn build(toolchain: &Toolchain, linux: &Linux) -> Result<PathBuf> {
    let source = workspace::root().join("guest-linux/module");
    match &linux.build_dir {
        None => toolchain.build_module(&source, "lull"),
        Some(tree) => build_against(toolchain, &source, tree)
            .wrap_err_with(|| format!("cannot build lull.ko for your kernel\n--> {}", tree.at)),
    }
}

fn build_against(toolchain: &Toolchain, source: &Path, tree: &Path) -> Result<PathBuf> {
    let mut recipe = Recipe::new("own-module", 1).with_path(tree);
    for file in FINGERPRINT {
        recipe = recipe.with(files::read(&tree.join(file))?);
    }
    toolchain.build_module_against(tree, recipe, source, "lull")
}
