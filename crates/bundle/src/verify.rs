//! Checks a bundle against the key in its loader: first the table, then each part, and only then
//! what the parts say.

use crate::format::{ANCHOR, Anchor, BEFORE_RELEASE_KEYS, END_MARK, Envelope, Header, MAGIC};
use crate::format::{Release, Signature, VERSION};
use crate::image_header::ImageHeader;
use crate::part::Digests;
use crate::read::slice;
use crate::signer::{has_signed, identity};
use crate::table::Table;
use crate::trial::Terms;
use crate::{Bundle, Digest, Error, Part, PublicKey, Rank, sha256};
use alloc::vec::Vec;
use lull_abi::{Measurements, Region};
use zerocopy::FromBytes;

/// Enough of a table to tell whether anything was loaded there.
const TABLE_START: usize = size_of::<Header>() + size_of::<Envelope>();

/// A bundle that is as its signer made it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Verified<'a> {
    /// What it holds.
    pub bundle: Bundle<'a>,
    /// What a device that boots it reports.
    pub measurements: Measurements,
    /// The length of its file.
    pub file_size: u64,
    /// Whose it is, and which.
    pub label: Label,
}

/// What tells one signed bundle from another.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Label {
    /// The digest of its table, and so of all that it holds.
    pub id: Digest,
    /// Its owner, as measurements name it.
    pub signer: PublicKey,
    /// Its release key and security version.
    pub rank: Rank,
    /// How it is tried as an update.
    pub trial: Terms,
}

/// Checks the signature alone. `bytes` may end after that.
pub fn label(bytes: &[u8]) -> Result<Label, Error> {
    check_signature(bytes)?;
    Ok(label_of(bytes, &Table::read(bytes)?))
}

/// The signature has been checked, so the table lies within `bytes`.
fn label_of(bytes: &[u8], table: &Table) -> Label {
    let envelope = &table.envelope;
    Label {
        id: sha256(&bytes[envelope.table_offset as usize..][..envelope.table_size as usize]),
        signer: identity(envelope.anchor.signer),
        rank: Rank { serial: table.serial, version: envelope.security_version },
        trial: table.trial,
    }
}

/// Checks `bytes`, which may run on past the end of the file.
///
/// Anyone can make a bundle that passes: [`Measurements::signer`] says who made this one.
pub fn verify(bytes: &[u8]) -> Result<Verified<'_>, Error> {
    verify_with(bytes, sha256)
}

/// The same, with the caller's way to hash a part.
pub fn verify_with(bytes: &[u8], hash: impl FnMut(&[u8]) -> Digest) -> Result<Verified<'_>, Error> {
    let envelope = check_signature(bytes)?;
    let table = Table::read(bytes)?;
    let parts = table.parts()?;
    if parts.len() != table.digests.len() {
        return Err(Error::Damaged("table"));
    }
    let mut signed: Vec<_> = parts.iter().zip(table.digests).collect();
    // In this order, the first that fails is the one that a cut went through.
    signed.sort_by_key(|((_, range), _)| range.start);
    check_parts(bytes, &envelope, &signed, Digests::new(bytes, hash))?;
    Ok(Verified {
        bundle: Bundle::parse(bytes)?,
        measurements: measure(&envelope, &table),
        file_size: envelope.file_size,
        label: label_of(bytes, &table),
    })
}

/// Until the signature holds, only the table's place, version and length are acted on.
fn check_signature(bytes: &[u8]) -> Result<Envelope, Error> {
    let image = ImageHeader::read(bytes).ok_or(Error::NotABundle)?;
    let table = bytes.get(image.table_offset as usize..).unwrap_or_default();
    let start = table.first_chunk::<TABLE_START>().filter(|start| !is_blank(*start));
    let start = start.ok_or(Error::Truncated(Part::Table))?;
    let (header, rest) = Header::read_from_prefix(start).expect("it has room for both");
    let envelope = Envelope::read_from_bytes(rest).expect("it has room for both");
    match (header.magic, header.version) {
        (_, BEFORE_RELEASE_KEYS | VERSION) => {}
        (MAGIC, other) => return Err(Error::Version(other)),
        _ => {}
    }

    let anchor = bytes.get(ANCHOR..).and_then(|rest| Anchor::read_from_prefix(rest).ok());
    let (anchor, _) = anchor.ok_or(Error::NotABundle)?;
    let (signed, rest) = table.split_at_checked(envelope.table_size as usize).unwrap_or_default();
    let signature: Option<&Signature> = rest.first_chunk();
    let release = table.get(TABLE_START..).filter(|_| header.version != BEFORE_RELEASE_KEYS);
    let release = release.and_then(|rest| Some(Release::read_from_prefix(rest).ok()?.0));
    let is_signed = |key: &_| signature.is_some_and(|signature| has_signed(key, signed, signature));
    let is_by = |owner: &PublicKey| match release.as_ref().and_then(|it| it.certificate(*owner)) {
        Some(certificate) => certificate.is_genuine() && is_signed(&certificate.key),
        None => is_signed(owner),
    };
    if anchor.signer == [0; 32] && envelope.anchor.signer == [0; 32] {
        return Err(Error::Unsigned);
    }
    if signed.len() < TABLE_START || !is_by(&anchor.signer) {
        let (signer, trusted) = (envelope.anchor.signer, anchor.signer);
        // The runtime follows within two pages, and is not all zeros.
        let after = rest.get(size_of::<Signature>()..).unwrap_or_default();
        let is_last = signed.len() < TABLE_START || after.iter().take(0x2000).all(|&b| b == 0);
        return Err(if signer != trusted && is_by(&signer) {
            Error::OtherSigner { signer, trusted }
        } else if is_last && !is_whole(bytes, &envelope) {
            Error::Truncated(Part::Table)
        } else {
            Error::Tampered(Part::Table)
        });
    }
    let is_as_signed = anchor == envelope.anchor
        && (image.table_offset, image.image_size) == (envelope.table_offset, envelope.image_size);
    if is_as_signed { Ok(envelope) } else { Err(Error::Tampered(Part::LoaderHeader)) }
}

/// Checks every byte from the signature to the end of the file.
fn check_parts(
    bytes: &[u8],
    envelope: &Envelope,
    parts: &[(&(Part, Region), &Digest)],
    mut digests: Digests<impl FnMut(&[u8]) -> Digest>,
) -> Result<(), Error> {
    let is_whole = is_whole(bytes, envelope);
    for ((part, range), digest) in parts {
        if digests.of(*range).as_ref() != Some(digest) {
            return Err(if is_whole { Error::Tampered } else { Error::Truncated }(part.clone()));
        }
    }
    if !is_whole {
        return Err(Error::Truncated(Part::EndMark));
    }
    let table_size = u64::from(envelope.table_size) + size_of::<Signature>() as u64;
    let mut checked = envelope.table_offset + table_size;
    for range in parts.iter().map(|((_, range), _)| *range).chain([end_mark(envelope)]) {
        if !slice(bytes, Region::between(checked, range.start)).is_some_and(is_blank) {
            return Err(Error::Tampered(Part::Padding(checked)));
        }
        checked = checked.max(range.end());
    }
    Ok(())
}

fn end_mark(envelope: &Envelope) -> Region {
    Region::between(envelope.file_size.saturating_sub(END_MARK.len() as u64), envelope.file_size)
}

fn is_whole(bytes: &[u8], envelope: &Envelope) -> bool {
    slice(bytes, end_mark(envelope)) == Some(&END_MARK)
}

fn is_blank(bytes: &[u8]) -> bool {
    const ZEROS: [u8; 512] = [0; _];
    bytes.chunks(ZEROS.len()).all(|chunk| chunk == &ZEROS[..chunk.len()])
}

/// `table` has one digest for each of its parts.
fn measure(envelope: &Envelope, table: &Table) -> Measurements {
    let mut rest = table.digests;
    // What is made of several parts is measured as their digests in a row.
    let mut next = |count: usize| match rest.split_off(..count).unwrap_or_default() {
        [only] => *only,
        several => sha256(several.as_flattened()),
    };
    let (hypervisor, manifest) = (next(3), next(1));
    let are_linux = [true].into_iter().chain(table.tees.iter().map(|row| row.linux.is_some()));
    let mut vms = are_linux.map(|is_linux| next(if is_linux { 3 } else { 1 }));
    let mut vms = core::array::from_fn(|_| vms.next().unwrap_or_default());
    if table.header.kernel.size == 0 {
        // The loader never sees a Linux that the next loader starts.
        vms[0] = Digest::default();
    }
    let (signer, security_version) = (identity(envelope.anchor.signer), envelope.security_version);
    Measurements { signer, security_version, hypervisor, manifest, vms }
}
