//! `lullctl attest` and `lullctl public-key`.

use std::io::Write;

use lull_client::{Error, Lull};
use lull_keystore_protocol::PublicKey;
use lull_tpm_protocol::EndorsementKey;
use lull_vault_protocol::{Refusal, Request};

use crate::Failure;
use crate::key::formats;
use crate::output::BinaryOutput;

#[derive(clap::Args)]
pub struct Arguments {
    /// The VM, or `linux` for this one
    name: String,
    #[command(flatten)]
    challenge: Challenge,
    #[command(flatten)]
    vault: Vault,
    /// Has the TPM of that name vouch for its endorsement key of this kind
    #[arg(long, value_name = "KIND", ignore_case = true)]
    endorsement_key: Option<Algorithm>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Algorithm {
    Rsa,
    Ecc,
}

#[derive(clap::Args)]
pub struct Challenge {
    /// The verifier's fresh nonce: 8 to 64 bytes
    #[arg(long, value_name = "HEX", value_parser = nonce)]
    nonce: Box<[u8]>,
    #[command(flatten)]
    output: BinaryOutput,
}

#[derive(clap::Args)]
pub struct Vault {
    /// The vault's name in the manifest
    #[arg(long, value_name = "NAME", default_value = "vault")]
    vault: String,
}

impl Challenge {
    /// Writes the token that `attest` makes for the nonce.
    pub fn answer(
        &self,
        out: &mut impl Write,
        attest: impl FnOnce(&[u8]) -> Result<Vec<u8>, Failure>,
    ) -> Result<(), Failure> {
        self.output.write(out, || attest(&self.nonce).map(crate::enrol::attached))
    }
}

impl Vault {
    fn ask(&self, lull: &Lull, request: Request) -> Result<Vec<u8>, Error> {
        Ok(lull.open(&self.vault)?.call(&request.encode())?.to_vec())
    }

    pub fn public_key(&self, lull: &Lull) -> Result<[u8; 32], Failure> {
        self.ask(lull, Request::PublicKey)?.try_into().map_err(|_| self.impostor())
    }

    /// A TEE can have the vault's name without being one.
    fn impostor(&self) -> Failure {
        Failure::Vm(format!("`{}` is not a vault; one has `builtin = \"vault\"`", self.vault))
    }
}

pub fn token(lull: &Lull, arguments: &Arguments, out: &mut impl Write) -> Result<(), Failure> {
    /// CBOR's tag 18, which marks a COSE_Sign1.
    const FIRST_BYTE: u8 = 0xd2;
    let Arguments { name, challenge, vault, endorsement_key } = arguments;
    if let Some(algorithm) = endorsement_key {
        let key = match algorithm {
            Algorithm::Rsa => EndorsementKey::Rsa,
            Algorithm::Ecc => EndorsementKey::Ecc,
        };
        return challenge.answer(out, |nonce| {
            let request: Vec<_> =
                lull_tpm_protocol::Request::Vouch { key, nonce }.encode().collect();
            let token = lull.open(name)?.call(&request)?.to_vec();
            let other =
                || Failure::Vm(format!("`{name}` is not a TPM; one has `builtin = \"tpm\"`"));
            (token.first() == Some(&FIRST_BYTE)).then_some(token).ok_or_else(other)
        });
    }
    challenge.answer(out, |nonce| match vault.ask(lull, Request::Attest { name, nonce }) {
        Ok(token) if token.first() == Some(&FIRST_BYTE) => Ok(token),
        Ok(_) => Err(vault.impostor()),
        Err(Error::Refused { code, .. }) if code == Refusal::NoSuchVm.code() => Err(Failure::Vm(
            format!("there is no VM named `{name}`; give `linux`, or a name from `lullctl list`"),
        )),
        Err(error) => Err(error.into()),
    })
}

pub fn public_key(lull: &Lull, vault: &Vault, out: &mut impl Write) -> Result<(), Failure> {
    let key = vault.public_key(lull)?;
    Ok(write!(out, "{}", formats::pem(&PublicKey::Ed25519(key)))?)
}

/// Hex digits of either case, perhaps after `0x` and with spaces, colons or dashes between.
pub fn nonce(text: &str) -> Result<Box<[u8]>, String> {
    let digits = text.to_lowercase().replace(|c: char| c.is_whitespace() || ":-".contains(c), "");
    let bytes = hex::decode(digits.strip_prefix("0x").unwrap_or(&digits))
        .map_err(|_| "expected hex digits, two for each byte")?;
    match bytes.len() {
        8..=64 => Ok(bytes.into()),
        size => Err(format!("a nonce has 8 to 64 bytes, and this one has {size}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nonce_is_taken_as_people_type_it() {
        for text in ["00010203040506ff", "0x00010203040506FF", "00:01:02:03 0405-06fF\n"] {
            assert_eq!(*nonce(text).unwrap(), [0, 1, 2, 3, 4, 5, 6, 0xff]);
        }
        assert!(nonce("00010203040506f").unwrap_err().contains("two for each byte"));
        assert!(nonce("00010203040506").unwrap_err().contains("has 7"));
        assert!(nonce(&"00".repeat(65)).unwrap_err().contains("has 65"));
    }
}
