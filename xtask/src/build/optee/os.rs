//! Runs OP-TEE's own makefiles on its unchanged source, with Lull's platform folder.

use std::num::NonZero;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use lull_boards::Board;
use lull_manifest::Optee;
use miette::Result;
use uuid::Uuid;
use walkdir::{DirEntry, WalkDir};

use super::{debian_source, settings};
use crate::Toolchain;
use crate::host::cache::Recipe;
use crate::host::debian::Tools;
use crate::host::files::{self, FileContext};
use crate::host::{process, workspace};

const PKCS11_TA: &str = "ta/pkcs11/fd02c9da-306c-48c7-a49c-bbd827ae86ee.elf";
/// The option that makes the dev kit, and so every TA that is built, 32-bit.
const TARGETS_32: &str = "CFG_USER_TA_TARGETS=ta_arm32";
const TRIPLE_64: &str = "aarch64-linux-gnu";
const TRIPLE_32: &str = "arm-linux-gnueabihf";
/// Options that follow from other keys of the manifest.
const RESERVED_OPTIONS: [(&str, &str); 6] = [
    ("CFG_LULL_MEMORY_SIZE", "memory"),
    ("CFG_TZDRAM_", "memory"),
    ("CFG_SHMEM_", "memory"),
    ("CFG_TEE_LOAD_ADDR", "address"),
    ("CFG_LULL_DEVELOPMENT_TA_KEY", "ta-signing-key"),
    ("CFG_LULL_ROLLBACK_PROTECTION", "rollback-protection"),
];

/// A source tree with its options, and the tools that build it.
pub(super) struct Os<'a> {
    pub toolchain: &'a Toolchain,
    pub source: PathBuf,
    /// Whether the manifest names it.
    pub is_users_own: bool,
    options: Vec<String>,
    /// Stands for the source, the options and the compiler.
    recipe: Recipe,
    gcc: Tools,
    python: Tools,
    /// The compiler for 32-bit TAs, if the options ask for those.
    gcc_32: Option<Tools>,
}

/// A built core.
pub(super) struct Core {
    pub image: PathBuf,
    pub elf: PathBuf,
}

/// What TAs are built with, and the one that OP-TEE brings.
pub(super) struct Kit {
    pub dev_kit: PathBuf,
    pub pkcs11_elf: Option<PathBuf>,
}

pub(super) fn check(optee: &Optee) -> Result<()> {
    for (name, value) in &optee.options {
        if let Some((_, key)) = RESERVED_OPTIONS.iter().find(|(start, _)| name.starts_with(start)) {
            let help = format!("remove it, and set this TEE's `{key}` instead");
            return Err(value.at.error(format!("Lull sets `{name}` itself"), help).into());
        }
    }
    match &optee.source {
        Some(source) if !source.join("core/arch/arm/arm.mk").is_file() => {
            let message = format!("`{}` is not OP-TEE's source", source.display());
            Err(source.at.error(message, "name the top folder of optee_os").into())
        }
        _ => Ok(()),
    }
}

impl<'a> Os<'a> {
    /// With no settings, it is Debian's source with the platform's defaults.
    pub fn new(toolchain: &'a Toolchain, settings: Option<&Optee>) -> Result<Self> {
        let gcc = toolchain.c_tools()?;
        let packages = ["python3", "python3-cryptography", "python3-pyelftools"];
        let python = toolchain.debian().tools_with("optee-tools", &packages, |tools| {
            files::write_script(&tools.program("aarch64-linux-gnu-cpp"), include_str!("cpp.sh"))
        })?;
        let mut recipe = Recipe::new("optee", 1).with_path(gcc.root());
        let own = settings.and_then(|settings| settings.source.as_deref());
        let source = match own {
            Some(own) => {
                recipe = with_dates(recipe, own)?;
                own.clone()
            }
            None => debian_source(toolchain)?,
        };
        let options = settings.into_iter().flat_map(|settings| &settings.options);
        let options: Vec<_> = options.map(|(name, value)| format!("{name}={}", **value)).collect();
        let recipe = recipe.with_path(&source).with(options.join(" "));
        let is_32_bit = options.iter().any(|option| option == TARGETS_32);
        let gcc_32 = is_32_bit.then(|| compiler_32(toolchain)).transpose()?;
        Ok(Self {
            toolchain,
            source,
            is_users_own: own.is_some(),
            options,
            recipe,
            gcc,
            python,
            gcc_32,
        })
    }

    pub fn has_32_bit_tas(&self) -> bool {
        self.gcc_32.is_some()
    }

    /// Builds the core for `memory` bytes of private memory, with its settings blank and each of
    /// the `early` TAs' ELF files in it.
    pub fn core(&self, board: &Board, memory: u64, early: &[(Uuid, Vec<u8>)]) -> Result<Core> {
        let is_chosen = self.options.iter().any(|option| option.starts_with("CFG_CRYPTO_WITH_CE="));
        let for_board = (!board.has_cryptography && !is_chosen).then_some("CFG_CRYPTO_WITH_CE=n");
        let recipe = self.recipe.clone().with("core").with_contents(&platform())?;
        let recipe = recipe.with(for_board.unwrap_or_default());
        let recipe = early
            .iter()
            .fold(recipe.with(memory.to_le_bytes()), |recipe, (_, elf)| recipe.with(elf));
        let entry = self.toolchain.cache().entry(&recipe, "Building OP-TEE", |entry| {
            let scratch = self.toolchain.cache().run_folder()?;
            let out = scratch.path().join("out");
            let (key, image) = (scratch.path().join("unused.pem"), out.join("core/tee-raw.bin"));
            files::write(&key, settings::unused_key())?;
            let mut paths = Vec::new();
            for (uuid, elf) in early {
                let path = scratch.path().join(format!("{uuid}.stripped.elf"));
                files::write(&path, elf)?;
                paths.push(path.display().to_string());
            }
            process::run(
                self.make_os(scratch.path())?
                    .args(
                        (!paths.is_empty()).then(|| format!("EARLY_TA_PATHS={}", paths.join(" "))),
                    )
                    .args(for_board)
                    .arg(format!("CFG_LULL_MEMORY_SIZE={memory:#x}"))
                    .arg(format!("TA_PUBLIC_KEY={}", key.display()))
                    .arg(&image),
            )?;
            settings::check(&files::read(&image)?)?;
            let products = ["core/tee-raw.bin", "core/tee.elf", "ldelf/ldelf.elf"];
            products.map(|name| out.join(name)).iter().try_for_each(|file| keep(file, entry))
        })?;
        Ok(Core { image: entry.join("tee-raw.bin"), elf: entry.join("tee.elf") })
    }

    /// Builds the dev kit. It is apart from the core, so a new size does not rebuild TAs.
    pub fn kit(&self) -> Result<Kit> {
        let export = if self.has_32_bit_tas() { "export-ta_arm32" } else { "export-ta_arm64" };
        let recipe =
            self.recipe.clone().with("kit").with(files::read(&platform().join("conf.mk"))?);
        let entry =
            self.toolchain.cache().entry(&recipe, "Building OP-TEE's dev kit", |entry| {
                let scratch = self.toolchain.cache().run_folder()?;
                let out = scratch.path().join("out");
                process::run(self.make_os(scratch.path())?.arg("ta_dev_kit"))?;
                keep(&out.join(export), entry)?;
                let pkcs11 = out.join(PKCS11_TA);
                if pkcs11.exists() { keep(&pkcs11, entry) } else { Ok(()) }
            })?;
        let pkcs11_elf = entry.join(files::name(Path::new(PKCS11_TA)));
        Ok(Kit {
            dev_kit: entry.join(export),
            pkcs11_elf: Some(pkcs11_elf).filter(|elf| elf.exists()),
        })
    }

    /// One of the cross tools, such as `make`, with the others and Python on its path.
    pub fn tool(&self, name: &str) -> Command {
        self.isolated(&self.gcc.program(name))
    }

    /// `make` in `folder`, on every core.
    pub fn make(&self, folder: &Path) -> Command {
        let jobs = std::thread::available_parallelism().map_or(1, NonZero::get);
        let mut make = self.tool("make");
        make.current_dir(folder).args(["--silent", &format!("--jobs={jobs}")]);
        make.arg(format!("CROSS_COMPILE={TRIPLE_64}-"));
        make.args(self.has_32_bit_tas().then(|| format!("CROSS_COMPILE32={TRIPLE_32}-")));
        make
    }

    /// make takes every variable of the environment as a setting, so it gets none of the user's.
    fn isolated(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        let tools: Vec<_> = [&self.gcc, &self.python].into_iter().chain(&self.gcc_32).collect();
        command.env_clear().env("PATH", Tools::search_path(&tools));
        // The core holds the time of its build, and is measured.
        command.env("PYTHONDONTWRITEBYTECODE", "1").env("SOURCE_DATE_EPOCH", "0");
        command
    }

    /// Builds into `scratch/out`, and leaves the source as it is.
    fn make_os(&self, scratch: &Path) -> Result<Command> {
        // make cannot take a path with spaces, and the cache's has none.
        let platform_link = scratch.join("plat-lull");
        files::symlink(platform(), &platform_link)?;
        let mut make = self.make(&self.source);
        make.arg("PLATFORM=lull")
            .arg(format!("platform-dir={}", platform_link.display()))
            .arg(format!("O={}", scratch.join("out").display()))
            .args(&self.options);
        Ok(make)
    }
}

fn compiler_32(toolchain: &Toolchain) -> Result<Tools> {
    toolchain.debian().tools_with("gcc-32", &[&format!("gcc-14-{TRIPLE_32}")], |tools| {
        let wrappers =
            [("gcc", include_str!("../../host/gcc.sh")), ("cpp", include_str!("cpp.sh"))];
        wrappers.into_iter().try_for_each(|(name, script)| {
            files::write_script(
                &tools.program(&format!("{TRIPLE_32}-{name}")),
                &script.replace(TRIPLE_64, TRIPLE_32),
            )
        })
    })
}

/// Lull's platform folder.
pub fn platform() -> PathBuf {
    workspace::root().join("tee-vms/optee/plat-lull")
}

fn keep(product: &Path, entry: &Path) -> Result<()> {
    files::rename(product, &entry.join(files::name(product)))
}

/// Adds each source file's name, size and date: the tree is too large to hash on every run.
fn with_dates(mut recipe: Recipe, source: &Path) -> Result<Recipe> {
    let is_source = |entry: &DirEntry| {
        entry.depth() != 1 || !matches!(entry.file_name().to_str(), Some(".git" | "out"))
    };
    for entry in WalkDir::new(source).sort_by_file_name().into_iter().filter_entry(is_source) {
        let entry = entry.cannot("read", source)?;
        if let Some(file) = entry.path().metadata().ok().filter(|found| found.is_file()) {
            let stamp = format!("{} {} {}", file.len(), file.mtime(), file.mtime_nsec());
            recipe = recipe.with_path(entry.path()).with(stamp);
        }
    }
    Ok(recipe)
}
