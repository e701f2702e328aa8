//! The `[linux]` table.

use crate::error::{Error, Located, shorten};
use crate::units::Size;
use crate::value::{Table, Value};
use lull_abi::{BLOCK, PAGE};
use std::path::PathBuf;

/// The keys that an isolated Linux has too.
pub(crate) const KEYS: [&str; 8] =
    ["kernel", "build-dir", "lull-module", "initrd", "cmdline", "packages", "modules", "add"];

const DEBIANS_OWN: [&str; 5] = ["kernel", "build-dir", "lull-module", "initrd", "cmdline"];

/// Where a Linux gets `lull.ko` from.
#[derive(Clone, Debug, Default)]
pub enum Module {
    /// The tool builds it.
    #[default]
    Built,
    /// The user has.
    File(Located<PathBuf>),
    /// It gets none.
    Omitted,
}

impl Module {
    fn read(value: &Value) -> Result<Self, Error> {
        match value.boolean() {
            Ok(true) => Ok(Self::Built),
            Ok(false) => Ok(Self::Omitted),
            Err(_) => value.path().map(Self::File),
        }
    }
}

/// What a Linux is made of.
#[derive(Clone, Debug, Default)]
pub struct Linux {
    /// The user's kernel, in place of Debian's.
    pub kernel: Option<Located<PathBuf>>,
    /// That kernel's build tree, against which `lull.ko` is built.
    pub build_dir: Option<Located<PathBuf>>,
    /// Where `lull.ko` comes from.
    pub module: Module,
    /// The user's initramfs, in place of the one that Lull builds.
    pub initrd: Option<Located<PathBuf>>,
    /// Words for the end of the kernel's command line.
    pub cmdline: Option<Located<String>>,
    /// Debian packages to add, each `NAME` or `NAME/SUITE`.
    pub packages: Vec<Located<String>>,
    /// Stock modules to add.
    pub modules: Vec<Located<String>>,
    /// Whether `page-size` asks for Linux's RAM to be mapped in 4 KiB pages.
    pub small_pages: bool,
    /// Folders to copy over its root.
    pub add: Vec<Located<PathBuf>>,
    /// Programs or scripts for init to run, in this order, once Lull's own services are up.
    pub start: Vec<Located<PathBuf>>,
    /// Folders of programs to build and install.
    pub clients: Vec<Located<PathBuf>>,
    /// Whether it is an installed Debian, which GRUB starts after `lull.efi`.
    pub is_debian: bool,
}

impl Linux {
    pub(crate) fn read(value: &Value) -> Result<Self, Error> {
        let table = value.table("linux")?;
        table.allow(&[&KEYS[..], &["page-size", "start", "clients", "distribution"]].concat())?;
        let linux = Self::read_shared_keys(&table)?;
        let small_pages = table.read("page-size", is_small_page)?.unwrap_or_default();
        let start = table.read_list("start", "start.sh", Value::path)?;
        if let (Some(_), Some(script)) = (&linux.initrd, start.first()) {
            let help = "put it in the root with `add`, and have your own init run it";
            return Err(script.at.error("`start` needs Lull's init, and you have your own", help));
        }
        let clients = table.read_list("clients", "my-client", Value::path)?;
        let distribution =
            table.read("distribution", |value| value.choice("distribution", &["debian"]))?;
        let mut debians_own =
            DEBIANS_OWN.iter().filter_map(|&key| table.get(key).map(|value| (key, value)));
        if let (Some(_), Some((key, value))) = (distribution, debians_own.next()) {
            let message = format!("an installed Debian has its own `{key}`");
            return Err(value
                .key_location()
                .error(message, "set it in Debian, or remove `distribution`"));
        }
        Ok(Self { small_pages, start, clients, is_debian: distribution.is_some(), ..linux })
    }

    pub(crate) fn read_shared_keys(table: &Table) -> Result<Self, Error> {
        let linux = Self {
            kernel: table.read("kernel", Value::path)?,
            build_dir: table.read("build-dir", Value::path)?,
            module: table.read("lull-module", Module::read)?.unwrap_or_default(),
            initrd: table.read("initrd", Value::path)?,
            cmdline: table.read("cmdline", cmdline)?,
            packages: table.read_list("packages", "strace", package)?,
            modules: table.read_list("modules", "loop", module)?,
            add: table.read_list("add", "my-files", Value::path)?,
            ..Self::default()
        };
        if let (Some(build_dir), None) = (&linux.build_dir, &linux.kernel) {
            return Err(build_dir.at.error(
                "`build-dir` is the build tree of your own kernel, and no `kernel` is named",
                "add `kernel` with the path of that tree's arch/arm64/boot/Image",
            ));
        }
        if let (Some(_), Some(addition)) =
            (&linux.initrd, linux.packages.first().or(linux.modules.first()))
        {
            return Err(addition.at.error(
                "packages and modules cannot be added to your own `initrd`",
                "put them in that initrd, or remove `initrd`",
            ));
        }
        Ok(linux)
    }
}

fn cmdline(value: &Value) -> Result<Located<String>, Error> {
    let words = value.string("quiet")?.replace(['\n', '\t'], " ");
    if words.contains(char::is_control) {
        return Err(value.error("`cmdline` holds a control character", "remove it"));
    }
    Ok(value.locate(words.trim().to_owned()))
}

fn is_small_page(value: &Value) -> Result<bool, Error> {
    match value.bytes("a size", "4 KiB")? {
        PAGE => Ok(true),
        BLOCK => Ok(false),
        size => Err(value.error(
            format!("Lull cannot map Linux in pages of {}", Size(size)),
            "use \"2 MiB\" or \"4 KiB\"",
        )),
    }
}

pub(crate) fn package(value: &Value) -> Result<Located<String>, Error> {
    let text = value.string("strace")?.trim();
    // apt would take a leading `-` for an option and a trailing one for a removal.
    let is_name = |name: &str| {
        name.len() >= 2
            && name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && !name.ends_with('-')
            && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '+' | '-' | '.'))
    };
    if !text.splitn(2, '/').all(is_name) {
        return Err(value.error(
            format!("\"{}\" is not the name of a Debian package", shorten(text)),
            "give each package its own quotes, as NAME or NAME/SUITE, in a-z, 0-9, `+`, `-` and `.`",
        ));
    }
    Ok(value.locate(text.to_owned()))
}

pub(crate) fn module(value: &Value) -> Result<Located<String>, Error> {
    let text = value.string("loop")?.trim();
    let name = text.strip_suffix(".ko").unwrap_or(text);
    let is_name = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    if !is_name {
        return Err(value.error(
            format!("\"{}\" is not the name of a kernel module", shorten(text)),
            "name it as `modprobe` does, such as \"loop\" or \"virtio_net\"",
        ));
    }
    Ok(value.locate(name.to_owned()))
}
