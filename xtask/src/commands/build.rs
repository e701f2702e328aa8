//! The `build` command: writes a release without booting it.

use std::path::PathBuf;

use miette::{Result, bail};

use crate::Toolchain;
use crate::build::boards::Model;
use crate::build::release::{self, REFERENCE, sbom};
use crate::build::signing::{self, Signer};
use crate::build::{image, system};
use crate::emulate::state::DeviceSecret;
use crate::host::files::{self, FileContext};
use crate::host::{prebuilt, text};

/// The command's arguments.
#[derive(Debug, clap::Args)]
pub struct Build {
    /// A system in hyp/systems, or the path of a manifest [default: default, or the board's name]
    #[arg(long, value_name = "NAME|FILE")]
    system: Option<PathBuf>,
    /// The board that it is for [default: the manifest's, or qemu-virt]
    #[arg(long, value_enum)]
    board: Option<Model>,
    /// The folder for the release, which is made if need be
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Builds lull.efi, a bundle with no Linux in it
    #[arg(long)]
    efi: bool,
    /// Signs the bundle with this key, or `development` [default: the manifest's, or your own]
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
    /// Leaves the bundle for `sign`, and reads no signing key
    #[arg(long, conflicts_with = "signing_key")]
    unsigned: bool,
    /// For boards whose image has the published secret
    #[arg(long, value_enum)]
    device_secret: Option<DeviceSecret>,
}

impl Build {
    /// Writes the bundle, its bill of materials and, once it is signed, its reference file.
    pub fn run(&self) -> Result<()> {
        if prebuilt::program("lullctl").is_some() {
            bail!(
                help = "run it in a clone of Lull",
                "`build` needs Cargo, to list a release's crates"
            );
        }
        let (mut manifest, model) = system::choose(self.system.as_deref(), self.board)?;
        let key = if self.unsigned {
            // That signature covers Lull's own.
            manifest.boot.secure_boot = None;
            Signer::ELSEWHERE
        } else {
            signing::choose(self.signing_key.as_deref(), &manifest)?
        };
        let toolchain = &Toolchain::new()?;
        let scratch = toolchain.cache().run_folder()?;
        files::create_folder(&self.out)?;
        let (efi, is_published) =
            (self.efi || manifest.linux.is_debian, self.device_secret.is_some());
        let (options, advice) = image::for_devices(
            &mut manifest,
            model,
            is_published,
            (!efi).then_some(self.out.as_path()),
            scratch.path(),
        )?;
        let options = system::Options { efi, ..options };

        let name = files::name(&manifest.path.with_extension(""));
        let (built, bill) =
            sbom::record(&name, &manifest.boot.security_version.to_string(), || {
                if efi {
                    system::build_for_packages(toolchain, &manifest, &options, &key)
                        .map(|(it, _)| it)
                } else {
                    system::build_signed(toolchain, &manifest, &options, Some(&key))
                }
            })?;
        let name = files::name(built.bundle_file().expect("only a native build has no bundle"));
        // No file of an earlier release may pass for this one's.
        for stale in [REFERENCE, image::BUNDLE, "lull.efi"] {
            files::discard(&self.out.join(stale));
        }
        built.save_bundle(&self.out.join(&name))?;
        files::replace(&self.out.join(sbom::FILE), |file| files::write(file, bill))?;
        if self.unsigned {
            return text::print(&format!(
                "{advice}Wrote {name}, which is not signed, and {}.",
                sbom::FILE
            ));
        }
        let (path, reference) = (self.out.join(&name), self.out.join(REFERENCE));
        let bytes = files::read(&path)?;
        let text =
            release::reference(&lull_bundle::verify(&bytes).cannot("use", &path)?)?.to_json();
        files::replace(&reference, |file| files::write(file, text))?;
        text::print(&format!("{advice}Wrote {name}, {REFERENCE} and {}.", sbom::FILE))
    }
}
