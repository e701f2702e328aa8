//! The claims as a CBOR map, in deterministic encoding (RFC 8949, section 4.2.1).

use crate::{Asker, Claims, Error, Kind, PROFILE, Pcrs, Subject, System, Ueid, encode};
use alloc::vec::Vec;
use minicbor::{Decoder, decode};

/// A claim's key, and its name in errors.
#[derive(Clone, Copy)]
struct Claim(i32, &'static str);

const NONCE: Claim = Claim(10, "nonce");
const UEID: Claim = Claim(256, "ueid");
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
/// All but the last two.
const REQUIRED_CLAIMS: u64 = 12;

const BY_LINUX: &str = "linux";
const BY_ITSELF: &str = "self";

pub fn write(ueid: &Ueid, claims: &Claims) -> Vec<u8> {
    let Claims { nonce, system, subject, asker } = claims;
    let (data, pcrs) = (claims.data(), claims.pcrs());
    encode(|out| {
        out.map(REQUIRED_CLAIMS + u64::from(data.is_some()) + u64::from(pcrs.is_some()))?;
        out.i32(NONCE.0)?.bytes(nonce)?;
        out.i32(UEID.0)?.bytes(ueid)?;
        out.i32(EAT_PROFILE.0)?.str(PROFILE)?;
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
        Ok(())
    })
}

pub fn read(payload: &[u8]) -> Result<(Ueid, Claims<'_>), Error> {
    let mut input = Reader(Decoder::new(payload));
    input.0.map().map_err(|_| Error::Damaged("claims"))?;
    let nonce = input.required(NONCE, Decoder::bytes)?;
    let ueid = input.required(UEID, fixed)?;
    if input.required(EAT_PROFILE, Decoder::str)? != PROFILE {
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
    // This refuses further claims, wrong counts and numbers that are longer than they need be.
    if write(&ueid, &claims) != payload {
        return Err(Error::Damaged("claims"));
    }
    Ok((ueid, claims))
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
