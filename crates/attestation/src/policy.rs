//! The decision whether to believe a token.

use crate::mismatch::{self, Cause, Mismatch};
use crate::{Certificate, Digest, Error, PublicKey, Reference, Unverified};
use alloc::{format, string::ToString, vec, vec::Vec};
use lull_abi::BootInfo;

/// Which devices a verifier believes.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Trust {
    /// The one with this key.
    Device(PublicKey),
    /// Each that this owner has enrolled. Zeros stand for the development key.
    Owner(PublicKey),
}

/// What a verifier knows and wants.
#[derive(Clone, Debug)]
pub struct Policy<'a> {
    /// Whose tokens count.
    pub trust: Trust,
    /// The device's certificate, if it is not in the token.
    pub certificate: Option<Certificate<'a>>,
    /// The device must run one of these.
    pub releases: &'a [Reference],
    /// The lowest security version that it may run.
    pub least_version: u64,
    /// Whether it must have shut out all that is older than what it runs.
    pub must_be_confirmed: bool,
    /// The nonce that was sent.
    pub nonce: &'a [u8],
    /// The VM that the token must be about.
    pub vm: Option<&'a str>,
    /// Whether that must be the release's TPM.
    pub must_be_tpm: bool,
    /// The PAL that it must be about. Without one, a PAL's token is rejected.
    pub pal: Option<Digest>,
    /// What the VM must have bound into it.
    pub data: Option<&'a [u8]>,
    /// PCRs by number, with what each must hold.
    pub pcrs: &'a [(usize, Digest)],
    /// The flags that it may have.
    pub tolerated: u32,
}

/// What a [`Policy`] makes of a token.
#[derive(Clone, Debug)]
pub struct Verdict<'a> {
    /// The token, if it is well formed.
    pub token: Option<Unverified<'a>>,
    /// Whether a trusted device has signed it. If not, anyone may have written its claims.
    pub is_authentic: bool,
    /// That device's name in its certificate.
    pub device: Option<&'a str>,
    /// The place in [`Policy::releases`] of the one that it comes nearest to.
    pub release: Option<usize>,
    /// The device's weaknesses, whether or not its token owns up to them.
    pub flags: u32,
    /// Each reason to reject it.
    pub mismatches: Vec<Mismatch>,
}

impl Verdict<'_> {
    /// Whether the token is to be believed.
    pub fn is_verified(&self) -> bool {
        self.mismatches.is_empty()
    }
}

impl<'a> Policy<'a> {
    /// One that takes a token about any VM of `releases`, with no flag.
    pub fn new(trust: Trust, releases: &'a [Reference], nonce: &'a [u8]) -> Self {
        Self {
            trust,
            certificate: None,
            releases,
            least_version: 0,
            must_be_confirmed: false,
            nonce,
            vm: None,
            must_be_tpm: false,
            pal: None,
            data: None,
            pcrs: &[],
            tolerated: 0,
        }
    }

    /// Decides, as `cargo xtask verify` does.
    pub fn judge(&self, token: &'a [u8]) -> Verdict<'a> {
        let rejected = |token, flags, mismatch| Verdict {
            token,
            is_authentic: false,
            device: None,
            release: None,
            flags,
            mismatches: mismatch,
        };
        let token = match Unverified::parse(token) {
            Ok(token) => token,
            Err(error) => return rejected(None, 0, vec![Cause::Token.because(error.to_string())]),
        };
        let admitted = token.claims.system.flags;
        let (key, device) = match self.authenticate(&token) {
            Ok(found) => found,
            Err(mismatches) => return rejected(Some(token), admitted, mismatches),
        };
        let against = |(index, release): (usize, &Reference)| {
            let is_published = key == release.published_device_key;
            let flags =
                admitted | release.flags | if is_published { BootInfo::DEVELOPMENT_KEY } else { 0 };
            (Some(index), flags, mismatch::all(&token, flags, release, self))
        };
        let nearest = self.releases.iter().enumerate().map(against).min_by_key(|it| it.2.len());
        let none =
            || (None, admitted, vec![Cause::Release.because("no release is allowed".into())]);
        let (release, flags, mismatches) = nearest.unwrap_or_else(none);
        Verdict { token: Some(token), is_authentic: true, device, release, flags, mismatches }
    }

    /// The key that has signed `token`, and its name.
    fn authenticate(
        &self,
        token: &Unverified<'a>,
    ) -> Result<(PublicKey, Option<&'a str>), Vec<Mismatch>> {
        let unknown = |why: &str| vec![Cause::Device.because(format!("an unknown device: {why}"))];
        let (key, name) = match (self.trust, self.certificate.or(token.certificate)) {
            (Trust::Device(key), _) => (key, None),
            (Trust::Owner(_), None) => return Err(unknown("it shows no certificate")),
            (Trust::Owner(owner), Some(it)) if it.is_from(&owner) => (it.key, Some(it.name)),
            (Trust::Owner(_), _) => return Err(unknown("its certificate is not from this owner")),
        };
        match token.verify(&key) {
            Ok(_) => Ok((key, name)),
            Err(Error::AnotherKey) => Err(mismatch::of_key(&token.claims.system, self.releases)),
            Err(error) => Err(vec![Cause::Token.because(error.to_string())]),
        }
    }
}
