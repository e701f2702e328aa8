//! What a token says.

use crate::{Digest, Error, MAX_DATA, NONCE_SIZES, Pcrs, PublicKey, Rank};
use lull_abi::{BootInfo, Name, VmId};

/// What a token says, apart from whose key signed it and that device's [`Standing`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Claims<'a> {
    /// The verifier's challenge.
    pub nonce: &'a [u8],
    /// The system that is running.
    pub system: System,
    /// The VM that the token is about.
    pub subject: Subject<'a>,
    /// Who asked for the token.
    pub asker: Asker<'a>,
}

/// What is the same in every token of one boot.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct System {
    /// The key of the bundle's owner; zeros for the development key.
    pub signer: PublicKey,
    /// The bundle's security version.
    pub security_version: u64,
    /// The measurement of the loader and the runtime.
    pub hypervisor: Digest,
    /// The measurement of the manifest.
    pub manifest: Digest,
    /// [`BootInfo::flags`]. Each is a weakness, so a verifier distrusts those that it does not know.
    pub flags: u32,
}

/// Where a device stands with its updates.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Standing {
    /// The serial of the release key that signed its bundle; 0 for the owner's own key.
    pub release_key: u16,
    /// The oldest bundle that it would still boot, if it has counters.
    pub confirmed: Option<Rank>,
}

/// A VM, or a PAL in its slot.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Subject<'a> {
    /// The VM's name; for a PAL, its slot's.
    pub name: &'a str,
    /// What it is.
    pub kind: Kind,
    /// The measurement of the VM's images; for a PAL, the SHA-256 of its own image.
    pub measurement: Digest,
}

/// What a token can be about.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[cfg_attr(feature = "json", derive(serde::Deserialize, serde::Serialize))]
#[cfg_attr(feature = "json", serde(rename_all = "kebab-case"))]
pub enum Kind {
    /// The main Linux.
    Linux,
    /// A native TEE.
    Tee,
    /// An OP-TEE.
    Optee,
    /// An isolated Linux.
    IsolatedLinux,
    /// A PAL.
    Pal,
}

/// Who asked for a token. Only a VM that asks for its own can add to it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "there is one at a time, and it needs no heap")]
pub enum Asker<'a> {
    /// The main Linux, which may ask about any VM.
    Linux,
    /// The subject.
    Itself {
        /// Bytes of its choice, such as a public key.
        data: Option<&'a [u8]>,
        /// Its PCRs.
        pcrs: Option<Pcrs>,
    },
}

impl Claims<'_> {
    /// The rules that hold for every token, checked on writing and again on reading.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let data_size = self.data().map_or(0, <[u8]>::len);
        if !NONCE_SIZES.contains(&self.nonce.len()) {
            Err(Error::NonceSize(self.nonce.len()))
        } else if data_size > MAX_DATA {
            Err(Error::DataSize(data_size))
        } else if Name::new(self.subject.name).is_none() {
            Err(Error::Name)
        } else {
            Ok(())
        }
    }

    /// The data that the subject bound into the token.
    pub fn data(&self) -> Option<&[u8]> {
        match self.asker {
            Asker::Linux => None,
            Asker::Itself { data, .. } => data,
        }
    }

    /// The subject's PCRs, if it asked to have them quoted.
    pub fn pcrs(&self) -> Option<&Pcrs> {
        match &self.asker {
            Asker::Linux => None,
            Asker::Itself { pcrs, .. } => pcrs.as_ref(),
        }
    }
}

impl System {
    /// The system that `boot` describes.
    pub fn of(boot: &BootInfo) -> Self {
        let found = &boot.measurements;
        Self {
            signer: found.signer,
            security_version: found.security_version,
            hypervisor: found.hypervisor,
            manifest: found.manifest,
            flags: boot.flags & BootInfo::WEAKNESSES,
        }
    }
}

impl<'a> Subject<'a> {
    /// The VM `id` of the system that `boot` describes. A slot counts as a TEE: the one that loads PALs.
    pub fn of(boot: &'a BootInfo, id: VmId) -> Option<Self> {
        let kind = match id {
            VmId::LINUX => Kind::Linux,
            _ if boot.optees.contains(id) => Kind::Optee,
            _ if boot.linux_vms.contains(id) => Kind::IsolatedLinux,
            _ => Kind::Tee,
        };
        let name = boot.names.get(id.index())?.get()?;
        Some(Self { name, kind, measurement: *boot.measurements.vms.get(id.index())? })
    }
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 5] =
        [Self::Linux, Self::Tee, Self::Optee, Self::IsolatedLinux, Self::Pal];

    /// The word for it in a token.
    pub fn word(self) -> &'static str {
        match self {
            Self::Linux => "linux",
            Self::Tee => "tee",
            Self::Optee => "optee",
            Self::IsolatedLinux => "isolated-linux",
            Self::Pal => "pal",
        }
    }
}
