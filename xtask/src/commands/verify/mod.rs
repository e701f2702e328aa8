//! `cargo xtask verify`: checks an attestation token against a device's key and a bundle.

mod input;
mod judge;
mod report;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::process::ExitCode;

use lull_abi::BootInfo;
use lull_attestation::{Digest, MAX_DATA, MAX_TOKEN, Unverified};
use lull_console_protocol::{NAME as CONSOLE, Statement};
use lull_keystore_protocol::Approval;
use miette::{Result, miette};

use crate::host::text;
use input::Bytes;
pub(crate) use input::{flag, public_key};
use judge::Expected;

const KEYSTORE: &str = "keystore";
const PUBLISHED_KEYS: u32 =
    BootInfo::DEVELOPMENT_KEY | BootInfo::DEVELOPMENT_SIGNER | BootInfo::PUBLISHED_TA_KEY;

const REJECTED: u8 = 1;
/// The same as for a mistake on the command line.
const CANNOT_CHECK: u8 = 2;

/// The command's arguments.
#[derive(clap::Args, Debug)]
pub struct Verify {
    /// The token's file, or `-` for standard input
    token: PathBuf,
    /// The device's public key: a PEM file from `lullctl public-key`, or 64 hex digits
    #[arg(long, value_name = "PUBLIC_KEY")]
    key: PathBuf,
    /// The bundle that the device should be running
    #[arg(long, value_name = "FILE")]
    bundle: PathBuf,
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
        Ok(examine(&token, &self.expected()?))
    }

    fn expected(&self) -> Result<Expected> {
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
        let key = input::public_key(&self.key)?;
        let bundle = input::bundle(&self.bundle, &key)?;
        let tpm = self.endorsement_key.as_ref().map(|_| {
            bundle.tpm.clone().ok_or_else(|| miette!("the bundle {:?} has no TPM", self.bundle))
        });
        Ok(Expected {
            key,
            bundle,
            nonce: self.nonce.clone(),
            vm: tpm.transpose()?.or(self.vm.clone()).or(implied.map(String::from)),
            pal: self.pal.as_deref().map(input::pal).transpose()?,
            data,
            pcrs: self.pcr.clone(),
            tolerated: self.tolerated(),
        })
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

/// The report on `token`, and whether it is verified.
fn examine(token: &[u8], expected: &Expected) -> (String, bool) {
    let token = match Unverified::parse(token) {
        Ok(token) => token,
        Err(error) => return (report::verdict(&[error.to_string()], 0), false),
    };
    let (heading, mismatches) = match token.verify(&expected.key) {
        Ok(claims) => ("The device says:", judge::mismatches(&claims, expected)),
        Err(error) => (
            "The token claims, WITHOUT PROOF:",
            judge::not_authentic(error, &token.claims, expected),
        ),
    };
    let verdict = report::verdict(&mismatches, judge::flags(&token.claims, expected));
    (format!("{heading}\n{}\n{verdict}", report::claims(&token)), mismatches.is_empty())
}
