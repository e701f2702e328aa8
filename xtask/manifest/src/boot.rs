//! The `[boot]` table.

use crate::error::{Error, Located};
use crate::value::Value;
use lull_bundle::trial::Terms;
use std::ops::RangeInclusive;
use std::path::PathBuf;

/// A key, as a manifest or a flag names it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum KeyChoice {
    /// The published key, which anyone can use.
    Development,
    /// The key in a file.
    File(PathBuf),
}

impl KeyChoice {
    /// What asks for a published key. A file of that name is `./development`.
    pub const DEVELOPMENT: &str = "development";

    /// The key that a flag's value names.
    pub fn new(word_or_path: impl Into<PathBuf>) -> Self {
        match word_or_path.into() {
            word if word.as_os_str() == Self::DEVELOPMENT => Self::Development,
            path => Self::File(path),
        }
    }

    pub(crate) fn read(value: &Value) -> Result<Located<Self>, Error> {
        let path = value.path()?;
        Ok(value.locate(match value.string("key.pem")? {
            Self::DEVELOPMENT => Self::Development,
            _ => Self::File(path.value),
        }))
    }
}

/// How the bundle is signed, and what it starts.
#[derive(Clone, Debug, Default)]
pub struct Boot {
    /// An Ed25519 private key. It need not exist until a bundle is signed with it.
    pub signing_key: Option<Located<KeyChoice>>,
    /// A device that has confirmed the bundle refuses its signer's bundles with a lower one.
    pub security_version: u64,
    /// How the bundle is tried as an update.
    pub trial: Terms,
    /// The EFI applications that may follow `lull.efi`, as paths from the top of its partition.
    pub next: Vec<String>,
    /// What signs the bundle for UEFI, as well.
    pub secure_boot: Option<SecureBoot>,
}

/// A key whose certificate is in the firmware's `db`. Both files are PEM.
#[derive(Clone, Debug)]
pub struct SecureBoot {
    /// An RSA private key.
    pub key: Located<PathBuf>,
    /// Its X.509 certificate.
    pub certificate: Located<PathBuf>,
}

const SECURE_BOOT_KEYS: [&str; 2] = ["secure-boot-key", "secure-boot-certificate"];

/// What follows `lull.efi` if the manifest does not say: Debian's shim, its GRUB, or systemd-boot.
const USUAL_LOADERS: [&str; 3] =
    ["/EFI/debian/shimaa64.efi", "/EFI/debian/grubaa64.efi", "/EFI/systemd/systemd-bootaa64.efi"];
const MAX_LOADER_PATH: usize = 200;
/// The watchdog of QEMU's `virt` counts no further.
const TRIAL_SECONDS: RangeInclusive<u32> = 10..=2000;

impl Boot {
    pub(crate) fn read(value: &Value) -> Result<Self, Error> {
        let table = value.table("boot")?;
        let keys = ["signing-key", "security-version", "next", "trial-seconds", "confirm"];
        table.allow(&[&keys[..], &SECURE_BOOT_KEYS].concat())?;
        let [key, certificate] = SECURE_BOOT_KEYS.map(|key| table.read(key, Value::path));
        let secure_boot = match (key?, certificate?) {
            (Some(key), Some(certificate)) => Some(SecureBoot { key, certificate }),
            (Some(alone), None) | (None, Some(alone)) => {
                let help = format!("give both `{}`", SECURE_BOOT_KEYS.join("` and `"));
                return Err(alone.at.error("Secure Boot needs a key and its certificate", help));
            }
            (None, None) => None,
        };
        let version = table.read("security-version", |value| value.integer("1"))?;
        let seconds = table.read("trial-seconds", read_seconds)?;
        let is_manual = table.read("confirm", is_manual)?.unwrap_or_default();
        Ok(Self {
            trial: Terms { seconds: seconds.unwrap_or(Terms::default().seconds), is_manual },
            signing_key: table.read("signing-key", KeyChoice::read)?,
            secure_boot,
            security_version: version.unwrap_or_default(),
            next: table.read_list("next", "[\"/EFI/debian/grubaa64.efi\"]", read_loader)?,
        })
    }

    /// The command line of a bundle with no Linux, which names the next loaders as UEFI spells them.
    pub fn efi_cmdline(&self) -> String {
        let own = self.next.iter().map(String::as_str);
        let paths = own.chain(USUAL_LOADERS.into_iter().filter(|_| self.next.is_empty()));
        let word = |path: &str| format!("{}{}", lull_bundle::NEXT_LOADER, path.replace('/', "\\"));
        paths.map(word).collect::<Vec<_>>().join(" ")
    }
}

fn read_seconds(value: &Value) -> Result<u32, Error> {
    let seconds = value.integer("600")?.try_into().ok();
    seconds.filter(|seconds| TRIAL_SECONDS.contains(seconds)).ok_or_else(|| {
        let help = format!("give {} to {} seconds", TRIAL_SECONDS.start(), TRIAL_SECONDS.end());
        value.error("a trial cannot last this long", help)
    })
}

fn is_manual(value: &Value) -> Result<bool, Error> {
    match value.string("\"manual\"")?.trim().to_lowercase().as_str() {
        "automatic" => Ok(false),
        "manual" => Ok(true),
        _ => Err(value.error("this is no way to confirm", "write \"automatic\" or \"manual\"")),
    }
}

fn read_loader(value: &Value) -> Result<String, Error> {
    let path = value.string("\"/EFI/debian/grubaa64.efi\"")?.replace('\\', "/");
    let path = format!("/{}", path.trim_start_matches('/'));
    let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic());
    if !is_plain || path.ends_with('/') || path.len() > MAX_LOADER_PATH {
        let help =
            format!("name a file in at most {MAX_LOADER_PATH} ASCII characters, with no space");
        return Err(value.error("this is no path of an EFI application", help));
    }
    if path.starts_with("/boot/") {
        let help = "leave out where Linux mounts the partition, as in \"/EFI/debian/grubaa64.efi\"";
        return Err(value.error("this path must start at the top of the EFI partition", help));
    }
    Ok(path)
}
