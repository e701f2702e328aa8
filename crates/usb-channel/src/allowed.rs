//! A verifier's list: the devices, TEEs and proxies that it vouches for, one to a line.

use crate::{Error, PublicKey, is_name};
use alloc::{string::String, vec::Vec};
use core::fmt;
use lull_attestation::{Claims, Digest, FLAGS, Flag, Kind, System, Unverified, ueid};
use lull_bundle::Hex;

/// A list's first line.
pub const HEADING: &str = "lull-usb-allowed 1";

/// The names of those of `flags` that have one.
pub fn flag_names(flags: u32) -> impl Iterator<Item = &'static str> {
    Flag::among(flags).map(|flag| flag.word)
}

/// One line.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Entry {
    /// A device that runs Lull.
    Device {
        /// What the proxy's user knows it by.
        name: String,
        /// The key that signs its tokens.
        key: PublicKey,
        /// The flags that they may have.
        tolerated: u32,
    },
    /// A native TEE in one bundle.
    Tee {
        /// Its name in the manifest.
        name: String,
        /// The bundle's measurements, without flags.
        system: System,
        /// Its own measurement.
        measurement: Digest,
    },
    /// A proxy whose certificate still holds.
    Proxy {
        /// The name in the certificate.
        name: String,
        /// The key in it.
        key: PublicKey,
    },
}

/// What is wrong with a list. Each message continues the sentence "the file ...".
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum ListError {
    #[error("does not start with the line `{HEADING}`")]
    Heading,
    #[error("has a newer format than `{HEADING}`")]
    Format,
    #[error("has a mistake in line {line}: expected {expected}")]
    Line { line: usize, expected: &'static str },
}

/// A whole list.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Allowed(pub Vec<Entry>);

impl Allowed {
    /// Reads a list. `#` starts a comment.
    pub fn parse(text: &str) -> Result<Self, ListError> {
        let mut lines = (1..).zip(text.lines()).filter(|(_, line)| words(line).next().is_some());
        let heading: Vec<_> = lines.next().into_iter().flat_map(|(_, line)| words(line)).collect();
        match heading[..] {
            _ if heading.join(" ") == HEADING => {}
            ["lull-usb-allowed", format] if format.parse().is_ok_and(|n: u64| n > 1) => {
                return Err(ListError::Format);
            }
            _ => return Err(ListError::Heading),
        }
        let entry = |(line, text)| {
            Entry::parse(text).map_err(|expected| ListError::Line { line, expected })
        };
        lines.map(entry).collect::<Result<_, _>>().map(Self)
    }

    /// Whether the proxy is on the list.
    pub fn has_proxy(&self, name: &str, key: PublicKey) -> bool {
        self.0.contains(&Entry::Proxy { name: name.into(), key })
    }

    /// Checks that a listed device has signed `token` about a listed TEE. Returns the device's
    /// name and key, and the claims.
    pub fn judge<'a>(&self, token: &'a [u8]) -> Result<(&str, PublicKey, Claims<'a>), Error> {
        let token = Unverified::parse(token).map_err(|_| Error::Malformed)?;
        let device = self.0.iter().find_map(|entry| match entry {
            Entry::Device { name, key, tolerated } if ueid(key) == token.ueid => {
                Some((name, *key, tolerated))
            }
            _ => None,
        });
        let (name, key, tolerated) = device.ok_or(Error::UnknownDevice)?;
        let claims = token.verify(&key).map_err(|_| Error::UnknownDevice)?;
        let tee = Entry::Tee {
            name: claims.subject.name.into(),
            system: System { flags: 0, ..claims.system },
            measurement: claims.subject.measurement,
        };
        if claims.subject.kind != Kind::Tee || !self.0.contains(&tee) {
            Err(Error::UnknownTee)
        } else if claims.system.flags & !tolerated != 0 {
            Err(Error::WeakDevice)
        } else {
            Ok((name, key, claims))
        }
    }
}

impl Entry {
    /// Reads one line. An error says what was expected.
    pub fn parse(line: &str) -> Result<Self, &'static str> {
        let checked = |name: &str| {
            is_name(name).then(|| name.into()).ok_or("a name of up to 32 of A-Z a-z 0-9 . _ - @")
        };
        match words(line).collect::<Vec<_>>()[..] {
            ["device", name, key, ref flags @ ..] => Ok(Self::Device {
                name: checked(name)?,
                key: digest(key)?,
                tolerated: flags.iter().try_fold(0, |all, name| flag(name).map(|one| all | one))?,
            }),
            ["tee", name, measurement, signer, version, hypervisor, manifest] => Ok(Self::Tee {
                name: checked(name)?,
                measurement: digest(measurement)?,
                system: System {
                    signer: digest(signer)?,
                    security_version: version.parse().map_err(|_| "a security version")?,
                    hypervisor: digest(hypervisor)?,
                    manifest: digest(manifest)?,
                    flags: 0,
                },
            }),
            ["proxy", name, key] => Ok(Self::Proxy { name: checked(name)?, key: digest(key)? }),
            ["device", ..] => Err("`device NAME KEY [FLAG...]`"),
            ["tee", ..] => Err("`tee NAME MEASUREMENT SIGNER VERSION HYPERVISOR MANIFEST`"),
            ["proxy", ..] => Err("`proxy NAME KEY`"),
            _ => Err("`device`, `tee` or `proxy`"),
        }
    }

    /// Its first two words.
    pub fn kind_and_name(&self) -> (&'static str, &str) {
        match self {
            Self::Device { name, .. } => ("device", name),
            Self::Tee { name, .. } => ("tee", name),
            Self::Proxy { name, .. } => ("proxy", name),
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = self.kind_and_name();
        write!(f, "{kind} {name} ")?;
        match self {
            Self::Device { key, tolerated, .. } => {
                write!(f, "{}", Hex(key))?;
                flag_names(*tolerated).try_for_each(|name| write!(f, " {name}"))
            }
            Self::Tee { system, measurement, .. } => {
                let System { signer, security_version, hypervisor, manifest, .. } = system;
                write!(f, "{} {} {security_version} ", Hex(measurement), Hex(signer))?;
                write!(f, "{} {}", Hex(hypervisor), Hex(manifest))
            }
            Self::Proxy { key, .. } => write!(f, "{}", Hex(key)),
        }
    }
}

/// The flag called `name`. An error says what was expected.
pub fn flag(name: &str) -> Result<u32, &'static str> {
    let found = FLAGS.into_iter().find(|flag| flag.word == name);
    found.map(|flag| flag.bit).ok_or("a flag that `verify --tolerate` takes")
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split_once('#').map_or(line, |(before, _)| before).split_whitespace()
}

fn digest(word: &str) -> Result<Digest, &'static str> {
    let mut digest = Digest::default();
    hex::decode_to_slice(word, &mut digest).map(|()| digest).map_err(|_| "64 hex digits")
}
