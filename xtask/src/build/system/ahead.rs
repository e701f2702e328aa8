//! Fetches and builds beside the main work what that will need later. Much of each uses one core.

use std::thread;

use lull_manifest::Manifest;
use miette::Result;

use super::Options;
use crate::Toolchain;
use crate::build::cross::{self, Build, Target, sysroot};
use crate::build::optee;
use crate::host::prebuilt;

/// Nothing waits for these threads. The main work waits at the cache's lock for an entry that one
/// of them is making, and makes it again, with the error, if that has failed.
pub(super) fn start(toolchain: &Toolchain, manifest: &Manifest, options: &Options) {
    let (is_native, will_boot) = (options.native, options.will_boot);
    let has_stock_kernel = manifest.linux.kernel.is_none();
    beside(toolchain, move |toolchain| {
        has_stock_kernel.then(|| toolchain.kernel()).transpose()?;
        will_boot.then(|| toolchain.qemu()).transpose().map(drop)
    });
    if prebuilt::program("lullctl").is_some() {
        return;
    }
    beside(toolchain, |toolchain| provide_library(toolchain, Target::Linux));
    if !is_native {
        beside(toolchain, |toolchain| provide_library(toolchain, Target::SoftFloat));
    }
    // After the first build, asking for everything twice would cost more than it saves.
    if cross::has_built_nothing() {
        start_first_build(toolchain, manifest, options);
    }
}

fn start_first_build(toolchain: &Toolchain, manifest: &Manifest, options: &Options) {
    let mut builds = vec![Build::package("lullctl", Target::Linux)];
    if !options.native {
        builds.push(Build::package("lull-loader", Target::BareMetal));
        builds.push(Build::package("lull-runtime", Target::SoftFloat));
    }
    beside(toolchain, move |toolchain| builds.iter().try_for_each(|it| toolchain.build_ahead(it)));

    let first_optee =
        manifest.tees.iter().find_map(|tee| Some((*tee.memory, tee.optee()?.clone())));
    if let Some((memory, settings)) = first_optee.filter(|_| !options.native) {
        let board = options.board_for(manifest);
        beside(toolchain, move |toolchain| optee::prepare(toolchain, &settings, board, memory));
    }
}

fn beside(toolchain: &Toolchain, work: impl FnOnce(&Toolchain) -> Result<()> + Send + 'static) {
    let toolchain = toolchain.clone();
    thread::spawn(move || work(&toolchain));
}

fn provide_library(toolchain: &Toolchain, target: Target) -> Result<()> {
    sysroot::provide(toolchain, &sysroot::Rustc::find()?, target).map(drop)
}
