//! Chooses a boot's secret and its entropy, among what the hardware and the boot medium offer.

use crate::device_file::DeviceFile;
use crate::{DEVELOPMENT_SECRET, Secret, seed};

/// On the signed command line: init mounts the data partition of a Pi's card.
pub const ON_CARD: &str = "state.medium=card";
/// The same for HiKey's eMMC, where init also renews the stored seed before anything else runs.
pub const ON_EMMC: &str = "state.medium=emmc";
/// On the signed command line: the device's secret is [`DEVELOPMENT_SECRET`].
pub const PUBLISHED_SECRET: &str = "state.secret=development";

/// Fewer bytes than this from the firmware count as no entropy.
const ENOUGH_ENTROPY: usize = 16;

/// Whether a command line has one of the words above.
pub fn has_word(cmdline: &str, word: &str) -> bool {
    cmdline.split_whitespace().any(|found| found == word)
}

/// What the loader has found.
#[derive(Clone, Copy)]
pub struct Offer<'a> {
    /// The secret from a store that Linux cannot reach.
    pub hardware: Option<Secret>,
    /// The file from the boot medium.
    pub file: Option<&'a DeviceFile>,
    /// The firmware's random bytes.
    pub entropy: &'a [u8],
    /// The main Linux's command line, which is signed.
    pub cmdline: &'a str,
}

/// Where a secret came from.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Origin {
    /// [`Offer::hardware`].
    Hardware,
    /// [`Offer::file`].
    Medium,
    /// Lull's source.
    Published,
    /// This boot's entropy: the device has no secret.
    ThisBoot,
}

/// What a boot uses.
#[derive(Debug, Eq, PartialEq)]
pub struct Choice {
    /// The device's secret.
    pub secret: Secret,
    /// Where that came from.
    pub origin: Origin,
    /// Bytes that cannot be guessed and that no other boot has had. Only a boot with the
    /// published secret goes without.
    pub entropy: Option<Secret>,
}

impl Offer<'_> {
    /// `None` if the TEEs' random numbers could be guessed, or would repeat.
    pub fn choose(&self) -> Option<Choice> {
        let entropy = self.fresh_entropy();
        let lasting = if has_word(self.cmdline, PUBLISHED_SECRET) {
            Some(DEVELOPMENT_SECRET)
        } else {
            self.hardware.or(self.file.map(|file| file.secret))
        };
        let (secret, origin) = match lasting {
            Some(DEVELOPMENT_SECRET) => (DEVELOPMENT_SECRET, Origin::Published),
            Some(secret) if self.hardware.is_some() => (secret, Origin::Hardware),
            Some(secret) => (secret, Origin::Medium),
            None => (seed(&entropy?, "device secret"), Origin::ThisBoot),
        };
        let is_usable = entropy.is_some() || origin == Origin::Published;
        is_usable.then_some(Choice { secret, origin, entropy })
    }

    fn fresh_entropy(&self) -> Option<Secret> {
        let firmware = (self.entropy.len() >= ENOUGH_ENTROPY).then(|| seed(self.entropy, "boot"));
        // A sector that was erased and not written again holds one value throughout.
        let is_written = |seed: &Secret| seed.iter().any(|&byte| byte != seed[0]);
        let stored = self.file.map(|file| file.seed).filter(is_written);
        let stored = stored.filter(|_| has_word(self.cmdline, ON_EMMC));
        firmware.or(stored)?;
        Some(seed([firmware, stored].map(Option::unwrap_or_default).as_flattened(), "boot"))
    }
}
