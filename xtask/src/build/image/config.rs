//! Reads from a card's `config.txt` what the Pi's firmware would load, and where.

use std::collections::BTreeMap;

use lull_boards::RPI4;
use miette::{Result, bail, miette};

/// The file that the firmware starts from.
const FILE: &str = "config.txt";
/// What it starts from once, if it has been asked to.
pub const TRYBOOT: &str = "tryboot.txt";
/// Far more than a card has, unless a file includes itself.
const MOST_FILES: usize = 32;

/// The settings that decide what runs.
#[derive(Debug, PartialEq, Eq)]
pub struct Config {
    /// What replaces the firmware's own code at EL3.
    pub armstub: Option<String>,
    /// The file that is started.
    pub kernel: String,
    /// The file of its command line, if one is named.
    pub cmdline: Option<String>,
    /// Where the kernel is put.
    pub kernel_address: u32,
    /// The initrd's file, and its address unless it follows the kernel.
    pub initramfs: Option<(String, Option<u32>)>,
}

impl Config {
    /// `read` gives the text of one of the card's files.
    pub fn read(read: &dyn Fn(&str) -> Result<String>) -> Result<Self> {
        Self::read_from(FILE, read)
    }

    /// The same for a firmware that starts from `file`.
    pub fn read_from(file: &str, read: &dyn Fn(&str) -> Result<String>) -> Result<Self> {
        let mut reader = Reader { read, settings: BTreeMap::new(), applies: true, files: 0 };
        reader.include(file)?;
        let setting = |name| reader.settings.get(name).map(String::as_str);
        let initramfs = |value: &str| -> Result<_> {
            let (name, place) = value.split_once(' ').unwrap_or((value, "followkernel"));
            let place = Some(place.trim()).filter(|place| !matches!(*place, "followkernel" | "0"));
            Ok((name.to_owned(), place.map(address).transpose()?))
        };
        let kernel_address = setting("kernel_address").map(address).transpose()?;
        Ok(Self {
            armstub: setting("armstub").map(String::from),
            kernel: setting("kernel").unwrap_or("kernel8.img").into(),
            cmdline: setting("cmdline").map(String::from),
            kernel_address: kernel_address.unwrap_or(RPI4.load_address as u32),
            initramfs: setting("initramfs").map(initramfs).transpose()?,
        })
    }
}

struct Reader<'a> {
    read: &'a dyn Fn(&str) -> Result<String>,
    settings: BTreeMap<String, String>,
    /// Whether the last filter, such as `[pi4]`, lets the lines after it count.
    applies: bool,
    files: usize,
}

impl Reader<'_> {
    fn include(&mut self, name: &str) -> Result<()> {
        self.files += 1;
        if self.files > MOST_FILES {
            bail!(help = "remove the `include` that loops", "the card's {FILE} includes itself");
        }
        for line in (self.read)(name)?.lines().map(str::trim) {
            match line.split_once(['=', ' ']) {
                _ if line.starts_with('[') => self.applies = matches!(line, "[all]" | "[pi4]"),
                _ if line.starts_with('#') || !self.applies => {}
                Some(("include", file)) => self.include(file.trim())?,
                Some((name, value)) => drop(self.settings.insert(name.into(), value.trim().into())),
                None => {}
            }
        }
        Ok(())
    }
}

fn address(text: &str) -> Result<u32> {
    let number = text.strip_prefix("0x").map_or(text.parse(), |hex| u32::from_str_radix(hex, 16));
    number.map_err(|_| {
        miette!(help = "write it like 0x200000", "{text:?} in the card's {FILE} is not an address")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(config: &str) -> Result<Config> {
        let included = "kernel=u-boot.bin\nkernel_address=0x80000\ninitramfs a 0x1000\n";
        Config::read(&|name| Ok(if name == FILE { config } else { included }.into()))
    }

    #[test]
    fn the_last_setting_that_applies_counts_however_the_file_was_saved() {
        let config = "include lull.txt\r\n#kernel=a\r\n[pi5]\r\nkernel=b\r\n[all]\r\n\
                      initramfs c followkernel\r\n";
        let expected = Config {
            armstub: None,
            kernel: "u-boot.bin".into(),
            cmdline: None,
            kernel_address: 0x8_0000,
            initramfs: Some(("c".into(), None)),
        };
        assert_eq!(with(config).unwrap(), expected);
        assert_eq!(with("include x").unwrap().initramfs, Some(("a".into(), Some(0x1000))));
    }

    #[test]
    fn a_loop_or_a_wrong_address_is_refused() {
        assert!(with("include config.txt").unwrap_err().to_string().contains("includes itself"));
        assert!(with("kernel_address=2M").unwrap_err().to_string().contains("not an address"));
    }
}
