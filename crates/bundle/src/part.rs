//! The parts of a bundle, each of which has a digest of its own so that damage can be named.

use crate::read::slice;
use crate::table::Table;
use crate::{Digest, Error, TeeEntry};
use alloc::{string::String, vec, vec::Vec};
use lull_abi::Region;

/// A stretch of a bundle. A `String` is the name of a VM, or [`Part::LINUX`].
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Part {
    #[error("the loader's code")]
    LoaderCode,
    #[error("the loader's constant data")]
    LoaderConstants,
    #[error("the runtime")]
    Runtime,
    #[error("the manifest")]
    Manifest,
    #[error("the image of `{0}`")]
    Image(String),
    #[error("the kernel of `{0}`")]
    Kernel(String),
    #[error("the initrd of `{0}`")]
    Initrd(String),
    #[error("the command line of `{0}`")]
    Cmdline(String),
    // These have no digest.
    #[error("the loader's header")]
    LoaderHeader,
    #[error("the table")]
    Table,
    #[error("the padding at {0:#x}")]
    Padding(u64),
    #[error("its end mark")]
    EndMark,
}

impl Part {
    /// The name of the main Linux.
    pub const LINUX: &str = "linux";
}

/// Where a signed bundle's table says that its parts are, in the order of their digests.
pub fn parts(bundle: &[u8]) -> Result<Vec<(Part, Region)>, Error> {
    Table::read(bundle)?.parts()
}

/// How many there will be in a bundle with `tees`.
pub(crate) fn count_parts(tees: &[TeeEntry]) -> usize {
    7 + tees.iter().map(|tee| if tee.linux.is_some() { 3 } else { 1 }).sum::<usize>()
}

impl Table<'_> {
    pub(crate) fn parts(&self) -> Result<Vec<(Part, Region)>, Error> {
        let (header, envelope) = (&self.header, &self.envelope);
        let of_linux = |name: &str, kernel, initrd, cmdline| {
            [
                (Part::Kernel(name.into()), kernel),
                (Part::Initrd(name.into()), initrd),
                (Part::Cmdline(name.into()), cmdline),
            ]
        };
        let mut parts = vec![
            (Part::LoaderCode, envelope.anchor.code),
            (Part::LoaderConstants, envelope.anchor.constants),
            (Part::Runtime, header.runtime),
            (Part::Manifest, envelope.manifest),
        ];
        parts.extend(of_linux(Part::LINUX, header.kernel, header.initrd, header.cmdline));
        for row in &self.tees {
            let image = row.entry.image;
            match &row.linux {
                Some(linux) => parts.extend(of_linux(row.name, image, linux.initrd, linux.cmdline)),
                None => parts.push((Part::Image(row.name.into()), image)),
            }
        }
        Ok(parts)
    }
}

/// Hashes ranges of a bundle, each only once, since several VMs may share a kernel.
pub(crate) struct Digests<'a, Hash> {
    bundle: &'a [u8],
    hash: Hash,
    known: Vec<(Region, Digest)>,
}

impl<'a, Hash: FnMut(&[u8]) -> Digest> Digests<'a, Hash> {
    pub fn new(bundle: &'a [u8], hash: Hash) -> Self {
        Self { bundle, hash, known: Vec::new() }
    }

    /// `None` if the bundle ends before `range` does.
    pub fn of(&mut self, range: Region) -> Option<Digest> {
        if let Some((_, digest)) = self.known.iter().find(|(known, _)| *known == range) {
            return Some(*digest);
        }
        let digest = (self.hash)(slice(self.bundle, range)?);
        self.known.push((range, digest));
        Some(digest)
    }
}
