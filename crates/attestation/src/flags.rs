//! The weaknesses that a token owns up to.

use lull_abi::BootInfo;

/// One bit of [`System::flags`](crate::System::flags).
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Flag {
    /// Its value.
    pub bit: u32,
    /// The word that tolerates it.
    pub word: &'static str,
    /// Its name in a report.
    pub name: &'static str,
    /// What it means for a verifier.
    pub meaning: &'static str,
}

/// Every flag that this version knows.
pub const FLAGS: [Flag; 8] = [
    Flag {
        bit: BootInfo::DEVELOPMENT_KEY,
        word: "development-secret",
        name: "development device secret",
        meaning: "anyone can forge this token",
    },
    Flag {
        bit: BootInfo::WEAK_SEED,
        word: "weak-seed",
        name: "weak seed",
        meaning: "the machine gave no entropy at boot",
    },
    Flag {
        bit: BootInfo::UNCONFINED_DMA,
        word: "unconfined-dma",
        name: "unconfined DMA",
        meaning: "Linux's devices can read and change every TEE",
    },
    Flag {
        bit: BootInfo::DEVELOPMENT_SIGNER,
        word: "development-signer",
        name: "development signer",
        meaning: "anyone who can boot a bundle on the device can forge this token",
    },
    Flag {
        bit: BootInfo::NO_COUNTERS,
        word: "no-counters",
        name: "no counters",
        meaning: "the device accepts older bundles and older data",
    },
    Flag {
        bit: BootInfo::PUBLISHED_TA_KEY,
        word: "published-ta-key",
        name: "published TA key",
        meaning: "anyone can sign a TA that reads what OP-TEE stores for the TA of that UUID",
    },
    Flag {
        bit: BootInfo::READABLE_SECRET,
        word: "readable-secret",
        name: "readable device secret",
        meaning: "whoever reads the boot medium, as Linux's root can, can forge this token",
    },
    Flag {
        bit: BootInfo::UNREVIEWED_MACHINE,
        word: "unreviewed-machine",
        name: "unreviewed machine",
        meaning: "it has no board file, so Linux may hold registers that reach every TEE",
    },
];

impl Flag {
    /// The known ones among `flags`.
    pub fn among(flags: u32) -> impl Iterator<Item = Self> {
        FLAGS.into_iter().filter(move |flag| flags & flag.bit != 0)
    }

    /// The others.
    pub fn unknown(flags: u32) -> u32 {
        FLAGS.iter().fold(flags, |rest, flag| rest & !flag.bit)
    }
}
