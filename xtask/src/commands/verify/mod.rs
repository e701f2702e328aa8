//! `cargo xtask verify`: checks an attestation token against the devices and releases that are allowed.

mod input;
mod report;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::ArgGroup;
use lull_abi::BootInfo;
use lull_attestation::{Certificate, Digest, MAX_DATA, MAX_TOKEN, Policy, Trust};
use lull_console_protocol::{NAME as CONSOLE, Statement};
use lull_keystore_protocol::Approval;
use miette::{IntoDiagnostic, Result, bail};

use crate::host::text;
use input::Bytes;
pub(crate) use input::{flag, public_key};

const KEYSTORE: &str = "keystore";
const PUBLISHED_KEYS: u32 =
    BootInfo::DEVELOPMENT_KEY | BootInfo::DEVELOPMENT_SIGNER | BootInfo::PUBLISHED_TA_KEY;

const REJECTED: u8 = 1;
/// The same as for a mistake on the command line.
const CANNOT_CHECK: u8 = 2;

/// The command's arguments.
#[derive(clap::Args, Debug)]
#[command(group = ArgGroup::new("trust").required(true))]
#[command(group = ArgGroup::new("releases").required(true).multiple(true))]
pub struct Verify {
    /// The token's file, or `-` for standard input
    token: PathBuf,
    /// The device's public key: a PEM file from `lullctl public-key`, or 64 hex digits
    #[arg(long, value_name = "PUBLIC_KEY", group = "trust")]
    key: Option<PathBuf>,
    /// In place of that, the public key of the owner who has enrolled the device
    #[arg(long, value_name = "PUBLIC_KEY", group = "trust")]
    owner: Option<PathBuf>,
    /// The device's certificate, if it is not in the token
    #[arg(long, value_name = "FILE", conflicts_with = "key")]
    certificate: Option<PathBuf>,
    /// A bundle that the device may be running. May be repeated
    #[arg(long, value_name = "FILE", group = "releases")]
    bundle: Vec<PathBuf>,
    /// Likewise, a release's reference file
    #[arg(long, value_name = "FILE", group = "releases")]
    reference: Vec<PathBuf>,
    /// The lowest security version that it may be running
    #[arg(long, value_name = "N", default_value_t = 0)]
    least_version: u64,
    /// Rejects a device that would still boot anything older than what it runs
    #[arg(long)]
    settled: bool,
    /// Prints a JSON object
    #[arg(long)]
    json: bool,
    /// The nonce that you sent
    #[arg(long, value_name = "HEX", value_parser = input::nonce)]
    nonce: Bytes,
    /// The VM that the token must be about [default: any in the bundle]
    #[arg(long, value_name = "NAME", alias = "name")]
    vm: Option<String>,
    /// The PAL that the token must be about
    #[arg(long, value_name = "FILE")]
    pal: Option<PathBuf>,
    /// The data that the VM must have bound into the token
    #[arg(long, value_name = "HEX", value_parser = crate::host::text::parse_hex, group = "bound")]
    data: Option<Bytes>,
    /// Likewise, from a file
    #[arg(long, value_name = "FILE", group = "bound")]
    data_file: Option<PathBuf>,
    /// Likewise, a public key in a PEM file. Without --vm or --pal, the VM must be `keystore`
    #[arg(long, value_name = "FILE", group = "bound")]
    data_key: Option<PathBuf>,
    /// Likewise, an endorsement key as `tpm2_createek` writes it. The VM must be the bundle's TPM
    #[arg(long, value_name = "FILE", group = "bound", conflicts_with_all = ["vm", "pal"])]
    endorsement_key: Option<PathBuf>,
    /// What the key of --data-key must need for each signature [default: nothing]
    #[arg(long, value_name = "confirm|pin", value_parser = input::approval, requires = "data_key")]
    key_approval: Option<Approval>,
    /// The text that the user must have approved on the trusted console
    #[arg(long, value_name = "TEXT", groups = ["bound", "approved"], conflicts_with_all = ["vm", "pal"])]
    confirmed: Option<String>,
    /// Likewise, from a file
    #[arg(long, value_name = "FILE", groups = ["bound", "approved"], conflicts_with_all = ["vm", "pal"])]
    confirmed_file: Option<PathBuf>,
    /// Who must have asked the user: a TEE's name, or `pal:` and a SHA-256 [default: linux]
    #[arg(long, value_name = "NAME", requires = "approved")]
    asker: Option<String>,
    /// The value that a PCR must have. May be repeated
    #[arg(long, value_name = "N=HEX", value_parser = input::pcr)]
    pcr: Vec<(usize, Digest)>,
    /// Flags that the token may have, such as unconfined-dma [default: none]
    #[arg(long, value_name = "FLAG,...", value_delimiter = ',', value_parser = flag)]
    tolerate: Vec<u32>,
    /// Rejects every published key, whatever --tolerate says
    #[arg(long)]
    production: bool,
    /// Rejects every flag, whatever --tolerate says
    #[arg(long)]
    strict: bool,
}

impl Verify {
    /// Prints what the token says, and the verdict.
    pub fn run(&self) -> ExitCode {
        let verdict = self.check().and_then(|(report, is_verified)| {
            text::print(&report)?;
            Ok(is_verified)
        });
        match verdict {
            Ok(true) => ExitCode::SUCCESS,
            Ok(false) => ExitCode::from(REJECTED),
            Err(error) => {
                eprintln!("Error: {error:?}");
                ExitCode::from(CANNOT_CHECK)
            }
        }
    }

    fn check(&self) -> Result<(String, bool)> {
        let token = input::read_at_most(&self.token, MAX_TOKEN + 1)?;
        let from_file = self.confirmed_file.as_deref().map(input::text).transpose()?;
        let confirmed = from_file.as_ref().or(self.confirmed.as_ref());
        let asker = self.asker.as_deref().unwrap_or("linux");
        let data_file = self.data_file.as_ref().or(self.endorsement_key.as_ref());
        let data = match (data_file, &self.data_key, confirmed) {
            (Some(file), ..) => Some(input::read_at_most(file, MAX_DATA + 1)?),
            (_, Some(file), _) => {
                Some(self.key_approval.unwrap_or(Approval::None).attested(&input::pem(file)?))
            }
            (.., Some(text)) => {
                let text = &lull_console_protocol::text::tidy(text);
                Some(Statement { asker, text }.write().into())
            }
            _ => self.data.clone(),
        };
        // Any other TEE could bind the same words without asking anyone, or a key that it has not.
        let implied = match (confirmed, &self.data_key, &self.pal) {
            (Some(_), ..) => Some(CONSOLE),
            (_, Some(_), None) => Some(KEYSTORE),
            _ => None,
        };
        let trust = match (&self.key, &self.owner) {
            (Some(key), _) => Trust::Device(input::public_key(key)?),
            (_, Some(owner)) => Trust::Owner(input::owner(owner)?),
            _ => unreachable!("clap asks for one of them"),
        };
        let bundles = self.bundle.iter().map(|path| input::bundle(path));
        let references = self.reference.iter().map(|path| input::reference(path));
        let releases = bundles.chain(references).collect::<Result<Vec<_>>>()?;
        let must_be_tpm = self.endorsement_key.is_some();
        if must_be_tpm && !releases.iter().flat_map(|release| &release.vms).any(|vm| vm.is_tpm) {
            bail!("--endorsement-key needs a TPM, and the bundle has no TPM");
        }
        let certificate = self.certificate.as_deref().map(input::certificate).transpose()?;
        let policy = Policy {
            certificate: certificate
                .as_deref()
                .map(Certificate::parse)
                .transpose()
                .into_diagnostic()?,
            least_version: self.least_version,
            must_be_confirmed: self.settled,
            vm: self.vm.as_deref().or(implied),
            must_be_tpm,
            pal: self.pal.as_deref().map(input::pal).transpose()?,
            data: data.as_deref(),
            pcrs: &self.pcr,
            tolerated: self.tolerated(),
            ..Policy::new(trust, &releases, &self.nonce)
        };
        let mut verdict = policy.judge(&token);
        report::reword_statement(&mut verdict, policy.data);
        let release =
            verdict.release.and_then(|at| self.bundle.iter().chain(&self.reference).nth(at));
        let write = if self.json { report::json } else { report::text };
        Ok((write(&verdict, release.map(PathBuf::as_path)), verdict.is_verified()))
    }

    fn tolerated(&self) -> u32 {
        let never = match (self.strict, self.production) {
            (true, _) => u32::MAX,
            (_, true) => PUBLISHED_KEYS,
            _ => 0,
        };
        self.tolerate.iter().fold(0, |all, flag| all | flag) & !never
    }
}
