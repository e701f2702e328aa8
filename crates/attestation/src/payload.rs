//! The claims as a CBOR map, in deterministic encoding (RFC 8949, section 4.2.1).

use crate::{Asker, Claims, Error, Kind, PROFILE, Pcrs, Rank, Standing, Subject, System};
use crate::{Ueid, encode};
use alloc::vec::Vec;
use minicbor::{Decoder, decode};

/// A claim's key, and its name in errors.
#[derive(Clone, Copy)]
struct Claim(i32, &'static str);

const NONCE: Claim = Claim(10, "nonce");
const UEID: Claim = Claim(256, "ueid");
const SUEIDS: Claim = Claim(257, "sueids");
const EAT_PROFILE: Claim = Claim(265, "profile");
// Keys below -65536 are for private use.
const SIGNER: Claim = Claim(-70001, "signer");
const SECURITY_VERSION: Claim = Claim(-70002, "security version");
const HYPERVISOR: Claim = Claim(-70003, "hypervisor's measurement");
const MANIFEST: Claim = Claim(-70004, "manifest's measurement");
const FLAGS: Claim = Claim(-70005, "flags");
const NAME: Claim = Claim(-70006, "VM's name");
const KIND: Claim = Claim(-70007, "VM's kind");
const MEASUREMENT: Claim = Claim(-70008, "VM's measurement");
const ASKER: Claim = Claim(-70009, "asker");
const DATA: Claim = Claim(-70010, "data");
const PCRS: Claim = Claim(-70011, "PCRs");
const RELEASE_KEY: Claim = Claim(-70012, "release key");
const CONFIRMED: Claim = Claim(-70013, "confirmed version");
const REQUIRED_CLAIMS: u64 = 12;

/// It has a `ueid` in place of `sueids`, and no [`Standing`].
const FIRST_PROFILE: &str = "urn:uuid:7f1c52d6-3b0e-4a8d-9c64-e25a81b7d043#lull-1";
/// The label of the one entry in `sueids`.
const SUEID_LABEL: &str = "lull";

pub struct Payload<'a> {
    pub ueid: Ueid,
    pub claims: Claims<'a>,
    pub standing: Standing,
}

const BY_LINUX: &str = "linux";
const BY_ITSELF: &str = "self";

pub fn write(payload: &Payload) -> Vec<u8> {
    write_as(PROFILE, payload)
}

fn write_as(profile: &str, Payload { ueid, claims, standing }: &Payload) -> Vec<u8> {
    let standing = if profile == PROFILE { *standing } else { Standing::default() };
    let (release_key, confirmed) =
        (Some(standing.release_key).filter(|&it| it != 0), standing.confirmed);
    let Claims { nonce, system, subject, asker } = claims;
    let (data, pcrs) = (claims.data(), claims.pcrs());
    encode(|out| {
        let optional = [data.is_some(), pcrs.is_some(), release_key.is_some(), confirmed.is_some()];
        out.map(REQUIRED_CLAIMS + optional.map(u64::from).iter().sum::<u64>())?;
        out.i32(NONCE.0)?.bytes(nonce)?;
        match profile {
            FIRST_PROFILE => out.i32(UEID.0)?.bytes(ueid)?,
            _ => out.i32(SUEIDS.0)?.map(1)?.str(SUEID_LABEL)?.bytes(ueid)?,
        };
        out.i32(EAT_PROFILE.0)?.str(profile)?;
        out.i32(SIGNER.0)?.bytes(&system.signer)?;
        out.i32(SECURITY_VERSION.0)?.u64(system.security_version)?;
        out.i32(HYPERVISOR.0)?.bytes(&system.hypervisor)?;
        out.i32(MANIFEST.0)?.bytes(&system.manifest)?;
        out.i32(FLAGS.0)?.u32(system.flags)?;
        out.i32(NAME.0)?.str(subject.name)?;
        out.i32(KIND.0)?.str(subject.kind.word())?;
        out.i32(MEASUREMENT.0)?.bytes(&subject.measurement)?;
        out.i32(ASKER.0)?.str(if *asker == Asker::Linux { BY_LINUX } else { BY_ITSELF })?;
        if let Some(data) = data {
            out.i32(DATA.0)?.bytes(data)?;
        }
        if let Some(pcrs) = pcrs {
            out.i32(PCRS.0)?.array(pcrs.len() as u64)?;
            pcrs.iter().try_for_each(|pcr| out.bytes(pcr)?.ok())?;
        }
        if let Some(serial) = release_key {
            out.i32(RELEASE_KEY.0)?.u16(serial)?;
        }
        if let Some(Rank { serial, version }) = confirmed {
            out.i32(CONFIRMED.0)?.array(2)?.u16(serial)?.u64(version)?;
        }
        Ok(())
    })
}

pub fn read(payload: &[u8]) -> Result<Payload<'_>, Error> {
    let mut input = Reader(Decoder::new(payload));
    input.0.map().map_err(|_| Error::Damaged("claims"))?;
    let nonce = input.required(NONCE, Decoder::bytes)?;
    let ueid = match input.optional(UEID, fixed)? {
        Some(ueid) => ueid,
        None => input.required(SUEIDS, sueid)?,
    };
    let profile = input.required(EAT_PROFILE, Decoder::str)?;
    if !matches!(profile, FIRST_PROFILE | PROFILE) {
        return Err(Error::Profile);
    }
    let system = System {
        signer: input.required(SIGNER, fixed)?,
        security_version: input.required(SECURITY_VERSION, Decoder::u64)?,
        hypervisor: input.required(HYPERVISOR, fixed)?,
        manifest: input.required(MANIFEST, fixed)?,
        flags: input.required(FLAGS, Decoder::u32)?,
    };
    let subject = Subject {
        name: input.required(NAME, Decoder::str)?,
        kind: input.required(KIND, kind)?,
        measurement: input.required(MEASUREMENT, fixed)?,
    };
    let asker = match input.required(ASKER, Decoder::str)? {
        BY_LINUX => Asker::Linux,
        BY_ITSELF => Asker::Itself {
            data: input.optional(DATA, Decoder::bytes)?,
            pcrs: input.optional(PCRS, pcrs)?,
        },
        _ => return Err(Error::Damaged(ASKER.1)),
    };
    let claims = Claims { nonce, system, subject, asker };
    claims.check()?;
    let standing = Standing {
        release_key: input.optional(RELEASE_KEY, Decoder::u16)?.unwrap_or(0),
        confirmed: input.optional(CONFIRMED, rank)?,
    };
    let read = Payload { ueid, claims, standing };
    // This refuses further claims, wrong counts and numbers that are longer than they need be.
    if write_as(profile, &read) != payload {
        return Err(Error::Damaged("claims"));
    }
    Ok(read)
}

struct Reader<'a>(Decoder<'a>);

impl<'a> Reader<'a> {
    fn optional<T>(
        &mut self,
        Claim(key, name): Claim,
        value: impl FnOnce(&mut Decoder<'a>) -> Result<T, decode::Error>,
    ) -> Result<Option<T>, Error> {
        let mut ahead = self.0.clone();
        if ahead.i32().ok() != Some(key) {
            return Ok(None);
        }
        self.0 = ahead;
        value(&mut self.0).map(Some).map_err(|_| Error::Damaged(name))
    }

    fn required<T>(
        &mut self,
        claim: Claim,
        value: impl FnOnce(&mut Decoder<'a>) -> Result<T, decode::Error>,
    ) -> Result<T, Error> {
        self.optional(claim, value)?.ok_or(Error::Damaged(claim.1))
    }
}

fn fixed<const SIZE: usize>(input: &mut Decoder) -> Result<[u8; SIZE], decode::Error> {
    input.bytes()?.try_into().map_err(|_| decode::Error::message("wrong size"))
}

fn sueid(input: &mut Decoder) -> Result<Ueid, decode::Error> {
    input.map()?;
    input.str()?;
    fixed(input)
}

fn rank(input: &mut Decoder) -> Result<Rank, decode::Error> {
    input.array()?;
    Ok(Rank { serial: input.u16()?, version: input.u64()? })
}

fn kind(input: &mut Decoder) -> Result<Kind, decode::Error> {
    let word = input.str()?;
    let known = Kind::ALL.into_iter().find(|kind| kind.word() == word);
    known.ok_or_else(|| decode::Error::message("unknown kind"))
}

fn pcrs(input: &mut Decoder) -> Result<Pcrs, decode::Error> {
    input.array()?;
    let mut pcrs = Pcrs::default();
    for pcr in &mut pcrs {
        *pcr = fixed(input)?;
    }
    Ok(pcrs)
}
