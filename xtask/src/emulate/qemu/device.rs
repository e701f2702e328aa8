//! Chooses the device that a run boots, and a signer under which its data opens.

use std::path::Path;

use lull_bundle::{PublicKey, SigningKey};
use lull_manifest::Manifest;
use miette::Result;
use sha2::{Digest, Sha256};

use super::Options;
use crate::Toolchain;
use crate::build::signing::Signer;
use crate::build::{signing, system, user_keys};
use crate::emulate::state::{InUse, State};
use crate::host::files::FileContext;

/// The folder of the devices that the tool keeps, beside the user's keys.
const KEPT: &str = "devices";

/// The device that the tool keeps for this system. `signer` is that of a saved bundle.
pub(super) fn kept(
    toolchain: &Toolchain,
    options: &Options,
    manifest: &Manifest,
    signer: Option<PublicKey>,
) -> Result<Option<State>> {
    if manifest.linux.initrd.is_some() {
        eprintln!("This machine keeps nothing. Give it --state if your initrd mounts the disk.");
        return Ok(None);
    }
    let named = signing::named(options.signing_key.as_deref(), manifest);
    let signer = match signer {
        None => named.transpose()?.map(|key| key.identity()),
        saved => saved,
    };
    let name = name(&manifest.path, signer)?;
    let folder = user_keys::folder()?.join(KEPT);
    let mut path = folder.join(&name);
    for number in 2.. {
        match State::open(toolchain, &path) {
            Err(failure) if failure.is::<InUse>() => {
                eprintln!("The device {path:?} is running, so this is another.");
                path = folder.join(format!("{name}.{number}"));
            }
            outcome => {
                eprintln!("The device is kept in {path:?}. --fresh gives one that keeps nothing.");
                return outcome.map(Some);
            }
        }
    }
    unreachable!("no host runs that many machines")
}

/// A shipped system under the user's own key goes by its name. Any other adds a digest of its
/// path and of the signer that was named, so that no two share a device.
fn name(file: &Path, signer: Option<PublicKey>) -> Result<String> {
    let is_shipped = file.parent() == Some(&system::shipped());
    let whole = file.canonicalize().cannot("find", file)?;
    let named =
        if whole.ends_with("lull.toml") { whole.parent().unwrap_or(&whole) } else { &whole };
    let stem = named.file_stem().unwrap_or_default().to_string_lossy();
    let stem: String =
        stem.replace(|c: char| !c.is_ascii_alphanumeric(), "-").chars().take(40).collect();
    if is_shipped && signer.is_none() {
        return Ok(stem);
    }
    // The shipped systems move with the tool.
    let path = if is_shipped { &[] } else { whole.as_os_str().as_encoded_bytes() };
    let digest = Sha256::new_with_prefix(path).chain_update(signer.as_slice().as_flattened());
    Ok(format!("{stem}-{}", hex::encode(&digest.finalize()[..4])))
}

/// The key that the run names; or else the development key for a device that has always had it;
/// or else the user's own.
pub(super) fn signing_key(
    options: &Options,
    manifest: &Manifest,
    state: Option<&State>,
) -> Result<Signer> {
    if let Some(named) = signing::named(options.signing_key.as_deref(), manifest) {
        return named;
    }
    if let Some(state) = state
        && state.has_development_signer(manifest)?
    {
        eprintln!(
            "warning: {:?} keeps its signer, the development key, which anyone can use; \
             a new folder gets your own key",
            state.path()
        );
        return Ok(SigningKey::development().into());
    }
    signing::own()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::host::files;

    #[test]
    fn each_system_and_each_named_signer_has_a_device_of_its_own() {
        let folder = tempfile::tempdir().unwrap();
        let own = ["a/default.toml", "b/default.toml", "my tee/lull.toml"];
        let own = own.map(|path| folder.path().join(path));
        own.iter().for_each(|path| files::write(path, "").unwrap());
        let shipped = ["default.toml", "phone.toml"].map(|file| system::shipped().join(file));
        let mut names = BTreeSet::new();
        for file in shipped.iter().chain(&own) {
            for signer in [None, Some([0; 32]), Some([1; 32])] {
                assert!(names.insert(name(file, signer).unwrap()), "{file:?} {signer:?}");
            }
        }
        assert_eq!(name(&shipped[0], None).unwrap(), "default");
        assert!(name(&own[2], None).unwrap().starts_with("my-tee-"));
        let roundabout = folder.path().join("b/../a/default.toml");
        assert_eq!(name(&roundabout, None).unwrap(), name(&own[0], None).unwrap());
    }
}
