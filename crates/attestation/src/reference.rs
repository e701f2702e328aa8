//! What a verifier must know of a release.

use crate::{Digest, Kind, PublicKey};
use alloc::{string::String, vec::Vec};

/// What a device that boots one bundle reports. `cargo xtask build` writes it as `reference.json`.
#[derive(Clone, Debug, Eq, PartialEq)]
#[cfg_attr(feature = "json", derive(serde::Deserialize, serde::Serialize))]
#[cfg_attr(feature = "json", serde(deny_unknown_fields, rename_all = "kebab-case"))]
pub struct Reference {
    /// The owner's key; zeros for the development key.
    #[cfg_attr(feature = "json", serde(with = "hex"))]
    pub signer: PublicKey,
    /// The serial of the release key, or 0.
    pub release_key: u16,
    /// The security version.
    pub security_version: u64,
    /// The measurement of the loader and the runtime.
    #[cfg_attr(feature = "json", serde(with = "hex"))]
    pub hypervisor: Digest,
    /// That of the manifest.
    #[cfg_attr(feature = "json", serde(with = "hex"))]
    pub manifest: Digest,
    /// The flags that follow from the bundle. Whoever forges a token leaves them out of it.
    pub flags: u32,
    /// The key that a device has if its secret is the published one; zeros if there is no vault.
    #[cfg_attr(feature = "json", serde(with = "hex"))]
    pub published_device_key: PublicKey,
    /// Linux, and then each TEE.
    pub vms: Vec<Vm>,
}

/// One VM of a release.
#[derive(Clone, Debug, Eq, PartialEq)]
#[cfg_attr(feature = "json", derive(serde::Deserialize, serde::Serialize))]
#[cfg_attr(feature = "json", serde(deny_unknown_fields, rename_all = "kebab-case"))]
pub struct Vm {
    /// Its name.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// Whether PALs run in it.
    pub is_slot: bool,
    /// Whether it is Linux's TPM.
    pub is_tpm: bool,
    /// Zeros for a Linux that is not in the bundle.
    #[cfg_attr(feature = "json", serde(with = "hex"))]
    pub measurement: Digest,
}

#[cfg(feature = "json")]
mod json {
    use super::Reference;
    use alloc::string::String;
    use serde::{Deserialize, Serialize};

    #[derive(Deserialize, Serialize)]
    enum File {
        #[serde(rename = "lull-reference-1")]
        Version1(Reference),
    }

    impl Reference {
        /// Reads a reference file.
        pub fn from_json(text: &str) -> Result<Self, serde_json::Error> {
            serde_json::from_str(text).map(|File::Version1(reference)| reference)
        }

        /// The text of its file.
        pub fn to_json(&self) -> String {
            let text = serde_json::to_string_pretty(&File::Version1(self.clone()));
            text.expect("it has no map") + "\n"
        }
    }
}
