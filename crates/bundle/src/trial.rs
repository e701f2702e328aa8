//! How an update gets its one trial boot. `lullctl`, the loader and the boards' scripts agree on this.

/// The terms of a bundle's trial.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Terms {
    /// How long it has to be confirmed in.
    pub seconds: u32,
    /// Whether init leaves that to somebody else.
    pub is_manual: bool,
}

impl Default for Terms {
    fn default() -> Self {
        Self { seconds: 600, is_manual: false }
    }
}

/// Whatever starts the trial puts this word in the tree's `bootargs`, or in UEFI's load options.
pub const WORD: &str = "lull.trial";

/// The update, under a firmware that starts an arm64 `Image`.
pub const IMAGE: &str = "trial.img";
/// The file that says whether it has yet to be tried.
pub const TICKET: &str = "trial.env";
/// The same two under UEFI.
pub const EFI_IMAGE: &str = "EFI/lull/trial.efi";
/// See [`EFI_IMAGE`].
pub const EFI_TICKET: &str = "EFI/lull/trial.env";

/// A ticket. It is an environment block of GRUB's, which U-Boot reads too, and is changed in place.
pub fn ticket(is_due: bool) -> [u8; 1024] {
    let lines =
        [&b"# GRUB Environment Block\nlull_trial="[..], if is_due { b"1\n" } else { b"0\n" }];
    let mut text = lines.into_iter().flatten().copied();
    core::array::from_fn(|_| text.next().unwrap_or(b'#'))
}
